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
    """Return other runs' labels on this run's replies that it still lacks, as rows of its `labels`.

    A label says whether a reply agrees with a key. So it lapses where the key has been corrected.
    The rows have this run's names for models and prompts.
    """
    no_labels = FRAMES["labels"].to_frame()
    calls = run.outputs.manifest("call")
    if calls is None:
        return no_labels
    elsewhere = _labels_elsewhere(run)
    if not elsewhere:
        return no_labels
    distinct = pl.concat(elsewhere).unique("label_id", maintain_order=True)
    lacking = distinct.join(labels_of(run), on="label_id", how="anti")
    if lacking.is_empty():
        return no_labels

    is_labelled = pl.col("reply_id").is_in(lacking["reply_id"].implode())
    columns = ["model", "prompt_id", "reply_id"]
    pins = pl.concat(run.outputs.read(file, columns).filter(is_labelled) for file in calls.files)
    if pins.is_empty():
        return no_labels
    pins = _with_answer_keys(run, pins)
    same_reply_and_key = ["reply_id", "truth", "aliases"]
    carried = lacking.drop("model", "prompt_id").join(pins, on=same_reply_and_key, nulls_equal=True)
    return carried.sort("created_at", "label_id", "model", "prompt_id").select(no_labels.columns)


def _labels_elsewhere(run: Run) -> list[pl.DataFrame]:
    """Return the labels of each other run that shares a model's replies, with their answer keys."""
    own_series = {run.record.series[model.name] for model in run.sweep.models}
    frames = []
    for folder in run.lake.folders("labels"):
        run_id = folder.removeprefix("run=")
        if run_id == run.id:
            continue
        try:
            other = Run.load(run.lake, run_id)
            if other and own_series.intersection(other.record.series.values()):
                frames.append(_with_answer_keys(other, labels_of(other)))
        except (Invalid, BadInput) as error:  # damage to one run must not stop every other
            log.warning(
                "The labels of run %s cannot be read, so they do not count in %s. %s",
                run_id,
                run.id,
                error,
            )
    return frames


def _with_answer_keys(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Add to rows that have a `prompt_id` the `truth` and the `aliases` of that prompt's item."""
    item_key = ["benchmark", "item_id"]
    is_wanted = pl.col("prompt_id").is_in(rows["prompt_id"].implode())
    keys = []
    for span in run.spans():
        prompts = run.outputs.read(run.manifest("materialize").file(span), ["prompt_id", *item_key])
        items = run.outputs.read(run.manifest("ingest").file(span), [*item_key, "truth", "aliases"])
        keys.append(prompts.filter(is_wanted).join(items, on=item_key).drop(item_key))
    return rows.join(pl.concat(keys), on="prompt_id")
