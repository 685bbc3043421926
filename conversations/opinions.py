"""Which replies go to the reader, and the readings once its verdicts and people's labels are taken in."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ..protocols import reader
from ..protocols.reader import Opinion
from ..protocols.registry import protocol_of
from ..schemas import LEFT, Item
from ..schemas.tables import FRAMES
from ..storage import File, Run, Span
from ..storage.labels import labels_of
from ..storage.tables import TEXT, pinned_calls
from .replies import Replies
from .requests import Prompt

CONVERSATION = ["benchmark", "item_id", "variant", "repeat"]


def reader_prompts(
    run: Run, items: Mapping[tuple[str, str], Item], rows: pl.DataFrame
) -> Iterator[Prompt]:
    """Yield the reader's prompt for each reply that the rules are unsure of.

    `rows` are one model's turns, parents first, with their `text`, `context` and `reply`, and whether
    that is `unsure`.
    """
    protocols = {benchmark.name: protocol_of(benchmark) for benchmark in run.sweep.benchmarks}
    openings: dict[str, dict[str, Any]] = {}
    replies: dict[str, list[str]] = {}
    columns = [
        "benchmark",
        "item_id",
        "prompt_id",
        "parent_id",
        "arm",
        "text",
        "context",
        "reply",
        "unsure",
    ]
    for turn in rows.select(columns).iter_rows(named=True):
        prompt_id = turn["prompt_id"]
        opening = openings.get(turn["parent_id"], turn)
        openings[prompt_id] = opening
        replies[prompt_id] = [*replies.get(turn["parent_id"], []), turn["reply"] or ""]
        if not turn["unsure"]:
            continue
        item = items[turn["benchmark"], turn["item_id"]]
        if protocols[turn["benchmark"]].is_for_reader(item, turn["arm"]):
            yield Prompt(
                prompt_id=prompt_id,
                item_id=item.item_id,
                repeat=0,  # so that equal replies are read once
                role="reader",
                text=reader.request(item, opening["text"], replies[prompt_id]),
                context=json.loads(opening["context"] or "{}"),
            )


def unsure_prompts(run: Run, model: str, span: Span) -> list[Prompt]:
    shard, ruled = (
        Replies.of(run, model, span),
        run.outputs.read(run.manifest("parse").file(span, model)),
    )
    unparsed = pl.col("prompt_id").is_in(ruled.filter(status="unparsed")["prompt_id"].implode())
    rows = shard.rows.with_columns(unsure=unparsed & (pl.col("status") == "replied"))
    return list(reader_prompts(run, shard.items, rows))


def review_shard(run: Run, ruled: File, pins: File | None) -> dict[str, pl.DataFrame]:
    """The rows of `reviewed` and `audited` for one file of `parsed`. `pins` are the reader's."""
    assert ruled.model and ruled.span
    shard = Replies.of(run, ruled.model, ruled.span)
    opinions, asked = _reader_said(run, shard, pins)

    def readings(labels: pl.DataFrame) -> pl.DataFrame:
        labels = labels.unique("prompt_id", keep="last")
        given = {
            row[0]: Opinion(row[1], f"label ({row[2]})")
            for row in labels["prompt_id", "label", "author"].rows()
        }
        rows = shard.read(opinions, given).update(labels["prompt_id", "label_id"], on="prompt_id")
        rows = rows.update(asked.drop("detail"), on="prompt_id")
        return rows.update(
            asked.join(rows.filter(status="unparsed"), on="prompt_id", how="semi"), on="prompt_id"
        )

    # A label is of one reply, and lapses if the run comes to use another.
    labels = (
        labels_of(run)
        .filter(model=ruled.model)
        .join(shard.rows, on=["prompt_id", "reply_id"], how="semi", maintain_order="left")
    )
    final = readings(labels)
    machine = drawn = unlabelled = final.clear()
    if labels.height:
        is_labelled, is_wanted = (
            pl.col("label_id").is_not_null(),
            pl.col("prompt_id").is_in(labellable(run, shard)["prompt_id"].implode()),
        )
        machine = readings(labels.clear()).filter(
            final.select(is_labelled.any().over(CONVERSATION)).to_series()
        )
        drawn = readings(labels.drop_nulls("draw_id")).filter(is_labelled.any().over(CONVERSATION))
        unlabelled = drawn.filter(is_wanted, ~is_labelled)
    changed = final.join(
        run.outputs.read(ruled),
        on=final.columns,
        how="anti",
        nulls_equal=True,
        maintain_order="left",
    )
    by_reading = {"machine": machine, "drawn": drawn, "unlabelled": unlabelled}
    audited = [rows.with_columns(reading=pl.lit(name)) for name, rows in by_reading.items()]
    return {"reviewed": changed, "audited": pl.concat(audited)}


def _reader_said(
    run: Run, shard: Replies, pins: File | None
) -> tuple[dict[str, Opinion], pl.DataFrame]:
    """Its opinions; and for each reply that it was to read, its call and why it gave none."""
    if pins is None:
        return {}, FRAMES["parsed"].to_frame().select("prompt_id", "reader_reply_id", "detail")
    asked = pinned_calls(run, pins, ["message"]).with_columns(said=TEXT)
    answered = asked.filter(status="replied").join(shard.rows, on="prompt_id")
    opinions = {
        prompt_id: reader.opinion_in(shard.items[benchmark, item_id], said)
        for prompt_id, said, benchmark, item_id in answered[
            "prompt_id", "said", "benchmark", "item_id"
        ].rows()
    }
    silent = pl.col("prompt_id").is_in(
        [prompt_id for prompt_id, one in opinions.items() if one.verdict is None]
    )
    why = "the reader gave no verdict: " + pl.when(silent).then(
        pl.lit("none could be read")
    ).otherwise("detail")
    detail = (
        pl.when(pl.col("status").is_in(LEFT))
        .then(pl.lit("the reader has yet to read it"))
        .otherwise(why)
    )
    return opinions, asked.select("prompt_id", reader_reply_id="reply_id", detail=detail)


def labellable(run: Run, shard: Replies) -> pl.DataFrame:
    """Return the turns of which a person can say right or wrong, each with its item's `context`."""
    asks = {
        benchmark.name: protocol_of(benchmark).asks_for_answer for benchmark in run.sweep.benchmarks
    }
    # Only opening turns hold the context, and a protocol may ask for no answer in those.
    context = pl.col("context").forward_fill().over("benchmark", "item_id")
    rows = shard.rows.with_columns(context).filter(pl.col("truth").is_not_null(), status="replied")
    return rows.filter(
        pl.Series(
            [asks[name](arm) for name, arm in rows["benchmark", "arm"].rows()], dtype=pl.Boolean
        )
    )
