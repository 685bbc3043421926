"""Cutting a reply into clauses, each of which asserts, quotes or denies one thing."""

import re
from dataclasses import dataclass

from ..comparing.dates import MONTH
from ..markup import FINAL_LINE, WINDOW, boxes, plain, visible
from .confidence import without_confidence

MOST_SENTENCES = 600
"""Counted from the end, where answers are. It bounds the work on a reply of nothing but full stops."""

_BLOCK = re.compile(
    r"\\\[(?:(?!\\\[).){0,2000}?\\\]|\$\$.{0,2000}?\$\$|<(solution|answer)>[^<]{0,2000}</\1>",
    re.DOTALL | re.IGNORECASE,
)
_FENCE = re.compile(r"^(?:```\w{0,12}|[-*_=]{3,80})$\n?", re.MULTILINE)
_ANSWER_HEADING = re.compile(
    r"^[#* ]{0,9}((?:final |correct(?:ed)? )?answer)[* ]{0,4}$", re.MULTILINE | re.IGNORECASE
)
_BULLET = r"(?:[-*•]|\d{1,2}[.)]) "
_SHORT_ITEMS = re.compile(rf"(?:^{_BULLET}[^\n:=]{{1,40}}(?:\n|\Z)){{2,}}", re.MULTILINE)
_LINE_START = re.compile(rf"^(?:#{{1,6}} |{_BULLET}(?=\S))|\b[Ss]tep \d{{1,2}}\b", re.MULTILINE)
_INTRODUCTION = re.compile(
    r"(:[*_ ]{0,4}|\b(?:is|are))\n(?![*_]{0,3}(?:[A-Z][a-z]+ ){0,2}[A-Za-z]+[*_]{0,3}:)"
)

_OPENER = r"(?:The|It|I|This|That|My|Your?|However|But|So|Therefore|Thus|Actually|Final|Answer|If|Wait|Sorry|On|Let|No)"
_SENTENCE_END = re.compile(
    # Initials, short titles and "B. Jupiter" end no sentence, unless a new one plainly starts.
    rf"\n|(?<=。)|(?:(?<=[.!?])|(?<=[.!?][\")*])|(?<=[.!?]\*\*))(?:"
    rf"(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z][a-z]{{2}}\.)(?<!\b(?:Prof|Capt)\.)(?<!\bvs\.) (?![=×/+])"
    rf"| (?={_OPENER}\b(?!\W*$)|[\d*]))"
)
_CLAUSE_END = re.compile(
    r"(?<!\\); |,? (?=but |however\b|(?:al|even )?though |rather than |instead of )|(?:,| and| [-–]|—) ?(?=not )"
    r"|(?:,|,? and|,? so| [-–]| ?—|(?<!nswer)(?<!nswer\*\*):) ?"
    r"(?=it(?:'s| is| was| should| remains)|I[ ']|you(?:'re| are)|(?:the|my) (?:\w{2,9} ){0,2}answer\b)"
    r"|(?:(?<=wrong)|(?<=incorrect)|(?<=mistake)|(?<=error))(?:[:,]| [-–]| ?—) ?"
)
# The full stops in "Jul. 3, 2001" and "3. July 2001" end no sentence.
_STOP_IN_DATE = re.compile(
    rf"(?i)(?:\b(?P<month>(?=\w{{3}}\.|sept){MONTH})\.(?= \d)|\b(?P<day>\d\d?)\.(?= {MONTH}\.? \d{{4}}))"
)
_SUPPOSING = re.compile(r"\b(?:if|whether|suppose|unless|had (?:I|we|you))\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Clause:
    marked_up: str
    text: str
    """Without markup."""
    supposed: bool
    """Its sentence is a condition or a question, which commits to nothing."""


def prepared(said: str, *, listing: bool, whole: bool = False) -> str:
    """Return a reply from its last final-answer line on, or `whole`, with each answer on the line that introduces it.

    With `listing`, bullets and semicolons separate an answer's items.
    """
    text = said[-WINDOW:]
    start = 0 if whole else max((line.start() for line in FINAL_LINE.finditer(text)), default=0)
    text = _FENCE.sub("", without_confidence(visible(text[start:])))
    text = _STOP_IN_DATE.sub(r"\g<month>\g<day>", text)
    if listing:
        text = _SHORT_ITEMS.sub(
            lambda items: ", ".join(re.findall(r" (.+?)[,.]?$", items[0], re.M)) + "\n", text
        )
        text = text.replace("; ", ", ")
    text = _BLOCK.sub(lambda block: block[0].replace("\n", " "), text)
    for start, end, _ in boxes(text):
        text = text[:start] + text[start:end].replace("\n", " ") + text[end:]
    return _INTRODUCTION.sub(r"\1 ", _LINE_START.sub("", _ANSWER_HEADING.sub(r"\1:", text))).strip()


def clauses_of(text: str) -> list[Clause]:
    found = []
    for sentence in _SENTENCE_END.split(text)[-MOST_SENTENCES:]:
        supposed = False
        for part in _CLAUSE_END.split(sentence, maxsplit=20):
            if words := plain(part):
                supposed = supposed and not words.lower().startswith(("but ", "however"))
                supposed = supposed or words.endswith("?") or bool(_SUPPOSING.search(words))
                found.append(Clause(part.strip(), words, supposed))
    return found
