"""Turns a file's column of answers into keys.

A template or a pattern may pick the key out of its cell. Numbers are then read as people write
them, and as a workbook shows them.
"""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

import regex

from ..protocols.templates import render, variables
from ..schemas import BadInput, Dataset, unknown
from .cells import listed_aliases
from .number_formats import as_shown
from .table import FaultReason, Table, rows_containing, rows_where

PATTERN_SECONDS = 2
"""How long `key_pattern` may take on one row."""

ASKS_FOR_SEVERAL = re.compile(
    r"""
    (?P<commas> separated?\ (?:\w+\ ){0,3}(?:by|with)\ (?:a\ )?commas? | comma-separated )
    | \b(?:
        all | every | roots | solutions | zeros | factors | divisors | values
        | list | sort | rank | arrange
        | (?:in|the|any)\ (?:\w+\ )?order                       # in ascending order
        | (?:name|which|what|give|the)\ (?:are\ |were\ )?(?:the\ )?
            (?:two|three|four|five|six|seven|[2-9])             # name the three
    )\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""Words by which a question asks for more than one thing."""

_NUMBER = re.compile(
    r"(?P<before>[-−+€$£ ]{0,3})(?P<digits>\d[\d.,' \u202f]{0,40}\d)(?P<after> ?[^\d,.]{0,12})"
)
"""A number with its sign and unit, such as -1.234,5 kg."""
_GROUPED = r"[1-9]\d{0,2}(?:[.' \u202f]\d{3})+"
_CONTINENTAL = re.compile(rf"(?:{_GROUPED}|\d+),\d+|{_GROUPED}")
"""Digits as they are written where the decimal mark is a comma: 1,5 or 1.234,5 or 1 234."""
_NUMBER_WITH_MARKS_HINT = r"^[-−+€$£ ]{0,3}\d+[.,' \u202f]"
"""A Polars pattern that every number with a decimal mark or grouped digits matches."""
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Digits such as 1,250, in which the mark could part decimals or thousands."""
_PAIR = re.compile(r"-?\d+,\d+")
"""A key such as 1,5, which could be one number or two."""

_AMOUNT = r"[€$£¥]? ?(?:\d{1,3}(?:[,. ]\d{3})+(?:[.,]\d+)?|\d+(?:\.\d+)?) ?[%€$£kKmM]?"
_ACCOUNTANTS_NEGATIVE = re.compile(
    rf"[€$£¥]? ?\( ?(?P<bracketed>{_AMOUNT}) ?\) ?[%€$£]?|(?P<before_minus>{_AMOUNT})-"
)
"""A loss as accountants write it: (7), or 7-."""


def extract_keys(table: Table, dataset: Dataset, part: str) -> None:
    """Replace the cells of the column `part` with the keys that the dataset's settings pick out.

    `part` names the answers or the labels, and the settings are `key_template` and `key_pattern`. A
    row in which they find no key is rejected.
    """
    if not dataset.key_template and not dataset.key_pattern:
        return
    pattern = _compile_key_pattern(dataset.key_pattern)
    absent = variables(dataset.key_template or "").difference(table.names)
    if absent:
        raise BadInput(f"in `key_template`: {unknown('column', min(absent), sorted(table.names))}")

    keys = []
    for index, row in enumerate(table.rows()):
        key = row[part]
        try:
            if dataset.key_template:
                key = render(dataset.key_template, row)
            if pattern and key:
                key = _last_match(pattern, key)
            keys.append(key.strip())
        except BadInput as error:
            table.reject(index, FaultReason.NO_KEY, str(error))
            keys.append(row[part])
        except TimeoutError:
            raise BadInput(
                f"{table.where(index)}: `key_pattern` is over the limit of {PATTERN_SECONDS} "
                "seconds a row. Simplify it."
            ) from None
    table.set_column(part, keys)
    table.lists.pop(part, None)
    table.number_formats.pop(part, None)


def _compile_key_pattern(key_pattern: str | None) -> regex.Pattern[str] | None:
    """Return the dataset's `key_pattern` compiled, if it has one."""
    if not key_pattern:
        return None
    try:
        return regex.compile(key_pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise BadInput(
            f"the dataset's `key_pattern` is not a regular expression: {error}."
        ) from None


def _last_match(pattern: regex.Pattern[str], text: str) -> str:
    """Return the first non-empty group of a pattern's last match, or with no groups the match.

    Raises BadInput if nothing matches.
    """
    matches = list(pattern.finditer(text, timeout=PATTERN_SECONDS))
    if not matches:
        raise BadInput(
            f"`key_pattern` finds nothing in the answer '{text[-80:]}'. Correct one or the other."
        )
    if not pattern.groups:
        return matches[-1][0]
    for group in matches[-1].groups():
        if group:
            return group
    return ""


def show_formatted_keys(table: Table, types: Sequence[str]) -> list[int]:
    """Replace each formatted key with what its workbook cell shows, and return the rows' indices.

    What the cell stores becomes an alias. `types` are the rows' stated answer types.
    """
    formats = table.number_formats.get("answer")
    if not formats:
        return []
    stored_keys = table.texts("answer")
    shown_keys = list(stored_keys)
    formatted = []
    for index, number in enumerate(table.numbers):
        if number not in formats or types[index] == "choice":
            continue
        formatted.append(index)
        try:
            shown_keys[index] = as_shown(stored_keys[index], formats[number])
        except BadInput as error:
            table.reject(index, FaultReason.HIDDEN_KEY, str(error))
    table.edit_column("answer", shown_keys)

    alias_cells = table.texts("aliases")
    for index in formatted:
        if shown_keys[index] != stored_keys[index]:
            aliases = [*listed_aliases(alias_cells[index]), stored_keys[index]]
            table.lists.setdefault("aliases", {})[index] = aliases
    return formatted


def reject_accountants_negatives(table: Table, applies: Sequence[bool]) -> None:
    """Reject each row whose key is written as a loss, (7) or 7-, where `applies` is true."""
    keys = table.column("answer")
    for index in rows_where(keys, _ACCOUNTANTS_NEGATIVE.fullmatch, hint=r"\)|-$"):
        key = keys[index]
        negative = _ACCOUNTANTS_NEGATIVE.fullmatch(key)
        names_an_option = key in table.column("question")[index]  # as in "(1) hot or (2) cold?"
        if negative and applies[index] and not names_an_option:
            amount = negative["bracketed"] or negative["before_minus"]
            problem = (
                f"the answer '{key}' could mean -{amount} or {amount}. "
                "Write one of those, or use `key_template`."
            )
            table.reject(index, FaultReason.AMBIGUOUS_NUMBER, problem)


def decimal_marks(keys: Iterable[str]) -> set[str]:
    """Return the decimal marks that the keys clearly use: "," for 1,5, but neither for 1,250."""
    marks = set()
    for key in keys:
        number = _NUMBER.fullmatch(key)
        if not number or _EITHER_WAY.fullmatch(number["digits"]):
            continue
        digits = number["digits"]
        if _CONTINENTAL.fullmatch(digits) and _has_point_or_comma(digits):
            marks.add(",")
        if re.fullmatch(r"[\d,]+\.\d+", digits):
            marks.add(".")
    return marks


class _Reading(Enum):
    """How to read a key that could be written with a decimal comma."""

    AS_WRITTEN = auto()
    TWO_NUMBERS = auto()
    DECIMAL_COMMA = auto()
    AMBIGUOUS = auto()


def read_decimals(table: Table, applies: Sequence[bool], mark: str | None) -> int:
    """Rewrite keys with a decimal comma to have a point, and return how many there were.

    Only the rows where `applies` is true are read. A key that is two numbers gets a space after its
    comma, and a row whose key is ambiguous is rejected. `mark` is the dataset's `decimal` setting.
    """
    rows = rows_containing(table.column("answer"), _NUMBER_WITH_MARKS_HINT)
    rows = [index for index in rows if applies[index]]
    if not rows:
        return 0
    keys = table.texts("answer")
    questions = table.texts("question")
    # Spreadsheets separate cells with semicolons in the countries where 1,5 is one and a half.
    has_semicolons = table.separator == ";"
    has_points = has_semicolons and decimal_marks(keys[index] for index in rows) == {"."}

    decimal_commas = 0
    for index in rows:
        key = keys[index]
        number = _NUMBER.fullmatch(key)
        if not number or not _CONTINENTAL.fullmatch(number["digits"]):
            continue
        match _choose_reading(number, questions[index], mark, has_semicolons, has_points):
            case _Reading.TWO_NUMBERS:
                keys[index] = key.replace(",", ", ")
            case _Reading.DECIMAL_COMMA:
                keys[index] = _with_decimal_point(number)
                decimal_commas += 1
            case _Reading.AMBIGUOUS:
                table.reject(index, FaultReason.AMBIGUOUS_NUMBER, _describe_ambiguity(number))
    table.edit_column("answer", keys)
    return decimal_commas


def _choose_reading(
    number: re.Match[str], question: str, mark: str | None, has_semicolons: bool, has_points: bool
) -> _Reading:
    """Return how to read a number, by the `decimal` setting or else by the file and the question.

    `has_points` says that the file's other keys are written with decimal points.
    """
    digits = number["digits"]
    is_either_way = _EITHER_WAY.fullmatch(digits) is not None
    is_pair = _PAIR.fullmatch(number[0]) is not None and not is_either_way
    if mark == ",":
        return _Reading.DECIMAL_COMMA
    if mark == ".":
        return _Reading.TWO_NUMBERS if is_pair else _Reading.AS_WRITTEN

    if is_pair and _asks_for_a_pair(question, has_semicolons):
        return _Reading.TWO_NUMBERS
    if is_either_way:
        is_plain = not has_semicolons or (has_points and "." in digits)
        return _Reading.AS_WRITTEN if is_plain else _Reading.AMBIGUOUS
    if has_semicolons and _has_point_or_comma(digits):
        return _Reading.DECIMAL_COMMA
    if is_pair:
        return _Reading.AMBIGUOUS
    if re.search(r"\..*,", digits):  # 1.234,5
        return _Reading.DECIMAL_COMMA
    return _Reading.AS_WRITTEN


def _asks_for_a_pair(question: str, has_semicolons: bool) -> bool:
    """Return whether a question's wording says that a key such as 1,5 is two numbers."""
    cues = list(ASKS_FOR_SEVERAL.finditer(question))
    if any(cue["commas"] for cue in cues):
        return True
    asks_for_roots = bool(cues) and re.search(r"roots|solutions|zeros", question) is not None
    return asks_for_roots and not has_semicolons


def _has_point_or_comma(digits: str) -> bool:
    return "." in digits or "," in digits


def _with_decimal_point(number: re.Match[str]) -> str:
    """Return a number with its decimal comma made a point, and no grouping: 1.234,5 as 1234.5."""
    value = re.sub(r"[^\d,]", "", number["digits"]).replace(",", ".")
    if _EITHER_WAY.fullmatch(value):
        # To a grader, 1.250 would be as ambiguous as 1,250 was.
        value = value.rstrip("0").rstrip(".")
    return number["before"] + value + number["after"]


def _describe_ambiguity(number: re.Match[str]) -> str:
    """Return the two things that a key could mean, and the remedy."""
    key = number[0]
    as_decimal = key.replace(",", ".")
    if _EITHER_WAY.fullmatch(number["digits"]):
        otherwise = re.sub("[.,]", "", key)
    else:
        otherwise = key.replace(",", ", ")
    return (
        f"the answer '{key}' could mean {as_decimal} or {otherwise}. "
        "Write one of those, or set the dataset's `decimal` to ',' or '.'."
    )
