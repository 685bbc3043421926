"""Builds tables from the rows that a reader parses, a batch at a time and within the limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar
from unicodedata import normalize

import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput
from .cells import as_text, replace_surrogates
from .limits import MAX_CELLS, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROW_CHARS, row_too_long, too_large
from .table import FaultReason, Table, constant_column

BATCH_ROWS = 1000
"""How many parsed rows are held as Python objects. It is also the fewest rows in a later piece."""

T = TypeVar("T")


class TableBuilder:
    """Collects a file's rows into one table, or into one table for each piece of it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        """The piece that is being filled."""
        self._chunks: dict[str, list[pl.Series]] = {}
        self._characters = 0

    def build(self, rows: Iterable[T], piece_rows: int | None) -> Iterator[Table]:
        """Add these rows, and yield a table after every `piece_rows` of them, and at the end.

        Some faults show only in a whole column, so a short remainder joins the piece before it.
        """
        rows = iter(rows)
        rows_in_piece = 0
        while batch := list(islice(rows, BATCH_ROWS)):
            if piece_rows and rows_in_piece >= piece_rows and len(batch) == BATCH_ROWS:
                yield self._finish_piece()
                rows_in_piece = 0
            self.add_batch(batch)
            rows_in_piece += len(batch)
        yield self._finish_piece()

    def add_batch(self, batch: list[Any]) -> None:
        """Turn a batch of one format's rows into columns, and pass them to `add_rows`."""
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

    def add_rows(
        self,
        numbers: Sequence[int],
        columns: Mapping[str, Sequence[Any]],
        path_values: Mapping[str, list[Any]],
    ) -> None:
        """Add rows, given as the values of every column and of every path."""
        table = self.table
        start = table.height
        table.numbers += numbers

        cells = {}
        characters = 0
        for name, values in columns.items():
            texts, lists = as_cells(values)
            joined = "".join(texts)
            characters += len(joined)
            if replace_surrogates(joined) != joined:
                texts = self._reject_surrogates(texts, start)
                lists = replace_surrogates(lists)
            for offset, listed in lists.items():
                table.lists.setdefault(name, {})[start + offset] = listed
            cells[name] = texts
        for path, values in path_values.items():
            table.path_values[path] += self._reject_surrogates(values, start)

        self._check_limits(cells, characters, start)
        for name, texts in cells.items():
            self._chunks[name].append(pl.Series(texts, dtype=pl.String))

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

    def _check_limits(self, cells: Mapping[str, list[str]], characters: int, start: int) -> None:
        """Raise BadInput if new rows of so many characters take a row or the table over a limit."""
        table = self.table
        if characters > MAX_ROW_CHARS:
            for index, row in enumerate(zip(*cells.values(), strict=True), start):
                if sum(map(len, row)) > MAX_ROW_CHARS:
                    raise row_too_long(table.where(index))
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
    types = set(map(type, values))
    if types == {str}:  # the usual case, which this makes several times as fast
        return [normalize("NFC", text).strip() for text in values], {}

    texts = [as_text(value).strip() for value in values]
    lists = {}
    if list in types:
        for position, value in enumerate(values):
            if isinstance(value, list):
                lists[position] = [as_text(part) for part in value]
                texts[position] = ", ".join(lists[position])
    return texts, lists


def _join_chunks(chunks: list[pl.Series]) -> pl.Series:
    """Return the chunks of a column as one series."""
    if not chunks:
        return pl.Series(dtype=pl.String)
    return pl.concat(chunks, rechunk=True)
