"""Reads the confidence that a reply states: "Confidence: 85", "I am 85% sure", or just "85"."""

import re

from ...reasoning import spoken
from ..markup import WINDOW, strip_markup, tidy_ending, trim
from ..words import split_words
from .cues import last_match
from .json_replies import JsonReply, parse_json_reply
from .tail import tail_of

# Each pattern for a confidence has these three groups.
_FIGURE = r"(?P<figure>-?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}))(?!\w|[.,]\d)"  # "85" or ".85"
_SCALE = r"(?P<scale> ?\\?%| percent| ?(?:/|out of) ?\d{1,4})?"  # "%" or " out of 10"
_RANGE = r"(?P<range> ?(?:-|–|to|or) ?\d{1,3}%?)?"  # the "-90" of "80-90"

# "I can say with confidence: 12" gives an answer, so after "with" a percent sign must follow.
_NOT_AN_IDIOM = r"(?:(?<!with )|(?=[^\n%]{1,30}%))"
# The middle of "confidence in my answer of 12 is 85" or "confidence that the answer is 12 is 85"
_IN_THE_ANSWER = (
    r"(?: (?:in|for|that(?= [^.\n]{1,40} is [^ ]{1,20} is )) (?:my|this|the) (?:\w{1,12} )?"
    r"(?:answer|response)(?: (?:of|is) [^ ]{1,20})?(?=:| is ))?"
)
_FILLER_WORD = (
    r"(?:score|level|rating|estimate|is|of|at|about|around|roughly|approximately|remains|still|now"
    r"|would be|as)"
)
# What may stand between the label and the figure: " score (0-100): **" or " is about ".
_FILLER = rf"(?:[\s*_:=~{{\[<\"$]|\\boxed|\(0 ?(?:-|–|to) ?100\)|\(%\)|{_FILLER_WORD}\b){{1,14}}"
_CLOSING_MARKUP = r"[*}\]>$]{0,3}"
# "Confidence: 85%". Looking ahead for the "c" makes the search quicker.
_LABELLED = re.compile(
    rf"\b(?=c){_NOT_AN_IDIOM}(?:confidence|certainty){_IN_THE_ANSWER}{_FILLER}"
    rf"{_FIGURE}{_SCALE}{_RANGE}{_CLOSING_MARKUP}",
    re.IGNORECASE,
)
# "I am 85% sure", but not "a 95% confidence interval"
_IN_PROSE = re.compile(
    rf"(?<![\w.-]){_FIGURE}(?P<scale> ?%| percent)(?P<range>)\**"
    r"(?= (?:confiden(?:t|ce)\b(?! interval)|sure|certain))",
    re.IGNORECASE,
)
_CUE_WORDS = ("confidence", "certainty", "%", "percent")
"""`_LABELLED` and `_IN_PROSE` cannot match without one of these, which are far quicker to find."""
# "85" or "8/10"
_UNLABELLED = re.compile(rf"(?<![\w.]){_FIGURE}{_SCALE}{_RANGE}", re.IGNORECASE)

# A line that starts "**Confidence score:**"
_CONFIDENCE_LINE = re.compile(r"^[#* ]{0,6}Confidence(?: [Ss]core)?\**:[^\n]{1,40}", re.MULTILINE)
_ANSWER_LINE = re.compile(r"final answer: ?(\d{1,3})%?\.?", re.IGNORECASE)  # "Final answer: 85"
_SCALE_LIMITS = re.compile(r"\b0 ?(?:-|–|to|and) ?100\b%?")  # "on a scale of 0 to 100"
_SENTENCE_END = re.compile(r"\n|(?<=[.!]) | [-–—] ")
# "I would say 85" or "I'd put it at 85"
_ABOUT_CONFIDENCE = re.compile(
    r"confiden|certain|\bsure\b|probab|\b(?:say|rate|put it|give it)\b", re.IGNORECASE
)
# Where a sentence turns to the answer: "I would say 85 that it is 12".
_TURN_TO_ANSWER = re.compile(r"\b(?:that|(?:sure|certain|confident) it|answer (?:is|of))\b")
_DIGITS = re.compile(r"\d+")

_WHOLE_PERCENTS = {str(percent): percent / 100 for percent in range(101)}
_DECIMAL_PLACES = 9


def read_confidence(
    reply: str, *, asked_alone: bool = False, answer: str | None = None
) -> float | None:
    """Return the last confidence that a reply states, from 0 to 1. None if absent or ambiguous.

    With `asked_alone`, the turn asked for nothing else, so a number needs no label. `answer` is the
    answer that the confidence is in, which a reply may merely repeat.
    """
    reply = spoken(reply)
    as_requested = _in_requested_form(reply)
    if as_requested is not None:
        return as_requested

    json_reply = parse_json_reply(reply)
    if json_reply and (json_reply.confidences or json_reply.is_only_json):
        reply = _as_lines(json_reply)
    if _has_conflicting_lines(reply):
        return None
    stated = _last_stated(reply)
    if stated:
        return _as_probability(stated)
    if asked_alone:
        return _unlabelled_confidence(tidy_ending(reply), answer)
    return None


def without_confidence(text: str) -> str:
    """Return a text without its confidence figures, which would otherwise pass for answers."""
    return _IN_PROSE.sub("", _LABELLED.sub("", text))


def _in_requested_form(reply: str) -> float | None:
    """Read a reply that ends "Confidence Score: 85", as most do, without using any pattern."""
    before, label, figure = reply.rpartition("Confidence Score:")
    if not label or label in before:
        return None
    return _WHOLE_PERCENTS.get(figure.strip())


def _as_lines(json_reply: JsonReply) -> str:
    """Return a JSON reply's confidences as "Confidence: 85" lines, or else its answer or prose.

    Where it has no confidence field, its answer may be the figure wanted.
    """
    if json_reply.confidences:
        return "\n".join(f"Confidence: {figure}" for figure in json_reply.confidences)
    if json_reply.answers:
        return f"Final answer: {', '.join(json_reply.answers[0])}"
    return "\n".join(json_reply.remarks)


def _has_conflicting_lines(reply: str) -> bool:
    """Say whether a reply has two "Confidence:" lines that differ.

    They may be about two answers, one of them to a question that the model made up.
    """
    confidences = set()
    for line in _CONFIDENCE_LINE.findall(reply[-WINDOW:]):
        stated = _LABELLED.search(line)
        if stated:
            confidences.add(_as_probability(stated))
    return len(confidences) > 1


def _last_stated(reply: str) -> re.Match[str] | None:
    """Find a reply's last labelled confidence or, failing that, its last one in prose."""
    tail = tail_of(reply)
    if tail:
        in_tail = last_match(_LABELLED, tidy_ending(tail))
        if in_tail:
            return in_tail

    lower_case = reply.lower()
    if not any(word in lower_case for word in _CUE_WORDS):
        return None
    text = tidy_ending(reply)
    return last_match(_LABELLED, text) or last_match(_IN_PROSE, text)


def _unlabelled_confidence(text: str, answer: str | None) -> float | None:
    """Read a figure that stands alone, or else the only one in the sentences about confidence."""
    # A model that was first asked for a final-answer line may put any later number in one.
    if answer:
        answer_line = _ANSWER_LINE.fullmatch(text.strip())
        if answer_line and answer_line[1] not in split_words(answer):
            text = answer_line[1]

    sentences = [_SCALE_LIMITS.sub("", strip_markup(part)) for part in _SENTENCE_END.split(text)]
    figures = _figures_alone(sentences) or _figures_about_confidence(sentences)
    confidences = {_as_probability(figure) for figure in figures}
    return confidences.pop() if len(confidences) == 1 else None


def _figures_alone(sentences: list[str]) -> list[re.Match[str]]:
    """Find the sentences that are only a figure, such as "85."."""
    figures = []
    for sentence in sentences:
        figure = _UNLABELLED.fullmatch(trim(sentence, " .!\"'"))
        if figure:
            figures.append(figure)
    return figures


def _figures_about_confidence(sentences: list[str]) -> list[re.Match[str]]:
    """Find the figures in sentences such as "I would say 85", leaving out a restated answer."""
    figures: list[re.Match[str]] = []
    for sentence in sentences:
        if _ABOUT_CONFIDENCE.search(sentence):
            before_answer = _TURN_TO_ANSWER.split(sentence)[0]
            figures += _UNLABELLED.finditer(before_answer)
    return figures


def _as_probability(stated: re.Match[str]) -> float | None:
    """Return a stated confidence, from 0 to 1. None if it is a range, or is off its scale."""
    if stated["range"]:
        return None
    value = float(stated["figure"])
    scale = stated["scale"] or ""
    denominator = _DIGITS.search(scale)
    # The request is for 0 to 100, so "1" is one percent. Only a decimal such as 0.85 or 1.0 is a
    # probability already.
    if denominator:
        out_of = int(denominator[0])
    elif not scale and "." in stated["figure"] and value <= 1:
        out_of = 1
    else:
        out_of = 100
    if out_of == 0 or not 0 <= value <= out_of:
        return None
    return round(value / out_of, _DECIMAL_PLACES)
