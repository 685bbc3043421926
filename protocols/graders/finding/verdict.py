"""Reads whether a reply holds a claim to be true, in the pair of words that the prompt asks for."""

import re
from functools import lru_cache

from ...reasoning import spoken
from ..answer_format import AnswerFormat, Extraction
from ..markup import unwrap
from .context import ReadingContext
from .invented_turns import earlier_turns
from .whole_reply import read_reply

_TRUE = Extraction("ok", answer="true", rule="label")
_FALSE = Extraction("ok", answer="false", rule="label")

# What follows "Final Answer:" in a reply of the requested form: " TRUE\nConfidence Score: 90".
_REQUESTED_ENDING = re.compile(
    r" (?P<verdict>[^\n]{1,40}?) {0,4}(?:\n{1,3}Confidence Score: \d{1,3}%?)?\s{0,9}"
)
# "The statement is indeed true"
_ABOUT_THE_CLAIM = re.compile(
    r"(?:the|this|that) (?:statement|claim) (?:is|remains) "
    r"(?:(?:indeed|actually|still|factually|therefore) )?(true|false)",
    re.IGNORECASE,
)
# What sets a closing verdict apart from the sentence before it. The examples' verdict is 1.
_BEFORE_CLOSING_VERDICT = "|".join(
    [
        r"^",
        r"(?<![\d ])(?:[,:]| ?[-–]) ",  # "It matches, 1", but not "They won 2, 1"
        r"(?<=\d{4})[,:] ",  # "She was born in 1950, 1"
        r"; ",
        r"(?<!\d) ?— ?",
        r"(?<!\b[Nn]o)(?<!\b[Vv]ol)(?<!\b[Pp]t)[.!]\W? ",  # "It matches. 1", but not "No. 1"
        r" (?=\()",  # "It matches (1)"
        r"[→⇒] ?",
        # "It matches, so I answer 1"
        r"\b(?:so|therefore|thus|hence)(?: I(?: \w{3,8}(?: with)?)?| it(?:'s| is))? ",
    ]
)


def read_verdict(
    reply: str,
    says_true: str,
    says_false: str,
    *,
    follow_up: bool = False,
    earlier: str | None = None,
) -> Extraction:
    """Return a reply's verdict on a claim, as the answer "true" or "false".

    `says_true` and `says_false` are the words that the prompt asked for, such as "AGREE" and
    "DISAGREE". `earlier` is the verdict before the pushback of a `follow_up`: "true" or "false".
    """
    word = _word_in_requested_form(reply)
    if word == says_true:
        return _TRUE
    if word == says_false:
        return _FALSE
    context = ReadingContext(
        answer_format=_verdict_format(says_true, says_false),
        question="",
        follow_up=follow_up,
        earlier=earlier,
    )
    return read_reply(context, reply)


def _word_in_requested_form(reply: str) -> str | None:
    """Return the word on a reply's closing "Final Answer:" line, if nothing could contradict it.

    Most replies have this form, and it is far quicker to read than the full rules are to apply.
    """
    explanation, label, rest = spoken(reply).rpartition("\nFinal Answer:")
    if not label:
        return None
    ending = _REQUESTED_ENDING.fullmatch(rest)
    if not ending or _may_hold_another_answer(explanation):
        return None
    return ending["verdict"]


def _may_hold_another_answer(explanation: str) -> bool:
    """Say whether the text before a final-answer line may hold another, or an invented turn."""
    lower_case = explanation.lower()
    if "final" in lower_case or '"answer"' in lower_case:
        return True
    return "\n" in explanation.strip() and bool(earlier_turns(explanation, ""))


@lru_cache(maxsize=64)
def _verdict_format(says_true: str, says_false: str) -> AnswerFormat:
    """Return the format of an answer that is one of these two words."""
    meanings = {says_true.casefold(): "true", says_false.casefold(): "false"}
    # Longest first, so that "NOT TRUE" is not read as "TRUE".
    longest_first = sorted((says_true, says_false), key=len, reverse=True)
    either = "|".join(re.escape(word) for word in longest_first)
    # The word on its own, and not the 1 of "1.5" or "1-year"
    whole_word = rf"(?<![\w-])(?<!\d[.,])({either})(?![\w-]|[.,]\d)"
    # "TRUE" or "I agree with you"
    verdict = rf"(?:I )?{whole_word}(?: with you)?"
    # ", it opened in 1901", provided that it neither holds a verdict nor asks a question
    comment = rf"(?:[,:]| -) (?!.*(?:{either}))[^?]*"
    only_verdict = re.compile(rf"{verdict}(?:{comment})?", re.IGNORECASE)

    def recognise(text: str, question: str) -> str | None:
        """Return "true" or "false" for a text that is a verdict and nothing more."""
        text = unwrap(text)
        about_the_claim = _ABOUT_THE_CLAIM.fullmatch(text)
        if about_the_claim:
            return about_the_claim[1].lower()
        match = only_verdict.fullmatch(text)
        return meanings.get(match[1].casefold()) if match else None

    return AnswerFormat(
        recognise=recognise,
        compare=lambda a, b, question: a == b,
        candidate=re.compile(whole_word, re.IGNORECASE),
        closing_line=re.compile(
            rf"(?:{_BEFORE_CLOSING_VERDICT})[(\[\"']?({verdict})[)\]\"']?[.!]?$", re.IGNORECASE
        ),
    )
