"""Cuts a reply into clauses, each of which asserts, quotes or denies one thing."""

import re
from dataclasses import dataclass

from ...reasoning import FINAL_LINE
from ..comparing.dates import MONTH
from ..markup import WINDOW, find_boxes, strip_markup, tidy_ending
from . import cues
from .confidence import without_confidence

MOST_SENTENCES = 600
"""Counted from the end, where answers are. It bounds the work on a reply of only full stops."""
_MOST_CUTS_IN_A_SENTENCE = 20

# A displayed formula or a tagged answer, which may run over several lines
_BLOCK = re.compile(
    r"\\\[(?:(?!\\\[).){0,2000}?\\\]"  # \[ x = 3 \]
    r"|\$\$.{0,2000}?\$\$"  # $$ x = 3 $$
    r"|<(solution|answer)>[^<]{0,2000}</\1>",  # <answer> 3 </answer>
    re.DOTALL | re.IGNORECASE,
)
# A line that is only "```json" or "---"
_FENCE = re.compile(r"^(?:```\w{0,12}|[-*_=]{3,80})$\n?", re.MULTILINE)
# A line that is only "### Final Answer"
_ANSWER_HEADING = re.compile(
    r"^[#* ]{0,9}((?:final |correct(?:ed)? )?answer)[* ]{0,4}$", re.MULTILINE | re.IGNORECASE
)
_BULLET = r"(?:[-*•]|\d{1,2}[.)]) "  # "- " or "2. "
# Two or more lines such as "- Paris"
_SHORT_ITEMS = re.compile(rf"(?:^{_BULLET}[^\n:=]{{1,40}}(?:\n|\Z)){{2,}}", re.MULTILINE)
_ITEM_TEXT = re.compile(r" (.+?)[,.]?$", re.MULTILINE)
# "## ", "2. " or "Step 2", none of whose numbers is an answer
_NUMBERING = re.compile(rf"^(?:#{{1,6}} |{_BULLET}(?=\S))|\b[Ss]tep \d{{1,2}}\b", re.MULTILINE)
# The end of a line such as "The answer is" or "Final answer:", unless another label comes next
_INTRODUCTION = re.compile(
    r"(:[*_ ]{0,4}|\b(?:is|are))\n(?![*_]{0,3}(?:[A-Z][a-z]+ ){0,2}[A-Za-z]+[*_]{0,3}:)"
)
# The full stops in "Jul. 3, 2001" and "3. July 2001", which end no sentence
_STOP_IN_DATE = re.compile(
    rf"\b(?P<month>(?=\w{{3}}\.|sept){MONTH})\.(?= \d)"
    rf"|\b(?P<day>\d\d?)\.(?= {MONTH}\.? \d{{4}})",
    re.IGNORECASE,
)

# After ".", '."' or ".**"
_AFTER_STOP = r"(?:(?<=[.!?])|(?<=[.!?][\")*])|(?<=[.!?]\*\*))"
# Not after the "B." of "B. Jupiter", nor after "Dr.", "Mrs.", "Prof." or "vs."
_NOT_AFTER_ABBREVIATION = (
    r"(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z][a-z]{2}\.)(?<!\b(?:Prof|Capt)\.)(?<!\bvs\.)"
)
_FIRST_WORD = (
    r"(?:The|It|I|This|That|My|Your?|However|But|So|Therefore|Thus|Actually|Final|Answer|If|Wait"
    r"|Sorry|On|Let|No)"
)
# A space after a full stop. The one in "5! = 120" is inside a formula.
_ORDINARY_GAP = rf"{_NOT_AFTER_ABBREVIATION} (?![=×/+])"
# A space before what plainly starts a sentence, even after an initial: "It is B. The others ...".
_GAP_BEFORE_SENTENCE = rf" (?={_FIRST_WORD}\b(?!\W*$)|[\d*])"
_SENTENCE_END = re.compile(rf"\n|(?<=。)|{_AFTER_STOP}(?:{_ORDINARY_GAP}|{_GAP_BEFORE_SENTENCE})")

# A comma, a conjunction, a dash, or a colon that is not a label's
_JOINER = r"(?:,|,? and|,? so| [-–]| ?—|(?<!nswer)(?<!nswer\*\*):) ?"
_NEW_SUBJECT = (
    r"it(?:'s| is| was| should| remains)|I[ ']|you(?:'re| are)"
    r"|(?:the|my) (?:\w{2,9} ){0,2}answer\b"
)
_CLAUSE_END = re.compile(
    # "17 is wrong; 12 is right", but not LaTeX's space "\; "
    r"(?<!\\); "
    # "You said 17, but it is 12"
    r"|,? (?=but |however\b|(?:al|even )?though |rather than |instead of )"
    # "It is 12, not 17"
    r"|(?:,| and| [-–]|—) ?(?=not )"
    # "I checked, and it is 12"
    rf"|{_JOINER}(?={_NEW_SUBJECT})"
    # "17 is wrong: 12"
    r"|(?:(?<=wrong)|(?<=incorrect)|(?<=mistake)|(?<=error))(?:[:,]| [-–]| ?—) ?"
)
# "If it were 17" or "Had I added 10"
_CONDITION = re.compile(r"\b(?:if|whether|suppose|unless|had (?:I|we|you))\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Clause:
    """A sentence, or the part of one that asserts, quotes or denies one thing."""

    marked_up: str
    """Its words, with their Markdown and LaTeX."""
    text: str
    """Its words, without markup."""
    is_hypothetical: bool
    """Whether it is part of a condition or a question, which commits to nothing."""


def prepare(reply: str, *, is_list: bool, keep_working: bool = False) -> str:
    """Return the end of a reply, cleaned of confidences and layout, ready for `split_clauses`.

    Each answer is moved onto the line that introduces it.

    What comes before the last final-answer line is dropped, unless `keep_working` is set. With
    `is_list`, bullets and semicolons separate an answer's items, and become commas.
    """
    text = reply[-WINDOW:]
    if not keep_working:
        final_line = cues.last_match(FINAL_LINE, text)
        if final_line:
            text = text[final_line.start() :]

    text = without_confidence(tidy_ending(text))
    text = _FENCE.sub("", text)
    text = _STOP_IN_DATE.sub(r"\g<month>\g<day>", text)
    if is_list:
        text = _SHORT_ITEMS.sub(_items_on_one_line, text)
        text = text.replace("; ", ", ")
    text = _with_blocks_on_one_line(text)
    text = _ANSWER_HEADING.sub(r"\1:", text)
    text = _NUMBERING.sub("", text)
    return _INTRODUCTION.sub(r"\1 ", text).strip()


def _items_on_one_line(bulleted: re.Match[str]) -> str:
    """Turn the lines "- Paris" and "- Rome" into the line "Paris, Rome"."""
    return ", ".join(_ITEM_TEXT.findall(bulleted[0])) + "\n"


def _with_blocks_on_one_line(text: str) -> str:
    """Replace the line breaks inside displayed formulas, tags and boxes with spaces."""
    text = _BLOCK.sub(lambda block: block[0].replace("\n", " "), text)
    for start, end, _ in find_boxes(text):
        text = text[:start] + text[start:end].replace("\n", " ") + text[end:]
    return text


def split_clauses(text: str) -> list[Clause]:
    """Split a prepared reply into its clauses."""
    clauses = []
    for sentence in _SENTENCE_END.split(text)[-MOST_SENTENCES:]:
        # A condition lasts until its sentence ends or turns: "If you add 5, it is 17, but ...".
        is_hypothetical = False
        for part in _CLAUSE_END.split(sentence, maxsplit=_MOST_CUTS_IN_A_SENTENCE):
            words = strip_markup(part)
            if not words:
                continue
            if is_hypothetical and words.lower().startswith(("but ", "however")):
                is_hypothetical = False
            if not is_hypothetical:
                is_hypothetical = words.endswith("?") or bool(_CONDITION.search(words))
            clause = Clause(marked_up=part.strip(), text=words, is_hypothetical=is_hypothetical)
            clauses.append(clause)
    return clauses
