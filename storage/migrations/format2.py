"""Brings a lake's files from format 1 to format 2, which added columns to several tables.

All files of a table must have the same columns, or other tools cannot scan it. So the older files
are "widened": written again with the new columns. The originals are kept and their manifests are
left alone, so each run still has the digest that `verify` gave it. Every step can be repeated.
"""

import io
from contextlib import suppress

import polars as pl

from ...schemas import Invalid
from ...schemas.stages import STAGE_OF
from ...schemas.tables import FRAMES, TABLES
from ..cache import ReplyCache, Span, is_journal, writer_of
from ..lake import Lake, from_parquet, to_parquet
from ..lock import locked
from ..manifest import File
from ..runs import Run


def widen_caches(lake: Lake) -> None:
    """Write every Parquet file of the reply cache again, with today's columns."""
    for cache in ReplyCache.all_in(lake):
        for path in cache.files():
            if is_journal(path) or not lake.is_ours(path):
                continue
            writer = writer_of(path)
            # The file may have been compacted meanwhile, or be damaged.
            with locked(lake, writer), suppress(FileNotFoundError, Invalid):
                new_path = cache.write(Span.of(path), writer, cache.read_file(path))
                if new_path != path:
                    lake.delete(path)


def widen_run(run: Run) -> None:
    """Write a run's tables again with today's columns, and clear away its unfinished work.

    The files of a stage that was cut short move to `staged/`, and its queued batch requests are
    deleted. The caller holds the run's lock.
    """
    lake = run.lake
    for table, stage in STAGE_OF.items():
        manifest = run.outputs.manifest(stage)
        if manifest:
            for file in manifest.files:
                _widen_file(run, file, table)
            continue
        # Format 1 wrote in place, so these are the files of a stage that was cut short.
        for path in lake.list(run.folder(table), ".parquet"):
            if lake.is_ours(path):
                lake.move(path, run.outputs.staged_path(path))
    for path in lake.list(f"runs/{run.id}/queue"):
        lake.delete(path)


def _widen_file(run: Run, file: File, table: str) -> None:
    """Keep a copy of a file that lacks columns, and then write it again with them."""
    data = run.outputs.find_at(file.path, file)
    # A damaged file stays as it is, for `verify` to name.
    if data and _lacks_columns(data, table):
        run.lake.put(run.outputs.superseded_path(file), data)
        run.lake.put(file.path, to_parquet(from_parquet(data, table), table))


def is_widened(run: Run, file: File) -> bool:
    """Return whether a file's path holds the rows of its original, with the new columns added."""
    original = run.outputs.find_at(run.outputs.superseded_path(file), file)
    stored = run.lake.find(file.path)
    if not original or not stored:
        return False
    if file.table not in TABLES or not _lacks_columns(original, file.table):
        return False
    try:
        return pl.read_parquet(io.BytesIO(stored)).equals(from_parquet(original, file.table))
    except pl.exceptions.PolarsError:
        return False


def _lacks_columns(data: bytes, table: str) -> bool:
    return len(pl.read_parquet_schema(io.BytesIO(data))) < len(FRAMES[table])
