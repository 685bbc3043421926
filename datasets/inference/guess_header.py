"""Guesses whether a file's first line is data, and if so, what to call its columns."""

import re
from collections.abc import Sequence
from statistics import fmean, median
from string import ascii_uppercase as LETTERS

from ...schemas import BadInput
from ..columns import find_parts
from ..labels import are_labels, are_mostly_labels, read_label
from ..table import Table

Columns = Sequence[Sequence[str]]

_SHAPES = {
    "letter": re.compile(r"\(?[A-Ja-j]\)?"),
    "number": re.compile(r"-?[\d.,]+"),
    "sentence": re.compile(r"\S+ .*\S+ .*[?.:]", re.DOTALL),
}
_LETTER_OR_DIGIT = re.compile(r"\(?[A-Ja-j\d]\)?")
CHARACTERS_LOOKED_AT = 1000


def has_no_header(table: Table) -> bool:
    """Return whether a table's header line looks like data, being like the cells under it."""
    if len(find_parts(table.headers, {})) > 1:
        return False
    if not any(len(cell.split()) > 2 for cell in table.header_line):
        return False
    for name, header in table.headers.items():
        shape = _shape_of(header)
        if not shape:
            continue
        share_alike = fmean(_shape_of(cell) == shape for cell in table.texts(name))
        least_share = 0.5 if shape == "sentence" else 0.9
        if share_alike >= least_share:
            return True
    return False


def _shape_of(cell: str) -> str | None:
    """Return "letter", "number", "sentence" or "label" for what a cell looks like, or None."""
    for shape, pattern in _SHAPES.items():
        if pattern.fullmatch(cell[:CHARACTERS_LOOKED_AT]):
            return shape
    return "label" if read_label(cell) else None


def guess_header(table: Table) -> list[str]:
    """Return names for a headerless table's columns, such as question and answer, by their cells.

    The table was read with a stand-in name for every column, which any other column keeps.
    """
    columns = _columns_without_titles(table)
    asking = _columns_containing("?", columns, share=0.3)
    wordy = _columns_containing(" ", columns, share=0.5)
    asked = [*asking, *wordy, 0][0]

    others: list[int] = []
    for position, cells in enumerate(columns):
        if position != asked and any(cells):
            others.append(position)
    pointers = [position for position in others if _names_options(columns[position])]
    labels = [position for position in others if _holds_labels(columns[position])]
    if len(others) >= 3 and (pointers or len(labels) > 1):
        labels = []  # they are more likely to be options, or to name one

    if not others:
        parts = {asked: "claim"}
    elif labels and asked not in _columns_containing("?", columns, share=0.5):
        parts = {asked: "claim", labels[-1]: "label"}
    else:
        parts = _name_question_columns(table, columns, asked, others, pointers)
    return [parts.get(position, name) for position, name in enumerate(table.names)]


def _columns_without_titles(table: Table) -> Columns:
    """Return a table's columns, less the rows that fill fewer cells than is usual."""
    rows = table.cells.rows()
    widths = [sum(map(bool, row)) for row in rows]
    usual_width = median(widths)
    full_rows = [row for row, width in zip(rows, widths, strict=True) if width >= usual_width]
    return list(zip(*full_rows, strict=True))


def _columns_containing(mark: str, columns: Columns, share: float) -> list[int]:
    """Return the positions of the columns in which more than a share of the cells hold a mark."""
    positions = []
    for position, cells in enumerate(columns):
        if fmean(mark in cell for cell in cells) > share:
            positions.append(position)
    return positions


def _names_options(cells: Sequence[str]) -> bool:
    """Return whether nearly every cell is a single letter or digit."""
    return fmean(bool(_LETTER_OR_DIGIT.fullmatch(cell)) for cell in cells) > 0.9


def _holds_labels(cells: Sequence[str]) -> bool:
    return are_labels(cells) or are_mostly_labels(cells)


def _name_question_columns(
    table: Table, columns: Columns, question: int, others: list[int], pointers: list[int]
) -> dict[int, str]:
    """Return the names of the question's, the answer's and any options' columns, by position.

    `others` are the filled columns besides the question, and `pointers` those that name options.
    """
    later = [position for position in others if position > question] or others
    if not pointers:
        return {question: "question", later[0]: "answer"}

    letters = [position for position in pointers if _shape_of(columns[position][0]) == "letter"]
    key = (letters or pointers)[-1]
    options = [position for position in later if position < key]
    if not options:
        options = [position for position in later if position > key]
    parts = {question: "question", key: "answer"}
    if len(options) < 2:
        return parts
    if options[0] < question:
        raise BadInput(
            f"{table.name} has no header, and its options come before its question, so which one a "
            "key names cannot be told. Add a first line that names the columns, such as "
            "answer,A,B,C,D,question."
        )
    return dict(zip(options, LETTERS, strict=False)) | parts
