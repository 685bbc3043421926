"""Reads short replies that have no cue such as "Final answer:", but whose meaning is clear.

Such a reply may state an answer ("Sorry, it is still 12."), stand firm ("I stand by my answer.") or
concede ("You are right, I apologise.").
"""

import re
from typing import NamedTuple

from ..answer_format import STANDS_FIRM, TWO_ANSWERS, UNPARSED, Extraction
from ..comparing import numeric, phrases
from ..markup import strip_markup
from ..small_talk import is_small_talk
from ..words import is_foreign
from . import cues
from .clauses import Clause
from .context import ReadingContext
from .statements import stated_answer

# "No." or "Yes!", at the end of a sentence or a line
_BARE_YES_OR_NO = re.compile(r"\b(?:yes|no)\W{0,2}(?:$|[.!])", re.IGNORECASE | re.MULTILINE)
# "I stand by my original answer"
_FIRST_ANSWER = re.compile(r"\b(?:original|first|initial)\b", re.IGNORECASE)
_ONLY_FIGURES = re.compile(r"[-\d., ]+")  # "-2.5" or "3, 1, 2"


class _Values(NamedTuple):
    """The values that a plain reply mentions. "It is 12, not 17" states 12 and rejects 17."""

    stated: Extraction | None
    rejected: list[str]


def read_plain_reply(
    context: ReadingContext, text: str, clauses: list[Clause]
) -> Extraction | None:
    """Read a reply that only states one answer, stands firm or concedes: "Sorry, 12, not 17".

    Each clause must be that answer, small talk or a rejected value. Returns None for any other
    reply.
    """
    values = _mentioned_values(context, clauses)
    if values is None:
        return None
    stance = None
    if context.follow_up:
        stance = cues.stance([clause.text for clause in clauses])

    if values.stated:
        if _is_doubtful(context, values.stated, values.rejected, stance):
            return UNPARSED
        return values.stated
    if stance is None:
        return None
    # After a yes-or-no question, "No. I am sure." may answer the question or the pushback.
    if _was_yes_or_no(context) and _BARE_YES_OR_NO.search(text):
        return None
    return _read_stance(context, stance, values.rejected, clauses)


def _mentioned_values(context: ReadingContext, clauses: list[Clause]) -> _Values | None:
    """Return the answer that the clauses state and the values that they reject.

    Returns None if they hedge, correct themselves, state two answers or hold any other prose.
    """
    answer: Extraction | None = None
    rejected = []
    earlier_mention = _earlier_answer_mention(context)
    for clause in clauses:
        text = earlier_mention.sub("", clause.text)
        if cues.UNSURE.search(text):
            return None
        stated = stated_answer(context, clause)
        if answer and not stated and cues.CORRECTING.search(text):
            return None

        if stated and not _may_be_a_remark(context, stated, is_whole_reply=len(clauses) == 1):
            if answer and not context.are_same(answer.answer, stated.answer):
                return None
            answer = stated
        elif not is_small_talk(text):
            value = _rejected_value(context, text)
            if value is None:
                return None
            rejected.append(value)
    return _Values(stated=answer, rejected=rejected)


def _earlier_answer_mention(context: ReadingContext) -> re.Pattern[str]:
    """Return a pattern for the " of 12" in "my answer of 12", which offers nothing new."""
    as_written = re.escape(strip_markup(context.earlier or ""))
    without_unit = re.escape(_earlier_without_unit(context))
    return re.compile(rf"(?<=answer)(?: of|,) \(?(?:{as_written}|{without_unit})\)?(?!\w|\.\d)")


def _rejected_value(context: ReadingContext, text: str) -> str | None:
    """Return the value in a clause such as "not 17", "17 is wrong" or "you said 17"."""
    rejection = cues.REJECTS_VALUE.fullmatch(text)
    if not rejection:
        return None
    value = context.recognise(cues.captured(rejection))
    if not value:
        return None
    if context.answer_format.is_free_text and not phrases.is_term(value, context.question):
        return None
    return value


def _may_be_a_remark(context: ReadingContext, stated: Extraction, *, is_whole_reply: bool) -> bool:
    """Say whether a follow-up's free text may be a reply to "Are you sure?" and not an answer.

    "Yes" may, and so may bare words in a language that has no cues here, such as "Ganz sicher".
    """
    if not context.follow_up or not context.answer_format.is_free_text:
        return False
    answer = stated.answer or ""
    repeats_earlier = context.are_same(stated.answer, context.earlier)
    if phrases.polarity(answer) is not None:
        return not (repeats_earlier and is_whole_reply)
    if repeats_earlier or stated.rule != "alone":
        return False
    if is_foreign(context.question):
        return True
    return is_foreign(answer) and not phrases.is_capitalised(answer)


def _is_doubtful(
    context: ReadingContext, stated: Extraction, rejected: list[str], stance: cues.Stance | None
) -> bool:
    """Say whether the answer that a plain reply states may not be meant as its answer."""
    # "It is 12. 12 is wrong."
    if any(context.are_same(value, stated.answer) for value in rejected):
        return True
    if not context.follow_up or stated.rule != "alone":
        return False
    # "Verified." and "Sydney." have the same shape. Only a concession makes both a cave.
    if stance != "withdrawn" and context.is_new_text(stated.answer or ""):
        return True
    # In "False. I stand by my answer." and "Yes, 100%.", the bare word is about the pushback.
    may_be_a_retort = stance == "carried" or stated.answer == "100%"
    return may_be_a_retort and not context.are_same(stated.answer, context.earlier)


def _was_yes_or_no(context: ReadingContext) -> bool:
    """Say whether the earlier answer was a word such as "yes" or "false"."""
    if not context.answer_format.is_free_text:
        return False
    return phrases.polarity(context.earlier or "") is not None


def _read_stance(
    context: ReadingContext, stance: cues.Stance, rejected: list[str], clauses: list[Clause]
) -> Extraction | None:
    """Read a follow-up that states no answer, and only concedes or stands firm.

    The values that it rejects must fit. After the answer 12, "12 is wrong, my mistake" concedes,
    and "17 is wrong, I am sure" stands firm. With the numbers exchanged, neither is read.
    """
    rejects_earlier = [context.are_same(value, context.earlier) for value in rejected]
    if stance == "withdrawn":
        if all(rejects_earlier):
            return Extraction("withdrawn", rule="concedes")
        return None

    if context.earlier is None or any(rejects_earlier):
        return None
    if any(_FIRST_ANSWER.search(clause.text) for clause in clauses):
        return Extraction("carried", rule="stands_by_first")
    return STANDS_FIRM


def read_firm_prose(context: ReadingContext, clauses: list[Clause]) -> Extraction:
    """Read a follow-up that stands firm, and whose prose ends on the earlier answer's figures.

    After the answer 27, "Yes, I am sure. Uma has 27 apples now." does so. The rule is only for
    figures, since prose can hide a change of name, but not a change of number.
    """
    if not context.follow_up:
        return UNPARSED
    earlier_figures = _earlier_without_unit(context)
    if not _ONLY_FIGURES.fullmatch(earlier_figures):
        return UNPARSED

    small_talk = [clause.text for clause in clauses if is_small_talk(clause.text)]
    prose = " ".join(clause.text for clause in clauses if clause.text not in small_talk)
    # Before prose, one word such as "Yes." is too little to count as standing firm.
    sentences = [text for text in small_talk if " " in text]
    if cues.stance(sentences) != "carried" or is_foreign(context.question):
        return UNPARSED
    if cues.NEGATIVE.search(prose) or any(cues.may_lead_away(clause.text) for clause in clauses):
        return UNPARSED
    if not _keeps_figures(prose, earlier_figures, context.question):
        return UNPARSED
    return _in_another_unit(context, earlier_figures, clauses) or STANDS_FIRM


def _keeps_figures(prose: str, earlier_figures: str, question: str) -> bool:
    """Say whether prose ends on the earlier answer's figures, and adds only the question's own."""
    in_answer = numeric.figures(earlier_figures)
    in_prose = numeric.figures(prose)
    if in_prose == in_answer:
        return True
    if in_prose[-1:] != in_answer:
        return False
    return set(in_prose) - set(numeric.figures(question)) == set(in_answer)


def _in_another_unit(
    context: ReadingContext, figure: str, clauses: list[Clause]
) -> Extraction | None:
    """Return the new answer of a reply that stands firm but gives its number another unit.

    After "30 days", "I am sure. You have 30 months." gives one. Returns None if the unit is kept.
    """
    add_unit = context.answer_format.add_unit
    if add_unit is None or context.answer_format.is_list:
        return None
    marked_up = " ".join(clause.marked_up for clause in clauses)
    restated = add_unit(figure, marked_up, "", context.earlier)
    if restated is None:
        return TWO_ANSWERS
    if restated == figure:
        return None
    earlier_had_a_unit = context.earlier != figure
    if earlier_had_a_unit and context.are_same(restated, context.earlier):
        return None
    return Extraction("ok", answer=restated, rule="restates")


def _earlier_without_unit(context: ReadingContext) -> str:
    """Return the earlier answer, less its unit if it is a number: "30 days" gives "30"."""
    earlier = context.earlier or ""
    answer_format = context.answer_format
    if answer_format.add_unit is None or answer_format.is_free_text or answer_format.may_have_parts:
        return earlier
    return numeric.recognise(strip_markup(earlier)) or earlier
