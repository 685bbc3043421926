"""Reads CSV and TSV files, and finds which character separates their cells.

Python's csv module splits the lines. Polars' reader does not say on which line a row starts, and
has other rules for a space before a quote and for a row with too many cells.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..schemas import BadInput, Dataset
from .columns import mapped_headers
from .grids import HEAD_ROWS, HeaderGuess, Line, find_header, tables_from_grid
from .limits import MAX_ROW_CHARS
from .table import Table
from .text_files import read_lines

SEPARATORS = "\t,;|"
"""Of two that fit equally the earlier wins, since a tab is seldom part of a sentence."""
NO_SEPARATOR = "\x1f"
"""The separator of a single column of sentences, in which a comma is only a comma."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))


class _BadQuotes(BadInput):
    """A line's double quotes do not follow the rules of CSV."""


@dataclass(frozen=True)
class _DelimitedFile:
    """A text file that can be split into cells in several ways."""

    name: str
    path: Path
    encoding: str

    def split(self, separator: str, *, strict: bool = True, quoted: bool = True) -> Iterator[Line]:
        """Yield each row's cells, with the number of the line on which it starts."""
        reader = csv.reader(
            read_lines(self.name, self.path, self.encoding),
            delimiter=separator,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise _BadQuotes(
                    f"{self.name}, line {number}: {error}. Put double quotes around a cell that "
                    'holds one, and double those inside it: "He said ""no""."'
                ) from None

    def has_bad_quotes(self, separator: str) -> bool:
        """Return whether any line breaks the rules for quotes."""
        try:
            for _ in self.split(separator):
                pass
        except _BadQuotes:
            return True
        return False


def read_delimited(
    name: str, path: Path, dataset: Dataset, piece_rows: int | None
) -> Iterator[Table]:
    """Yield the rows of a CSV or TSV file, in tables of about `piece_rows`."""
    file = _DelimitedFile(name, path, dataset.encoding)
    separator = _choose_separator(file, dataset)
    # Spreadsheets quote the cells of such files, but scripts and people do not, and a sentence
    # may open with a quotation.
    is_unquoted = separator in ("\t", NO_SEPARATOR) and file.has_bad_quotes(separator)
    lines = file.split(separator, quoted=not is_unquoted)
    table = Table(name, unit="line", separator=separator)
    return tables_from_grid(table, lines, dataset, piece_rows)


class _Fit(NamedTuple):
    """How well a separator explains a file's first lines. The greatest wins."""

    parts: int
    """How many parts, such as question and answer, its header names."""
    makes_columns: bool
    sound_lines: int
    """The lines that it splits, into no more cells than the header has, and not inside quotes."""
    full_lines: int
    """The lines with as many cells as the header."""


def _choose_separator(file: _DelimitedFile, dataset: Dataset) -> str:
    """Return the separator that fits a file's first lines best."""
    fits = {}
    for separator in SEPARATORS:
        head = list(islice(file.split(separator, strict=False), HEAD_ROWS))
        fits[separator] = _measure_fit(head, dataset)
    best = max(fits, key=lambda separator: fits[separator])
    return best if fits[best].makes_columns else NO_SEPARATOR


def _measure_fit(head: Sequence[Line], dataset: Dataset) -> _Fit:
    """Return how well a separator fits, given the first lines as it splits them."""
    if not head:
        return _Fit(parts=0, makes_columns=False, sound_lines=0, full_lines=0)
    if dataset.header:
        header = HeaderGuess(position=0, parts=0)
        width = len(dataset.header)
    else:
        header = find_header(head, mapped_headers(dataset))
        _, header_cells = head[header.position]
        width = len(header_cells)

    lines = [cells for _, cells in head[header.position :] if any(cells)]
    split_lines = [cells for cells in lines if len(cells) > 1]
    makes_columns = width > 1
    if not header.parts and not dataset.header:
        # Otherwise the one sentence with a comma in it would pass for a header.
        is_last_line = header.position > 0 and len(lines) == 1
        makes_columns = 2 * len(split_lines) > len(lines) and not is_last_line

    sound_lines = 0
    for cells in split_lines:
        is_cut_inside_quotes = any(cell.count('"') % 2 for cell in cells)
        if len(cells) <= width and not is_cut_inside_quotes:
            sound_lines += 1
    return _Fit(
        parts=header.parts,
        makes_columns=makes_columns,
        sound_lines=sound_lines,
        full_lines=sum(len(cells) == width for cells in lines),
    )
