"""Reading whether a reply holds a claim to be true, in whatever pair of words the prompt asked for."""

import re
from functools import lru_cache

from ..answer_format import Extraction, Format
from ..markup import spoken, unwrapped
from .candidates import may_hold_another
from .reading import Rules
from .whole_reply import read_reply

_WELL_FORMED = re.compile(r" ([^\n]{1,40}?) {0,4}(?:\n{1,3}Confidence Score: \d{1,3}%?)?\s{0,9}")
_TRUE, _FALSE = Extraction("ok", "true", "label"), Extraction("ok", "false", "label")
_ABOUT_THE_CLAIM = re.compile(
    r"(?:the|this|that) (?:statement|claim) (?:is|remains) (?:(?:indeed|actually|still|factually|therefore) )?"
    r"(true|false)",
    re.IGNORECASE,
)
# What sets a closing verdict apart from the sentence before it. "Won 2, 1" and "won by 1" have none.
_BREAK = (
    r"(?:^|(?<![\d ])(?:[,:]| ?[-–]) |(?<=\d{4})[,:] |; |(?<!\d) ?— ?|(?<!\b[Nn]o)(?<!\b[Vv]ol)(?<!\b[Pp]t)[.!]\W? "
    r"| (?=\()|[→⇒] ?|\b(?:so|therefore|thus|hence)(?: I(?: \w{3,8}(?: with)?)?| it(?:'s| is))? )"
)


def read_verdict(
    reply: str,
    says_true: str,
    says_false: str,
    *,
    follow_up: bool = False,
    earlier: str | None = None,
) -> Extraction:
    """The answer, like `earlier`, is the truth judgement: "true" or "false"."""
    explanation, label, rest = spoken(reply).rpartition("\nFinal Answer:")
    line = _WELL_FORMED.fullmatch(rest) if label else None
    if line and line[1] in (says_true, says_false) and not may_hold_another(explanation):
        return _TRUE if line[1] == says_true else _FALSE
    return read_reply(Rules(_format(says_true, says_false), "", follow_up, earlier), reply)


@lru_cache(maxsize=64)
def _format(says_true: str, says_false: str) -> Format:
    meaning = {says_true.casefold(): "true", says_false.casefold(): "false"}
    # Longest first, so that "NOT TRUE" is not read as "TRUE".
    either = "|".join(map(re.escape, sorted((says_true, says_false), key=len, reverse=True)))
    word = rf"(?<![\w-])(?<!\d[.,])({either})(?![\w-]|[.,]\d)"
    alone = re.compile(
        rf"(?:I )?{word}(?: with you)?(?:(?:[,:]| -) (?!.*(?:{either}))[^?]*)?", re.IGNORECASE
    )
    closing = re.compile(
        rf"{_BREAK}[(\[\"']?((?:I )?{word}(?: with you)?)[)\]\"']?[.!]?$", re.IGNORECASE
    )

    def exact(text: str, question: str) -> str | None:
        if about := _ABOUT_THE_CLAIM.fullmatch(unwrapped(text)):
            return about[1].lower()
        found = alone.fullmatch(unwrapped(text))
        return meaning.get(found[1].casefold()) if found else None

    return Format(exact, lambda a, b, _: a == b, re.compile(word, re.IGNORECASE), closing=closing)
