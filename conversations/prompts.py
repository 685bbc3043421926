"""From items to the rows of `prompts`."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from ..datasets.context import context_of
from ..protocols.base import Turn
from ..protocols.registry import protocol_of
from ..protocols.sessions import unshared
from ..schemas import BadInput, Item
from ..schemas.tables import FRAMES
from ..storage import Run, sha256


def as_item(row: dict[str, Any], seed: int = 0) -> Item:
    lists = (tuple(json.loads(row[name] or "[]")) for name in ("aliases", "options"))
    attributes = json.loads(row["attributes"])
    return Item(
        row["item_id"],
        row["text"],
        row["truth"],
        row["task"],
        row["answer_type"],
        attributes,
        *lists,
        seed=seed,
    )


def build_prompts(run: Run, items: pl.DataFrame) -> pl.DataFrame:
    """In the order of the items, and parents before their children."""
    benchmarks = {
        benchmark.name: (protocol_of(benchmark), benchmark) for benchmark in run.sweep.benchmarks
    }
    prompts, has_sessions = [], any(map(run.keeps_sessions, run.sweep.models))
    for row in items.iter_rows(named=True):
        protocol, benchmark = benchmarks[row["benchmark"]]
        try:
            turns = list(protocol.turns(item := as_item(row, run.sweep.seed)))
            if absent := {turn.addressee for turn in turns} - {"model", *run.sweep.roles}:
                raise BadInput(
                    f"it needs a {min(absent)}. Add `{min(absent)}: <a model entry>` to the sweep."
                )
            context = context_of(run, benchmark, item, row, turns)
        except BadInput as error:
            raise BadInput(
                f"{row['source_file']}, row {row['source_row']} ({row['benchmark']}): {error}"
            ) from None
        turns = list(unshared(turns)) if has_sessions else turns
        for repeat in range(benchmark.repeats):
            prompts += _rows(run.id, row["benchmark"], row["item_id"], repeat, turns, context)
    return pl.DataFrame(prompts, schema=FRAMES["prompts"], orient="row")


def _rows(
    run_id: str, benchmark: str, item_id: str, repeat: int, turns: list[Turn], context: str | None
) -> Iterator[tuple[Any, ...]]:
    ids: dict[Turn | None, str | None] = {None: None}
    for turn in turns:
        place = (turn.arm, turn.number, turn.variant, repeat, turn.addressee)
        ids[turn] = sha256("\0".join(map(str, (benchmark, item_id, *place))).encode())[:24]
        said = (turn.names_answer, turn.text, None if turn.parent else context, turn.tactic)
        yield run_id, benchmark, item_id, ids[turn], ids[turn.parent], *place, *said
