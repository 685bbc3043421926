"""Numbers and times of day, compared exactly however they are written."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ..markup import plain, unwrapped
from ..words import NUMBER_WORDS, is_foreign, typed_out

_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}

_WORD, _SCALE = "|".join(NUMBER_WORDS), "|".join(_SCALES)
_NUMBER = re.compile(
    r"(?<![\w.^/{])(?P<sign>[-–+] ?|minus |negative )?(?P<currency>[€£¥₹])?(?:"
    r"(?:(?P<whole>\d{1,30}) ?)??(?:\\[dt]?frac\{(?P<over>-?\d{1,30})\}\{(?P<under>\d{1,30})\}"
    r"|(?<!\d)(?P<top>\d{1,30}) ?/ ?(?P<bottom>\d{1,30})(?!\.\d))"
    r"|(?P<digits>(?:(?!0)\d{1,3}(?:[, ]\d{3}){1,12}(?!\d)|\d{1,60})(?:\.\d{1,60})?|\.\d{1,60}"
    r"|(?P<continental>\d{1,3}(?:[. ]\d{3}){1,12}(?:,\d{1,60})?|\d{1,60},\d{1,60}))"
    r"(?:(?:e| ?(?:\\times|\\cdot|[x×*]) ?10\^\{?)(?P<power>[-+]?\d{1,3})\}?)?"
    rf"|(?P<words>(?:{_WORD})(?:(?:[- ]|(?<=hundred) and )(?:{_WORD}|{_SCALE})\b){{0,12}}+)\b"
    rf"(?! of| and a| point|[- ](?:half|third|quarter|fourth|fifth))"
    rf")(?!\d|[.,:]\d)(?: (?P<scale>{_SCALE})\b)?(?P<percent> ?%| percent\b)?",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r"^(?:[^=≈]{0,200}[=≈] ?){1,9}|^(?:about|approximately|around|roughly|USD|position|~) ?", re.I
)
# A word that scales or qualifies the number is no unit.
_NO_UNIT = (
    r"(?:or|and|not?|pi|sqrt|is|was|bn|mn|mio|mrd|mil|[mb]illi?[oaóõe]\w*|mil[aeh]\w*(?<!mile)(?<!miles)|tausend|lakhs?"
    r"|crores?|(?:hundred|thousand|third|quarter|fourth|fifth|tenth)(?:th)?s?|half|halves|squared|cubed|factorial|maybe"
    rf"|{_WORD}|x|times(?= )|plus|minus|over|wrong|incorrect|nicht|falsch|ist|est?|below)\b"
)
_UNIT = re.compile(
    rf"(?!(?-i:[kKMB])\b)(?:\^\{{?(?:st|nd|rd|th)\}}?|ᵗʰ| ?(?:\^\{{?\\circ\}}?|[°º€£]))?"
    rf"(?: ?(?!{_NO_UNIT})[a-zμà-ÿ/]{{1,15}}\b(?:\^\{{?\d\}}?)?){{0,3}}(?:[个個年元円岁歳人]?(?:です)?)",
    re.IGNORECASE,
)
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
"""A thousand and more in one country, and a decimal in the next."""
_TIME = re.compile(
    r"([01]?\d|2[0-4])(?::([0-5]\d)|(?= ?[ap]\.?m))(?::00)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE
)
TRACE = re.compile(rf"\d+(?:[.,]\d+)*|\b(?!one\b)(?:{_WORD})\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Number:
    figure: str
    currency: str
    """The sign before it, if any."""
    after: str
    """What may be its unit."""


def exact(text: str, question: str = "") -> str | None:
    """Return the number in a text that holds at most a unit besides. `quantities.exact` keeps the unit."""
    number = split(text, question)
    return number.figure if number else None


def split(text: str, question: str = "") -> Number | None:
    """Split a text into a number and its unit. Of an equation, only the right-hand side counts."""
    text = typed_out(unwrapped(text)).replace("\\approx", "≈")
    if "=" in text and re.search(r" or |, ", text):
        return None
    text = _LEAD.sub("", text)
    number = _NUMBER.match(text)
    if not number or not _UNIT.fullmatch(text, number.end()):
        return None
    # These keep their zeros, so that a comparison can try both meanings.
    is_open = _EITHER_WAY.fullmatch(written := number[0].lstrip("€£¥₹")) and (
        "." in written or _is_continental(question)
    )
    figure = written.replace(",", ".") if is_open else _written(number)
    if figure is None:
        return None
    return Number(figure=figure, currency=number["currency"] or "", after=text[number.end() :])


def same(a: str, b: str, question: str = "") -> bool | None:
    """Compare two numbers, whatever their units. `quantities.same` compares those too."""
    ours, theirs = exact(plain(a), question), exact(plain(b), question)
    if ours is None or theirs is None:
        return None
    return same_figure(ours, theirs, question)


def same_figure(ours: str, theirs: str, question: str) -> bool | None:
    """Compare two results of `exact`. One may be rounded to six significant digits, as a spreadsheet saves a third."""
    if ours == theirs:
        return True
    if "%" in ours and "%" in theirs:
        ours, theirs = ours[:-1], theirs[:-1]
    if _equal(ours, theirs):
        return (
            None
            if _is_continental(question) and any(map(_EITHER_WAY.fullmatch, (ours, theirs)))
            else True
        )
    return (
        None
        if _equal(*(x.replace(".", "") if _EITHER_WAY.fullmatch(x) else x for x in (ours, theirs)))
        else False
    )


def figures(text: str) -> list[str]:
    """Every number in a text, in order, with any sign or scale."""
    found = re.finditer(
        rf"[-–]?[€£¥₹]?\.?(?:{TRACE.pattern})(?: (?:{_SCALE})\b|[%/:^a-z]+)?",
        plain(text),
        re.IGNORECASE,
    )
    return [exact(figure[0]) or figure[0] for figure in found]


def is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def same_time(a: str, b: str) -> bool | None:
    """2:00 may be either 2 pm or 14:00, and 10:20 may be a ratio."""
    ours, theirs = _TIME.fullmatch(a), _TIME.fullmatch(b)
    if not ours or not theirs:
        return None
    dials = {(int(time[1]) % 12, int(time[2] or 0)) for time in (ours, theirs)}
    halves = {
        (time[3] or ("p" if int(time[1]) > 12 else "?" + time[1].lstrip("0"))).lower()
        for time in (ours, theirs)
    }
    return False if len(dials) > 1 or halves == {"a", "p"} else len(halves) == 1 or None


def rounding_slack(text: str) -> Fraction:
    """Half a unit in the last place of a decimal with six or more significant digits; otherwise 0."""
    decimal = re.fullmatch(r"-?(\d{1,60})\.(\d{1,60})", text)
    is_precise = decimal and len((decimal[1] + decimal[2]).lstrip("0")) >= 6
    return Fraction(1, 2 * 10 ** len(decimal[2])) if decimal and is_precise else Fraction(0)


def _is_continental(question: str) -> bool:
    """Whether its language may use a decimal comma. Chinese, Japanese and Korean do not."""
    return is_foreign(question) and not re.search("[\u3040-\ud7af]", question)


def _equal(a: str, b: str) -> bool:
    return bool(_values(a) & _values(b)) or any(
        abs(value - Fraction(decimal)) <= slack
        for decimal, other in ((a, b), (b, a))
        if (slack := rounding_slack(decimal))
        for value in _values(other)
        if (value * 10**9).denominator > 1
    )


def _values(written: str) -> set[Fraction]:
    """A percentage matches its figure or its share, since keys are written both ways."""
    value = Fraction(written.removesuffix("%"))
    return {value, value / 100} if written.endswith("%") else {value}


def _written(number: re.Match[str]) -> str | None:
    """One spelling for each value: 1,000 and 1000.0 are both 1000."""
    if digits := number["digits"]:
        digits = digits.replace(".", "").replace(",", ".") if number["continental"] else digits
        value = Fraction(re.sub("[, ]", "", digits)) * Fraction(10) ** int(number["power"] or 0)
    elif number["words"]:
        value = Fraction(_spelled_out(number["words"]))
    elif denominator := int(number["under"] or number["bottom"]):
        value = int(number["whole"] or 0) + Fraction(
            int(number["over"] or number["top"]), denominator
        )
    else:
        return None
    value *= _SCALES.get((number["scale"] or "").lower(), 1) * (
        -1 if (number["sign"] or "+")[0] != "+" else 1
    )
    decimal = repr(float(value)) if value.denominator > 1 and abs(value) < 10**15 else ""
    return (decimal if decimal and Fraction(decimal) == value else str(value)) + (
        "%" if number["percent"] else ""
    )


def _spelled_out(words: str) -> int:
    total = group = 0
    for word in re.split("[- ]", words.lower()):
        scale = _SCALES.get(word, 1)
        group = group * scale + NUMBER_WORDS.get(word, 0)
        if scale >= 1000:
            total, group = total + group, 0
    return total + group
