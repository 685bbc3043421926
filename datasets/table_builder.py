"""Builds tables from a data file's parsed rows, a batch at a time and within the size limits.

A batch of regular rows, which is most of any large file, arrives as a frame and never becomes
Python objects. Any other batch is a list of rows that Python has parsed.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unicodedata import normalize

import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput
from .cells import as_text, replace_surrogates
from .limits import MAX_CELLS, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROW_CHARS, row_too_long, too_large
from .table import FaultReason, Table, constant_column

ROWS_A_LIST = 1000
"""How many rows that Python has parsed make a batch."""
FEWEST_IN_PIECE = 1000
"""Some faults show only in a whole column, so a shorter remainder joins the piece before it."""

_ASCII_WHITESPACE = " \t\n\r\v\f\x1c\x1d\x1e\x1f"
"""What Python strips from ASCII text. Polars, left to itself, would keep the last four."""


@dataclass(frozen=True, slots=True)
class FrameBatch:
    """Rows that Polars has parsed. Like a list, it has a length and can be sliced."""

    numbers: Sequence[int]
    cells: pl.DataFrame
    """Columns of text as the file has it, with null for a missing value."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> "FrameBatch":
        return FrameBatch(self.numbers[rows], self.cells[rows])


Batch = FrameBatch | list[tuple[int, Any]]
"""Some of a file's rows. In a list, each is its number and whatever its parser made of it."""


def in_batches(rows: Iterable[tuple[int, Any]]) -> Iterator[Batch]:
    """Yield numbered rows in lists of up to `ROWS_A_LIST`."""
    rows = iter(rows)
    while batch := list(islice(rows, ROWS_A_LIST)):
        yield batch


class TableBuilder:
    """Collects a file's rows into one table, or into several pieces of a given number of rows."""

    def __init__(self, table: Table) -> None:
        self.table = table
        """The piece that is being filled."""
        self._chunks: dict[str, list[pl.Series]] = {}
        self._characters = 0

    def build(self, batches: Iterable[Batch], piece_rows: int | None) -> Iterator[Table]:
        """Add these batches, and yield a table after every `piece_rows` rows, and at the end."""
        waiting: deque[Batch] = deque()
        room = piece_rows
        for batch in batches:
            if room is None:
                self.add_batch(batch)
                continue
            waiting.append(batch)
            while waiting and (room or sum(map(len, waiting)) >= FEWEST_IN_PIECE):
                if not room:
                    yield self._finish_piece()
                    room = piece_rows or 0
                room -= self._add_up_to(room, waiting)
        for batch in waiting:
            self.add_batch(batch)
        yield self._finish_piece()

    def _add_up_to(self, most_rows: int, waiting: deque[Batch]) -> int:
        """Add up to `most_rows` rows from the first waiting batch, and return how many."""
        batch = waiting.popleft()
        if len(batch) > most_rows:
            waiting.appendleft(batch[most_rows:])
            batch = batch[:most_rows]
        self.add_batch(batch)
        return len(batch)

    def add_batch(self, batch: Batch) -> None:
        """Add a batch's rows. Each file format implements this with `add_values` or `add_cells`."""
        raise NotImplementedError

    def add_column(self, header: str) -> str:
        """Add a column, which is blank in the rows so far, and return its field name."""
        table = self.table
        name = field_name(header)
        while name in table.headers:
            name += "_2"
        if len(table.headers) == MAX_COLUMNS:
            raise BadInput(
                f"{table.name} is over the limit of {MAX_COLUMNS:,} columns. "
                "Keep the ones that you need."
            )
        table.headers[name] = replace_surrogates(header)
        self._chunks[name] = []
        if table.height:
            self._chunks[name].append(constant_column("", table.height))
        return name

    def add_values(
        self,
        numbers: Sequence[int],
        columns: Mapping[str, Sequence[Any]],
        path_values: Mapping[str, list[Any]],
    ) -> None:
        """Add rows that Python has parsed, given the values of each column and nested path."""
        table = self.table
        start = table.height
        cells = {}
        for name, values in columns.items():
            texts, lists = as_cells(values)
            if lists:
                table.lists.setdefault(name, {})
            try:
                cells[name] = pl.Series(texts, dtype=pl.String)
            except UnicodeEncodeError:
                cells[name] = pl.Series(self._reject_surrogates(texts, start), dtype=pl.String)
                lists = replace_surrogates(lists)
            for offset, listed in lists.items():
                table.lists[name][start + offset] = listed
        for path, values in path_values.items():
            table.path_values[path] += self._reject_surrogates(values, start)
        self.add_cells(numbers, cells)

    def add_cells(self, numbers: Sequence[int], cells: Mapping[str, pl.Series]) -> None:
        """Add rows whose cells are in their final form. A column that is not given is blank."""
        self.table.numbers += numbers
        if cells:
            self._check_limits(numbers, cells)
        for name, chunks in self._chunks.items():
            chunks.append(cells[name] if name in cells else constant_column("", len(numbers)))

    def _reject_surrogates(self, values: list[Any], start: int) -> list[Any]:
        """Reject the rows in which a value holds half of a character, and return clean values."""
        cleaned = replace_surrogates(values)
        if cleaned == values:
            return values
        problem = "it holds half of a Unicode character. Remove it."
        for offset, value in enumerate(values):
            if value != cleaned[offset]:
                self.table.reject(start + offset, FaultReason.UNREADABLE, problem)
        return cleaned

    def _check_limits(self, numbers: Sequence[int], cells: Mapping[str, pl.Series]) -> None:
        """Raise BadInput if the newest rows take a row or the table over a limit."""
        table = self.table
        lengths = pl.DataFrame(dict(cells)).select(pl.all().str.len_chars()).sum_horizontal()
        characters = int(lengths.sum())
        if characters > MAX_ROW_CHARS:
            for number, length in zip(numbers, lengths, strict=True):
                if length > MAX_ROW_CHARS:
                    raise row_too_long(f"{table.name}, {table.unit} {number}")
        self._characters += characters
        if self._characters > MAX_FILE_BYTES:
            raise too_large(table.name, MAX_FILE_BYTES, "characters a file")
        if (table.height - 1) * len(table.headers) > MAX_CELLS:
            raise too_large(table.name, MAX_CELLS, "cells a file")

    def _finish_piece(self) -> Table:
        """Return the piece that was being filled, and start an empty one with the same columns."""
        finished = self.table
        columns = {name: _join_chunks(chunks) for name, chunks in self._chunks.items()}
        finished.cells = pl.DataFrame(columns)
        self.table = Table(
            name=finished.name,
            unit=finished.unit,
            sheet=finished.sheet,
            separator=finished.separator,
            is_first=False,
            header_line=finished.header_line,
            headers=dict(finished.headers),
            path_values={path: [] for path in finished.path_values},
        )
        self._chunks = {name: [] for name in finished.headers}
        self._characters = 0
        return finished


def as_cells(values: Sequence[Any]) -> tuple[list[str], dict[int, list[str]]]:
    """Return a column's values as text, and by position the texts of those that are lists."""
    texts = [as_text(value).strip() for value in values]
    lists = {}
    if list in set(map(type, values)):
        for position, value in enumerate(values):
            if isinstance(value, list):
                lists[position] = [as_text(part) for part in value]
                texts[position] = ", ".join(lists[position])
    return texts, lists


def clean_cells(column: pl.Series) -> pl.Series:
    """Return a column of text stripped, in Unicode NFC and with "" for null, as `as_cells` does."""
    if column.has_nulls():
        column = column.fill_null("")
    is_ascii = column.str.len_bytes().sum() == column.str.len_chars().sum()
    if is_ascii:
        return column.str.strip_chars(_ASCII_WHITESPACE)
    # Polars follows another version of Unicode, and an item's id must not depend on which.
    texts = [normalize("NFC", text).strip() for text in column.to_list()]
    return pl.Series(texts, dtype=pl.String)


def _join_chunks(chunks: list[pl.Series]) -> pl.Series:
    """Return the chunks of a column as one series."""
    if not chunks:
        return pl.Series(dtype=pl.String)
    return pl.concat(chunks, rechunk=True)
