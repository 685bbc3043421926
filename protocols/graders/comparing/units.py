"""What a unit's spelling may mean, and how two amounts in different units compare. Pint knows the sizes."""

import itertools
import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

Meanings = frozenset[Any]
"""The Pint units that one spelling may stand for. "Pounds" are a mass, a force or money."""

_DOLLARS = "USD CAD AUD NZD SGD HKD"
CURRENCY_CODES = f"{_DOLLARS} EUR GBP JPY CNY INR CHF".split()
_CENTS = " ".join(f"centi{code}" for code in f"{_DOLLARS} EUR".split())

# Spellings that Pint lacks, or takes for something that nobody means, in lower case.
_SPELLINGS = {
    "$": _DOLLARS,
    "dollar": _DOLLARS,
    "us dollar": "USD",
    "cent": _CENTS,
    "€": "EUR",
    "euro": "EUR",
    "£": "GBP",
    "pound": "pound force_pound GBP",
    "pence": "centiGBP",
    "¥": "JPY CNY",
    "yen": "JPY",
    "yuan": "CNY",
    "₹": "INR",
    "rupee": "INR",
    "°": "degree degC degF",
    "°c": "degC",
    "°f": "degF",
    "°k": "kelvin",
    "kilo": "kilogram",
    "wk": "week",
    "mo": "month",
    "kmh": "kilometer_per_hour",
}
# Pint gives each of these units one meaning, where people give it several.
_OTHER_MEANINGS = {
    "gallon": "imperial_gallon",
    "quart": "imperial_quart",
    "pint": "imperial_pint",
    "cup": "imperial_cup",
    "fluid_ounce": "imperial_fluid_ounce",
    "ounce": "fluid_ounce",
    "ton": "long_ton",
    "calorie": "kilocalorie",
    "coulomb": "degC",
    "farad": "degF",
}
# What a number with no unit might have been counted in.
_EVERYDAY = """
second minute hour day week month year millimeter centimeter meter kilometer inch foot yard mile milligram gram
kilogram ounce pound milliliter liter degC degF kelvin degree radian m/s km/h mile/hour USD EUR GBP centiUSD
centiEUR centiGBP
"""

_PER = re.compile(r" ?/ ?| (?:per|an?|each|every) ")
_TERM = re.compile(r"(?:(?P<shape>square|sq|cubic) )?(?P<name>[^^]+?)(?:\^\{?(?P<power>\d)\}?)?")
_DEGREES = re.compile(r"^(?:degrees?|deg|°) ?(?:([cfk])(?:elsius|entigrade|ahrenheit|elvin)?)?$")
_POWERS = {"square": 2, "sq": 2, "cubic": 3}


@cache
def _registry() -> Any:
    """Load Pint, which takes most of a second. Fractions keep its conversions exact."""
    import pint

    registry = pint.UnitRegistry(non_int_type=Fraction)  # pyright: ignore[reportArgumentType]
    for code in CURRENCY_CODES:
        registry.define(f"{code} = [money_{code}]")
    return registry


@lru_cache(maxsize=4096)
def meanings(spelling: str) -> Meanings:
    """Return the units that a spelling such as "mg", "square feet" or "km/h" may mean. Empty if it is no unit."""
    first, *divisors = _PER.split(spelling)
    found = _term_meanings(first)
    for divisor in divisors:
        found = {over / under for over in found for under in _term_meanings(divisor)}
    return frozenset(found)


def _term_meanings(term: str) -> set[Any]:
    parts = _TERM.fullmatch(term)
    if not parts:
        return set()
    power = _POWERS.get(parts["shape"]) or int(parts["power"] or 1)
    return {_registry().Unit(name) ** power for name in _pint_names(parts["name"])}


def _pint_names(word: str) -> set[str]:
    lower = _DEGREES.sub(r"°\1", word.lower())
    if lower.upper() in CURRENCY_CODES:
        return {lower.upper()}
    known = _SPELLINGS.get(lower) or _SPELLINGS.get(lower.removesuffix("s"))
    if known:
        return set(known.split())

    names: set[str] = set()
    # "Days" and "KG" are the usual units in capitals, but "M" is not "m".
    for spelling in {word, lower if len(word) > 1 else word}:
        parses = _registry().parse_unit_name(spelling.replace(" ", "_"))
        # "Min" is a minute before it is a thousandth of an inch.
        unprefixed = {name for prefix, name, _ in parses if not prefix}
        names |= unprefixed or {prefix + name for prefix, name, _ in parses}
    for name in list(names):
        names.update(_OTHER_MEANINGS.get(name, "").split())
    return {name for name in names if _is_convertible(name)}


def _is_convertible(name: str) -> bool:
    """Say whether Pint can convert this unit exactly. It cannot for decibels, or a prefix on degrees Celsius."""
    try:
        _registry().Quantity(Fraction(1), name).to_root_units()
    except (TypeError, ValueError, AttributeError):
        return False
    return True


def is_money(units: Meanings) -> bool:
    """Say whether every meaning is a currency."""
    currencies = {_registry().Unit(code) for code in CURRENCY_CODES}
    return bool(units) and all(_root(unit) in currencies for unit in units)


def are_comparable(ours: Meanings, theirs: Meanings) -> bool:
    """Say whether the two may measure the same kind of thing."""
    return bool(_comparable_pairs(ours, theirs))


def same_amount(a: Fraction, a_units: Meanings, b: Fraction, b_units: Meanings) -> bool | None:
    """Compare two amounts. None unless every meaning of their units gives the same result."""
    verdicts = {
        _same_amount(a, ours, b, theirs) for ours, theirs in _comparable_pairs(a_units, b_units)
    }
    if len(verdicts) == 1:
        return verdicts.pop()
    return None


def may_be_converted(amount: Fraction, units: Meanings, bare: Fraction) -> bool:
    """Say whether a number with no unit may be this amount in another unit, as 90 may be 1.5 hours."""
    for unit, other in _comparable_pairs(units, _everyday_units() - units):
        converted = _registry().Quantity(amount, unit).to(other).magnitude
        if abs(converted - bare) <= abs(bare) / 50:
            return True
    return False


@cache
def _everyday_units() -> Meanings:
    return frozenset(_registry().Unit(name) for name in _EVERYDAY.split())


def _comparable_pairs(ours: Meanings, theirs: Meanings) -> list[tuple[Any, Any]]:
    return [(a, b) for a, b in itertools.product(ours, theirs) if _root(a) == _root(b)]


@lru_cache(maxsize=4096)
def _root(unit: Any) -> Any:
    """Return the base unit. Unlike a dimension, it tells bytes from angles."""
    return _registry().get_root_units(unit)[1]


def _size(unit: Any) -> Fraction:
    return Fraction(_registry().get_root_units(unit)[0])


def _same_amount(a: Fraction, a_unit: Any, b: Fraction, b_unit: Any) -> bool | None:
    """Compare amounts in two known units. A near miss may be a rounded conversion, so it is unsure."""
    if a_unit == b_unit:
        return a == b
    registry = _registry()
    ours = a * _size(a_unit)
    theirs = b * _size(b_unit)
    if _root(a_unit) == registry.kelvin:
        gap = registry.Quantity(a, a_unit).to("kelvin") - registry.Quantity(b, b_unit).to("kelvin")
        if gap.magnitude == 0:
            return True
        # A rise of 10 °C is a rise of 18 °F.
        return None if abs(gap.magnitude) < 1 or ours == theirs else False
    if ours == theirs:
        return True

    # An hour is exactly 60 minutes. A month is only roughly 4 weeks, and a gigabyte may be 1,024 megabytes.
    smaller, larger = sorted((_size(a_unit), _size(b_unit)))
    is_exact = (larger / smaller).denominator == 1 and _root(a_unit) != registry.bit
    tolerance = Fraction(1, 100) if is_exact else Fraction(1, 10)
    if abs(ours - theirs) <= tolerance * max(abs(ours), abs(theirs)):
        return None
    return False
