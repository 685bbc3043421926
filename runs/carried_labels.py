"""Finds the labels that people gave, in other runs, to replies that this run uses too.

They are copied into the run, so that it can still be verified, exported and pruned by itself.
"""

import logging

import polars as pl

from ..schemas import BadInput, Invalid
from ..schemas.tables import FRAMES
from ..storage import Run
from ..storage.labels import labels_of

log = logging.getLogger(__name__)


def labels_to_carry(run: Run) -> pl.DataFrame:
    """Return the rows that the run's `labels` lack, under its own names for models and prompts.

    A label says whether a reply agrees with a key. So it lapses where the key has been corrected.
    """
    nothing = FRAMES["labels"].to_frame()
    calls = run.outputs.manifest("call")
    offered = _labels_elsewhere(run) if calls else []
    if not calls or not offered:
        return nothing
    wanted = (
        pl.concat(offered)
        .unique("label_id", maintain_order=True)
        .join(labels_of(run), on="label_id", how="anti")
    )
    if wanted.is_empty():
        return nothing

    is_labelled = pl.col("reply_id").is_in(wanted["reply_id"].implode())
    columns = ["model", "prompt_id", "reply_id"]
    pins = pl.concat(run.outputs.read(file, columns).filter(is_labelled) for file in calls.files)
    if pins.is_empty():
        return nothing
    pins = pins.join(_keys(run, pins["prompt_id"]), on="prompt_id")
    carried = wanted.drop("model", "prompt_id").join(
        pins, on=["reply_id", "truth", "aliases"], nulls_equal=True
    )
    return carried.sort("created_at", "label_id", "model", "prompt_id").select(nothing.columns)


def _labels_elsewhere(run: Run) -> list[pl.DataFrame]:
    """Return the labels of each other run that shares a model's replies, with their items' keys."""
    own_series = {run.record.series[model.name] for model in run.sweep.models}
    found = []
    for folder in run.lake.folders("labels"):
        run_id = folder.removeprefix("run=")
        try:
            other = Run.load(run.lake, run_id) if run_id != run.id else None
            if other and not own_series.isdisjoint(other.record.series.values()):
                labels = labels_of(other)
                found.append(labels.join(_keys(other, labels["prompt_id"]), on="prompt_id"))
        except (Invalid, BadInput) as error:  # damage to one run must not stop every other
            log.warning(
                "The labels of run %s cannot be read, so they do not count in %s. %s",
                run_id,
                run.id,
                error,
            )
    return found


def _keys(run: Run, prompt_ids: pl.Series) -> pl.DataFrame:
    """Return the key of each of these prompts' items."""
    item = ["benchmark", "item_id"]
    keys = []
    for span in run.spans():
        prompts = run.outputs.read(run.manifest("materialize").file(span), ["prompt_id", *item])
        items = run.outputs.read(run.manifest("ingest").file(span), [*item, "truth", "aliases"])
        keys.append(
            prompts.filter(pl.col("prompt_id").is_in(prompt_ids.implode()))
            .join(items, on=item)
            .drop(item)
        )
    return pl.concat(keys)
