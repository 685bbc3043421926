"""A run's tables by name, filtered, a piece at a time."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ..conversations.turns import conversations, shards
from ..runs.writing import RECORDS
from ..schemas import BadInput, unknown
from ..schemas.tables import FRAMES
from ..storage import Run
from ..storage.tables import STATUSES, TEXT, matching, pieces, review_of, reviewed

NAMES = [*FRAMES, "conversations"]
Filter = str | Sequence[str] | None
"""What a column must hold: one value, any of several, or anything."""


def scan(
    run: Run, table: str, filters: Mapping[str, Filter], *, replies: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield the rows that pass the filters. `replies` adds each reply's text to `calls` and `parsed`."""
    if table not in NAMES:
        raise BadInput(unknown("table", table, NAMES))
    where = {}
    for column, given in filters.items():
        if given is not None and given != []:
            where[column] = list(given) if isinstance(given, list | tuple | set) else [given]
    everyone = run.sweep.participants()
    labels = [
        entry.name for entry in (everyone if table in ("calls", "usage") else run.sweep.models)
    ]
    known = {
        "benchmark": [benchmark.name for benchmark in run.sweep.benchmarks],
        "model": labels + [entry.model for entry in everyone if table == "calls"],
        **({"status": [*STATUSES[table][0], "missing"]} if table in STATUSES else {}),
    }
    for column in known.keys() & where.keys():
        for value in where[column]:
            if value not in known[column]:
                raise BadInput(unknown(column, value, known[column]))
    if "model" not in where:
        return (matching(rows, table, where) for rows in _pieces(run, table, None, replies))
    models = dict.fromkeys(where.pop("model"))
    return (
        rows
        for model in models
        for rows in _of_model(run, table, model, model in labels, where, replies)
    )


def _of_model(
    run: Run, table: str, model: str, is_label: bool, where: Mapping[str, list[str]], replies: bool
) -> Iterator[pl.DataFrame]:
    """Yield one model's rows. In `calls`, the column `model` has the provider's name for it, not its label."""
    if table != "calls" or not is_label:
        where = {**where, "model": [model]}
    for rows in _pieces(run, table, model if is_label else None, replies):
        yield matching(rows, table, where)


def _pieces(run: Run, table: str, model: str | None, replies: bool) -> Iterator[pl.DataFrame]:
    if table in RECORDS:
        yield RECORDS[table](run)
    elif table == "conversations":
        yield from (conversations(run, *shard) for shard in shards(run, model))
    elif table == "parsed" and replies:
        for file in run.manifest("parse").files:
            if file.model and file.span and model in (None, file.model):
                said = pl.concat(
                    cache.read(file.span, ["reply_id", "message"])
                    for cache in run.caches(file.model)
                )
                said = said.select("reply_id", reply=TEXT)
                yield reviewed(run, review_of(run), file).join(
                    said, on="reply_id", how="left", maintain_order="left"
                )
    else:
        added = {"reply": TEXT} if replies and table == "calls" else {}
        yield from (rows.with_columns(**added) for rows in pieces(run, table, model))
