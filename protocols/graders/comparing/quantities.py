"""Numbers with their units: "30 days", "$20", "72 pegs". Plain numbers are compared without loading any units."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from ..markup import plain, unwrapped
from ..words import is_foreign, topic, words
from . import dates, numeric, units

_CODE_FIRST = re.compile(rf"({'|'.join(units.CURRENCY_CODES)}) ?(?=[-\d])")
_ORDINAL = re.compile(r"^(?:\^\{?)?(?:st|nd|rd|th|ᵗʰ)\b\}?|[个個]|です$")
_DEGREE_SIGN = re.compile(r"\^\{?\\circ\}?|º")
_ERAS = {"bc": "BC", "bce": "BC", "ad": "AD", "ce": "AD"}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE_LETTERS = ("k", "K", "m", "M", "b", "B")
_ASKED_UNIT = re.compile(
    r"(?i)(?:\b(?:how many(?: more)?|number of|in|into|to) |\()(?=([^\d,.?;:()\n]{1,40}))"
)
_UNIT_WORD = re.compile(r"[$€£¥₹]|[^\W\d]+")
# A dollar sign that nothing closes is money, and not the start of a formula.
DOLLAR_AMOUNT = re.compile(r"\\\$ ?(?=\.?\d)|\$ ?(?=\.?\d)(?![^$\n]{0,80}[^\s\\(*]\$(?!\d))")


@dataclass(frozen=True, slots=True)
class Quantity:
    figure: str
    """The number, in the one spelling that `numeric.exact` gives it."""
    symbol: str = ""
    """The currency sign before it."""
    label: str = ""
    """The words after it: a unit, a thing counted, or both."""

    @property
    def is_bare(self) -> bool:
        return not self.symbol and not self.label

    @property
    def value(self) -> Fraction:
        return Fraction(self.figure.removesuffix("%"))

    @property
    def unit_words(self) -> str:
        return f"{self.symbol} {self.label}".strip()

    def __str__(self) -> str:
        sign = "-" if self.figure.startswith("-") else ""
        gap = " " if self.label[:1] < "\u2e80" else ""  # Chinese and Japanese have no spaces.
        return f"{sign}{self.symbol}{self.figure.removeprefix('-')}{gap}{self.label}".strip()


@lru_cache(maxsize=4096)
def parse(text: str, question: str = "") -> Quantity | None:
    """Return the quantity that a text gives, if it holds nothing else."""
    has_dollars = bool(DOLLAR_AMOUNT.search(text)) or text.count("$") == 1
    text = re.sub(r"^([€£¥₹]) ", r"\1", unwrapped(plain(text)))
    code = _CODE_FIRST.match(text)
    number = numeric.split(text[code.end() :] if code else text, question)
    if number is None:
        return None
    label = _DEGREE_SIGN.sub("°", _ORDINAL.sub("", number.after)).strip()
    symbol = number.currency or ("$" if has_dollars else "")
    if code:
        label = f"{code[1]} {label}".strip()
    if label in ("€", "£"):
        return Quantity(number.figure, symbol=label)
    if label[:3] in units.CURRENCY_CODES:
        symbol = ""  # In "$20 CAD", the code says more than the sign.
    return Quantity(number.figure, symbol, label)


def exact(text: str, question: str = "") -> str | None:
    """Return a number with its unit, in one spelling: "1,000.0 kg" gives "1000 kg"."""
    quantity = parse(text, question)
    return str(quantity) if quantity else None


def same(a: str, b: str, question: str = "") -> bool | None:
    """Compare two quantities, converting their units. None where a unit is unknown or has several meanings."""
    ours = parse(a, question)
    theirs = parse(b, question)
    if ours is None or theirs is None:
        return None
    if ours.label and theirs.label and dates.is_date(a) and dates.is_date(b):
        return dates.same(a, b)
    if numeric.is_time(str(ours)) and numeric.is_time(str(theirs)):
        return numeric.same_time(str(ours), str(theirs))
    same_figure = numeric.same_figure(ours.figure, theirs.figure, question)
    if not ours.is_bare and not theirs.is_bare:
        return _same_with_units(ours, theirs, same_figure)

    bare, other = (ours, theirs) if ours.is_bare else (theirs, ours)
    if same_figure is False and _may_differ_in_scale(bare, other, f"{a} {b} {question}"):
        return None
    if other.is_bare or same_figure is None:
        return same_figure
    if "%" in bare.figure and "%" not in other.figure:
        return None if same_figure else False
    return _same_as_bare(other, bare, same_figure, question)


def are_measured(a: str, b: str) -> bool:
    """Say whether two texts are sums of money, or numbers with a known unit and no other words."""
    ours = parse(a)
    theirs = parse(b)
    if ours is None or theirs is None:
        return False
    if not ours.label and not theirs.label:
        return bool(ours.symbol or theirs.symbol)
    if ours.is_bare or theirs.is_bare:
        return False  # "3M" is not 3.
    if len(ours.label) == 1 and ours.label.lower() == theirs.label.lower():
        return False  # "The 60s" and "5G" are names, and one unit needs no converting.
    found = [leading_unit(ours.unit_words), leading_unit(theirs.unit_words)]
    return all(unit.meanings and not unit.rest for unit in found)


def may_restate(measured: str, text: str) -> bool:
    """Say whether a text names a unit of the same kind as a quantity's: "half an hour" may be "30 minutes"."""
    quantity = parse(measured)
    if quantity is None or quantity.is_bare:
        return False
    other = parse(text)
    if other and other.unit_words == quantity.unit_words:
        return False
    unit = leading_unit(quantity.unit_words)
    named = [
        units.meanings(word)
        for word in _UNIT_WORD.findall(text)
        if word.lower() not in ("a", "as", "at", "in")
    ]
    return any(units.are_comparable(unit.meanings, meanings) for meanings in named)


@dataclass(frozen=True, slots=True)
class LeadingUnit:
    """The unit that some words start with, which has no meanings if there is none, and the words after it."""

    spelling: str
    meanings: units.Meanings
    rest: str


def leading_unit(label: str) -> LeadingUnit:
    """Split words such as "km per hour on average" into the longest unit that they start with, and the rest."""
    parts = label.split()
    # In "5 in total" and "5 at most", the first word is no unit.
    if len(parts) < 2 or topic(parts[0]) or parts[0] == "$":
        for length in range(min(len(parts), 4), 0, -1):
            spelling = " ".join(parts[:length])
            if found := units.meanings(spelling):
                return LeadingUnit(spelling, found, " ".join(parts[length:]))
    return LeadingUnit("", frozenset(), label)


def asked_units(question: str) -> units.Meanings:
    """Return the units that a question asks for, as in "How many minutes" and "in metres"."""
    asked: units.Meanings = frozenset()
    for phrase in _ASKED_UNIT.findall(question[-300:]):
        if topic(phrase):
            asked |= leading_unit(phrase.strip()).meanings
    return asked


def _same_as_bare(
    quantity: Quantity, bare: Quantity, same_figure: bool, question: str
) -> bool | None:
    """Compare a quantity with a number that has no unit, and so is in whatever unit the question implies."""
    if numeric.is_time(str(quantity)):
        return same_figure or (None if (quantity.value - bare.value) % 12 == 0 else False)
    if not quantity.symbol and f"how many {quantity.label.lower()}" in question.lower():
        return same_figure
    unit = leading_unit(quantity.unit_words).meanings
    if not unit:
        return same_figure
    asked = asked_units(question)
    if unit & asked:
        return same_figure
    if not same_figure:
        return None if units.may_be_converted(quantity.value, unit, bare.value) else False
    if units.are_comparable(unit, asked):
        return None
    return None if is_other_money(str(quantity), question) else True


def is_other_money(text: str, question: str) -> bool:
    """Say whether a text is a sum in another currency than the question's, or in cents where that has none."""
    quantity = parse(text)
    if quantity is None or quantity.is_bare:
        return False
    currency = _currency(quantity)
    if not currency:
        return False
    named: units.Meanings = frozenset()
    for word in set(_UNIT_WORD.findall(question[-2000:])):
        if units.is_money(units.meanings(word)):
            named |= units.meanings(word)
    if not named or named & currency:
        return False
    return quantity.label.lower().startswith(("cent", "pence")) or not units.are_comparable(
        currency, named
    )


def _currency(quantity: Quantity) -> units.Meanings:
    """Return what a quantity's first unit means, if that is surely money. Pounds may be a weight."""
    found = units.meanings(re.split("[ /]", quantity.unit_words)[0])
    return found if units.is_money(found) else frozenset()


def _same_with_units(ours: Quantity, theirs: Quantity, same_figure: bool | None) -> bool | None:
    """Compare two quantities that both have a unit or other words."""
    if ours.symbol == theirs.symbol and _spelled(ours.label) == _spelled(theirs.label):
        return same_figure
    our_unit = leading_unit(ours.unit_words)
    their_unit = leading_unit(theirs.unit_words)
    if our_unit.rest and their_unit.rest and _spelled(our_unit.rest) != _spelled(their_unit.rest):
        return None  # "5 km north" and "5 km south"; "2 tablets" and "2 capsules"
    if not our_unit.meanings or not their_unit.meanings or same_figure is None:
        return None
    if names_a_unit(our_unit.rest) != names_a_unit(their_unit.rest) or is_foreign(our_unit.rest):
        return None
    if our_unit.meanings == their_unit.meanings or (
        same_figure and our_unit.meanings & their_unit.meanings
    ):
        return same_figure
    if units.are_comparable(our_unit.meanings, their_unit.meanings):
        return units.same_amount(ours.value, our_unit.meanings, theirs.value, their_unit.meanings)
    return _same_money(ours, theirs) if same_figure else None


def _same_money(ours: Quantity, theirs: Quantity) -> bool | None:
    """Compare equal figures whose units cannot be converted. They may be two currencies, or a sum and a rate."""
    our_currency = _currency(ours)
    their_currency = _currency(theirs)
    if not our_currency or not their_currency:
        return None
    if not units.are_comparable(our_currency, their_currency):
        return False
    is_plain_sum = any(not re.search("[ /]", side.unit_words) for side in (ours, theirs))
    # "$20 a month" says more than "$20", and nothing against it.
    return True if is_plain_sum and our_currency & their_currency else None


def _spelled(label: str) -> list[str]:
    """Return a label's words without plural endings. Short ones keep their case, since "mW" is not "MW"."""
    spelled = []
    for word in label.split():
        if word.lower() in _ERAS:
            spelled.append(_ERAS[word.lower()])
        elif len(word) > 3:
            spelled.append(word.lower().removesuffix("s"))
        else:
            spelled.append(word)
    return spelled


def names_a_unit(text: str) -> bool:
    """Say whether any word of a text may be a unit."""
    return any(topic(word) and units.meanings(word) for word in words(text))


def _may_differ_in_scale(bare: Quantity, other: Quantity, context: str) -> bool:
    """Say whether one number may be the other with a scale left unsaid: 1.5 for 1.5 million, or 5000 for 5 kW."""
    smaller, larger = sorted((bare.value, other.value), key=abs)
    for word, scale in _SCALES.items():
        if smaller * scale != larger:
            continue
        if (
            word in context.lower()
            or other.label in _SCALE_LETTERS
            or leading_unit(other.label).meanings
        ):
            return True
    return False
