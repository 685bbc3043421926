"""Reads a grid, which is the lines of a CSV file or a sheet: a header, then rows of cells.

A part is a role that a column plays, such as question or answer.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput, Dataset
from .cells import as_text
from .columns import find_parts, mapped_headers
from .limits import MAX_COLUMNS
from .table import Fault, FaultReason, Table
from .table_builder import Batch, FrameBatch, TableBuilder, clean_cells

HEAD_ROWS = 50
"""How far down the header may be."""

Line = tuple[int, Sequence[str]]
"""A line's number and its cells. It is a plain tuple, since a file may have millions."""


class HeaderGuess(NamedTuple):
    """The line that is most likely to be the header."""

    position: int
    """Its position among the first lines."""
    parts: int
    """How many parts, such as question and answer, it names."""


def find_header(head: Sequence[Line], mapped: Mapping[str, str]) -> HeaderGuess:
    """Return the header among a file's first lines.

    It is the line that names the most parts. Where none names any, it is the first line that is
    too wide to be a title.
    """
    if not head:
        return HeaderGuess(position=0, parts=0)
    widths = [_count_filled(cells) for _, cells in head]
    widest = max(widths)
    parts = [_count_parts(cells, mapped) for _, cells in head]
    position = max(range(len(head)), key=lambda line: (parts[line], 2 * widths[line] > widest))
    return HeaderGuess(position=position, parts=parts[position])


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _count_parts(cells: Sequence[str], mapped: Mapping[str, str]) -> int:
    """Return how many parts a line would name if it were the header.

    A lone cell that reads "Problem" or "Task" is more likely to be data, so it counts as none.
    """
    filled = [cell for cell in cells if cell]
    parts = find_parts(filled[:MAX_COLUMNS], mapped)
    if len(parts) == 1 and "claim" not in parts:
        return 0
    return len(parts)


def tables_from_grid(
    table: Table, head: list[Line], rest: Iterable[Batch], dataset: Dataset, piece_rows: int | None
) -> Iterator[Table]:
    """Yield a grid's rows in tables of about `piece_rows`, starting with the empty `table`.

    `head` is the grid's first HEAD_ROWS lines, and `rest` the others.
    """
    if not head:
        yield table
        return

    mapped = mapped_headers(dataset)
    if dataset.header:
        builder = _GridBuilder(table, dataset.header, "`header`", mapped)
    else:
        position = find_header(head, mapped).position
        number, header = head[position]
        head = head[position + 1 :]
        builder = _GridBuilder(table, header, f"the header on {table.unit} {number}", mapped)
    batches = map(builder.keep_filled, chain([head], rest))
    yield from builder.build(batches, piece_rows)


class _GridBuilder(TableBuilder):
    """Builds tables from lines of cells under one header."""

    def __init__(
        self, table: Table, header: Sequence[str], header_source: str, mapped: Mapping[str, str]
    ) -> None:
        super().__init__(table)
        self._header = [as_text(cell).strip() for cell in header]
        self._header_source = header_source
        """What messages call the header."""
        self._names = [self._name_column(cell, mapped) for cell in self._header]
        self._noted_positions: set[int] = set()
        table.header_line = self._header

    def _name_column(self, header: str, mapped: Mapping[str, str]) -> str:
        """Add a header's column to the table and return its field name, or "" if it has none.

        Raises BadInput if a header that names a part comes twice.
        """
        if not field_name(header):
            return ""
        if field_name(header) in self.table.headers and find_parts([header], mapped):
            raise BadInput(
                f"{self.table.name} has two columns called '{header}'. Rename or remove one."
            )
        return self.add_column(header)

    def keep_filled(self, batch: Batch) -> Batch:
        """Return the lines of a batch that hold data, stripped, and count the others as blank."""
        if isinstance(batch, FrameBatch):
            columns = [clean_cells(column) for column in batch.cells]
            if self._are_plain_rows(columns):
                by_name = dict(zip(self._names, columns, strict=True))
                by_name.pop("", None)
                return FrameBatch(batch.numbers, pl.DataFrame(by_name))
            batch = list(zip(batch.numbers, batch.cells.fill_null("").iter_rows(), strict=True))

        filled = []
        for number, raw_cells in batch:
            cells = list(map(str.strip, raw_cells))
            # Files that were joined end to end repeat their header.
            if any(cells) and cells != self._header:
                filled.append((number, cells))
        self.table.blank_rows += len(batch) - len(filled)
        return filled

    def _are_plain_rows(self, columns: list[pl.Series]) -> bool:
        """Return whether these columns fit the header, and none of their rows needs a closer look.

        A row does if it may be blank or repeat the header, or if it fills a column with no name
        for the first time.
        """
        if len(columns) != len(self._header):
            return False
        for position in self._unnoted_places():
            if (columns[position] != "").any():
                return False
        for header, column in zip(self._header, columns, strict=True):
            if not column.is_in(["", header]).any():
                return True
        return False

    def add_batch(self, batch: Batch) -> None:
        """Add the lines that `keep_filled` returned."""
        if isinstance(batch, FrameBatch):
            self.add_cells(batch.numbers, batch.cells.to_dict())
        elif batch:
            self._add_lines(batch)

    def _add_lines(self, lines: list[Line]) -> None:
        """Add lines that Python has parsed."""
        numbers = []
        rows = []
        width = len(self._header)
        for number, cells in lines:
            if len(cells) != width:
                cells = self._fit_to_header(cells, index=self.table.height + len(rows))
            numbers.append(number)
            rows.append(cells)

        columns = dict(zip(self._names, zip(*rows, strict=True), strict=True))
        if "" in columns:
            del columns[""]
            self._note_unnamed_cells(rows)
        self.add_values(numbers, columns, path_values={})

    def _fit_to_header(self, cells: Sequence[str], index: int) -> list[str]:
        """Return a row padded or cut to the header's width.

        A row with filled cells beyond the header is marked as bad in the table, and returned blank.
        """
        width = len(self._header)
        if any(cells[width:]):
            problem = (
                f"it has {len(cells)} cells, but {self._header_source} has {width}. "
                "Put double quotes around a cell that holds the separator."
            )
            self.table.faults[index] = Fault(FaultReason.TOO_MANY_CELLS, problem)
            return [""] * width
        padding = [""] * (width - len(cells))
        return [*cells[:width], *padding]

    def _note_unnamed_cells(self, rows: list[Sequence[str]]) -> None:
        """Keep the first value of each column that has no header, since it may hold labels."""
        places = self._unnoted_places()
        for cells in rows:
            for position, place in places.items():
                if cells[position]:
                    self.table.unread.setdefault(place, cells[position])
                    self._noted_positions.add(position)

    def _unnoted_places(self) -> dict[int, str]:
        """Return a name such as "column 3", by position, for each unnamed column still empty."""
        places = {}
        for position, name in enumerate(self._names):
            if not name and position not in self._noted_positions:
                places[position] = f"column {position + 1}"
        return places
