"""Values as text, and the nested values that a file holds or a cell spells out."""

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
"""Numbers stay text, so that 1.50 arrives as written."""
LONGEST_LITERAL = 100_000
MOST_COMMAS = 12
"""In a path, where each can double the result."""
# NumPy prints array(['a' 'b'], dtype=object), which Python would read as the one text 'ab'.
_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d(?=\s))(\s++(?=['"\d-]))?|\barray|,\s*+dtype=[^)]*+"""
)
_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\sa-z#]{3,20}[!?]|#N/?[ADVB]|#Н/Д|#{3,}|Err:\d{3}|NaN|nan|<NA>|NaT"
)
_PLACEHOLDER = re.compile(
    r"""
    NA | NULL | \\N  # how R and databases export a blank. Na is sodium, and null may be an answer
    | [-–—?_.…]+
    | [<\[(]?(?i:
        t\.?b\.?[acd] | to[ -]?do | fixme | n[/.]\ ?a | not\ (?:applicable|available|provided|yet\ answered)
        | to\ be\ (?:added|advised|announced|confirmed|decided|defined|determined) | placeholder
    )[.?!]*[>\])]?
    | [<\[](?i:unk|unknown|none|null|blank|empty|missing|hidden|redacted|answer|pending)[>\]] | \(blank\)
    | (?:TBD|TBC|TODO)\ ?[:(–-].*
    """,
    re.VERBOSE,
)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return normalize("NFC", value)  # macOS writes an accent as a character of its own
    if (
        value is None or value != value or isinstance(value, bytes | dict | list)
    ):  # NaN is how pandas writes a blank
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def is_error(cell: str) -> bool:
    """What a spreadsheet, in any language, or pandas writes in place of a value."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_placeholder(key: str) -> bool:
    """Return whether a key only marks the place of one that nobody has written: TBD, n/a, ???."""
    return bool(_PLACEHOLDER.fullmatch(key))


def decoded(cell: Any) -> Any:
    """The list or object that a cell spells out in JSON or as Python prints it, or else the cell itself."""
    if (
        not isinstance(cell, str)
        or cell[:1] + cell[-1:] not in ("[]", "{}")
        or len(cell) > LONGEST_LITERAL
    ):
        return cell
    try:
        return JSON.decode(cell)
    except (ValueError, RecursionError):
        source = _NUMPY.sub(lambda found: (found[1] or "") + ("," if found[2] else ""), cell)
    try:
        with warnings.catch_warnings(action="error"):
            value = ast.literal_eval(source)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return cell
    return as_json(value) if isinstance(value, dict | list) else cell


def listed_aliases(cell: str) -> list[Any]:
    """Return a cell's list, or its parts between | or line breaks. A comma may be part of an alias."""
    listed = decoded(cell)
    return listed if isinstance(listed, list) else re.split(r"[|\n]", cell)


def as_json(value: Any) -> Any:
    """As JSON is read here, so that one path suits every format."""
    if isinstance(value, dict):
        return {as_text(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return value if value is None or isinstance(value, bool) else as_text(value)


@lru_cache(maxsize=1024)
def compiled(path: str) -> ParsedResult | None:
    """None for text that is no JMESPath."""
    try:
        return jmespath.compile(path) if path.count(",") <= MOST_COMMAS else None
    except (JMESPathError, RecursionError):
        return None


def search(path: str, record: Any) -> Any:
    """None where the path finds nothing."""
    try:
        return (expression := compiled(path)) and expression.search(record)
    except (ValueError, TypeError, RecursionError):  # a function was given a value of another type
        return None
