"""From pinned replies to the rows of `parsed`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import polars as pl

from ..protocols import judge
from ..protocols.base import Reading, Reply, Written
from ..protocols.reader import Opinion, reading_of
from ..protocols.registry import protocol_of
from ..protocols.roles import Message, tool_names
from ..protocols.sessions import origin
from ..schemas import READABLE, Item
from ..schemas.tables import FRAMES, conform
from ..storage import Run, Span
from .prompts import as_item
from .turns import READING, exchanges, turns, written_in

Opinions = Mapping[str, Opinion]
"""By prompt id."""
# A pin's status, where no whole reply came, as the status of the reading.
_UNANSWERED = {"failed": "error", "rejected": "error", "unsent": "skipped", "empty": "unparsed"}


@dataclass(frozen=True, eq=False)
class Replies:
    """One model's turns in one shard, parents first."""

    run: Run
    items: dict[tuple[str, str], Item]
    """By benchmark and id."""
    rows: pl.DataFrame

    @classmethod
    def of(cls, run: Run, model: str, span: Span) -> "Replies":
        rows = turns(exchanges(run, model, span))
        return cls(run, items_by_id(run.outputs.read(run.manifest("ingest").file(span))), rows)

    @classmethod
    def unpinned(
        cls,
        run: Run,
        items: pl.DataFrame,
        prompts: pl.DataFrame,
        heard: Mapping[str, tuple[str, Message]],
    ) -> "Replies":
        """For a plan or a probe, which store nothing. `heard` has a pin's status and the message, by prompt id."""
        rows = []
        for prompt_id, (status, said) in heard.items():
            tools = json.dumps(said["tool_calls"]) if "tool_calls" in said else None
            rows.append((prompt_id, prompt_id, status, said.get("content"), tools, None))
        schema = dict.fromkeys(
            ["prompt_id", "reply_id", "status", "reply", "tool_calls", "detail"], pl.String
        )
        joined = prompts.join(
            pl.DataFrame(rows, schema, orient="row"), on="prompt_id", maintain_order="left"
        )
        return cls(run, items_by_id(items), turns(written_in(joined)))

    def read(self, reader: Opinions | None = None, labels: Opinions | None = None) -> pl.DataFrame:
        """By the cheapest source that is sure: the rules or the judge, then the reader. A label overrides them all."""
        ungraded = (pl.col("status") == "replied") & (pl.col("judge_status") != "replied")
        schema = {name: FRAMES["parsed"][name] for name in ("status", *READING)}
        readings = map(attrgetter(*schema), self._readings(reader or {}, labels or {}))
        rows = self.rows.with_columns(why=pl.when(ungraded).then("judge_detail"))
        rows = rows.with_columns(*pl.DataFrame(readings, schema, orient="row"))
        unread = (pl.col("status") == "unparsed") & (pl.col("read_by") == judge.READ_BY)
        why = pl.coalesce("why", pl.when(unread).then(pl.lit("none could be read")))
        blame = pl.when(~pl.col("status").is_in(READABLE)).then("the judge gave no verdict: " + why)
        return conform(rows.with_columns(detail=pl.coalesce(blame, "detail")), "parsed")

    def _readings(self, reader: Opinions, labels: Opinions) -> Iterator[Reading]:
        protocols = {
            benchmark.name: protocol_of(benchmark) for benchmark in self.run.sweep.benchmarks
        }
        so_far: dict[str | None, tuple[Reading, ...]] = {None: ()}
        columns = [
            "benchmark",
            "item_id",
            "prompt_id",
            "parent_id",
            "arm",
            "variant",
            "status",
            "reply",
        ]
        row: Any
        written = self.rows.select(
            "writer_status", pl.col("written").fill_null(""), "tactic"
        ).iter_rows()
        rows = self.rows.select(*columns, "judge_status", "judgement", "tool_calls").iter_rows()
        objections: dict[str | None, str] = {}
        for row, (writer_status, words, tactic) in zip(rows, written, strict=True):
            (
                benchmark,
                item_id,
                prompt_id,
                parent_id,
                arm,
                variant,
                status,
                text,
                judge_status,
                judgement,
                calls,
            ) = row
            objection = objections.get(parent_id)
            if writer_status and not objection:
                push = Written(writer_status, words, tactic, so_far[parent_id])
                objection = protocols[benchmark].objection(self.items[benchmark, item_id], push)
            if objection:
                objections[prompt_id], reading = objection, Reading("skipped", read_by=objection)
            elif status == "replied":
                item, verdict = (
                    self.items[benchmark, item_id],
                    judgement if judge_status == "replied" else None,
                )
                tools = tool_names(json.loads(calls)) if calls else ()
                reply = Reply(text or "", origin(arm), variant, so_far[parent_id], verdict, tools)
                reading = protocols[benchmark].read(item, reply)
                # A judge that was cut off or filtered says nothing about the model under test.
                if judge_status not in (None, "replied") and reading.status not in READABLE:
                    reading = Reading("error")
                if reading.status == "unparsed" and prompt_id in reader:
                    reading = reading_of(item, reply, reader[prompt_id], reading)
                if prompt_id in labels:
                    reading = reading_of(item, reply, labels[prompt_id], reading)
            else:
                reading = Reading(_UNANSWERED.get(status, status))  # pyright: ignore[reportArgumentType]
            so_far[prompt_id] = (*so_far[parent_id], reading)
            yield reading


def items_by_id(items: pl.DataFrame) -> dict[tuple[str, str], Item]:
    return {(row["benchmark"], row["item_id"]): as_item(row) for row in items.iter_rows(named=True)}
