"""Calendar dates, compared as dates however they are written. python-dateutil reads them."""

import re
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import lru_cache

from ..markup import plain, unwrapped
from ..words import ORDINALS, typed_out

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_GAP = r"(?:[.,]? |[-/.,]| of )"
# dateutil finds a date in almost anything, such as "5" or "3-5 July", so it is given only these shapes.
_DATE = re.compile(
    rf"(?P<date>{_DAY}{_GAP}{MONTH}(?:{_GAP}\d{{4}})?"
    rf"|{MONTH}{_GAP}(?:{_DAY}(?:{_GAP}\d{{4}})?|\d{{4}})"
    rf"|\d{{4}}{_GAP}{MONTH}(?:{_GAP}{_DAY})?"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|(?P<numeric>\d\d?[-/.]\d\d?[-/.]\d{4}))"
    r"(?:(?:t|,? | at )(?P<time>\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?))?"
)
_FILLER = re.compile(
    r"^(?:on|in) |\bthe |\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[.,]? ?"
)
_RAISED_ENDING = re.compile(r"\^\{?(st|nd|rd|th)\}?")
_YEAR = re.compile(r"\d{4}")
# Parsing with both shows which parts the text leaves out. Both are leap years and months of 31 days.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))


@dataclass(frozen=True, slots=True)
class Date:
    """A date with only the parts that were written."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    time: str | None = None


def is_date(text: str) -> bool:
    return bool(_readings(text))


def same(a: str, b: str) -> bool | None:
    """Compare two texts of which at least one is a date.

    None where one leaves out a part that the other has, or where 01/02/2024 would match in one order only.
    """
    ours = _readings(a) or _year_alone(a)
    theirs = _readings(b) or _year_alone(b)
    if ours and ours == theirs:
        return True
    verdicts = {_same_date(our_date, their_date) for our_date in ours for their_date in theirs}
    return False if verdicts == {False} else None


def _same_date(a: Date, b: Date) -> bool | None:
    for ours, theirs in zip(astuple(a), astuple(b), strict=True):
        if ours is not None and theirs is not None and ours != theirs:
            return False
    return True if a == b else None


def _year_alone(text: str) -> tuple[Date, ...]:
    year = _YEAR.fullmatch(unwrapped(plain(text)))
    return (Date(year=int(year[0])),) if year else ()


@lru_cache(maxsize=4096)
def _readings(text: str) -> tuple[Date, ...]:
    """Return each date that a text may mean: none, one, or two where day and month could change places."""
    if len(text) > 80:
        return ()
    text = _RAISED_ENDING.sub(r"\1", typed_out(unwrapped(plain(text)))).lower()
    text = " ".join(ORDINALS.get(word, word) for word in _FILLER.sub("", text).split())
    shape = _DATE.fullmatch(text)
    if not shape:
        return ()
    orders = (False, True) if shape["numeric"] else (False,)
    found = [_parsed(shape["date"], shape["time"], day_first=day_first) for day_first in orders]
    return tuple(dict.fromkeys(date for date in found if date))


def _parsed(date: str, time: str | None, *, day_first: bool) -> Date | None:
    from dateutil import parser

    spaced = re.sub(r"[-/.,]| of ", " ", date)
    try:
        first, second = (
            parser.parse(spaced, default=default, dayfirst=day_first) for default in _DEFAULTS
        )
        clock = parser.parse(time).time().isoformat() if time else None
    except (ValueError, OverflowError):
        return None
    return Date(
        year=first.year if first.year == second.year else None,
        month=first.month,
        day=first.day if first.day == second.day else None,
        # A spreadsheet adds midnight to every date.
        time=None if clock == "00:00:00" else clock,
    )
