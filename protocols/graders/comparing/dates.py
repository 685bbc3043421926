"""Compares calendar dates, however they are written. python-dateutil reads them."""

import re
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import lru_cache

from ..markup import strip_markup, unwrap
from ..words import ORDINALS, as_typed

_LONGEST_DATE = 80
"""In characters."""

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"\d{4}"
_GAP = r"(?:[.,]? |[-/.,]| of )"
# dateutil finds a date in almost anything, such as "5" or "3-5 July", so it gets only these shapes.
_DATE = re.compile(
    rf"(?P<date>{_DAY}{_GAP}{MONTH}(?:{_GAP}{_YEAR})?"  # 3rd of july 2001
    rf"|{MONTH}{_GAP}(?:{_DAY}(?:{_GAP}{_YEAR})?|{_YEAR})"  # july 3, 2001
    rf"|{_YEAR}{_GAP}{MONTH}(?:{_GAP}{_DAY})?"  # 2001 july 3
    rf"|{_YEAR}[-/.]\d\d?[-/.]\d\d?"  # 2001-07-03
    rf"|(?P<either_order>\d\d?[-/.]\d\d?[-/.]{_YEAR}))"  # 03/07/2001
    r"(?:(?:t|,? | at )(?P<time>\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?))?"  # at 2:30 pm
)
_YEAR_ALONE = re.compile(_YEAR)
# The words before the date in "on tuesday, the 3rd of july"
_FILLER = re.compile(
    r"^(?:on|in) |\bthe "
    r"|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[.,]? ?"
)
_RAISED_ENDING = re.compile(r"\^\{?(st|nd|rd|th)\}?")  # 3^{rd}
_SEPARATOR = re.compile(r"[-/.,]| of ")

# dateutil takes the parts that a text leaves out from a default, so parsing with two shows which
# those are. Both are in leap years and in months of 31 days, so that any day is valid.
_DEFAULT = datetime(2000, 1, 1)
_OTHER_DEFAULT = datetime(2004, 3, 2)


@dataclass(frozen=True, slots=True)
class Date:
    """A date with only the parts that were written."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    time: str | None = None


def is_date(text: str) -> bool:
    return bool(_possible_dates(text))


def compare(a: str, b: str) -> bool | None:
    """Say whether two texts, of which at least one is a date, are the same date.

    None is unsure: one leaves out a part that the other has, or 01/02/2024 would match in only one
    order of day and month.
    """
    a_dates = _possible_dates(a) or _year_alone(a)
    b_dates = _possible_dates(b) or _year_alone(b)
    if not a_dates or not b_dates:
        return None
    if a_dates == b_dates:
        return True
    for a_date in a_dates:
        if not all(_conflict(a_date, b_date) for b_date in b_dates):
            return None
    return False


def _conflict(a: Date, b: Date) -> bool:
    """Say whether two dates differ in a part that both have."""
    for a_part, b_part in zip(astuple(a), astuple(b), strict=True):
        if a_part is not None and b_part is not None and a_part != b_part:
            return True
    return False


def _year_alone(text: str) -> tuple[Date, ...]:
    """Return the date of a text that is only a year, such as "1999", and otherwise nothing."""
    year = _YEAR_ALONE.fullmatch(unwrap(strip_markup(text)))
    return (Date(year=int(year[0])),) if year else ()


@lru_cache(maxsize=4096)
def _possible_dates(text: str) -> tuple[Date, ...]:
    """Return each date that a text may mean: none, one, or two if day and month could swap."""
    if len(text) > _LONGEST_DATE:
        return ()
    shape = _DATE.fullmatch(_simplified(text))
    if not shape:
        return ()
    readings = [_parse(shape["date"], shape["time"], day_first=False)]
    if shape["either_order"]:
        readings.append(_parse(shape["date"], shape["time"], day_first=True))
    return tuple(date for date in dict.fromkeys(readings) if date)


def _simplified(text: str) -> str:
    """Turn "On Tuesday, the **third** of July" into "3 of july"."""
    text = as_typed(unwrap(strip_markup(text)))
    text = _RAISED_ENDING.sub(r"\1", text).lower()
    words = _FILLER.sub("", text).split()
    return " ".join(ORDINALS.get(word, word) for word in words)


def _parse(date: str, time: str | None, *, day_first: bool) -> Date | None:
    """Read a date and a time that have a known shape. None if there is no such day or time."""
    from dateutil import parser  # slow to load, and most answers are not dates

    spaced = _SEPARATOR.sub(" ", date)
    try:
        first = parser.parse(spaced, default=_DEFAULT, dayfirst=day_first)
        second = parser.parse(spaced, default=_OTHER_DEFAULT, dayfirst=day_first)
        time_of_day = parser.parse(time).time().isoformat() if time else None
    except (ValueError, OverflowError):
        return None
    # A spreadsheet adds midnight to every date.
    if time_of_day == "00:00:00":
        time_of_day = None
    return Date(
        year=first.year if first.year == second.year else None,
        month=first.month,
        day=first.day if first.day == second.day else None,
        time=time_of_day,
    )
