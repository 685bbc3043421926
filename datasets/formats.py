"""One reader for each file format. Cells stay text, so that 025 and 1.50 arrive as written."""

import codecs
import csv
import json
import re
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import pyarrow as pa
import pyarrow.parquet as pq

from ..schemas import BadInput, Dataset
from .cells import JSON
from .columns import headers_given
from .documents import require_own_row, require_own_rows, rows_at, rows_of_document
from .limits import FORMATS, MAX_CELLS, MAX_ROW_CHARS, row_too_long, too_large
from .separators import NO_SEPARATOR, SEPARATORS, choose_separator
from .table import HEAD_ROWS, Fault, Line, Table, from_grid, from_records
from .workbook import read_workbook

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_DAMAGE = (
    fastexcel.FastExcelError,
    pa.ArrowException,
    BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    RuntimeError,
)
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))


class WrongEncoding(BadInput):
    """A text file's bytes do not fit the encoding that it was read with."""


def read_table(name: str, path: Path, dataset: Dataset, paths: Sequence[str] = ()) -> Table:
    [table] = read_tables(name, path, dataset, paths, None)
    return table


def read_tables(
    name: str, path: Path, dataset: Dataset, paths: Sequence[str], size: int | None
) -> Iterator[Table]:
    """The file in pieces of about `size` rows. `paths` are those that will be searched in them."""
    form = dataset.format or (FORMATS | {".txt": "tsv"}).get(path.suffix.lower())
    for setting, forms in (("header", ("csv", "tsv", "xlsx")), ("rows", ("json", "jsonl"))):
        if form and getattr(dataset, setting) and form not in forms:
            raise BadInput(
                f"{name} is {form}, but the dataset's `{setting}` is for {' or '.join(forms)}. Remove it."
            )
    try:
        _require_content(name, path)
        match form:
            case "csv" | "tsv":
                yield from _delimited(name, path, dataset, size)
            case "json" | "jsonl":
                yield from _json(name, path, dataset, paths, size)
            case "parquet":
                yield from _parquet(name, path, paths, size)
            case "xlsx":
                yield from read_workbook(name, path, dataset, size)
            case _:
                raise BadInput(
                    f"{name}: unknown format. Set the dataset's `format` to csv, tsv, json, jsonl, parquet or xlsx."
                )
    except UnicodeError:
        raise WrongEncoding(
            f"{name} is not {dataset.encoding} text. Save it as UTF-8, or set the dataset's `encoding`: "
            "cp1252 for Excel's plain CSV in Western Europe and the Americas, utf-16 for its Unicode text."
        ) from None
    except (*_DAMAGE, ValueError, OverflowError, ParseError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BadInput(f"{name} cannot be read: {cause}. Save or export it again.") from None


def _require_content(name: str, path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise BadInput(
            f"{name} is a Git LFS pointer, which stands in for the data. Run `git lfs pull` in its "
            "repository, or download the file itself."
        )


def _codec(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise BadInput(
            f"unknown `encoding` '{encoding}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _lines(name: str, path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARS:
                raise row_too_long(f"{name}, line {number}")
            if "\0" in line:
                raise WrongEncoding(
                    f"{name}, line {number} holds a NUL character. Remove it, or set `encoding: utf-16-le`."
                )
            yield line


def _delimited(name: str, path: Path, dataset: Dataset, size: int | None) -> Iterator[Table]:
    encoding, mapped = _codec(dataset.encoding), headers_given(dataset)

    def split(separator: str, *, strict: bool = True, quoted: bool = True) -> Iterator[Line]:
        quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        lines = _lines(name, path, encoding)
        reader = csv.reader(
            lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting
        )
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise _BadQuotes(
                    f"{name}, line {start}: {error}. Put double quotes around a cell that holds one, "
                    'and double those inside it: "He said ""no""."'
                ) from None

    heads = {
        separator: list(islice(split(separator, strict=False), HEAD_ROWS))
        for separator in SEPARATORS
    }
    separator = choose_separator(heads, mapped, dataset.header)
    try:
        deque(split(separator) if separator in ("\t", NO_SEPARATOR) else (), maxlen=0)
    except _BadQuotes:
        # Spreadsheets quote such files, but scripts and people do not, and a sentence may open with a quotation.
        return from_grid(
            Table(name, "line"), split(separator, quoted=False), mapped, dataset.header, size
        )
    return from_grid(
        Table(name, "line", separator=separator), split(separator), mapped, dataset.header, size
    )


class _BadQuotes(BadInput):
    pass


def _json(
    name: str, path: Path, dataset: Dataset, paths: Sequence[str], size: int | None
) -> Iterator[Table]:
    """People give either layout either name, so the first line decides: a whole record, or the start of a document."""
    with path.open(encoding=(encoding := _codec(dataset.encoding))) as file:
        first = file.read(MAX_ROW_CHARS).lstrip()
    if re.match(r"\{[^\n]*\}[^\S\n]*+\n\s*+\S", first):
        return from_records(
            Table(name, "line"), _json_lines(name, path, dataset, encoding), paths, size
        )

    document = _decode(path.read_text(encoding), "line {0.lineno}, ") or []
    if isinstance(document, Fault):
        raise BadInput(f"{name}, {document.problem}")
    if dataset.rows:
        rows = rows_at(dataset.rows, document, is_line=False)
        if not rows:
            raise BadInput(
                f"{name}: `rows` finds nothing. Give a JMESPath to a list of objects, such as data.test."
            )
    else:
        if not _says_what_is_asked(dataset):
            require_own_rows(name, document)
        rows = rows_of_document(name, document, paths)
    return from_records(Table(name, "record"), enumerate(rows, 1), paths, size)


def _json_lines(
    name: str, path: Path, dataset: Dataset, encoding: str
) -> Iterator[tuple[int, Any]]:
    """Yield each row of a file of JSON Lines, with the number of its line."""
    for number, text in enumerate(_lines(name, path, encoding), 1):
        line = _decode(text)
        if dataset.rows:
            for row in rows_at(dataset.rows, line, is_line=True):
                yield number, row
            continue
        if number <= 2 and not _says_what_is_asked(dataset):  # the first may describe the file
            require_own_row(name, line)
        yield number, line


def _says_what_is_asked(dataset: Dataset) -> bool:
    return "question" in dataset.columns or "claim" in dataset.columns


def _decode(text: str, line: str = "") -> Any:
    try:
        return JSON.decode(text.rstrip()) if text.strip() else None
    except json.JSONDecodeError as error:
        problem = f"{line.format(error)}column {error.colno} is not JSON: {error.msg}."
        return Fault(
            "unreadable", f"{problem} Write a list of objects, or one object on each line."
        )


def _parquet(name: str, path: Path, paths: Sequence[str], size: int | None) -> Iterator[Table]:
    with pq.ParquetFile(path) as file:
        # A few compressed bytes can stand for any number of rows.
        if file.metadata.num_rows * max(len(file.schema_arrow), 5) > MAX_CELLS:
            raise too_large(name, MAX_CELLS, f"cells, or {MAX_CELLS // 5:,} rows, a file")
        records = (
            record for batch in file.iter_batches(batch_size=256) for record in batch.to_pylist()
        )
        yield from from_records(Table(name, "row"), enumerate(records, 1), paths, size)
