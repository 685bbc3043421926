"""Erases calls from the cache. A row stays, so that it is neither bought again nor taken off a budget."""

import io
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from .cache import TOMBSTONE, ReplyCache
from .lake import to_parquet
from .lock import locked
from .needle import Needle
from .search import calls_in


def goes(scopes: pl.DataFrame, cache: ReplyCache) -> pl.Expr:
    """The calls that these rows of `erasures` take."""
    items = scopes.filter((pl.col("series") == cache.series).fill_null(True))["item_id"]
    return pl.col("item_id").is_in(items.implode()) & pl.col("erasure_id").is_null()


def _buried(rows: pl.DataFrame, which: pl.Expr, erasure_id: str) -> pl.DataFrame:
    values = {name: value for name, value in (TOMBSTONE | {"erasure_id": erasure_id}).items() if name in rows.columns}
    return rows.with_columns(
        pl.when(which).then(pl.lit(one)).otherwise(name).alias(name) for name, one in values.items()
    )


def bury_calls(cache: ReplyCache, scopes: pl.DataFrame, needle: Needle, erasure_id: str) -> Iterator[bool]:
    """Yields for each file that it changes."""
    which = goes(scopes, cache)
    for path, rows in calls_in(cache):
        # A journal's last line may be torn, and then is no row.
        if rows.filter(which).height or (path.endswith(".jsonl") and needle.is_in(cache.lake.find(path))):
            with cache.held([path], wait=True):
                cache.rewrite(path, lambda rows: _buried(rows, which, erasure_id))
            yield True


def bury_batch(cache: ReplyCache, path: str, scopes: pl.DataFrame, erasure_id: str) -> bool:
    """The requests of a batch that is still at the provider. Their replies are erased as they are collected."""

    def read() -> pl.DataFrame:
        rows = pl.read_parquet(io.BytesIO(cache.lake.find(path) or b""))
        return rows if "erasure_id" in rows.columns else rows.with_columns(erasure_id=pl.lit(None, pl.String))

    with suppress(pl.exceptions.PolarsError):  # collected meanwhile; or damaged, which the search says
        if read().filter(which := goes(scopes, cache)).height:
            with locked(cache.lake, cache.batch_lock), suppress(pl.exceptions.PolarsError):
                cache.lake.put(path, to_parquet(_buried(read(), which, erasure_id)))
            return True
    return False
