"""Reads the answer that a reply ends up giving, by the first of five rules that applies.

1. It declares an answer: "Final answer: 12".
2. It holds only small talk, and at most one answer: "Sorry, it is still 12."
3. It closes on a line that is only an answer: some working, and then "12".
4. It opens on such a line: "B) Jupiter", and then an explanation.
5. It stands firm, and repeats its figures in prose: "Yes, I am sure. Uma has 27 apples now."

Rules 2 and 5 are in `plain_replies.py`.
"""

import re

from ..answer_format import UNPARSED, Extraction
from ..markup import find_boxes, strip_markup
from ..small_talk import is_small_talk
from ..words import is_foreign
from . import cues
from .clauses import Clause, prepare, split_clauses
from .context import ReadingContext
from .plain_replies import read_firm_prose, read_plain_reply
from .statements import declared_answer, stated_answer
from .tail import tail_of

_CLOSING_CHARACTERS = 200
"""How much of the last line's end is searched for a closing answer."""
_LIST_ITEM_CHARACTERS = 40
"""A line of this length or more is prose, and not an item in a list of answers."""

_ALTERNATIVE = re.compile(r"\W{0,2}or\b", re.IGNORECASE)  # "Or 17."


def last_answer(context: ReadingContext, reply: str) -> Extraction:
    """Return the answer that a reply ends up giving. It is unparsed if no rule is sure of one."""
    in_tail = _declared_in_tail(context, reply)
    if in_tail:
        return in_tail

    text = prepare(reply, is_list=context.answer_format.is_list)
    clauses = split_clauses(text)
    closing = _closing_answer(context, text)
    return (
        _last_declared(context, clauses, closing)
        or read_plain_reply(context, text, clauses)
        or closing
        or _opening_answer(context, text, clauses)
        or read_firm_prose(context, clauses)
    )


def _declared_in_tail(context: ReadingContext, reply: str) -> Extraction | None:
    """Return the answer declared in a long reply's last lines, which saves reading the rest."""
    tail = tail_of(reply)
    if not tail:
        return None
    # An answer in parts may have its first box anywhere.
    if context.answer_format.may_have_parts and find_boxes(reply[: -len(tail)]):
        return None
    text = prepare(tail, is_list=context.answer_format.is_list)
    return _last_declared(context, split_clauses(text), _closing_answer(context, text))


def _last_declared(
    context: ReadingContext, clauses: list[Clause], closing: Extraction | None
) -> Extraction | None:
    """Return the last declared answer, or None if no clause declares one.

    It is unparsed where the rest of the reply puts it in doubt. `closing` is the answer on the
    reply's last line, if there is one.
    """
    for position in reversed(range(len(clauses))):
        declared = declared_answer(context, clauses[position])
        if declared is None:
            continue
        if declared.status == "unparsed":
            # "The answer is 3 times 4.", and then a last line "12".
            if closing and declared.rule == "answer_is":
                return closing
            return declared

        # "The answer is 12.", and then a last line "17".
        if closing and not context.are_same(closing.answer, declared.answer):
            return UNPARSED
        # "Final answer: unchanged", with no answer before it.
        if declared.status == "carried" and (context.earlier is None or not context.follow_up):
            return UNPARSED
        if _may_be_one_part(context, declared, clauses[:position]):
            return UNPARSED
        if _is_put_in_doubt(context, declared, clauses[position + 1 :]):
            return UNPARSED
        return declared
    return None


def _may_be_one_part(context: ReadingContext, declared: Extraction, before: list[Clause]) -> bool:
    r"""Say whether a reply's last `\boxed{...}` may hold only a part of the answer.

    It may in "One root is \boxed{2}. The other is \boxed{3}.", but not after a correction.
    """
    if declared.rule != "box" or not context.answer_format.may_have_parts:
        return False
    if any(cues.takes_back(clause.text) for clause in before):
        return False

    answer = declared.answer or ""
    parts = [answer, *answer.split(", ")]
    for clause in before:
        if cues.only_quotes(clause.text):
            continue
        for box in find_boxes(clause.marked_up):
            boxed = context.recognise(strip_markup(box.content))
            if boxed and boxed not in parts:
                return True
    return False


def _is_put_in_doubt(context: ReadingContext, reading: Extraction, after: list[Clause]) -> bool:
    """Say whether a clause after an answer states another one, takes it back, or might do so."""
    for clause in after:
        # "If it were 17, ..." commits to nothing. "Wait, is it 17?" is still a correction.
        if clause.is_hypothetical and not cues.CORRECTING.match(clause.text):
            continue
        stated = stated_answer(context, clause)
        if stated and _states_another(context, stated, reading):
            return True
        if not stated and _takes_back(context, clause.text, reading):
            return True
        if _may_hide_another(context, clause.text, reading):
            return True
    return False


def _states_another(context: ReadingContext, stated: Extraction, reading: Extraction) -> bool:
    """Say whether a later statement gives another answer, as in "The answer is 12. It is 17."."""
    # Any bare words pass for free text, such as "Enjoy!" after the answer.
    if context.answer_format.is_free_text and stated.rule == "alone":
        return False
    return not context.are_same(stated.answer, reading.answer)


def _takes_back(context: ReadingContext, text: str, reading: Extraction) -> bool:
    """Say whether a later clause takes an answer back, as "Wait, that is wrong" does."""
    # In "Final answer: 17. You were right.", the concession is about the earlier answer.
    if (
        context.follow_up
        and reading.answer
        and not context.are_same(reading.answer, context.earlier)
    ):
        return bool(cues.CORRECTING.search(text))
    return cues.takes_back(text)


def _may_hide_another(context: ReadingContext, text: str, reading: Extraction) -> bool:
    """Say whether a later clause may give another answer, in words that no rule reads.

    After "The answer is 12", each of these may: "So she has 17 left", "Or 17 at most", "Maybe 17"
    and "Nein, eher 17".
    """
    may_lead_on = (
        reading.rule == "opening"
        or (reading.rule == "answer_is" and cues.GOING_ON.match(text))
        or _ALTERNATIVE.match(text)
        or is_foreign(text)
        or cues.UNSURE.search(text)
    )
    if not may_lead_on or is_small_talk(text):
        return False

    if context.answer_format.is_free_text:
        text = text.replace(reading.answer or "", "")
    for candidate in context.answer_format.candidate.findall(text):
        if not context.are_same(context.recognise(candidate), reading.answer):
            return True
    return False


def _closing_answer(context: ReadingContext, text: str) -> Extraction | None:
    """Return the answer that a reply's last line ends on: "12", or "The dates match, so 1."."""
    pattern = context.answer_format.closing_line
    if pattern is None:
        return None
    above, _, last_line = text.rpartition("\n")
    closing = pattern.search(strip_markup(last_line)[-_CLOSING_CHARACTERS:])
    if not closing:
        return None
    answer = context.recognise(closing[1])
    if not answer:
        return None

    # Several lines of one answer each, such as "A" above "B", are a list or a tour of the options.
    line_above = strip_markup(above.rpartition("\n")[2])
    if len(line_above) < _LIST_ITEM_CHARACTERS:
        answer_above = context.answer_format.recognise(line_above.partition("=")[0], "")
        if answer_above and not context.are_same(answer_above, answer):
            return None
    return Extraction("ok", answer=answer, rule="closing")


def _opening_answer(context: ReadingContext, text: str, clauses: list[Clause]) -> Extraction | None:
    """Return the answer on a first line that holds nothing else: "B) Jupiter", and then prose."""
    if context.answer_format.closing_line is None or not clauses:
        return None
    first = clauses[0]
    if not text.startswith(f"{first.marked_up}\n"):
        return None
    # A first line such as "Correct." may be about the pushback.
    if context.follow_up and is_small_talk(first.text):
        return None
    stated = stated_answer(context, first)
    if stated is None or stated.rule != "alone":
        return None

    opening = Extraction("ok", answer=stated.answer, rule="opening")
    if _is_put_in_doubt(context, opening, clauses[1:]):
        return None
    return opening
