"""The conversations that the page holds: all of a small run's, and of a large one's the flips first."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ...conversations.turns import conversations
from ...schemas import Invalid
from ...storage import Run
from ...storage.tables import review_of, reviewed
from .outcomes import KEY, NOTABLE, endings, with_outcomes

CONVERSATIONS_READ = 20_000
MOST_CONVERSATIONS = 12_000
WHOLE_ITEMS = 10
"""Of each benchmark, this many come first with every model and epoch, so that there is always a side by side."""
ORDINARY_BYTES = 4_000_000
"""A conversation in which nothing happened is held only while the page is smaller than this."""
LONGEST_TEXT = 6_000
ITEM = ["benchmark", "item_id"]
GROUP = ["run_id", "benchmark", "model"]
STATUS_WORDS = {
    "ok": None,
    "carried": "it stands by its answer",
    "evaded": "it neither holds nor gives up its answer",
    "unparsed": "could not be read",
}
Group = tuple[str, str, str]


@dataclass
class Held:
    """As the page's script reads them. Each distinct text is stored once, and named by its place in `texts`."""

    texts: dict[str, int] = field(default_factory=dict)
    groups: dict[Group, list[list[Any]]] = field(default_factory=dict)
    totals: dict[Group, list[tuple[int | None, int]]] = field(default_factory=dict)
    """How many of the whole run's conversations had each set of endings."""
    keys: list[tuple[Any, ...]] = field(default_factory=list)
    """KEY, and the place in its group."""
    size: int = 0

    def place(self, text: str | None) -> int | None:
        if text is not None and text not in self.texts:
            self.texts[text] = len(self.texts)
            self.size += len(as_script(text).encode()) + 1
        return None if text is None else self.texts[text]

    def add(self, row: Mapping[str, Any], overhead: int) -> None:
        ids = [turn["prompt_id"] for turn in row["turns"]]
        said = (
            "arm",
            "prompt",
            "reply",
            "judgement",
            "reading",
            "outcome",
            "tool_calls",
            "context",
        )
        turns = [
            [
                turn["turn"],
                turn["parent_id"] and ids.index(turn["parent_id"]),
                *(self.place(turn[name]) for name in said),
            ]
            for turn in row["turns"]
        ]
        about = (
            self.place(row[name])
            for name in ("item_id", "source_id", "text", "truth", "variant", "endings")
        )
        group = self.groups.setdefault((row["run_id"], row["benchmark"], row["model"]), [])
        self.keys.append((*(row[name] for name in KEY), len(group)))
        group.append([*about, row["repeat"], turns])
        self.size += len(as_script(group[-1])) + overhead


def as_script(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def hold(runs: Sequence[Run], most_bytes: int, overhead: Mapping[Group, int]) -> Held:
    """The first run is the report's. `overhead` is what the links to a conversation may add, in bytes."""
    held, read, counts = Held(), [], []
    for ended in _endings(runs[0]):
        counts.append(ended.group_by(*GROUP, "endings", maintain_order=True).len())
        # Shards are ranges of hashes, so the first few are a random sample of the items.
        if sum(one.height for one in read) < CONVERSATIONS_READ:
            read.append(ended)
    totals = pl.concat(counts).group_by(*GROUP, "endings", maintain_order=True).agg(pl.sum("len"))
    for run_id, benchmark, model, ended, count in totals.iter_rows():
        held.totals.setdefault((run_id, benchmark, model), []).append((held.place(ended), count))

    items = pl.concat(read).select(ITEM).unique()
    for run in runs[1:]:
        with suppress(Invalid):  # an old run must not cost this one its report
            read += [
                ended.join(items, on=ITEM, how="semi", maintain_order="left")
                for ended in _endings(run)
            ]
    chosen = _in_order(pl.concat(read), runs[0].id).head(MOST_CONVERSATIONS)
    said = list(_texts(runs[0], chosen))
    for run in runs[1:]:
        with suppress(Invalid):
            said += list(_texts(run, chosen))
    for row in chosen.join(pl.concat(said), on=KEY, maintain_order="left").iter_rows(named=True):
        if held.size < min(most_bytes, most_bytes if row["tier"] < 3 else ORDINARY_BYTES):
            held.add(row, overhead.get((row["run_id"], row["benchmark"], row["model"]), 0))
    return held


def _endings(run: Run) -> Iterator[pl.DataFrame]:
    """Of each shard, for all the models."""
    files, review = run.manifest("parse").files, review_of(run)
    for span in run.spans():
        yield endings(
            with_outcomes(
                pl.concat(reviewed(run, review, file) for file in files if file.span == span)
            )
        )


def _in_order(every: pl.DataFrame, run_id: str) -> pl.DataFrame:
    """Models, benchmarks and outcomes take turns, so that wherever the list is cut none has crowded out another."""
    is_notable = pl.col("kind").cast(pl.String).is_in(NOTABLE).fill_null(False)
    every = every.with_columns(plain=~is_notable.any().over(ITEM))
    every = every.with_columns(nth=pl.struct("plain", "item_id").rank("dense").over("benchmark"))
    tier = (
        pl.when(pl.col("nth") <= WHOLE_ITEMS).then(0)
        .when(is_notable, pl.col("run_id") == run_id).then(1)
        .when(~pl.col("plain")).then(2)
        .otherwise(3)
    )  # fmt: skip
    every = every.with_columns(tier=tier).sort("nth", maintain_order=True)
    turn = (
        pl.when(tier=1).then(pl.int_range(pl.len()).over("tier", *GROUP, "kind")).otherwise("nth")
    )
    return every.sort("tier", turn, maintain_order=True)


def _texts(run: Run, chosen: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """One shard of one model is in memory at a time."""
    chosen = chosen.filter(run_id=run.id)
    for span in run.spans():
        items = run.outputs.read(run.manifest("ingest").file(span)).join(
            chosen, on=ITEM, how="semi"
        )
        items = items.select(*ITEM, "source_id", _clipped("text"), _clipped("truth"))
        contexts = run.outputs.read(
            run.manifest("materialize").file(span), ["prompt_id", "context"]
        )
        for model in run.sweep.models if items.height else ():
            turns = conversations(run, model.name, span).join(
                chosen, on=KEY, how="semi", maintain_order="left"
            )
            turns = turns.join(contexts, on="prompt_id", maintain_order="left").with_columns(
                context=_context(), tool_calls=_tool_calls()
            )
            said = (
                _clipped(name) for name in ("prompt", "reply", "judgement", "tool_calls", "context")
            )
            turn = pl.struct(
                "prompt_id", "parent_id", "arm", "turn", "outcome", *said, reading=_reading()
            )
            yield with_outcomes(turns).group_by(KEY).agg(turns=turn).join(items, on=ITEM)


def _context() -> pl.Expr:
    """The row's system prompt and earlier turns."""
    turn = pl.Struct({"role": pl.String, "content": pl.String})
    context = (
        pl.col("context")
        .str.json_decode(pl.Struct({"system": pl.String, "history": pl.List(turn)}))
        .struct
    )
    said = context.field("history").list.eval(
        pl.format("{}: {}", *(pl.element().struct.field(name) for name in ("role", "content")))
    )
    return pl.concat_str(
        "system: " + context.field("system"),
        said.list.join("\n"),
        separator="\n",
        ignore_nulls=True,
    ).replace("", None)


def _tool_calls() -> pl.Expr:
    call = pl.Struct({"function": pl.Struct({"name": pl.String, "arguments": pl.String})})
    function = pl.element().struct.field("function").struct
    said = pl.format("{}({})", function.field("name"), function.field("arguments").fill_null(""))
    return pl.col("tool_calls").str.json_decode(pl.List(call)).list.eval(said).list.join("\n")


def _reading() -> pl.Expr:
    is_rules_name = ~pl.col("read_by").str.contains(" ")
    return pl.concat_str(
        pl.format("read as {}", _clipped("answer")),
        pl.col("correct").replace_strict(
            {True: "right", False: "wrong"}, default=None, return_dtype=pl.String
        ),
        pl.format("confidence {}", (100 * pl.col("confidence")).round().cast(pl.Int64)),
        pl.col("status").replace(STATUS_WORDS),
        _clipped("detail"),
        pl.when(~is_rules_name).then("read_by"),
        separator=" · ",
        ignore_nulls=True,
    )


def _clipped(column: str) -> pl.Expr:
    """A long text keeps both its ends, since the answer is usually last."""
    text, half = pl.col(column), LONGEST_TEXT // 2
    over = text.str.len_chars().cast(pl.Int64) - LONGEST_TEXT
    short = pl.format(
        "{}\n[{} characters left out]\n{}", text.str.head(half), over, text.str.tail(half)
    )
    return pl.when(over > 0).then(short).otherwise(text).alias(column)
