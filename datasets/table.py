"""A file's contents as named columns of text, whatever its format was."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from ..protocols.templates import field_name
from ..schemas import BadInput
from .cells import as_json, as_text, decoded, search
from .columns import REQUIRED, find_parts
from .limits import MAX_CELLS, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROW_CHARS, row_too_long, too_large

HEAD_ROWS = 50
"""How far down the header may be."""
MOST_NESTED = 100
"""An object with more keys than this, over all rows, holds data in its keys. They do not become columns."""
FEWEST_IN_PIECE = 1000
"""Some faults show only in a whole column, so a short remainder stays with the piece before it."""
UNSTORABLE = re.compile("[\ud800-\udfff]")

Line = tuple[int, Sequence[str]]
T = TypeVar("T")


class Fault(NamedTuple):
    """Why a row is bad."""

    reason: str
    """As in "3 with an unknown label"."""
    problem: str
    """The cause and the remedy."""


@dataclass(slots=True)
class Table:
    name: str
    unit: str
    """What its rows are called in messages: line, row or record."""
    sheet: str | None = None
    separator: str | None = None
    header_line: Sequence[str] = ()
    headers: dict[str, str] = field(default_factory=dict)
    """Field name to the header as written."""
    numbers: list[int] = field(default_factory=list)
    """Where the user would find each row."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    lists: dict[str, dict[int, list[str]]] = field(default_factory=dict)
    """The cells that hold a list, by column and index."""
    picked: dict[str, list[Any]] = field(default_factory=dict)
    """What each path found in each record. The records themselves are too bulky to keep."""
    unread: dict[str, Any] = field(default_factory=dict)
    """What fills no column, being too deeply nested or under no header: where it is, and one value."""
    number_formats: dict[str, dict[int, str]] = field(default_factory=dict)
    """Of a workbook's cells, by column and row number."""
    faults: dict[int, Fault] = field(default_factory=dict)
    blanks: int = 0
    characters: int = 0
    is_first: bool = True
    """A large file may be read as several tables."""

    def following(self) -> "Table":
        """An empty table for the file's next piece."""
        table = Table(
            self.name, self.unit, self.sheet, self.separator, self.header_line, dict(self.headers)
        )
        table.columns, table.picked = (
            {name: [] for name in self.headers},
            {path: [] for path in self.picked},
        )
        table.is_first = False
        return table

    def where(self, index: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[index]}"

    def texts(self, name: str) -> list[str]:
        """Return a column's cells, all blank if there is no such column."""
        return list(self.columns.get(name, [""] * len(self.numbers)))

    def rows(self) -> Iterator[dict[str, str]]:
        return (
            dict(zip(self.columns, cells, strict=True))
            for cells in zip(*self.columns.values(), strict=True)
        )

    def search(self, path: str) -> list[Any]:
        if path in self.picked:
            return self.picked[path]
        return [
            search(path, {name: decoded(cell) for name, cell in row.items()}) for row in self.rows()
        ]

    def reject(self, index: int, reason: str, problem: str) -> None:
        self.faults.setdefault(index, Fault(reason, problem))

    def put(self, name: str, index: int, value: Any) -> None:
        """Set a cell below its column's last."""
        if isinstance(value, list):
            self.lists.setdefault(name, {})[index] = listed = [as_text(each) for each in value]
            text = ", ".join(listed)
        else:
            text = as_text(value).strip()
        if not text.isascii() and UNSTORABLE.search(text):
            self.reject(index, "unreadable", "it holds half of a Unicode character. Remove it.")
        column = self.columns[name]
        column += [""] * (index - len(column))
        column.append(text)
        self.characters += len(text)

    def add_column(self, header: str) -> str:
        name = field_name(header)
        while name in self.headers:
            name += "_2"
        if len(self.headers) == MAX_COLUMNS:
            raise BadInput(
                f"{self.name} is over the limit of {MAX_COLUMNS:,} columns. Keep the ones that you need."
            )
        self.headers[name], self.columns[name] = header.encode(errors="replace").decode(), []
        return name

    def add_row(self, number: int, cells: Iterable[tuple[str, Any]]) -> int:
        index, before = len(self.numbers), self.characters
        self.numbers.append(number)
        for name, value in cells:
            self.put(name, index, value)
        if self.characters - before > MAX_ROW_CHARS:
            raise row_too_long(self.where(index))
        if self.characters > MAX_FILE_BYTES:
            raise too_large(self.name, MAX_FILE_BYTES, "characters a file")
        if index * len(self.columns) > MAX_CELLS:
            raise too_large(self.name, MAX_CELLS, "cells a file")
        return index

    def padded(self) -> "Table":
        for column in self.columns.values():
            column += [""] * (len(self.numbers) - len(column))
        return self


def find_header(head: Sequence[Line], mapped: Mapping[str, str]) -> tuple[int, int]:
    """The header's position among a file's first lines, and how many parts it fills.

    It is the line that fills the most parts or, where none does, the first that is too wide to be a title.
    """
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    scores = [
        (_parts_filled(cells, mapped), 2 * width > max(widths))
        for (_, cells), width in zip(head, widths, strict=True)
    ]
    best = max(scores, default=(0, False))
    return scores.index(best) if scores else 0, best[0]


def _parts_filled(cells: Sequence[str], mapped: Mapping[str, str]) -> int:
    """A lone cell that reads "Problem" or "Task" is more likely to be data than a header."""
    parts = find_parts(islice(filter(None, cells), MAX_COLUMNS), mapped)
    return len(parts) if len(parts) > 1 or tuple(parts) == REQUIRED["claims"] else 0


def _in_pieces(rows: Iterable[T], size: int | None) -> Iterator[tuple[bool, T]]:
    """Each row, and whether it starts a new piece."""
    rows = iter(rows)
    yield from ((False, row) for row in islice(rows, size))
    while size and (ahead := list(islice(rows, FEWEST_IN_PIECE))):
        yield len(ahead) == FEWEST_IN_PIECE, ahead[0]
        yield from ((False, row) for row in chain(ahead[1:], islice(rows, size - FEWEST_IN_PIECE)))


def from_grid(
    table: Table,
    lines: Iterable[Line],
    mapped: Mapping[str, str],
    header: Sequence[str] | None,
    size: int | None,
) -> Iterator[Table]:
    """Fill tables of about `size` rows from the lines of a CSV file or a sheet."""
    lines, origin = iter(lines), "`header`"
    if not (head := list(islice(lines, HEAD_ROWS))):
        yield table
        return
    if not header:
        position, _ = find_header(head, mapped)
        (number, header), head = head[position], head[position + 1 :]
        origin = f"the header on {table.unit} {number}"
    table.header_line = header = [as_text(cell).strip() for cell in header]
    names = []
    for cell in header:
        if field_name(cell) in table.headers and find_parts([cell], mapped):
            raise BadInput(f"{table.name} has two columns called '{cell}'. Rename or remove one.")
        names.append(field_name(cell) and table.add_column(cell))
    unnamed = [position for position, name in enumerate(names) if not name]

    def filled() -> Iterator[Line]:
        for number, given in chain(head, lines):
            cells = [cell.strip() for cell in given]
            if (
                any(cells) and cells != header
            ):  # files that were joined end to end repeat their header
                yield number, cells
            else:
                table.blanks += 1

    for is_new, (number, cells) in _in_pieces(filled(), size):
        if is_new:
            yield table.padded()
            table = table.following()
        if any(cells[len(header) :]):
            problem = f"it has {len(cells)} cells, but {origin} has {len(header)}."
            remedy = "Put double quotes around a cell that holds the separator."
            table.reject(table.add_row(number, ()), "with too many cells", f"{problem} {remedy}")
        else:
            table.add_row(
                number, ((name, cell) for name, cell in zip(names, cells, strict=False) if name)
            )
            for position in unnamed:
                if position < len(cells) and cells[position]:
                    table.unread.setdefault(f"column {position + 1}", cells[position])
    yield table.padded()


def from_records(
    table: Table, records: Iterable[tuple[int, Any]], paths: Iterable[str], size: int | None
) -> Iterator[Table]:
    """Fill tables of about `size` rows from JSON objects or Parquet rows, whose keys may differ."""
    table.picked, nested = {path: [] for path in paths}, Counter[str]()
    for is_new, (number, record) in _in_pieces(records, size):
        if is_new:
            yield table.padded()
            table = table.following()
        if not isinstance(record, dict | Fault | None):
            record = Fault("unreadable", 'it is not an object such as {"claim": "…"}.')
        whole = record if isinstance(record, dict) else {}
        found = (
            [search(path, whole) for path in table.picked]
            if table.picked and (whole := as_json(whole))
            else []
        )
        flat, cells = list(_flatten(whole, table.unread)), {}
        # FEVEROUS starts with a record whose every value is empty.
        if not isinstance(record, Fault) and not any(
            map(_holds_text, [*(value for *_, value in flat), *found])
        ):
            table.blanks += 1
            continue
        for parent, header, value in flat:
            if (name := field_name(header)) and name not in table.headers:
                nested[parent] += bool(parent)
                name = table.add_column(header) if nested[parent] <= MOST_NESTED else ""
            if name in cells and not parent:
                record = Fault("unreadable", f"it has two keys called '{name}'. Rename one.")
            elif name:
                cells.setdefault(name, value)
        index = table.add_row(number, cells.items())
        if isinstance(record, Fault):
            table.faults[index] = record
        for values, value in zip(
            table.picked.values(), found or [None] * len(table.picked), strict=True
        ):
            values.append(value)
    yield table.padded()


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_text, value.values()))
    return bool(value if isinstance(value, list) else as_text(value).strip())


def _flatten(
    record: dict[str, Any], unread: dict[str, Any], parent: str = ""
) -> Iterator[tuple[str, str, Any]]:
    """Yield scalars and lists of them, one level down at most. Anything deeper is noted in `unread`."""
    for key, value in record.items():
        if isinstance(value, dict) and not parent:
            yield from _flatten(value, unread, f"{key} ")
        elif _is_nested(value):
            if len(unread) < MAX_COLUMNS:
                unread.setdefault((parent + key).encode(errors="replace").decode(), value)
        elif value not in ([], {}):
            yield parent, parent + key, value


def _is_nested(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(part, dict | list | tuple) for part in value)
    return isinstance(value, dict) and bool(value)
