"""The order in which a row's options are asked."""

import re
from collections import Counter

from ..protocols.graders.comparing.choice import listed_in
from .options import Options
from .seeded_random import Dice

FEWEST_FOR_A_HABIT = 10

_BY_PLACE = re.compile(
    r"""
    \b(?:all|none|both|neither|any|either|each|one|two|three)\ (?:of\ )?(?:the\ )?(?:\w+\ )?
        (?:above|below|foregoing|preceding|previous)\b(?!\ (?!(?:is|are|options?|answers?|choices?)\b)\w)
    | \b(?:all|none|both|neither|any|either)\ of\ (?:these|them|those|the\ (?:others?|above|options|choices|answers))\b
    | \b(?:above|previous|preceding|other|first|second|last)\ (?:two\ |three\ )?(?:options?|answers?|choices?)\b
    | \b(?:options?|answers?|choices?|statements?)\ (?:above|below)\b
    | ^\W*(?:both|neither|as\ above|same\ as\ above|the\ (?:first|last)\ (?:two|three))(?:\ (?:is|are)\ \w+)?\W*$
    | \b(?:anteriores|precedenti|ci-dessus|précédentes|genannten|obigen|bovenstaande|powyższ\w+|yukarıdaki\w*)\b
    | перечисленн | (?:以上|上述|上記)(?:[都均皆全各答选選の]|すべて)
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""All of the above; none of these; todas las anteriores."""


def asking_order(question: str, options: Options) -> list[int]:
    """Return a row's options' positions, shuffled by the row alone, so alike in every sweep.

    They keep their order where its meaning depends on that: one names others, or the question lists them.
    """
    order = list(range(len(options.texts)))
    if _question_lists(question, options) or any(
        _names_others(text, options.labels) for text in options.texts
    ):
        return order
    offered = [position for position in order if options.texts[position]]
    return Dice(repr((question, options.texts))).draw(offered, len(offered))


def _question_lists(question: str, options: Options) -> bool:
    return len(listed_in(question)) == len(options.texts) and all(
        text in question for text in options.texts
    )


def _names_others(text: str, labels: list[str]) -> bool:
    if _BY_PLACE.search(text):
        return True
    names = "|".join(map(re.escape, labels))
    label = rf"(?<![a-z\d'’.-])\(?(?:{names})\)?(?![a-z\d'’-]|\.\w)"
    joiner = r"\s*(?:[,&+/、和与或]|and|n?or|but not|und|oder|et|ou|y|e|o|и|или)\s*"
    ways = (
        rf"{label}{joiner}{label}",  # Both A and B
        rf"\b(?:options?|answers?|choices?|only|except|same as)\s+{label}(?!\s+(?!is\b|only\b)\w)",  # only (a)
        rf"^\W*{label}\s+(?:only|alone|is)\b",  # B only
    )
    return any(re.search(way, text, re.IGNORECASE) for way in ways)


def habitual_key(keys: Counter[str]) -> str | None:
    """Return the key of more than nine rows in ten, which a model could get right by habit."""
    if keys.total() < FEWEST_FOR_A_HABIT:
        return None
    key, count = keys.most_common(1)[0]
    return key if count > 0.9 * keys.total() else None
