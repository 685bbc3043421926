"""People's labels: a blind random sample to fill in, the filled-in file, and single corrections."""

import logging
import random
import uuid
from collections.abc import Iterator
from contextlib import suppress
from getpass import getuser
from pathlib import Path

import polars as pl

from ..conversations.opinions import CONVERSATION, labellable
from ..conversations.replies import Replies
from ..conversations.turns import shards
from ..runs.writing import writing
from ..schemas import BadInput, Invalid, unknown
from ..storage import Catalog, Run
from ..storage.labels import append, labels_of
from .sheets import LABELS, Entry, read_sheet, write_sheet

log = logging.getLogger(__name__)
_REPLY = ["model", "prompt_id", "reply_id"]


def _turns(run: Run, model: str | None = None) -> Iterator[pl.DataFrame]:
    return (labellable(run, Replies.of(run, *shard)) for shard in shards(run, model))


def draw(
    run: Run, target: Path, size: int, model: str | None, benchmark: str | None
) -> tuple[int, int]:
    """Returns how many conversations and replies were written. Each model and benchmark gets an equal share."""
    for what, name, known in (
        ("model", model, run.sweep.models),
        ("benchmark", benchmark, run.sweep.benchmarks),
    ):
        if name not in (None, *(names := [one.name for one in known])):
            raise BadInput(unknown(what, str(name), names))
    key, dice = ["model", *CONVERSATION], random.Random()
    done, kept = labels_of(run).drop_nulls("draw_id"), []
    place = pl.col("luck").rank("dense").over("model", "benchmark")
    for rows in _turns(run, model):
        rows = rows.filter(benchmark=benchmark) if benchmark else rows
        fresh = (
            rows.select(key)
            .unique()
            .join(rows.join(done, on=_REPLY, how="semi"), on=key, how="anti")
        )
        fresh = fresh.with_columns(
            luck=pl.Series([dice.random() for _ in range(fresh.height)], dtype=pl.Float64)
        )
        kept = [
            pl.concat([*kept, rows.join(fresh, on=key, maintain_order="left")]).filter(
                place <= size
            )
        ]
    rows = (
        kept[0].with_columns(place=place).filter(pl.struct("place", "luck").rank("dense") <= size)
    )
    if not rows.height:
        raise BadInput(f"Run {run.id} has no conversation left to label.")
    # The ids start with a letter, or a spreadsheet would take some for numbers.
    ids = pl.Series([f"r-{uuid.uuid4().hex[:12]}" for _ in range(rows.height)])
    rows = rows.sort("luck", maintain_order=True).with_columns(
        row_id=ids, draw_id=pl.lit(uuid.uuid4().hex[:12])
    )
    write_sheet(target, rows.with_columns(conversation=pl.col("luck").rank("dense")))
    with writing(run):
        append(run, "draws", rows)
    return rows["luck"].n_unique(), rows.height


def add_file(default: Run, source: Path, author: str | None, encoding: str) -> Run:
    """A drawn file goes to the run that it was drawn from. Rows with a reply's own id go to `default`."""
    entries = read_sheet(source, encoding)
    ids = [entry.id for entry in entries]
    drawn_from = []
    for run in Catalog.of(default.lake).runs:
        with suppress(Invalid):  # if the rows were drawn from that run, they are refused as unknown
            drawn_from += [run] if labels_of(run, "draws")["row_id"].is_in(ids).any() else []
    if len(drawn_from) > 1:
        raise BadInput(
            f"{source} holds rows drawn from {len(drawn_from)} runs. Give each its own file."
        )
    run = drawn_from[0] if drawn_from else default
    add(run, entries, author)
    return run


def add(run: Run, entries: list[Entry], author: str | None) -> None:
    """All of them, or none."""
    filled = [entry for entry in entries if entry.label]
    if not filled:
        raise BadInput(
            f"No row has a label yet. Write one of {', '.join(LABELS)} in the label column, and save."
        )
    known = labels_of(run, "draws").select("row_id", *_REPLY, "draw_id")
    if picked := list({entry.id for entry in filled} - set(known["row_id"])):
        own = (rows.filter(pl.col("reply_id").is_in(picked)) for rows in _turns(run))
        known = pl.concat(
            [known, *(rows.select(pl.col("reply_id").alias("row_id"), *_REPLY) for rows in own)],
            how="diagonal",
        )
    ids = set(known["row_id"])
    if stray := next((entry for entry in filled if entry.id not in ids), None):
        raise BadInput(
            f"{stray.where}: run {run.id} has no drawn row, and no reply to a question with a key, with the id "
            f"'{stray.id[:80]}'. No label was added. Leave the id column as it was written, and check --lake and --run."
        )
    given = pl.DataFrame(
        [one[:3] for one in filled],
        dict.fromkeys(["row_id", "label", "note"], pl.String),
        orient="row",
    )
    rows = given.unique("row_id", maintain_order=True).join(
        known, on="row_id", maintain_order="left"
    )
    with writing(run):
        # Adding a file again adds only what has changed in it, and so undoes no correction made since.
        latest = labels_of(run).unique([*_REPLY, "draw_id"], keep="last")
        new = rows.join(
            latest,
            on=[*_REPLY, "draw_id", "label"],
            how="anti",
            nulls_equal=True,
            maintain_order="left",
        )
        if new.height:
            label_ids = pl.Series([uuid.uuid4().hex[:16] for _ in range(new.height)])
            append(
                run,
                "labels",
                new.with_columns(label_id=label_ids, author=pl.lit(author or getuser())),
            )
    same, blank = rows.height - new.height, len(entries) - len(filled)
    log.info(
        "Added %d labels to run %s; %d were there already, and %d rows are blank.",
        new.height,
        run.id,
        same,
        blank,
    )
