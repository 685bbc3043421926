"""Chooses the rows that can be asked, and counts each of the others under its reason."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import date

import numpy as np
import polars as pl

from ..protocols.templates import field_name, render, variables
from ..schemas import BadInput, Benchmark, Dataset, unknown
from .cells import ERROR_HINT, PLACEHOLDER_HINT, is_error, is_placeholder
from .columns import ASKED_PART
from .datafile import DataFile
from .labels import NO_LABEL, UNDECIDED, read_labels, wanted_labels
from .table import Table, constant_column, map_cells, rows_where

HELD_OUT_ONE_IN = 5

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_BLANK_HINT = r"^[\s\x1c-\x1f]*$"
"""A Polars pattern that every blank cell matches. Python counts four more characters as spaces."""
_PLACEHOLDER = re.compile(r"\{\{ *\w+ *\}\}")
_NEEDS_JINJA = re.compile(r"\{[{%]|\0")
"""What makes a template more than text with placeholders. NUL is what marks their places."""
_RELEASE_DATE = "livebench_release_date"
_REMOVAL_DATE = "livebench_removal_date"


def is_held_out(item_id: str) -> bool:
    """Return whether an item is among the one in five that preference pairs leave out.

    An id is a hash of what is asked, so no seed, sample or run can move an item across.
    """
    return int(item_id, 16) % HELD_OUT_ONE_IN == 0


def filters_of(dataset: Dataset) -> dict[str, list[str]]:
    """Return the values that the `tasks` and `difficulty` settings keep, by column."""
    filters = {}
    if dataset.tasks:
        filters["task"] = dataset.tasks
    if dataset.difficulty:
        filters["difficulty"] = dataset.difficulty
    return filters


def check_filter(column: str, wanted: list[str], cells: Iterable[str]) -> None:
    """Raise BadInput if a filter wants a value that is in none of its column's cells."""
    present = sorted(cell for cell in cells if cell)
    if not present:
        raise BadInput(f"the dataset has no {column} column by which to pick {', '.join(wanted)}.")
    present_names = set(map(field_name, present))
    for value in wanted:
        if field_name(value) not in present_names:
            raise BadInput(f"in the dataset: {unknown(column, value, present[:50])}")


class _Sieve:
    """Tracks which rows of a table are kept, and counts each dropped row under its first reason."""

    def __init__(self, height: int, left_out: Counter[str]) -> None:
        self._is_kept = np.ones(height, dtype=bool)
        self._left_out = left_out

    def leave_out(self, rows: list[int], reason: str) -> None:
        """Drop these rows, and count those that were still in."""
        if rows:
            self._left_out[reason] += int(self._is_kept[rows].sum())
            self.drop(rows)

    def drop(self, rows: list[int]) -> None:
        """Drop these rows without counting them."""
        self._is_kept[rows] = False

    def kept_rows(self) -> pl.Series:
        """Return the indexes of the rows that are still in."""
        return pl.Series(np.flatnonzero(self._is_kept))


def select_rows(
    benchmark: Benchmark, file: DataFile, columns: Collection[str], left_out: Counter[str]
) -> pl.DataFrame:
    """Return a file's rows that are wanted and can be asked, and count the others in `left_out`.

    The frame has each row's `index`, the `text` that is asked, its `truth`, and its `identity`,
    from which its id is made. `columns` are the whole dataset's, of which a file may lack some.
    """
    dataset = benchmark.dataset
    table = file.table
    if file.kind == "questions" and dataset.labels:
        raise BadInput(
            "`labels` picks claims, but this dataset holds questions. Remove it, or use `tasks`."
        )
    labels = wanted_labels(dataset.labels)
    if dataset.release and _RELEASE_DATE not in columns:
        raise BadInput(
            f"`release` needs LiveBench's {_RELEASE_DATE} column, which this dataset lacks."
        )
    asked = table.column(ASKED_PART[file.kind])
    truths = read_labels(table) if file.kind == "claims" else table.column("answer")

    sieve = _Sieve(table.height, left_out)
    _apply_filters(sieve, table, asked, filters_of(dataset))
    sieve.drop(list(table.faults))  # they are counted with the other bad rows, at the end
    _leave_out_unusable(sieve, file, asked, has_template=bool(benchmark.template))
    if file.kind == "claims":
        _apply_labels(sieve, truths, labels)
    else:
        sieve.leave_out(_indexes(truths == ""), "with no answer")
    if dataset.release:
        not_live = _rows_not_live(table, sieve.kept_rows(), dataset.release)
        sieve.leave_out(not_live, f"not live on {dataset.release}")
    left_out["blank"] += table.blank_rows

    rows = sieve.kept_rows()
    texts = asked
    if len(rows) < table.height:
        texts = asked.gather(rows)
        truths = truths.gather(rows)
    if benchmark.template:
        texts = _render_texts(benchmark.template, table, rows, columns)
    identities = _identities(benchmark, table, rows, texts)
    return pl.DataFrame({"index": rows, "text": texts, "truth": truths, "identity": identities})


def _indexes(mask: pl.Series) -> list[int]:
    """Return the indexes at which a mask is true."""
    return mask.arg_true().to_list() if mask.any() else []


def _apply_filters(
    sieve: _Sieve, table: Table, asked: pl.Series, filters: Mapping[str, list[str]]
) -> None:
    """Leave out the rows of another task or difficulty, and clear their faults from the table."""
    for column, wanted in filters.items():
        names = map_cells(table.column(column), field_name)
        is_wanted = names.is_in([field_name(value) for value in wanted])
        rows = _indexes(~is_wanted & (asked != ""))
        sieve.leave_out(rows, f"of another {column}")
        for index in table.faults.keys() & rows:
            del table.faults[index]


def _leave_out_unusable(
    sieve: _Sieve, file: DataFile, asked: pl.Series, *, has_template: bool
) -> None:
    """Leave out the rows that ask nothing or hold no real key, and a last row of totals."""
    blank = rows_where(asked, lambda cell: not cell.strip(), _BLANK_HINT)
    sieve.leave_out(blank, f"with no {ASKED_PART[file.kind]}")

    spreadsheet_error = "with a spreadsheet error"
    sieve.leave_out(rows_where(asked, is_error, ERROR_HINT), spreadsheet_error)
    if file.kind == "questions":
        keys = file.table.column("answer")
        sieve.leave_out(rows_where(keys, is_error, ERROR_HINT), spreadsheet_error)
        placeholders = rows_where(keys, is_placeholder, PLACEHOLDER_HINT)
        sieve.leave_out(placeholders, "whose key is a placeholder")

    last = len(asked) - 1
    if last >= 0 and not has_template and _TOTAL.fullmatch(asked[last]):
        sieve.leave_out([last], "of totals")


def _apply_labels(sieve: _Sieve, labels: pl.Series, wanted: Collection[str]) -> None:
    """Leave out the claims whose label is not among the wanted ones."""
    for label in (NO_LABEL, UNDECIDED):
        if label not in wanted:
            sieve.leave_out(_indexes(labels == label), "with no truth value")
    for label in ("true", "false"):
        if label not in wanted:
            sieve.leave_out(_indexes(labels == label), "with another label")


def _rows_not_live(table: Table, rows: Iterable[int], day: date) -> list[int]:
    """Return those of these rows that LiveBench had not released by a day, or had removed."""
    release_cells = table.texts(_RELEASE_DATE)
    removal_cells = table.texts(_REMOVAL_DATE)
    not_live = []
    for index in rows:
        try:
            is_released = _read_date(release_cells[index], default=date.min) <= day
            is_live = is_released and day < _read_date(removal_cells[index], default=date.max)
        except ValueError:
            raise BadInput(
                f"{table.where(index)}: write its release and removal dates as 2024-11-25."
            ) from None
        if not is_live:
            not_live.append(index)
    return not_live


def _read_date(cell: str, default: date) -> date:
    """Return the date with which a cell starts, or the default if the cell is blank."""
    if not cell:
        return default
    return date.fromisoformat(cell[: len("2024-11-25")])


def _render_texts(
    template: str, table: Table, rows: pl.Series, columns: Collection[str]
) -> pl.Series:
    """Return the template filled in for each of these rows. A column that they lack is blank."""
    if rows.is_empty():
        return pl.Series(dtype=pl.String)
    if not _NEEDS_JINJA.search(_PLACEHOLDER.sub("", template)):
        return _fill_placeholders(template, table, rows, columns)
    blank_row = dict.fromkeys(columns, "")
    texts = [render(template, blank_row | row) for row in table.cells[rows].iter_rows(named=True)]
    return pl.Series(texts, dtype=pl.String)


def _fill_placeholders(
    template: str, table: Table, rows: pl.Series, columns: Collection[str]
) -> pl.Series:
    """Return a template filled in for each of these rows, if it only has plain {{ column }}s.

    Jinja renders it once, with a marked name for each cell, which shows where the cells go. The
    texts are then joined a column at a time.
    """
    marked_names = {name: f"\0{name}\0" for name in columns}
    opening, *rest = render(template, marked_names).split("\0")
    texts = constant_column(opening, len(rows))
    for name, following in zip(rest[::2], rest[1::2], strict=True):
        texts = texts + table.column(name).gather(rows) + following
    return texts


def _identities(benchmark: Benchmark, table: Table, rows: pl.Series, texts: pl.Series) -> pl.Series:
    """Return the text that is hashed for each row's id: what is asked, and its context.

    The context is the columns that `system_template` names, and the history.
    """
    context_columns = sorted(variables(benchmark.system_template or ""))
    if benchmark.dataset.columns.get("history"):
        context_columns.append("history")
    identities = texts
    for name in context_columns:
        identities = identities + "\0" + table.column(name).gather(rows)
    return identities
