"""Merges each series' files, across the runs that wrote them. A run pins rows and not files, so none notices."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from ..schemas import Invalid
from .cache import UPKEEP, ReplyCache, Span
from .lake import Lake
from .lock import Busy

ITEMS_PER_FILE = 2_000
"""The default shard, which then reads one or two files."""


def _ranges(cache: ReplyCache, paths: list[str]) -> list[Span] | None:
    """Those of the files to write. None where they would be no fewer."""
    has_journal = any(path.endswith(".jsonl") for path in paths)
    if len(paths) < 2 and not has_journal:
        return None
    ids = (
        pl.concat(cache.read_file(path, ["item_id"]).unique() for path in paths)["item_id"]
        .unique()
        .sort()
    )
    parts = (ids.slice(start, ITEMS_PER_FILE) for start in range(0, len(ids), ITEMS_PER_FILE))
    ranges = [Span(part[0], part[-1]) for part in parts]
    return ranges if has_journal or len(ranges) < len(paths) else None


def _merges(lake: Lake, notes: list[str]) -> Iterator[tuple[ReplyCache, list[str], list[Span]]]:
    for cache in ReplyCache.every(lake):
        try:
            with suppress(FileNotFoundError):  # a run is compacting it
                if (ranges := _ranges(cache, paths := cache.files())) is not None:
                    yield cache, paths, ranges
        except Invalid as error:
            notes.append(f"Left as it is: {cache.series}. {error}")


def listing(lake: Lake) -> tuple[list[str], list[str]]:
    notes: list[str] = []
    work = [
        f"Merge {len(old):,} files of {one.series} into {len(new):,}."
        for one, old, new in _merges(lake, notes)
    ]
    drafts = lake.drafts()
    return work + [f"Delete {len(drafts):,} half-written files in tmp/."] * bool(drafts), notes


def apply(lake: Lake) -> list[str]:
    """New files are written before old ones go, and a reply that is in both is read once."""
    said, before, after = [], 0, 0
    for cache, paths, ranges in _merges(lake, []):
        try:
            with cache.held(paths):
                merged = {
                    cache.write(span, UPKEEP, cache.read_files(paths, span)) for span in ranges
                }
                for path in set(paths) - merged:
                    lake.delete(path)
            before, after = before + len(paths), after + len(merged)
        except (Busy, FileNotFoundError):
            said.append(f"Left as it is: {cache.series}, which a run is writing to.")
    clear_drafts(lake)
    return [*said, f"Merged {before:,} files into {after:,}."]


def clear_drafts(lake: Lake) -> None:
    """A writer that loses its draft in this way writes another."""
    for path in lake.drafts():
        lake.delete(path)
