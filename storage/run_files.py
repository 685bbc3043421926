"""Everything that is stored under a run's id, read as it lies: of any version, and whatever the manifests say."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from ..schemas import Invalid
from ..schemas.tables import FRAMES
from .lake import Lake, from_parquet
from .manifest import Manifest
from .outputs import Outputs
from .removal import files_of_run


def table_of(data: bytes) -> str | None:
    """A superseded file's name does not say, and one of an older format has fewer columns."""
    columns = set(pl.read_parquet_schema(io.BytesIO(data)))
    return next((table for table, schema in FRAMES.items() if columns <= set(schema)), None)


@dataclass
class RunFiles:
    lake: Lake
    run_id: str
    tables: dict[str, str] = field(default_factory=dict)
    """Path to table, for every version of each."""
    unreadable: list[str] = field(default_factory=list)

    @cached_property
    def paths(self) -> list[str]:
        """Live files come before their superseded copies."""
        return sorted(
            files_of_run(self.lake, self.run_id), key=lambda path: path.startswith("superseded/")
        )

    def frames(self, *wanted: str) -> Iterator[tuple[str, bytes, pl.DataFrame]]:
        """One file is in memory at a time."""
        for path in (
            path for path in self.paths if path.endswith(".parquet") and path not in self.unreadable
        ):
            is_other = wanted and self.tables.get(path, wanted[0]) not in wanted
            try:
                if not is_other and (data := self.lake.find(path)) is not None:
                    table = self.tables[path] = table_of(data) or ""
                    if not wanted or table in wanted:
                        yield path, data, from_parquet(data, table)
            except (pl.exceptions.PolarsError, KeyError):
                self.unreadable.append(path)

    def items_among(self, ids: pl.Series) -> list[str]:
        found = (
            rows.filter(pl.col("item_id").is_in(ids.implode())) for *_, rows in self.frames("items")
        )
        return sorted({item for rows in found for item in rows["item_id"]})

    def manifests(self) -> Iterator[tuple[str, Manifest | None]]:
        """None where it is damaged."""
        for path in self.under("manifests"):
            try:
                yield from (
                    [(path, found)]
                    if (found := Outputs(self.lake, self.run_id).parse(path))
                    else []
                )
            except Invalid:
                yield path, None

    def under(self, *folders: str) -> list[str]:
        return [path for path in self.paths if path.split("/")[2] in folders]

    @property
    def report(self) -> list[str]:
        """The manifests first, and the pages last: a page is what shows that the rest must go."""
        manifests = [path for path in self.under("manifests") if "/manifests/report" in path]
        return [
            *manifests,
            *(path for end in (".svg", ".html") for path in self.paths if path.endswith(end)),
        ]
