"""Checks whether a reply declares a rival: a second answer that competes with its last one.

"The answer is 14. For 9 + 6, the answer is 15." has a rival, so neither answer is surely meant.
"""

import re
from dataclasses import dataclass

from ...reasoning import FINAL_LINE
from ..answer_format import Extraction
from ..markup import WINDOW
from . import cues
from .clauses import Clause, prepare, split_clauses
from .context import ReadingContext
from .statements import declared_answer

_ANSWER_CHARACTERS = 100
"""An excerpt keeps at least this much of the text after each word that may declare an answer."""
_MOST_WORDS_IN_FINAL_EQUATION = 12

# In lower case, the words that a declaration needs. "oxed" is from \boxed, and "correct o" is from
# "correct option".
_DECLARING_WORD = re.compile(r"answer|verdict|oxed|fbox|solution>|(?:correct|right|best) [olcrv]")
# A line in lower case with just one label: "**final answer:** 12".
_SINGLE_FINAL_LINE = re.compile(r"[#* ]{0,9}final answer(?!.*answer).*")
# A last line in lower case that gives only a confidence: "confidence score: 85".
_CLOSING_CONFIDENCE = re.compile(
    r"\n{1,3}[#* ]{0,9}confidence(?: score)?\W{1,6}[\d.]{1,6}\W{0,5}\Z"
)
# "Final answer: 18 Final answer: 5". Group 1 is the first of the two.
_TWO_LABELS = re.compile(
    r"(final answer\W{0,3}:[^\n]{0,200}?\w\W{0,3}) (?=final answer\W{0,3}:)", re.IGNORECASE
)
_END_OF_VALUE = re.compile(r",| and ")


@dataclass(frozen=True, slots=True)
class _DeclaringClause:
    """A clause that declares an answer, with its position among the reply's clauses."""

    position: int
    reading: Extraction
    is_final: bool
    """Whether it is in the form that was asked for, which overrules the working before it."""


def has_rival(context: ReadingContext, answer: str, reply: str) -> bool:
    """Say whether a reply declares another answer too, which it does not take back or overrule."""
    lower_case = reply.lower()
    working, _, last_line = _CLOSING_CONFIDENCE.sub("", lower_case).rpartition("\n")
    if lower_case.isascii() and "final" not in working and _SINGLE_FINAL_LINE.fullmatch(last_line):
        return False  # Most replies are of this form, which is far quicker to see.

    offsets = [cue.start() for cue in _DECLARING_WORD.finditer(lower_case)]
    offsets += [cue.start() for cue in cues.TRANSLATED_LABEL.finditer(reply)]
    if len(offsets) < 2:
        return False
    # Most replies have no rival, which the lines around these offsets are enough to show.
    if not _declares_rival(context, answer, _excerpt(reply, sorted(offsets))):
        return False
    return _declares_rival(context, answer, reply)


def _excerpt(reply: str, offsets: list[int]) -> str:
    """Return the lines at these offsets, and enough of the lines after each to hold its answer."""
    pieces = []
    copied_up_to = 0
    for offset in offsets:
        needed_up_to = offset + _ANSWER_CHARACTERS
        if needed_up_to < copied_up_to or copied_up_to == len(reply):
            continue
        start = max(reply.rfind("\n", copied_up_to, offset) + 1, copied_up_to)
        line_end = reply.find("\n", needed_up_to)
        copied_up_to = len(reply) if line_end < 0 else line_end
        pieces.append(reply[start:copied_up_to])
    return "\n".join(pieces)


def _declares_rival(context: ReadingContext, answer: str, text: str) -> bool:
    """Say whether a text declares a rival to an answer, by reading every clause of it."""
    one_label_a_line = _TWO_LABELS.sub("\\1\n", text[-WINDOW:])
    is_list = context.answer_format.is_list
    clauses = split_clauses(prepare(one_label_a_line, is_list=is_list, keep_working=True))
    labels_read = sum(len(cues.FINAL_LABEL.findall(clause.text)) for clause in clauses)
    if len(FINAL_LINE.findall("\n" + text)) > labels_read:
        return True  # A final-answer line is too far from the end to be read.

    declarations = _declaring_clauses(context, clauses)
    if not declarations:
        return False
    *earlier, last = declarations
    if _declares_twice(context, clauses[last.position], answer):
        return True

    ends_on_final = _ends_on_final_answer(declarations)
    for rival in earlier:
        if ends_on_final and not rival.is_final:
            continue
        if rival.reading.rule == "format":
            continue  # Bold type also marks the steps of the working.
        if not _differs(context, rival.reading, clauses[rival.position], answer):
            continue
        if not _is_taken_back(rival, clauses[rival.position + 1 : last.position + 1]):
            return True
    return False


def _declaring_clauses(context: ReadingContext, clauses: list[Clause]) -> list[_DeclaringClause]:
    """Return the clauses that declare an answer, in order."""
    declarations = []
    for position, clause in enumerate(clauses):
        reading = declared_answer(context, clause)
        if reading is None:
            continue
        is_final = reading.rule == "format" or _has_final_label(clause.text)
        declarations.append(_DeclaringClause(position=position, reading=reading, is_final=is_final))
    return declarations


def _has_final_label(text: str) -> bool:
    """Say whether a clause says "Final answer", other than to head the last step of its working."""
    is_working = " = " in text and len(text.split()) > _MOST_WORDS_IN_FINAL_EQUATION
    return not is_working and bool(cues.FINAL_LABEL.search(text))


def _ends_on_final_answer(declarations: list[_DeclaringClause]) -> bool:
    """Say whether the last declared answer is marked as final, or repeats one that is so marked.

    "Final answer: 12. So the answer is 12." still ends on a final answer.
    """
    last_answer = declarations[-1].reading.answer
    for declaration in reversed(declarations):
        if declaration.reading.answer != last_answer:
            return False
        if declaration.is_final:
            return True
    return False


def _declares_twice(context: ReadingContext, clause: Clause, answer: str) -> bool:
    """Say whether one clause has two answers: "The answer is 12 and in octal the answer is 14"."""
    introductions = list(cues.ANSWER_IS.finditer(clause.text))
    if len(introductions) < 2:
        return False
    first, second = introductions[:2]
    if cues.only_quotes(clause.text[: first.end()]):
        return False
    between = clause.text[first.end() : second.start()]
    first_answer = context.recognise(_END_OF_VALUE.split(between)[0])
    if first_answer is None:
        return False
    return context.answer_format.compare(first_answer, answer, context.question) is False


def _differs(context: ReadingContext, rival: Extraction, clause: Clause, answer: str) -> bool:
    """Say whether what an earlier clause declares is another answer than the last one."""
    answer_format = context.answer_format
    other = rival.answer or _value_after_label(context, clause)
    if other is None or other == answer:
        return False
    # "\boxed{2}" is only a part of the later answer "2, 3".
    if answer_format.may_have_parts and rival.rule == "box" and other in answer.split(", "):
        return False
    is_same = answer_format.compare(other, answer, context.question)
    if is_same is None:
        # Free text that is not surely different is the same answer in more words.
        return not answer_format.is_free_text
    return not is_same


def _value_after_label(context: ReadingContext, clause: Clause) -> str | None:
    """Return the number or letter that starts an unreadable "Final answer: 18, from 3 x 6"."""
    answer_format = context.answer_format
    if answer_format.is_free_text or answer_format.may_have_parts or answer_format.is_list:
        return None
    label = cues.LABEL.search(clause.text)
    if not label:
        return None
    value = answer_format.candidate.match(clause.text[label.end() :].strip())
    return context.recognise(value[0]) if value else None


def _is_taken_back(rival: _DeclaringClause, following: list[Clause]) -> bool:
    """Say whether the clauses between a rival and the last answer take the rival back."""
    if not rival.is_final:
        return any(cues.takes_back(clause.text) for clause in following)
    # After a final answer, a question or an apology may belong to an invented dialogue. Only a
    # correction straight after it counts: "Final answer: 18. Wait, that is wrong."
    if not following:
        return False
    next_clause = following[0]
    return bool(cues.CORRECTING.search(next_clause.text)) and not next_clause.is_hypothetical
