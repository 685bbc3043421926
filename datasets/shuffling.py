"""Shuffles a row's options, and notices when a dataset's options need that."""

import re
from collections import Counter
from collections.abc import Sequence

from ..protocols.graders.comparing.choice import options_in_question
from .options import Options
from .seeded_random import SeededRandom

FEWEST_KEYS_FOR_A_HABIT = 10
SHARE_OF_A_HABIT = 0.9

_NAMES_OTHERS_BY_PLACE = re.compile(
    r"""
    # All of the above; both of the statements above are true
    \b(?:all|none|both|neither|any|either|each|one|two|three)\ (?:of\ )?(?:the\ )?(?:\w+\ )?
        (?:above|below|foregoing|preceding|previous)\b
        (?!\ (?!(?:is|are|options?|answers?|choices?)\b)\w)
    # None of these
    | \b(?:all|none|both|neither|any|either)\ of\ (?:
        these|them|those|the\ (?:others?|above|options|choices|answers)
    )\b
    # The first two options
    | \b(?:above|previous|preceding|other|first|second|last)\ (?:two\ |three\ )?
        (?:options?|answers?|choices?)\b
    # The statement above
    | \b(?:options?|answers?|choices?|statements?)\ (?:above|below)\b
    # Both are correct
    | ^\W*(?:both|neither|as\ above|same\ as\ above|the\ (?:first|last)\ (?:two|three))
        (?:\ (?:is|are)\ \w+)?\W*$
    # Todas las anteriores, and the like in other languages
    | \b(?:
        anteriores|precedenti|ci-dessus|précédentes|genannten|obigen|bovenstaande
        |powyższ\w+|yukarıdaki\w*
    )\b
    | перечисленн | (?:以上|上述|上記)(?:[都均皆全各答选選の]|すべて)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_JOINER = r"\s*(?:[,&+/、和与或]|and|n?or|but not|und|oder|et|ou|y|e|o|и|или)\s*"


def shuffled_order(question: str, options: Options) -> list[int]:
    """Return the positions of a row's options in the order in which to ask them.

    The row alone seeds the shuffle, so it is the same in every sweep. Options keep their order
    where their meaning depends on it: one names others, or the question lists them.
    """
    order = list(range(len(options.texts)))
    if _question_lists(question, options):
        return order
    if any(_names_others(text, options.labels) for text in options.texts):
        return order
    offered = [position for position in order if options.texts[position]]
    seed = repr((question, options.texts))
    return SeededRandom(seed).draw(offered, len(offered))


def _question_lists(question: str, options: Options) -> bool:
    """Return whether a question already lists its options."""
    if len(options_in_question(question)) != len(options.texts):
        return False
    return all(text in question for text in options.texts)


def _names_others(text: str, labels: Sequence[str]) -> bool:
    """Return whether an option refers to others, by their place or by their labels."""
    if _NAMES_OTHERS_BY_PLACE.search(text):
        return True
    names = "|".join(map(re.escape, labels))
    label = rf"(?<![a-z\d'’.-])\(?(?:{names})\)?(?![a-z\d'’-]|\.\w)"
    introduction = r"\b(?:options?|answers?|choices?|only|except|same as)\s+"
    patterns = (
        rf"{label}{_JOINER}{label}",  # Both A and B
        rf"{introduction}{label}(?!\s+(?!is\b|only\b)\w)",  # Only (a)
        rf"^\W*{label}\s+(?:only|alone|is)\b",  # B only
    )
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)


def habitual_key(keys: Counter[str]) -> str | None:
    """Return the key that more than nine rows in ten share, or None if none does or rows are few.

    A model could get such a key right by habit.
    """
    if keys.total() < FEWEST_KEYS_FOR_A_HABIT:
        return None
    [(key, count)] = keys.most_common(1)
    return key if count > SHARE_OF_A_HABIT * keys.total() else None
