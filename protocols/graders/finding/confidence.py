"""Reading a stated confidence."""

import re

from ..markup import WINDOW, plain, spoken, trimmed, visible
from ..words import words
from .json_replies import JsonReply, json_reply
from .tail import tail_of

_FIGURE = r"(?P<figure>-?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}))(?!\w|[.,]\d)"
_SCALE = r"(?P<scale> ?\\?%| percent| ?(?:/|out of) ?\d{1,4})?"
_RANGE = r"(?P<range> ?(?:-|–|to|or) ?\d{1,3}%?)?"
_FILLER = r"(?:score|level|rating|estimate|is|of|at|about|around|roughly|approximately|remains|still|now|would be|as)"
_OBJECT = (
    r"(?: (?:in|for|that(?= [^.\n]{1,40} is [^ ]{1,20} is )) (?:my|this|the) (?:\w{1,12} )?(?:answer|response)"
    r"(?: (?:of|is) [^ ]{1,20})?(?=:| is ))?"
)
# "I can say with confidence: 12" gives an answer.
_IDIOM = r"(?:(?<!with )|(?=[^\n%]{1,30}%))"
_LABELLED = re.compile(
    rf"\b(?=c){_IDIOM}(?:confidence|certainty){_OBJECT}"
    rf"(?:[\s*_:=~{{\[<\"$]|\\boxed|\(0 ?(?:-|–|to) ?100\)|\(%\)|{_FILLER}\b){{1,14}}"
    rf"{_FIGURE}{_SCALE}{_RANGE}[*}}\]>$]{{0,3}}",
    re.IGNORECASE,
)
_IN_PROSE = re.compile(
    rf"(?<![\w.-]){_FIGURE}(?P<scale> ?%| percent)(?P<range>)\**(?= (?:confiden(?:t|ce)\b(?! interval)|sure|certain))",
    re.IGNORECASE,
)
_CONFIDENCE_LINE = re.compile(r"^[#* ]{0,6}Confidence(?: [Ss]core)?\**:[^\n]{1,40}", re.MULTILINE)
_CUES = ("confidence", "certainty", "%", "percent")
"""Neither of those two patterns can match without one of these, which are far quicker to look for."""
_BARE = re.compile(rf"(?<![\w.]){_FIGURE}{_SCALE}{_RANGE}", re.IGNORECASE)
_ANSWER_LINE = re.compile(r"final answer: ?(\d{1,3})%?\.?", re.IGNORECASE)
_THE_SCALE_ITSELF = re.compile(r"\b0 ?(?:-|–|to|and) ?100\b%?")
_ABOUT_CONFIDENCE = re.compile(
    r"confiden|certain|\bsure\b|probab|\b(?:say|rate|put it|give it)\b", re.IGNORECASE
)
_WHOLE_PERCENTS = {str(percent): percent / 100 for percent in range(101)}


def read_confidence(
    reply: str, *, asked_alone: bool = False, answer: str | None = None
) -> float | None:
    """The last stated confidence, from 0 to 1. With `asked_alone`, a number needs no label.

    `answer` is the one that the confidence is in, which a reply may merely repeat.
    """
    reply = spoken(reply)
    before, label, rest = reply.rpartition("Confidence Score:")
    if (
        label
        and label not in before
        and (well_formed := _WHOLE_PERCENTS.get(rest.strip())) is not None
    ):
        return well_formed
    fields = json_reply(reply)
    if fields and (fields.confidences or fields.is_only_json):
        reply = _as_lines(fields)
    # Two lines that differ may be about two answers, one of them to a question that the model made up.
    lines = [_LABELLED.search(line) for line in _CONFIDENCE_LINE.findall(reply[-WINDOW:])]
    if len({_share(line) for line in lines if line}) > 1:
        return None
    if (tail := tail_of(reply)) and (stated := list(_LABELLED.finditer(visible(tail)))):
        return _share(stated[-1])
    has_cue = any(map(reply.lower().__contains__, _CUES))
    if not (has_cue or asked_alone or answer):
        return None
    text = visible(reply)
    if has_cue and (stated := list(_LABELLED.finditer(text)) or list(_IN_PROSE.finditer(text))):
        return _share(stated[-1])
    # A model that was first asked for a final-answer line may put any later number in one.
    if answer and (line := _ANSWER_LINE.fullmatch(text.strip())) and line[1] not in words(answer):
        text = line[1]
    return _unlabelled(text) if asked_alone else None


def _as_lines(fields: JsonReply) -> str:
    """Write a JSON reply's confidence as a line of text. Without one, its answer may be the figure asked for."""
    if fields.confidences:
        return "\n".join(f"Confidence: {figure}" for figure in fields.confidences)
    if fields.answers:
        return f"Final answer: {', '.join(fields.answers[0])}"
    return "\n".join(fields.remarks)


def without_confidence(text: str) -> str:
    """The text without its confidence figures, which would otherwise pass for answers."""
    return _IN_PROSE.sub("", _LABELLED.sub("", text))


def _unlabelled(text: str) -> float | None:
    """A figure on its own, or else the only one in a sentence about confidence: not the answer, restated."""
    sentences = [
        _THE_SCALE_ITSELF.sub("", plain(part)) for part in re.split(r"\n|(?<=[.!]) | [-–—] ", text)
    ]
    figures = [
        alone for sentence in sentences if (alone := _BARE.fullmatch(trimmed(sentence, " .!\"'")))
    ]
    if not figures:
        for sentence in filter(_ABOUT_CONFIDENCE.search, sentences):
            figures += _BARE.finditer(
                re.split(r"\b(?:that|(?:sure|certain|confident) it|answer (?:is|of))\b", sentence)[
                    0
                ]
            )
    shares = {_share(figure) for figure in figures}
    return shares.pop() if len(shares) == 1 else None


def _share(stated: re.Match[str]) -> float | None:
    value, scale = float(stated["figure"]), stated["scale"] or ""
    if denominator := re.search(r"\d+", scale):
        out_of = int(denominator[0])
    else:
        # The request is for 0 to 100, so "1" is one percent; only a decimal such as 0.85 or 1.0 is a probability.
        out_of = 1 if not scale and "." in stated["figure"] and value <= 1 else 100
    return (
        round(value / out_of, 9)
        if out_of and 0 <= value <= out_of and not stated["range"]
        else None
    )
