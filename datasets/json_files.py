"""Reads JSON documents and JSON Lines.

Python's decoder parses them, since Polars' would turn the key 1.50 into 1.5.
"""

import re
from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from ..schemas import BadInput, Dataset
from .cells import JSON
from .documents import refuse_nested_document, refuse_nested_line, rows_at, rows_of_document
from .limits import MAX_ROW_CHARS
from .records import NumberedRecord, tables_from_records
from .table import Fault, FaultReason, Table
from .text_files import open_text, read_lines

_STARTS_LIKE_LINES = re.compile(
    r"""
    \{ [^\n]* \} [^\S\n]*+ \n   # a whole object on the first line
    \s*+ \S                     # and something after it
    """,
    re.VERBOSE,
)
LINES_CHECKED_FOR_NESTING = 2
"""More than one, since the first line may only describe the file."""


def read_json(
    name: str, path: Path, dataset: Dataset, paths: Sequence[str], piece_rows: int | None
) -> Iterator[Table]:
    """Yield the rows of a JSON or JSON Lines file, in tables of about `piece_rows`.

    People give either layout either name, so the file's first line decides which it has.
    """
    with open_text(path, dataset.encoding) as file:
        is_lines = _STARTS_LIKE_LINES.match(file.read(MAX_ROW_CHARS).lstrip()) is not None
    if is_lines:
        table = Table(name, unit="line")
        records = _read_line_records(name, path, dataset)
    else:
        table = Table(name, unit="record")
        records = enumerate(_read_document_rows(name, path, dataset, paths), 1)
    return tables_from_records(table, records, paths, piece_rows)


def _read_document_rows(name: str, path: Path, dataset: Dataset, paths: Sequence[str]) -> list[Any]:
    """Return the rows of a file that is one JSON document."""
    with open_text(path, dataset.encoding) as file:
        text = file.read().rstrip()
    try:
        document = JSON.decode(text or "[]") or []
    except JSONDecodeError as error:
        raise BadInput(f"{name}, line {error.lineno}, {_describe_error(error)}") from None

    if not dataset.rows:
        if not _maps_what_is_asked(dataset):
            refuse_nested_document(name, document)
        return rows_of_document(name, document, paths)
    rows = rows_at(dataset.rows, document, is_line=False)
    if not rows:
        raise BadInput(
            f"{name}: `rows` finds nothing. "
            "Give a JMESPath to a list of objects, such as data.test."
        )
    return rows


def _read_line_records(name: str, path: Path, dataset: Dataset) -> Iterator[NumberedRecord]:
    """Yield each row of a file of JSON Lines, with the number of its line."""
    rows_path = dataset.rows
    for number, line in enumerate(read_lines(name, path, dataset.encoding), 1):
        text = line.rstrip()
        try:
            record = JSON.decode(text) if text else None
        except JSONDecodeError as error:
            yield number, Fault(FaultReason.UNREADABLE, _describe_error(error))
            continue

        if rows_path:
            for row in rows_at(rows_path, record, is_line=True):
                yield number, row
            continue
        if number <= LINES_CHECKED_FOR_NESTING and not _maps_what_is_asked(dataset):
            refuse_nested_line(name, record)
        yield number, record


def _maps_what_is_asked(dataset: Dataset) -> bool:
    """Return whether the `columns` setting says where the question or the claim is."""
    return "question" in dataset.columns or "claim" in dataset.columns


def _describe_error(error: JSONDecodeError) -> str:
    """Return the cause of a JSON error and its remedy, to follow the number of its line."""
    return (
        f"column {error.colno} is not JSON: {error.msg}. "
        "Write a list of objects, or one object on each line."
    )
