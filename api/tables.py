"""Reads a run's tables by name, filtered, a piece at a time."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ..conversations.turns import conversations, shards
from ..runs.writing import RECORDS
from ..schemas import BadInput, unknown
from ..schemas.tables import FRAMES
from ..storage import Run
from ..storage.tables import (
    REPLY_TEXT,
    STATUSES,
    filter_rows,
    review_of,
    reviewed_readings,
    table_parts,
)

TABLE_NAMES = [*FRAMES, "conversations"]
Filter = str | Sequence[str] | None
"""What a column must hold: one value, any of several, or anything."""
Wanted = dict[str, list[str]]
"""For each filtered column, the values of which it must hold one."""


def scan(
    run: Run, table: str, filters: Mapping[str, Filter], *, replies: bool = False
) -> Iterator[pl.DataFrame]:
    """Return the pieces of a table that pass the filters. A bad name or value is refused at once.

    `replies` adds each reply's text to `calls` and `parsed`.
    """
    if table not in TABLE_NAMES:
        raise BadInput(unknown("table", table, TABLE_NAMES))
    wanted = _as_lists(filters)
    for column, known in _known_values(run, table).items():
        for value in wanted.get(column, []):
            if value not in known:
                raise BadInput(unknown(column, value, known))
    return _matching_pieces(run, table, wanted, replies)


def _as_lists(filters: Mapping[str, Filter]) -> Wanted:
    """Return each filter as a list of values, leaving out those that allow anything."""
    wanted = {}
    for column, values in filters.items():
        if isinstance(values, list | tuple | set):
            if values:
                wanted[column] = list(values)
        elif values is not None:
            wanted[column] = [values]
    return wanted


def _entry_names(run: Run, table: str) -> list[str]:
    """Return the names of the sweep's entries that have rows in a table."""
    entries = run.sweep.participants() if table in ("calls", "usage") else run.sweep.models
    return [entry.name for entry in entries]


def _known_values(run: Run, table: str) -> Wanted:
    """Return the values that a column can hold, for the columns where those are known."""
    known = {
        "benchmark": [benchmark.name for benchmark in run.sweep.benchmarks],
        "model": _entry_names(run, table),
    }
    if table == "calls":
        known["model"] += [entry.model for entry in run.sweep.participants()]
    if table in STATUSES:
        known["status"] = [*STATUSES[table].possible, "missing"]
    return known


def _matching_pieces(run: Run, table: str, wanted: Wanted, replies: bool) -> Iterator[pl.DataFrame]:
    """Yield the matching rows, opening only the files of the models that are wanted."""
    if "model" not in wanted:
        for rows in _pieces(run, table, None, replies):
            yield filter_rows(rows, table, wanted)
        return

    for model in dict.fromkeys(wanted["model"]):
        is_entry = model in _entry_names(run, table)
        of_model = {**wanted, "model": [model]}
        if table == "calls" and is_entry:
            del of_model["model"]  # there it holds the provider's name for a model, not the entry's
        for rows in _pieces(run, table, model if is_entry else None, replies):
            yield filter_rows(rows, table, of_model)


def _pieces(run: Run, table: str, model: str | None, replies: bool) -> Iterator[pl.DataFrame]:
    """Yield a table's rows file by file, for one entry or for all."""
    if table in RECORDS:
        yield RECORDS[table](run)
    elif table == "conversations":
        for name, span in shards(run, model):
            yield conversations(run, name, span)
    elif table == "parsed" and replies:
        yield from _readings_with_replies(run, model)
    elif table == "calls" and replies:
        for rows in table_parts(run, table, model):
            yield rows.with_columns(reply=REPLY_TEXT)
    else:
        yield from table_parts(run, table, model)


def _readings_with_replies(run: Run, model: str | None) -> Iterator[pl.DataFrame]:
    """Yield the rows of `parsed`, each with the text of the reply that was read."""
    for file in run.manifest("parse").files:
        if file.model and file.span and model in (None, file.model):
            caches = run.caches(file.model)
            calls = pl.concat(cache.read(file.span, ["reply_id", "message"]) for cache in caches)
            texts = calls.select("reply_id", reply=REPLY_TEXT)
            readings = reviewed_readings(run, review_of(run), file)
            yield readings.join(texts, on="reply_id", how="left", maintain_order="left")
