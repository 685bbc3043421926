"""Turns values into cell text, parses and classifies that text, and searches with JMESPath."""

import ast
import json
import re
import warnings
from datetime import datetime, time
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

JSON = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
"""A decoder that leaves numbers as text, so that 1.50 arrives as written."""
LONGEST_LITERAL = 100_000
"""The longest cell that is read as a list or an object."""
MAX_COMMAS_IN_PATH = 12
"""Each comma in a JMESPath can double the size of its result."""

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

# NumPy prints array(['a' 'b'], dtype=object), which Python would read as the one text 'ab'.
_NUMPY_SYNTAX = re.compile(
    r"""
    (?P<element> '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | \d(?=\s) )
    (?P<gap> \s++(?=['"\d-]) )?     # where Python needs a comma
    | \barray
    | ,\s*+dtype=[^)]*+
    """,
    re.VERBOSE,
)
_SPREADSHEET_ERROR = re.compile(
    r"""
    \#[¡¿]?[^\sa-z#]{3,20}[!?]      # such as #DIV/0! and #¿NOMBRE?
    | \#N/?[ADVB] | \#Н/Д           # "not available", in several languages
    | \#{3,}                        # a column that was too narrow
    | Err:\d{3}                     # LibreOffice
    | NaN | nan | <NA> | NaT        # pandas
    """,
    re.VERBOSE,
)
ERROR_HINT = r"^(?:#|Err:|[Nn]a[NnT]$|<NA>$)"
"""A Polars pattern that every spreadsheet error matches. See `table.rows_where`."""

_PLACEHOLDER = re.compile(
    r"""
    NA | NULL | \\N  # how R and databases export a blank. Na is sodium, and null may be an answer
    | [-–—?_.…]+
    | [<\[(]?(?i:
        t\.?b\.?[acd] | to[ -]?do | fixme | n[/.]\ ?a | placeholder
        | not\ (?:applicable|available|provided|yet\ answered)
        | to\ be\ (?:added|advised|announced|confirmed|decided|defined|determined)
    )[.?!]*[>\])]?
    | [<\[](?i:unk|unknown|none|null|blank|empty|missing|hidden|redacted|answer|pending)[>\]]
    | \(blank\)
    | (?:TBD|TBC|TODO)\ ?[:(–-].*
    """,
    re.VERBOSE,
)
PLACEHOLDER_HINT = r"^[^0-9]"
"""A Polars pattern that every placeholder matches."""


def as_text(value: Any) -> str:
    """Return a single value as a cell shows it. A missing or nested value is blank."""
    if isinstance(value, str):
        return normalize("NFC", value)  # macOS writes an accent as a character of its own
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    is_nan = value != value  # how pandas writes a blank
    if value is None or is_nan or isinstance(value, bytes | dict | list):
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def filled_texts(value: Any) -> list[str]:
    """Return the texts in a value or a list of values, stripped and without the blank ones."""
    texts = [as_text(part).strip() for part in as_list(value)]
    return [text for text in texts if text]


def as_json(value: Any) -> Any:
    """Return a value with its numbers and dates as text, at any depth, as `JSON` decodes.

    One JMESPath then suits every file format.
    """
    if isinstance(value, dict):
        return {as_text(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(part) for part in value]
    if value is None or isinstance(value, bool):
        return value
    return as_text(value)


def replace_surrogates(value: Any) -> Any:
    """Return a value with each lone surrogate in its texts, at any depth, replaced by U+FFFD.

    JSON can spell one, as \\ud83d, but UTF-8 cannot hold it, so neither can a frame.
    Text passes through here as it is decoded, and no later step need think of it.
    """
    if isinstance(value, str):
        return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [replace_surrogates(part) for part in value]
    if isinstance(value, dict):
        return {replace_surrogates(key): replace_surrogates(part) for key, part in value.items()}
    return value


def is_error(cell: str) -> bool:
    """Return whether a cell is a spreadsheet's or pandas' error mark, such as #DIV/0! or NaN."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_placeholder(key: str) -> bool:
    """Return whether a key only marks the place of one that nobody has written: TBD, n/a, ???."""
    return bool(_PLACEHOLDER.fullmatch(key))


def parse_json(text: str) -> Any:
    """Return the value that a cell spells out in JSON. Raises ValueError if it is not JSON."""
    value = JSON.decode(text)
    return replace_surrogates(value) if "\\u" in text else value


def parse_literal(cell: Any) -> Any:
    """Return the list or object that a cell spells out, or else the cell itself.

    It may be written in JSON, or as Python or NumPy prints it.
    """
    if not isinstance(cell, str) or len(cell) > LONGEST_LITERAL:
        return cell
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    try:
        return parse_json(cell)
    except (ValueError, RecursionError):
        source = _NUMPY_SYNTAX.sub(_as_python_syntax, cell)
    try:
        with warnings.catch_warnings(action="error"):
            value = ast.literal_eval(source)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return cell
    if isinstance(value, dict | list):
        return replace_surrogates(as_json(value))
    return cell


def _as_python_syntax(match: re.Match[str]) -> str:
    """Return what Python would write for a piece of NumPy's syntax."""
    if match["gap"]:
        return match["element"] + ","
    return match["element"] or ""


def listed_aliases(cell: str) -> list[Any]:
    """Return the list that a cell spells out, or else its parts between | or line breaks.

    Commas do not separate aliases, since one may be part of an alias.
    """
    listed = parse_literal(cell)
    if isinstance(listed, list):
        return listed
    return re.split(r"[|\n]", cell)


@lru_cache(maxsize=1024)
def compile_path(path: str) -> ParsedResult | None:
    """Return a compiled JMESPath, or None for text that is not one."""
    if path.count(",") > MAX_COMMAS_IN_PATH:
        return None
    try:
        return jmespath.compile(path)
    except (JMESPathError, RecursionError):
        return None


def search(path: str, record: Any) -> Any:
    """Return what a JMESPath finds in a record, or None if it finds nothing."""
    expression = compile_path(path)
    if expression is None:
        return None
    try:
        return expression.search(record)
    except (ValueError, TypeError, RecursionError):  # a function was given a value of another type
        return None


def is_plain_key(path: str) -> bool:
    """Return whether a key can be written in a JMESPath without quotes."""
    return path.isascii() and path.isidentifier()
