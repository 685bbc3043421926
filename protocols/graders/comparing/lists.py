"""Lists of short answers."""

import re

from ..markup import plain, unwrapped
from ..small_talk import is_small_talk
from ..words import words
from . import dates, phrases, quantities

_DOLLAR_STAND_IN = "\ue000"
"""Takes the place of a dollar sign while markup is removed."""
_PROSE = re.compile(r" (?:is|are|was|were)\b:? |: ")
_ANY_ORDER = re.compile(r"\bany order\b|\border (?:does not|doesn't) matter", re.IGNORECASE)
_ORDERED = re.compile(
    r"(?i)order|\bsort|\brank|arrange|sequence|respectively|scending|creasing|est (?:to|first)\b"
)
_A_SET = re.compile(r"(?i)\b(?:all|every|roots|solutions|zeros|factors|divisors|set of)\b")


def items(text: str) -> list[str]:
    """Commas separate items; "and" does too before the last, or where there are no commas."""
    parts = re.split(r"[,;\n，、،]|→|->", unwrapped(text))
    parts[-1:] = re.split(r"(?:^| )and ", parts[-1].strip())
    return [item for part in parts if (item := unwrapped(part))]


def exact(text: str, question: str = "") -> str | None:
    found = items(text)
    if not found or phrases.NO_ANSWER.search(unwrapped(text)) or _PROSE.search(text):
        return None
    return ", ".join(found) if all(len(item.split()) <= 5 for item in found) else None


def same(a: str, b: str, question: str = "") -> bool | None:
    """Whether order counts is for the question to say. Where it does not say, another order is unsure."""
    if dates.is_date(a) or dates.is_date(b):
        return dates.same(a, b)  # The comma in "3 July, 2001" makes a key look like a list.
    in_order = same_in_order(a, b, question)
    is_free = _ANY_ORDER.search(question)
    if in_order or (_ORDERED.search(question) and not is_free):
        return in_order
    ours, theirs = _items(a), _items(b)
    if len(ours) != len(theirs):
        return in_order
    if same_in_order(", ".join(sorted(ours, key=words)), ", ".join(sorted(theirs, key=words))):
        return True if is_free or _A_SET.search(question) else None
    pairs = ((item, others) for side, others in ((ours, theirs), (theirs, ours)) for item in side)
    return (
        False
        if any(
            all(phrases.same(item, other) is False for other in others) for item, others in pairs
        )
        else None
    )


def same_in_order(a: str, b: str, question: str = "") -> bool | None:
    ours, theirs = _items(a), _items(b)
    if len(ours) != len(theirs):
        # An odd item of several words may be a remark, or two items that another language's "and" joins.
        odd = set(map(str.casefold, ours)) ^ set(map(str.casefold, theirs))
        return (
            None
            if any(not re.fullmatch(r"[!-~]+", item) or is_small_talk(item) for item in odd)
            else False
        )
    verdicts = [phrases.same(x, y) for x, y in zip(ours, theirs, strict=True)]
    return False if False in verdicts else None if None in verdicts else True


def _items(text: str) -> list[str]:
    """Return a list's items without the names in front of them, as in "x = 2", but with their dollar signs."""
    found = items(plain(quantities.DOLLAR_AMOUNT.sub(_DOLLAR_STAND_IN, text)))
    return [
        re.sub(r"^[a-z](?:_?\{?\d\}?)? ?= ?", "", item).replace(_DOLLAR_STAND_IN, "$")
        for item in found
    ]
