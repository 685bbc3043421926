"""A data file's rows as a Polars frame of text, whatever its format was.

Polars' rules for whitespace, case and regular expressions differ from Python's, and an item's id
depends on them. So a rule about a cell is written once, in Python. `rows_where` and `map_cells`
apply it to a whole column, with Polars narrowing down the cells that it must look at.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from .cells import parse_literal, search


class FaultReason(StrEnum):
    """The kinds of bad row. Each value follows a count, as in "3 with an unknown label"."""

    UNREADABLE = "unreadable"
    TOO_MANY_CELLS = "with too many cells"
    SEVERAL_TEXTS = "with several texts to ask"
    UNREADABLE_HISTORY = "whose history cannot be read"
    UNKNOWN_LABEL = "with an unknown label"
    NO_KEY = "with no key to be found"
    HIDDEN_KEY = "whose key is not what its cell shows"
    AMBIGUOUS_NUMBER = "with an ambiguous number"
    SEVERAL_RIGHT_OPTIONS = "with several right options"
    FAULTY_OPTIONS = "whose key or options are faulty"
    NOT_IN_TEMPLATE = "that the template cannot ask"
    ASSERTION_KEY = "with an assertion for a key"
    WORKED_KEY = "with a worked solution for a key"
    CONFLICTING_KEYS = "with conflicting keys"
    UNGRADABLE = "whose key cannot be graded"


class Fault(NamedTuple):
    """Why a row is bad."""

    reason: FaultReason
    problem: str
    """The cause and the remedy, for the user."""


@dataclass(slots=True)
class Table:
    """The rows of a file, or of one piece of a large file.

    A row's index is its position in `cells`. Its number is where the user would find it.
    """

    name: str
    unit: str
    """What its rows are called in messages: line, row or record."""
    sheet: str | None = None
    separator: str | None = None
    is_first: bool = True
    """Whether it is the file's first piece."""
    header_line: Sequence[str] = ()
    headers: dict[str, str] = field(default_factory=dict)
    """Each column's header as it is written, by field name."""
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A column of text for each field name. A blank cell is "", never null."""
    numbers: list[int] = field(default_factory=list)
    lists: dict[str, dict[int, list[str]]] = field(default_factory=dict)
    """The cells that hold a list, by column and index. In `cells` they are joined by commas."""
    path_values: dict[str, list[Any]] = field(default_factory=dict)
    """What each JMESPath found in each record. The records themselves are too bulky to keep."""
    unread: dict[str, Any] = field(default_factory=dict)
    """One value from each place that fills no column, being too deep or under no header."""
    number_formats: dict[str, dict[int, str]] = field(default_factory=dict)
    """The formats of a workbook's cells, by column and row number."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each column that may go by several names, its field name in the file."""
    faults: dict[int, Fault] = field(default_factory=dict)
    """The bad rows, by index."""
    blank_rows: int = 0

    @property
    def height(self) -> int:
        return len(self.numbers)

    @property
    def names(self) -> list[str]:
        """The names of the columns in `cells`."""
        return self.cells.columns

    def where(self, index: int) -> str:
        """Return where the user would find a row, as in "quiz.csv, line 7"."""
        return f"{self.name}, {self.unit} {self.numbers[index]}"

    def column(self, name: str) -> pl.Series:
        """Return a column, all blank if there is no such column."""
        if name in self.cells:
            return self.cells.get_column(name)
        return constant_column("", self.height)

    def texts(self, name: str) -> list[str]:
        """Return a column as a list, all blank if there is no such column."""
        if name in self.cells:
            return self.cells.get_column(name).to_list()
        return [""] * self.height

    def lists_or_texts(self, name: str) -> list[Any]:
        """Return a column as a list, in which a cell that holds a list is that list."""
        values: list[Any] = self.texts(name)
        for index, listed in self.lists.get(name, {}).items():
            if listed:
                values[index] = listed
        return values

    def rows(self) -> Iterator[dict[str, str]]:
        """Yield each row's cells, by column."""
        return self.cells.iter_rows(named=True)

    def search(self, path: str) -> list[Any]:
        """Return what a JMESPath finds in each row. It reaches into cells that spell out JSON."""
        if path in self.path_values:
            return self.path_values[path]
        values = []
        for row in self.rows():
            record = {name: parse_literal(cell) for name, cell in row.items()}
            values.append(search(path, record))
        return values

    def set_column(self, name: str, texts: Sequence[str]) -> None:
        """Add or replace a column under this one name."""
        self.origins.pop(name, None)
        self._replace_columns([name], texts)

    def edit_column(self, name: str, texts: Sequence[str]) -> None:
        """Replace a column's cells under every name that it goes by.

        A template that calls the question by the file's own header must see its options too.
        """
        names = [name]
        if name in self.origins:
            names = [other for other in self.origins if self.origins[other] == self.origins[name]]
        self._replace_columns(names, texts)

    def _replace_columns(self, names: Sequence[str], texts: Sequence[str]) -> None:
        """Put these cells under each of these names. The frame may have had no columns at all."""
        columns = self.cells.to_dict()
        columns.update(dict.fromkeys(names, pl.Series(texts, dtype=pl.String)))
        self.cells = pl.DataFrame(columns)

    def reject(self, index: int, reason: FaultReason, problem: str) -> None:
        """Mark a row as bad, unless it already is."""
        self.faults.setdefault(index, Fault(reason, problem))


def constant_column(text: str, height: int) -> pl.Series:
    """Return a column in which every cell is the same."""
    return pl.Series([text], dtype=pl.String).new_from_index(0, height)


def rows_containing(column: pl.Series, pattern: str) -> list[int]:
    """Return the indexes of the cells in which a Polars regular expression finds a match."""
    return column.str.contains(pattern).arg_true().to_list()


def rows_where(column: pl.Series, rule: Callable[[str], object], hint: str) -> list[int]:
    """Return the indexes of the cells for which a Python rule holds.

    `hint` is a Polars regular expression that each such cell matches. The rule sees no others.
    """
    is_candidate = column.str.contains(hint)
    if not is_candidate.any():
        return []
    candidates = column.filter(is_candidate).unique().to_list()
    passing = [cell for cell in candidates if rule(cell)]
    if not passing:
        return []
    return column.is_in(passing).arg_true().to_list()


def map_cells(column: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Return a column converted by a Python function, which sees each distinct cell once."""
    converted = {cell: convert(cell) for cell in column.unique().to_list()}
    if not converted:
        return column
    return column.replace_strict(converted, return_dtype=pl.String)
