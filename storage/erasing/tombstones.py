"""Erases calls from the reply cache and from open batches.

A call's row stays, with its texts blank, so that it is neither bought again nor taken off a budget.
"""

import io
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from ..cache import TOMBSTONE, ReplyCache
from ..lake import to_parquet
from ..lock import locked


def erase_calls(cache: ReplyCache, path: str, reply_ids: Collection[str], erasure_id: str) -> None:
    """Write one file of the cache again, with these calls blank."""
    is_chosen = pl.col("reply_id").is_in(list(reply_ids))
    with cache.locked_for_upkeep([path], wait=True):
        cache.rewrite(path, lambda rows: _blanked(rows, is_chosen, erasure_id))


def read_batch(cache: ReplyCache, path: str) -> pl.DataFrame:
    """Return the requests of a batch that is still at the provider."""
    rows = pl.read_parquet(io.BytesIO(cache.lake.find(path) or b""))
    if "erasure_id" in rows.columns:
        return rows
    return rows.with_columns(erasure_id=pl.lit(None, pl.String))


def erase_batch_requests(
    cache: ReplyCache, path: str, call_keys: Collection[str], erasure_id: str
) -> None:
    """Blank these requests of an open batch. Their replies are erased as they are collected."""
    is_chosen = pl.col("call_key").is_in(list(call_keys))
    # If the batch was collected meanwhile, the next search finds its replies in the cache.
    with locked(cache.lake, cache.batch_lock), suppress(pl.exceptions.PolarsError):
        rows = _blanked(read_batch(cache, path), is_chosen, erasure_id)
        cache.lake.put(path, to_parquet(rows))


def _blanked(rows: pl.DataFrame, is_chosen: pl.Expr, erasure_id: str) -> pl.DataFrame:
    """Return the rows with the texts of the chosen ones blanked, and the erasure's id set on them.

    A batch lacks some of those columns.
    """
    blanks = []
    for name, value in (TOMBSTONE | {"erasure_id": erasure_id}).items():
        if name in rows.columns:
            blanks.append(pl.when(is_chosen).then(pl.lit(value)).otherwise(name).alias(name))
    return rows.with_columns(blanks)
