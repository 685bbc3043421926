"""Reads Excel workbooks. A cell is read as its value, and its number format is kept beside that."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile, is_zipfile

import fastexcel
import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput, Dataset, unknown
from .columns import mapped_headers
from .grids import HEAD_ROWS, Line, find_header, tables_from_grid
from .limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from .number_formats import column_number, read_formats
from .table import Table
from .table_builder import in_batches

EXCEL_DIGITS = 15
"""How many significant digits Excel shows."""
ROUNDING_TOLERANCE = 1e-13

_FILLED_CELL = re.compile(
    rb"""
    <(?:\w{1,9}:)?c\b [^<>]*?                                       # <c or <x:c
    \br=["'] (?P<letters>[A-Za-z]{1,9}) (?P<row>\d{1,12}) ["']      # r="AB12"
    [^<>]*+ (?<!/)> (?!</)                  # a cell that closes at once has only a style
    """,
    re.VERBOSE,
)


class SeveralSheets(BadInput):
    """More than one of a workbook's sheets could hold the data."""

    def __init__(self, name: str, titles: list[str]) -> None:
        super().__init__(
            f"{name} has several sheets that could be meant: {', '.join(titles)}. "
            "Set the dataset's `sheet`."
        )
        self.titles = titles


class _SheetFit(NamedTuple):
    """How much a sheet looks like the one with the data. The greatest wins."""

    is_visible_and_filled: bool
    parts: int
    """How many parts its header names, counted up to two."""
    has_columns: bool


def read_workbook(
    name: str, path: Path, dataset: Dataset, piece_rows: int | None
) -> Iterator[Table]:
    """Yield the rows of a workbook's sheet of data, in tables of about `piece_rows`."""
    if is_zipfile(path):
        _check_size(name, path)
    book = fastexcel.read_excel(path.read_bytes())
    title = _choose_sheet(name, book, dataset)
    formats = _read_column_formats(name, path, book, title)

    first_table = Table(name, unit="row", sheet=title)
    lines = _read_lines(book, title)
    head = list(islice(lines, HEAD_ROWS))
    for table in tables_from_grid(first_table, head, in_batches(lines), dataset, piece_rows):
        named_formats = []
        for column_formats, header in zip(formats, table.header_line, strict=False):
            if field_name(header):
                named_formats.append(column_formats)
        table.number_formats = dict(zip(table.headers, named_formats, strict=False))
        yield table


def _check_size(name: str, path: Path) -> None:
    """Raise BadInput if a workbook is too large once unzipped, or a sheet reaches too far.

    The reader allocates a sheet's whole rectangle, and aborts the process if that fails.
    """
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise BadInput(
                f"{name} is over the limit of {MAX_WORKBOOK_BYTES:,} bytes once unzipped. "
                "Save it as CSV."
            )
        for member in archive.infolist():
            columns = {b"A"}
            last_row = 1
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                columns.add(cell["letters"])
                last_row = max(last_row, int(cell["row"]))
            last_column = max((letters.decode().upper() for letters in columns), key=column_number)
            if last_row * column_number(last_column) > MAX_SHEET_CELLS:
                raise BadInput(
                    f"{name} has a sheet that reaches {last_column}{last_row}, over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table "
                    "(Ctrl+End leads there), or save it as CSV."
                )


def _choose_sheet(name: str, book: fastexcel.ExcelReader, dataset: Dataset) -> str:
    """Return the title of the sheet that the dataset names, or else of the one that fits best."""
    if dataset.sheet is None:
        fits = {title: _measure_fit(book, title, dataset) for title in book.sheet_names}
        best = max(fits.values(), default=None)
        titles = [title for title in fits if fits[title] == best]
    else:
        wanted = dataset.sheet.strip().lower()
        titles = [title for title in book.sheet_names if title.strip().lower() == wanted]
        if not titles:
            raise BadInput(f"{name}: {unknown('sheet', dataset.sheet, book.sheet_names)}")
    if not titles:
        raise BadInput(f"{name} has no sheet.")
    if len(titles) > 1:
        raise SeveralSheets(name, titles)
    return titles[0]


def _measure_fit(book: fastexcel.ExcelReader, title: str, dataset: Dataset) -> _SheetFit:
    """Return how much a sheet's first rows look like data."""
    head = list(_read_lines(book, title, HEAD_ROWS))
    is_visible = book.load_sheet(title, n_rows=0).visible == "visible"
    return _SheetFit(
        is_visible_and_filled=is_visible and bool(head),
        parts=min(find_header(head, mapped_headers(dataset)).parts, 2),
        has_columns=any(len(cells) > 1 for _, cells in head),
    )


def _read_column_formats(
    name: str, path: Path, book: fastexcel.ExcelReader, title: str
) -> list[dict[int, str]]:
    """Return, for each column that fastexcel reads, its cells' number formats by row number."""
    if not is_zipfile(path):
        return []
    try:
        formats = read_formats(path, title)
    except KeyError:  # an OpenDocument or binary workbook under another name
        raise BadInput(
            f"{name} is not an .xlsx workbook inside. Save it as one, or as CSV."
        ) from None
    if not formats:
        return []
    # The reader leaves out empty columns on the left.
    columns = book.load_sheet(title, header_row=None, n_rows=1).selected_columns
    return [formats.get(column.absolute_index, {}) for column in columns]


def _read_lines(
    book: fastexcel.ExcelReader, title: str, most_rows: int | None = None
) -> Iterator[Line]:
    """Return a sheet's rows as text, numbered as Excel shows them."""
    texts = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=most_rows, dtypes="string")
    numbers = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=most_rows, dtypes="float")
    cells = texts.to_polars().select(map(_restore_text, numbers.to_polars()))
    return enumerate(cells.iter_rows(), 1)


def _restore_text(numbers: pl.Series) -> pl.Expr:
    """Return a column's text as Excel has it, given the same column read as numbers.

    Reading as text rounds to nine decimals, puts a time on a date, and escapes a line break.
    """
    text = pl.col(numbers.name)
    exact = numbers.round_sig_figs(EXCEL_DIGITS)
    error = (text.cast(pl.Float64, strict=False) - exact).abs()
    was_rounded = error > exact.abs() * ROUNDING_TOLERANCE
    unrounded = pl.when(was_rounded).then(exact.cast(pl.String)).otherwise(text).fill_null("")
    without_midnight = unrounded.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return without_midnight.str.replace_all(r"(_x000D_|\r)\n", "\n").alias(numbers.name)
