"""Reads JSON documents and JSON Lines.

Python's decoder sets the rules, and leaves numbers as they are written. Polars, which is several
times as fast, is given only the blocks of JSON Lines whose records are all flat and alike.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..schemas import BadInput, Dataset
from .cells import JSON
from .documents import refuse_nested_document, refuse_nested_line, rows_at, rows_of_document
from .limits import MAX_ROW_CHARS
from .records import NumberedRecord, can_search_frames, tables_from_records
from .table import Fault, FaultReason, Table
from .table_builder import Batch, FrameBatch, in_batches
from .text_files import LineReader, open_text, suits_polars

_STARTS_LIKE_LINES = re.compile(
    r"""
    \{ [^\n]* \} [^\S\n]*+ \n   # a whole object on the first line
    \s*+ \S                     # and something after it
    """,
    re.VERBOSE,
)
LINES_CHECKED_FOR_NESTING = 2
"""More than one, since the first line may only describe the file."""
MAX_FRAME_KEYS = 50
"""The pattern of a record with more keys would be too large to compile."""

# Polars patterns for the parts of a flat record.
_ESCAPE = r'\\["\\/bfnrt]|\\u(?i:[0-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2})'
_SURROGATE_PAIR = r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})"
_STRING = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE}|{_SURROGATE_PAIR})*"'
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_SINGLE_VALUE = rf"(?:{_STRING}|{_NUMBER}|true|false|null)"
_FRAGILE_NUMBER = r"-?[0-9]+[.eE][-+.0-9eE]*|-?[0-9]{16,}|-0"
"""A number that Polars would not give back as it is written, such as 1.50."""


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
        batches = _read_lines(name, path, dataset, paths)
    else:
        table = Table(name, unit="record")
        batches = in_batches(enumerate(_read_document_rows(name, path, dataset, paths), 1))
    return tables_from_records(table, batches, paths, piece_rows)


def _read_document_rows(name: str, path: Path, dataset: Dataset, paths: Sequence[str]) -> list[Any]:
    """Return the rows of a file that is one JSON document."""
    with open_text(path, dataset.encoding) as file:
        text = file.read().rstrip()
    try:
        document = JSON.decode(text or "[]") or []
    except json.JSONDecodeError as error:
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


def _read_lines(name: str, path: Path, dataset: Dataset, paths: Sequence[str]) -> Iterator[Batch]:
    """Yield the rows of a file of JSON Lines, a block at a time."""
    may_use_polars = not dataset.rows and can_search_frames(paths)
    with open_text(path, dataset.encoding) as file:
        lines = LineReader(name, file)
        while block := lines.read_block():
            keys = _keys_of_flat_record(block.partition("\n")[0]) if may_use_polars else []
            if keys and suits_polars(block, _record_pattern(keys)):
                yield _parse_in_polars(lines, block, keys)
            else:
                yield from in_batches(_parse_in_python(lines, block, dataset))


def _keys_of_flat_record(line: str) -> list[str]:
    """Return the keys of a line's JSON object if Polars may parse such lines, or else [].

    It may if the object has few keys, each of simple characters, and nothing nested.
    """
    try:
        record = JSON.decode(line)
    except json.JSONDecodeError:
        return []
    if not isinstance(record, dict) or len(record) > MAX_FRAME_KEYS:
        return []
    for key, value in record.items():
        if isinstance(value, dict | list) or not re.fullmatch(r"\w[\w -]{0,99}", key):
            return []
    return list(record)


def _record_pattern(keys: Sequence[str]) -> str:
    """Return the Polars pattern of a line that has these keys in this order, with single values."""
    fields = [f' *"{key}" *: *{_SINGLE_VALUE} *' for key in keys]
    return r"\{" + ",".join(fields) + r"\} *"


def _parse_in_polars(lines: LineReader, block: str, keys: Sequence[str]) -> FrameBatch:
    """Return the rows of a block in which every line matches `_record_pattern`."""
    # A quote inside a string is escaped, so this cannot match inside one.
    before_value = rf'[{{,] *"(?:{"|".join(keys)})" *: *'
    with_quotes = pl.Series([block]).str.replace_all(
        f"({before_value})({_FRAGILE_NUMBER})", '${1}"${2}"'
    )
    text = with_quotes.cast(pl.Binary).item()
    cells = pl.read_ndjson(text, schema=dict.fromkeys(keys, pl.String))
    first_line = lines.number + 1
    lines.number += cells.height
    return FrameBatch(range(first_line, first_line + cells.height), cells)


def _parse_in_python(lines: LineReader, block: str, dataset: Dataset) -> Iterator[NumberedRecord]:
    """Yield each row in a block, with the number of its line."""
    rows_path = dataset.rows
    for line in lines.lines_of(block):
        number = lines.number
        text = line.rstrip()
        try:
            record = JSON.decode(text) if text else None
        except json.JSONDecodeError as error:
            yield number, Fault(FaultReason.UNREADABLE, _describe_error(error))
            continue

        if rows_path:
            for row in rows_at(rows_path, record, is_line=True):
                yield number, row
            continue
        if number <= LINES_CHECKED_FOR_NESTING and not _maps_what_is_asked(dataset):
            refuse_nested_line(lines.name, record)
        yield number, record


def _maps_what_is_asked(dataset: Dataset) -> bool:
    """Return whether the `columns` setting says where the question or the claim is."""
    return "question" in dataset.columns or "claim" in dataset.columns


def _describe_error(error: json.JSONDecodeError) -> str:
    """Return the cause of a JSON error and its remedy, to follow the number of its line."""
    return (
        f"column {error.colno} is not JSON: {error.msg}. "
        "Write a list of objects, or one object on each line."
    )
