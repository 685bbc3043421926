"""The unit of an answer that was read as a bare number, from the other places where the reply has that number.

The prompt asks for "the number", so "It is 30 months. Final answer: 30" is common, and does not mean 30 days.
"""

import re
from dataclasses import replace

from ..finding import cues
from ..markup import WINDOW, plain
from ..words import NUMBER_WORDS, topic
from . import numeric, quantities, units
from .quantities import Quantity

MOST_MENTIONS = 50

_NUMBER = re.compile(
    r"(?<![\w.,])(?P<digits>\d{1,30}(?:,\d{3}){0,9}(?:\.\d{1,30})?|\.\d{1,30})(?P<scale> (?:thousand|[mb]illion))?"
)
_SPELLED = {str(number): word for word, number in NUMBER_WORDS.items() if number > 1}
_WORDS_AFTER = re.compile(r"\}?[ -]?\(?((?:[°€£]|[^\W\d])(?:[^\W\d]|[ /°]|\^\{?\d\}?){0,40})")
_COUNTS = re.compile(r"(?i)\bhow many\b")


def with_dollar_sign(answer: str, reply: str, question: str, earlier: str | None) -> str:
    """Give back the dollar sign that was removed from an answer along with the signs around formulas."""
    quantity = quantities.parse(answer, question) if "$" in reply else None
    if quantity is None or quantity.symbol:
        return answer
    mentions = _mentions(quantity.figure, reply)
    if mentions and mentions[-1].symbol == "$":
        return str(replace(quantity, symbol="$"))
    return answer


def with_dollar_signs(answer: str, reply: str, question: str, earlier: str | None) -> str:
    """Give back the dollar sign of each item in a list."""
    if "$" not in reply:
        return answer
    return ", ".join(
        with_dollar_sign(item, reply, question, earlier) for item in answer.split(", ")
    )


def with_unit(answer: str, reply: str, question: str, earlier: str | None) -> str | None:
    """Give a bare number the unit that the model uses for it. None if it uses two, such as days and months."""
    answer = with_dollar_sign(answer, reply, question, earlier)
    bare = quantities.parse(answer, question)
    if bare is None or not bare.is_bare or "%" in answer:
        return answer

    mentions = _mentions(bare.figure, reply)
    # Where the question names the unit, only the answer's own words can change it, as in "30 (months)".
    if _COUNTS.search(question[-300:]) or (len(mentions) > 1 and quantities.asked_units(question)):
        mentions = mentions[-1:]
    measured = _measured(mentions)
    given = _measured(_mentions(bare.figure, question)) if measured else {}
    if len(given) == 1:
        # The answer may equal one of the question's own figures by chance.
        measured = {unit: quantity for unit, quantity in measured.items() if unit not in given}

    if len(measured) == 1:
        return str(measured.popitem()[1])
    if any(units.are_comparable(a, b) for a in measured for b in measured if not a & b):
        return None
    before = quantities.parse(earlier, question) if earlier else None
    if not measured and before and before.figure == bare.figure:
        return str(before)
    return answer


def _mentions(figure: str, text: str) -> list[Quantity]:
    """Return each place where a text asserts this number, with the sign before it and the words after it."""
    text = text[-WINDOW:]
    places = _places(_without_zeros(figure.lstrip("-")), text)
    mentions = []
    for place in places[-MOST_MENTIONS:]:
        before = text[max(place.start() - 20, 0) : place.start()].rpartition("\n")[2]
        after = text[place.end() : place.end() + 100].partition("\n")[0]
        if cues.DENIED.search(f"{before}\n{after[:40]}"):
            continue
        label = _WORDS_AFTER.match(plain(f"0{after}")[1:]) if after.strip(" .") else None
        mentions.append(
            Quantity(
                figure, _currency_sign(before, place[0], after), label[1].strip() if label else ""
            )
        )
    return mentions


def _places(wanted: str, text: str) -> list[re.Match[str]]:
    """Return where a text has a number, in digits or as one word."""
    # A short whole number starts with its own digits, so the text before those need not be searched.
    start = text.find(wanted) if wanted.isdigit() and len(wanted) < 4 else 0
    places = []
    if start >= 0:
        for found in _NUMBER.finditer(text, start):
            value = numeric.exact(found[0]) if found["scale"] else _without_zeros(found["digits"])
            if value == wanted:
                places.append(found)
    word = _SPELLED.get(wanted)
    if word and word in text:
        places += re.finditer(rf"(?<![\w-])(?<!ty )(?<!and ){word}\b", text)
    return sorted(places, key=lambda place: place.start())


def _without_zeros(digits: str) -> str:
    digits = digits.replace(",", "")
    if digits.startswith("."):
        digits = f"0{digits}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _currency_sign(before: str, digits: str, after: str) -> str:
    sign = before.rstrip()[-1:]
    if sign == "$":
        start = before.rfind("$") - before.rstrip().endswith("\\$")
        return "$" if quantities.DOLLAR_AMOUNT.match(before[start:] + digits + after) else ""
    if sign and sign in "€£¥₹":
        return sign
    # In "x = 20$" the sign closes a formula, and in "It is 20$" it does not.
    if (
        re.fullmatch(r" ?\$[^$]*", after)
        and re.fullmatch(r"(?:[^$]*[:a-z*] ?)?", before)
        and "\\" not in before
    ):
        return "$"
    return ""


def _measured(mentions: list[Quantity]) -> dict[units.Meanings, Quantity]:
    """Return one mention for each unit that they have, without the prose after the unit."""
    measured = {}
    for mention in mentions:
        if mention.symbol:
            measured[units.meanings(mention.symbol)] = replace(mention, label="")
            continue
        unit = quantities.leading_unit(mention.label)
        # In prose, most single letters are variables, and "in" and "at" are words.
        is_variable = len(unit.spelling) == 1 and unit.spelling not in "gmL°€£"
        if unit.meanings and not is_variable and topic(unit.spelling):
            measured[unit.meanings] = replace(mention, label=unit.spelling)
    return measured
