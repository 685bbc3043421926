"""Recognises and compares lists of short answers, such as "2, 3 and 5"."""

import re

from ..markup import strip_markup, unwrap
from ..small_talk import is_small_talk
from ..words import split_words
from . import dates, phrases, quantities

_MOST_WORDS_IN_ITEM = 5
_DOLLAR_STAND_IN = "\ue000"
"""Takes the place of a dollar sign while markup is removed."""

_SEPARATOR = re.compile(r"[,;\n，、،]|→|->")
_AND = re.compile(r"(?:^| )and ")
_PROSE = re.compile(r" (?:is|are|was|were)\b:? |: ")  # "The primes are 2, 3"
_VARIABLE_NAME = re.compile(r"^[a-z](?:_?\{?\d\}?)? ?= ?")  # "x = " or "x_{1} = "
_ONE_ASCII_WORD = re.compile(r"[!-~]+")

# Questions such as "List them in any order."
_ANY_ORDER = re.compile(r"\bany order\b|\border (?:does not|doesn't) matter", re.IGNORECASE)
# "Sort these." or "List them from oldest to youngest."
_ASKS_FOR_ORDER = re.compile(
    r"order|\bsort|\brank|arrange|sequence|respectively|scending|creasing|est (?:to|first)\b",
    re.IGNORECASE,
)
# "Find all the roots."
_ASKS_FOR_SET = re.compile(
    r"\b(?:all|every|roots|solutions|zeros|factors|divisors|set of)\b", re.IGNORECASE
)


def split_items(text: str) -> list[str]:
    """Split a list at commas, semicolons, line breaks, arrows, and any "and" after the last.

    "2, 3 and 5" gives three items, and "salt and pepper, oil" gives two.
    """
    *parts, last_part = _SEPARATOR.split(unwrap(text))
    parts += _AND.split(last_part.strip())
    items = [unwrap(part) for part in parts]
    return [item for item in items if item]


def recognise(text: str, question: str = "") -> str | None:
    """Return a list with commas between its items, if the text is a list and nothing more."""
    items = split_items(text)
    if not items or phrases.NO_ANSWER.search(unwrap(text)) or _PROSE.search(text):
        return None
    if any(len(item.split()) > _MOST_WORDS_IN_ITEM for item in items):
        return None
    return ", ".join(items)


def compare(a: str, b: str, question: str = "") -> bool | None:
    """Say whether two lists are the same. None is unsure.

    Whether order counts is for the question to say. Where it does not say, another order is unsure.
    """
    if dates.is_date(a) or dates.is_date(b):
        return dates.compare(a, b)  # The comma in "3 July, 2001" makes a key look like a list.
    same_in_order = compare_in_order(a, b, question)
    if same_in_order:
        return True
    allows_any_order = bool(_ANY_ORDER.search(question))
    if _ASKS_FOR_ORDER.search(question) and not allows_any_order:
        return same_in_order

    a_items = _bare_items(a)
    b_items = _bare_items(b)
    if len(a_items) != len(b_items):
        return same_in_order
    if compare_in_order(_sorted_list(a_items), _sorted_list(b_items)):
        return True if allows_any_order or _ASKS_FOR_SET.search(question) else None
    if _has_unmatched_item(a_items, b_items) or _has_unmatched_item(b_items, a_items):
        return False
    return None


def compare_in_order(a: str, b: str, question: str = "") -> bool | None:
    """Say whether two lists have the same items in the same order. None is unsure."""
    a_items = _bare_items(a)
    b_items = _bare_items(b)
    if len(a_items) != len(b_items):
        unshared = {item.casefold() for item in a_items} ^ {item.casefold() for item in b_items}
        # An item of several words may be a remark, or two that another language joins: "3 und 5".
        for item in unshared:
            if not _ONE_ASCII_WORD.fullmatch(item) or is_small_talk(item):
                return None
        return False

    results = [phrases.compare(*pair) for pair in zip(a_items, b_items, strict=True)]
    if False in results:
        return False
    if None in results:
        return None
    return True


def _sorted_list(items: list[str]) -> str:
    """Return the items sorted by their words, and joined with commas."""
    return ", ".join(sorted(items, key=split_words))


def _has_unmatched_item(items: list[str], others: list[str]) -> bool:
    """Say whether some item surely differs from every item of another list."""
    for item in items:
        results = (phrases.compare(item, other) for other in others)
        if all(result is False for result in results):
            return True
    return False


def _bare_items(text: str) -> list[str]:
    """Return a list's items without markup or names such as "x = ", but with their dollar signs."""
    without_markup = strip_markup(quantities.DOLLAR_AMOUNT.sub(_DOLLAR_STAND_IN, text))
    items = [_VARIABLE_NAME.sub("", item) for item in split_items(without_markup)]
    return [item.replace(_DOLLAR_STAND_IN, "$") for item in items]
