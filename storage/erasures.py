"""The `erasures` table, and how a stage that runs again keeps to it. Both hold ids, and never the text."""

import logging
from contextlib import suppress

import polars as pl

from ..schemas import Invalid
from ..schemas.tables import FRAMES
from .cache import EVERY_ITEM, Span
from .lake import Lake, from_parquet
from .runs import STAGE_OF, Run

log = logging.getLogger(__name__)


def erasures(lake: Lake) -> pl.DataFrame:
    """A row for each item. With a `series`, only its replies there were erased, and not its text."""
    frames = [FRAMES["erasures"].to_frame()]
    for path in lake.list("erasures", ".parquet"):
        try:
            frames.append(from_parquet(lake.find(path) or b"", "erasures"))
        except pl.exceptions.PolarsError:
            log.warning("%s is damaged, so the items that it erased may be asked again. Restore it.", lake.url(path))
    return pl.concat(frames)


def touching(run: Run) -> pl.Expr:
    """The rows of `erasures` that concern this run."""
    return pl.col("item_id").is_not_null() & pl.col("series").is_in(list(run.record.series.values())).fill_null(True)


def erased_for(run: Run) -> list[str]:
    """The items that this run must not take from its dataset, whether it had them or is new."""
    return [*erasures(run.lake).filter(touching(run))["item_id"], *run.outputs.erased().items]


def stored_rows(run: Run, table: str, span: Span = EVERY_ITEM, model: str | None = None) -> pl.DataFrame:
    """From the files that a stage last wrote around this shard, however the run was sharded then."""
    manifest, frames = run.outputs.manifest(STAGE_OF.get(table, "review")), [FRAMES[table].to_frame()]
    for file in manifest.files if manifest else ():
        if (file.table, file.model) == (table, model) and file.span and file.span.overlaps(span):
            with suppress(Invalid):  # a damaged file is being written again, and its erased rows cannot be
                frames.append(run.outputs.read(file))
    return pl.concat(frames)


def with_erased(
    run: Run, table: str, fresh: pl.DataFrame, span: Span = EVERY_ITEM, model: str | None = None
) -> pl.DataFrame:
    """A stage's new rows, with those that it already has for erased items. So no number changes with an erasure."""
    if not (erased := [item for item in run.outputs.erased().items if span.first <= item <= span.last]):
        return fresh
    kept = stored_rows(run, table, span, model).filter(pl.col("item_id").is_in(erased))
    rows = pl.concat([fresh.join(kept, on="item_id", how="anti", maintain_order="left"), kept])
    return rows.sort("item_id", maintain_order=True)
