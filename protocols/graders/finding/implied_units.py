"""Finds the unit of an answer that is a bare number, from the reply's other mentions of it.

The prompt asks for "the number", so "It is 30 months. Final answer: 30" is common, and does not
mean 30 days. Each public function here is the `add_unit` of an `AnswerFormat`.
"""

import re
from dataclasses import replace
from itertools import product

from ..comparing import numeric, quantities, units
from ..comparing.quantities import Quantity
from ..markup import WINDOW, strip_markup
from ..words import NUMBER_WORDS, content_words
from . import cues

MOST_MENTIONS = 50
"""Counted from the end of the text."""
_CHARACTERS_BEFORE = 20
_CHARACTERS_AFTER = 100

# "1,250.5", ".5" or "3 million"
_NUMBER = re.compile(
    r"(?<![\w.,])(?P<digits>\d{1,30}(?:,\d{3}){0,9}(?:\.\d{1,30})?|\.\d{1,30})"
    r"(?P<scale> (?:thousand|[mb]illion))?"
)
_WORD_FOR_NUMBER = {str(number): word for word, number in NUMBER_WORDS.items() if number > 1}
# What follows the number in "30 months", "30-day", "30 (months)" or "30 m/s^2", as group 1
_WORDS_AFTER = re.compile(r"\}?[ -]?\(?((?:[°€£]|[^\W\d])(?:[^\W\d]|[ /°]|\^\{?\d\}?){0,40})")
_HOW_MANY = re.compile(r"\bhow many\b", re.IGNORECASE)
# The texts after and before the number in "It is 20$"
_LONE_DOLLAR_SIGN = re.compile(r" ?\$[^$]*")
_PROSE_WITHOUT_DOLLAR_SIGN = re.compile(r"(?:[^$]*[:a-z*] ?)?")
_ONE_CHARACTER_UNITS = "gmL°€£"
"""In prose, any other single letter is more likely to be a variable."""


def with_dollar_sign(answer: str, reply: str, question: str, earlier: str | None) -> str:
    """Return a numeric answer with "$" before it, if the reply last wrote the number in dollars.

    The sign was removed from the answer along with the dollar signs around formulas.
    """
    if "$" not in reply:
        return answer
    quantity = quantities.parse(answer, question)
    if quantity is None or quantity.symbol:
        return answer
    mentions = _mentions(quantity.figure, reply)
    if mentions and mentions[-1].symbol == "$":
        return str(replace(quantity, symbol="$"))
    return answer


def with_dollar_signs(answer: str, reply: str, question: str, earlier: str | None) -> str:
    """Return a list answer with "$" before each number that the reply last wrote in dollars."""
    if "$" not in reply:
        return answer
    items = [with_dollar_sign(item, reply, question, earlier) for item in answer.split(", ")]
    return ", ".join(items)


def with_unit(answer: str, reply: str, question: str, earlier: str | None) -> str | None:
    """Give a bare number the unit that the model uses for it, in this reply or its earlier answer.

    Returns None if the reply uses two units of one kind: "Some say 30 weeks, some 30 months".
    """
    answer = with_dollar_sign(answer, reply, question, earlier)
    number = quantities.parse(answer, question)
    if number is None or not number.is_bare or "%" in answer:
        return answer

    by_unit = _units_in_reply(number.figure, reply, question)
    if len(by_unit) == 1:
        [quantity] = by_unit.values()
        return str(quantity)
    for unit, other in product(by_unit, repeat=2):
        if not unit & other and units.are_comparable(unit, other):
            return None

    # After "Final answer: 30 months", "Final answer: 30" is still in months.
    if earlier and not by_unit:
        earlier_quantity = quantities.parse(earlier, question)
        if earlier_quantity and earlier_quantity.figure == number.figure:
            return str(earlier_quantity)
    return answer


def _units_in_reply(figure: str, reply: str, question: str) -> dict[units.Meanings, Quantity]:
    """Return the units that a reply gives its answer's figure, each with one such mention."""
    mentions = _mentions(figure, reply)
    # Where the question names the unit, only the answer's own words can change it: "30 (months)".
    if len(mentions) > 1 and _names_the_unit(question):
        mentions = mentions[-1:]
    by_unit = _by_unit(mentions)
    if not by_unit:
        return by_unit

    # The answer may equal one of the question's own figures by chance.
    in_question = _by_unit(_mentions(figure, question))
    if len(in_question) == 1:
        [question_unit] = in_question
        by_unit.pop(question_unit, None)
    return by_unit


def _names_the_unit(question: str) -> bool:
    """Say whether a question says what to count: "How many days ...?" or "... in metres?"."""
    if _HOW_MANY.search(question[-quantities.ASKING_CHARACTERS :]):
        return True
    return bool(quantities.asked_units(question))


def _mentions(figure: str, text: str) -> list[Quantity]:
    """Return each undenied mention of a number, with the sign before it and the words after it."""
    text = text[-WINDOW:]
    occurrences = _occurrences(_simplest_spelling(figure.lstrip("-")), text)
    mentions = []
    for number in occurrences[-MOST_MENTIONS:]:
        start, end = number.span()
        before = text[max(start - _CHARACTERS_BEFORE, 0) : start].rpartition("\n")[2]
        after = text[end : end + _CHARACTERS_AFTER].partition("\n")[0]
        if cues.denies(before, after):
            continue
        symbol = _currency_sign(before, number[0], after)
        mentions.append(Quantity(figure=figure, symbol=symbol, label=_words_after(after)))
    return mentions


def _occurrences(wanted: str, text: str) -> list[re.Match[str]]:
    """Find where a text has a number, in digits or as one word."""
    # A whole number too short for a comma starts with its own digits, so the text before those
    # need not be searched.
    start = 0
    if wanted.isdigit() and len(wanted) < 4:
        start = text.find(wanted)

    occurrences = []
    if start >= 0:
        for number in _NUMBER.finditer(text, start):
            if number["scale"]:
                value = numeric.recognise(number[0])
            else:
                value = _simplest_spelling(number["digits"])
            if value == wanted:
                occurrences.append(number)

    word = _WORD_FOR_NUMBER.get(wanted)
    if word and word in text:
        # "five", but not in "twenty five" or "a hundred and five"
        occurrences += re.finditer(rf"(?<![\w-])(?<!ty )(?<!and ){word}\b", text)
    return sorted(occurrences, key=lambda number: number.start())


def _simplest_spelling(digits: str) -> str:
    """Turn "1,250.50" into "1250.5", and ".5" into "0.5"."""
    digits = digits.replace(",", "")
    if digits.startswith("."):
        digits = f"0{digits}"
    if "." in digits:
        return digits.rstrip("0").rstrip(".")
    return digits


def _words_after(after: str) -> str:
    """Return the words at the start of the text after a number, without markup."""
    if not after.strip(" ."):
        return ""
    # What counts as markup depends on what it follows, so a digit stands in for the number.
    words = _WORDS_AFTER.match(strip_markup(f"0{after}")[1:])
    return words[1].strip() if words else ""


def _currency_sign(before: str, digits: str, after: str) -> str:
    """Return the currency sign beside a number, or "". The "$" around a formula does not count."""
    sign = before.rstrip()[-1:]
    if sign == "$":
        start = before.rfind("$")
        if before.rstrip().endswith("\\$"):
            start -= 1
        return "$" if quantities.DOLLAR_AMOUNT.match(before[start:] + digits + after) else ""
    if sign and sign in numeric.CURRENCY_SIGNS:
        return sign
    # In "x = 20$" the sign closes a formula, and in "It is 20$" it does not.
    if (
        _LONE_DOLLAR_SIGN.fullmatch(after)
        and _PROSE_WITHOUT_DOLLAR_SIGN.fullmatch(before)
        and "\\" not in before
    ):
        return "$"
    return ""


def _by_unit(mentions: list[Quantity]) -> dict[units.Meanings, Quantity]:
    """Return the last mention in each unit, without the prose after the unit."""
    by_unit = {}
    for mention in mentions:
        if mention.symbol:
            by_unit[units.meanings(mention.symbol)] = replace(mention, label="")
            continue
        unit = quantities.leading_unit(mention.label)
        is_variable = len(unit.spelling) == 1 and unit.spelling not in _ONE_CHARACTER_UNITS
        # In prose, "in" and "at" are words, and not inches and atmospheres.
        if unit.meanings and not is_variable and content_words(unit.spelling):
            by_unit[unit.meanings] = replace(mention, label=unit.spelling)
    return by_unit
