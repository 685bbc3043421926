"""Reads everything that is stored under a run's id, whatever its manifests say.

An erasure must reach superseded versions, pruned runs and damaged runs too, so it cannot go through
the manifests as other readers do.
"""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from ...schemas import Invalid
from ...schemas.tables import FRAMES
from ..lake import Lake, from_parquet
from ..manifest import Manifest
from ..outputs import Outputs
from ..removal import files_of_run


class TableFile(NamedTuple):
    """One Parquet file of a run, live or superseded."""

    path: str
    table: str
    data: bytes
    rows: pl.DataFrame


@dataclass
class RunFiles:
    """The files that a run had when they were first listed."""

    lake: Lake
    run_id: str
    unreadable: list[str] = field(default_factory=list)
    """The Parquet files that have so far proved to be damaged."""
    _table_by_path: dict[str, str] = field(default_factory=dict)

    @cached_property
    def paths(self) -> list[str]:
        """Every file's path. Live files come before their superseded copies."""
        paths = files_of_run(self.lake, self.run_id)
        return sorted(paths, key=lambda path: path.startswith("superseded/"))

    def under(self, *folders: str) -> list[str]:
        """Return the paths of the run's files in the named subfolders, such as `manifests`."""
        return [path for path in self.paths if path.split("/")[2] in folders]

    def table_files(self, table: str | None = None) -> Iterator[TableFile]:
        """Yield each version of each file of a table, or of every table, one at a time."""
        for path in self.paths:
            if not path.endswith(".parquet") or path in self.unreadable:
                continue
            if table and self._table_by_path.get(path, table) != table:
                continue  # an earlier look showed that it is another table's
            data = self.lake.find(path)
            if data is None:
                continue
            try:
                its_table = _table_of(data)
                self._table_by_path[path] = its_table
                if table in (None, its_table):
                    yield TableFile(path, its_table, data, from_parquet(data, its_table))
            except (pl.exceptions.PolarsError, _NoTableFits):
                self.unreadable.append(path)

    def items_among(self, item_ids: Collection[str]) -> list[str]:
        """Return those of these items that any version of the run's `items` has, sorted."""
        is_wanted = pl.col("item_id").is_in(pl.Series(list(item_ids), dtype=pl.String).implode())
        present: set[str] = set()
        for file in self.table_files("items"):
            present.update(file.rows.filter(is_wanted)["item_id"])
        return sorted(present)

    def manifests(self) -> Iterator[tuple[str, Manifest | None]]:
        """Yield each live and superseded manifest with its path. A damaged one comes as None."""
        outputs = Outputs(self.lake, self.run_id)
        for path in self.under("manifests"):
            try:
                manifest = outputs.read_manifest(path)
            except Invalid:
                yield path, None
                continue
            if manifest:
                yield path, manifest

    @property
    def report_pages(self) -> list[str]:
        return [path for path in self.paths if path.endswith(".html")]

    @property
    def report_files(self) -> list[str]:
        """The files of every version of the report, in the order in which to delete them.

        The pages come last, since after a kill a page is what shows that the rest must go.
        """
        manifests = [path for path in self.under("manifests") if "/manifests/report" in path]
        charts = [path for path in self.paths if path.endswith(".svg")]
        return [*manifests, *charts, *self.report_pages]


class _NoTableFits(Exception):
    """A Parquet file's columns are those of none of our tables."""


def _table_of(data: bytes) -> str:
    """Return the table that a Parquet file belongs to, going by its columns.

    A superseded file's name does not say, and a file of an older format has fewer columns.
    """
    columns = set(pl.read_parquet_schema(io.BytesIO(data)))
    for table, schema in FRAMES.items():
        if columns <= set(schema):
            return table
    raise _NoTableFits
