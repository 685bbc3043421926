"""Brings a lake to today's format, before anything is written to it.

All files of a table must have the same columns, or other tools cannot scan it. So older files are written again with
the new columns. The originals are kept and their manifests are left alone, so each run still has the digest that
`verify` gave it. Every step can be repeated, and the lake's format is raised last.
"""

import io
from contextlib import suppress

import polars as pl

from ..schemas import Invalid
from ..schemas.tables import FRAMES, TABLES
from .cache import ReplyCache, Span, writer_of
from .lake import Lake, from_parquet, to_parquet
from .lock import locked
from .manifest import File
from .runs import STAGE_OF, Run


def widen_caches(lake: Lake) -> None:
    """Write every file of the reply cache again with today's columns."""
    for cache in ReplyCache.every(lake):
        for path in (path for path in cache.files() if path.endswith(".parquet")):
            with (
                locked(lake, writer_of(path)),
                suppress(FileNotFoundError, Invalid),
            ):  # compacted, or damaged
                if cache.write(Span.of(path), writer_of(path), cache.read_file(path)) != path:
                    lake.delete(path)


def widen_run(run: Run) -> None:
    lake, outputs = run.lake, run.outputs
    for table, stage in STAGE_OF.items():
        if manifest := outputs.manifest(stage):
            for file in manifest.files:
                # A damaged file stays as it is, for `verify` to name.
                if (data := outputs.holds(file.path, file)) and _is_narrow(data, table):
                    lake.put(outputs.archived(file), data)
                    lake.put(file.path, to_parquet(from_parquet(data, table), table))
        else:  # format 1 wrote in place, so these are of a stage that was cut short
            for path in lake.list(run.folder(table), ".parquet"):
                lake.move(path, outputs.staged(path))
    for path in lake.list(f"runs/{run.id}/queue"):
        lake.delete(path)


def is_widened(run: Run, file: File) -> bool:
    """Whether what stands in a file's place is that file, with the new columns."""
    original, data = run.outputs.holds(run.outputs.archived(file), file), run.lake.find(file.path)
    if not (original and data and file.table in TABLES and _is_narrow(original, file.table)):
        return False
    try:
        return pl.read_parquet(io.BytesIO(data)).equals(from_parquet(original, file.table))
    except pl.exceptions.PolarsError:
        return False


def _is_narrow(data: bytes, table: str) -> bool:
    return len(pl.read_parquet_schema(io.BytesIO(data))) < len(FRAMES[table])
