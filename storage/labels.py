"""The tables `draws` and `labels`, which people add to. A file's name holds the hash that it was written with."""

from datetime import UTC, datetime

import polars as pl

from ..schemas import Invalid
from ..schemas.tables import FRAMES
from .lake import from_parquet, sha256, to_parquet
from .runs import Run

APPENDED = ("draws", "labels")


def files_of(run: Run, table: str = "labels") -> list[str]:
    """Oldest first."""
    return [path for path in run.lake.list(run.folder(table), ".parquet") if run.lake.is_ours(path)]


def append(run: Run, table: str, rows: pl.DataFrame) -> None:
    """Add rows, dated now unless they have a date. The caller holds the run's lock."""
    if "created_at" not in rows.columns:
        rows = rows.with_columns(created_at=datetime.now(UTC))
    data = to_parquet(rows.with_columns(run_id=pl.lit(run.id)), table)
    run.lake.put(
        f"{run.folder(table)}/{len(files_of(run, table)):06}_{sha256(data)[:32]}.parquet", data
    )


def read_file(run: Run, path: str) -> pl.DataFrame:
    data = run.lake.find(path) or b""
    if not run.outputs.is_same(data, path.removesuffix(".parquet")[-32:]):
        raise Invalid(
            f"{run.lake.url(path)} is damaged: its content does not match the hash in its name. Restore it."
        )
    return from_parquet(data, path.partition("/")[0])


def labels_of(run: Run, table: str = "labels") -> pl.DataFrame:
    """Return a run's labels or draws in the order in which they were given."""
    rows = pl.concat(
        [FRAMES[table].to_frame(), *(read_file(run, path) for path in files_of(run, table))]
    )
    return rows.sort("created_at", maintain_order=True)
