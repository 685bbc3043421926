"""Looks up what a unit's spelling may mean, and compares amounts in different units, with Pint."""

import itertools
import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

Unit = Any
"""A Pint unit. Its class is not named here, since Pint is loaded only on first need."""
Meanings = frozenset[Unit]
"""The units that one spelling may stand for. "Pounds" are a mass, a force or money."""

# How near two amounts must be, as a share of their size, to be perhaps a rounded conversion
_TOLERANCE_OF_EXACT_UNITS = Fraction(1, 100)
_TOLERANCE_OF_ROUGH_UNITS = Fraction(1, 10)
_TOLERANCE_WITHOUT_UNIT = Fraction(1, 50)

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
_EVERYDAY_UNITS = """
second minute hour day week month year
millimeter centimeter meter kilometer inch foot yard mile
milligram gram kilogram ounce pound milliliter liter
degC degF kelvin degree radian m/s km/h mile/hour
USD EUR GBP centiUSD centiEUR centiGBP
"""

_PER = re.compile(r" ?/ ?| (?:per|an?|each|every) ")  # in "km/h" or "miles an hour"
# "feet", "square feet" or "ft^{2}"
_TERM = re.compile(r"(?:(?P<shape>square|sq|cubic) )?(?P<name>[^^]+?)(?:\^\{?(?P<power>\d)\}?)?")
_POWER_OF_SHAPE = {"square": 2, "sq": 2, "cubic": 3}
# "degrees celsius" or "° f". Group 1 is the scale's initial.
_DEGREES = re.compile(r"^(?:degrees?|deg|°) ?(?:([cfk])(?:elsius|entigrade|ahrenheit|elvin)?)?$")


@cache
def _registry() -> Any:
    """Return Pint's unit registry, with currencies added. The first call loads Pint.

    That takes most of a second. Fractions keep its conversions exact.
    """
    import pint

    registry = pint.UnitRegistry(non_int_type=Fraction)  # pyright: ignore[reportArgumentType]
    # Each currency is a dimension of its own, so that none is ever converted into another.
    for code in CURRENCY_CODES:
        registry.define(f"{code} = [money_{code}]")
    return registry


@lru_cache(maxsize=4096)
def meanings(spelling: str) -> Meanings:
    """Return the units that a spelling such as "square feet" or "km/h" may mean, if any."""
    first_term, *divisors = _PER.split(spelling)
    units = _meanings_of_term(first_term)
    for divisor in divisors:
        if units:
            pairs = itertools.product(units, _meanings_of_term(divisor))
            units = {over / under for over, under in pairs}
    return frozenset(units)


def _meanings_of_term(term: str) -> set[Unit]:
    """Return the units that one name, perhaps squared or cubed, may mean."""
    parts = _TERM.fullmatch(term)
    if not parts:
        return set()
    power = _POWER_OF_SHAPE.get(parts["shape"]) or int(parts["power"] or 1)
    return {_registry().Unit(name) ** power for name in _pint_names(parts["name"])}


def _pint_names(word: str) -> set[str]:
    """Return Pint's name for each unit that a word may mean."""
    lower_case = _DEGREES.sub(r"°\1", word.lower())
    if lower_case.upper() in CURRENCY_CODES:
        return {lower_case.upper()}
    listed = _SPELLINGS.get(lower_case) or _SPELLINGS.get(lower_case.removesuffix("s"))
    if listed:
        return set(listed.split())

    names = _look_up_in_pint(word)
    # "Days" and "KG" are the usual units in capitals, but "M" is not "m".
    if len(word) > 1 and lower_case != word:
        names |= _look_up_in_pint(lower_case)
    for name in names & _OTHER_MEANINGS.keys():
        names.add(_OTHER_MEANINGS[name])
    return {name for name in names if _is_convertible(name)}


def _look_up_in_pint(spelling: str) -> set[str]:
    """Return the names of the units that Pint itself takes a spelling for."""
    parses = _registry().parse_unit_name(spelling.replace(" ", "_"))
    # "Min" is a minute before it is a thousandth of an inch.
    unprefixed = {name for prefix, name, _ in parses if not prefix}
    return unprefixed or {prefix + name for prefix, name, _ in parses}


def _is_convertible(name: str) -> bool:
    """Say whether Pint can convert a unit exactly. It cannot for decibels, or a prefix on °C."""
    try:
        _registry().Quantity(Fraction(1), name).to_root_units()
    except (TypeError, ValueError, AttributeError):
        return False
    return True


def is_money(units: Meanings) -> bool:
    """Say whether a spelling has meanings, and every one of them is a currency."""
    currencies = {_registry().Unit(code) for code in CURRENCY_CODES}
    return bool(units) and all(_base_unit(unit) in currencies for unit in units)


def are_comparable(a: Meanings, b: Meanings) -> bool:
    """Say whether two spellings may measure the same kind of thing."""
    return bool(_comparable_pairs(a, b))


def compare_amounts(a: Fraction, a_units: Meanings, b: Fraction, b_units: Meanings) -> bool | None:
    """Say whether two amounts are the same. None unless every meaning of their units agrees."""
    pairs = _comparable_pairs(a_units, b_units)
    results = {_compare_in_units(a, a_unit, b, b_unit) for a_unit, b_unit in pairs}
    return results.pop() if len(results) == 1 else None


def may_be_converted(amount: Fraction, units: Meanings, bare_number: Fraction) -> bool:
    """Say whether a bare number may be an amount in another unit, as 90 may be 1.5 hours."""
    for unit, other_unit in _comparable_pairs(units, _everyday_units() - units):
        converted = _registry().Quantity(amount, unit).to(other_unit).magnitude
        if abs(converted - bare_number) <= abs(bare_number) * _TOLERANCE_WITHOUT_UNIT:
            return True
    return False


@cache
def _everyday_units() -> Meanings:
    return frozenset(_registry().Unit(name) for name in _EVERYDAY_UNITS.split())


def _comparable_pairs(a_units: Meanings, b_units: Meanings) -> list[tuple[Unit, Unit]]:
    """Return each pair of units, one from either side, that measure the same kind of thing."""
    pairs = itertools.product(a_units, b_units)
    return [(a, b) for a, b in pairs if _base_unit(a) == _base_unit(b)]


@lru_cache(maxsize=4096)
def _base_unit(unit: Unit) -> Unit:
    """Return the unit that Pint reduces a unit to, such as the metre for a mile.

    Unlike a dimension, it tells bytes from angles.
    """
    _, base_unit = _registry().get_root_units(unit)
    return base_unit


def _size(unit: Unit) -> Fraction:
    """Return a unit's size in its base unit: 3600 for an hour, whose base unit is the second."""
    size, _ = _registry().get_root_units(unit)
    return Fraction(size)


def _compare_in_units(a: Fraction, a_unit: Unit, b: Fraction, b_unit: Unit) -> bool | None:
    """Compare amounts in two known units. A near miss may be a rounded conversion, so is unsure."""
    if a_unit == b_unit:
        return a == b
    if _base_unit(a_unit) == _registry().kelvin:
        return _compare_temperatures(a, a_unit, b, b_unit)
    a_in_base = a * _size(a_unit)
    b_in_base = b * _size(b_unit)
    if a_in_base == b_in_base:
        return True
    allowed_gap = _tolerance(a_unit, b_unit) * max(abs(a_in_base), abs(b_in_base))
    return None if abs(a_in_base - b_in_base) <= allowed_gap else False


def _tolerance(a_unit: Unit, b_unit: Unit) -> Fraction:
    """Return how far out, as a share, people may be when they convert between two units.

    An hour is exactly 60 minutes. But a month is only roughly 4 weeks, and a gigabyte may be 1,024
    megabytes.
    """
    smaller, larger = sorted((_size(a_unit), _size(b_unit)))
    is_whole_multiple = (larger / smaller).denominator == 1
    if is_whole_multiple and _base_unit(a_unit) != _registry().bit:
        return _TOLERANCE_OF_EXACT_UNITS
    return _TOLERANCE_OF_ROUGH_UNITS


def _compare_temperatures(a: Fraction, a_unit: Unit, b: Fraction, b_unit: Unit) -> bool | None:
    """Say whether two temperatures on different scales are the same. None is unsure.

    It is unsure if they are within a degree, or would be equal as changes of temperature.
    """
    a_in_kelvin = _registry().Quantity(a, a_unit).to("kelvin").magnitude
    b_in_kelvin = _registry().Quantity(b, b_unit).to("kelvin").magnitude
    if a_in_kelvin == b_in_kelvin:
        return True
    # A rise of 10 °C is a rise of 18 °F.
    is_same_rise = a * _size(a_unit) == b * _size(b_unit)
    if is_same_rise or abs(a_in_kelvin - b_in_kelvin) < 1:
        return None
    return False
