"""Excel workbooks. A cell is read as its value, and its number format is kept beside that."""

import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import fastexcel
import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput, Dataset, unknown
from .columns import headers_given
from .limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from .number_formats import column_number, read_formats
from .table import HEAD_ROWS, Line, Table, find_header, from_grid

# A cell that closes itself has only a style.
_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\b[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*+(?<!/)>(?!</)"""
)


class SeveralSheets(BadInput):
    def __init__(self, name: str, titles: list[str]) -> None:
        super().__init__(
            f"{name} has several sheets that could be meant: {', '.join(titles)}. Set the dataset's `sheet`."
        )
        self.titles = titles


def _restored(text: pl.Expr, numbers: pl.Series) -> pl.Expr:
    """Undo what reading cells as text does: rounding to nine decimals, a time on a date, an escaped line break."""
    exact = numbers.round_sig_figs(15)  # as many as Excel shows
    was_rounded = (text.cast(pl.Float64, strict=False) - exact).abs() > exact.abs() * 1e-13
    text = pl.when(was_rounded).then(exact.cast(pl.String)).otherwise(text).fill_null("")
    return (
        text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
        .str.replace_all(r"(_x000D_|\r)\n", "\n")
        .alias(numbers.name)
    )


def _check_size(name: str, path: Path) -> None:
    """The reader allocates the whole rectangle, and aborts the process if that fails."""
    with ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise BadInput(
                f"{name} is over the limit of {MAX_WORKBOOK_BYTES:,} bytes once unzipped. Save it as CSV."
            )
        for part in archive.infolist():
            letters, rows = b"A", 1
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                letters, rows = (
                    max(letters, cell[1].upper(), key=lambda x: (len(x), x)),
                    max(rows, int(cell[2])),
                )
            if rows * column_number(letters.decode()) > MAX_SHEET_CELLS:
                raise BadInput(
                    f"{name} has a sheet that reaches {letters.decode()}{rows}, over the limit of {MAX_SHEET_CELLS:,} "
                    "cells. Delete any stray cell far from the table (Ctrl+End leads there), or save it as CSV."
                )


def read_workbook(name: str, path: Path, dataset: Dataset, size: int | None) -> Iterator[Table]:
    if is_zipfile(path):
        _check_size(name, path)
    book, sheet, mapped = (
        fastexcel.read_excel(path.read_bytes()),
        dataset.sheet,
        headers_given(dataset),
    )

    def lines(title: str, most: int | None = None) -> Iterator[Line]:
        texts, numbers = (
            book.load_sheet(
                title, header_row=None, skip_rows=0, n_rows=most, dtypes=dtype
            ).to_polars()
            for dtype in ("string", "float")
        )
        return enumerate(
            texts.select(_restored(pl.col(cells.name), cells) for cells in numbers).iter_rows(), 1
        )

    def fit(title: str) -> tuple[bool, int, bool]:
        head = list(lines(title, HEAD_ROWS))
        visible = book.load_sheet(title, n_rows=0).visible == "visible"
        return (
            visible and bool(head),
            min(find_header(head, mapped)[1], 2),
            any(len(cells) > 1 for _, cells in head),
        )

    if sheet is None:
        fits = {title: fit(title) for title in book.sheet_names}
        titles = [title for title in fits if fits[title] == max(fits.values())]
    elif not (
        titles := [
            title for title in book.sheet_names if title.strip().lower() == sheet.strip().lower()
        ]
    ):
        raise BadInput(f"{name}: {unknown('sheet', sheet, book.sheet_names)}")
    if not titles:
        raise BadInput(f"{name} has no sheet.")
    if len(titles) > 1:
        raise SeveralSheets(name, titles)

    title = titles[0]
    try:
        formats = read_formats(path, title) if is_zipfile(path) else {}
    except KeyError:  # an OpenDocument or binary workbook under another name
        raise BadInput(
            f"{name} is not an .xlsx workbook inside. Save it as one, or as CSV."
        ) from None
    # The reader leaves out empty columns on the left.
    columns = book.load_sheet(title, header_row=None, n_rows=1).selected_columns if formats else []
    for table in from_grid(
        Table(name, "row", sheet=title), lines(title), mapped, dataset.header, size
    ):
        named = [
            column
            for column, header in zip(columns, table.header_line, strict=False)
            if field_name(header)
        ]
        for column, column_name in zip(named, table.headers, strict=False):
            table.number_formats[column_name] = formats.get(column.absolute_index, {})
        yield table
