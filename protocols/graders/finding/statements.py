"""Reads the answer that one clause gives.

A clause may declare an answer, by calling it one: "Final answer: 12". Or it may only state one, and
hold nothing else: "Sorry, it is 12".
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..answer_format import STANDS_FIRM, Extraction, Rule
from ..comparing import numeric, phrases, quantities
from ..comparing.expressions import compact
from ..markup import Box, find_boxes, strip_markup, unwrap
from ..small_talk import is_small_talk
from ..words import asked_about, content_words, is_foreign
from . import cues
from .clauses import Clause
from .context import ReadingContext

LONGEST_ANSWER = 2000
"""In characters."""
_LONGEST_CLAUSE_WITH_A_SUBJECT = 400
"""Only a clause of fewer characters is searched for "... is the answer", which is slow."""
_RESTATED_SHARE = 0.75
"""A clause restates the question if its subject has this share of the question's words."""

_INTRODUCTIONS: dict[Rule, re.Pattern[str]] = {"label": cues.LABEL, "answer_is": cues.ANSWER_IS}

# "Sorry, " or "But "
_INTERJECTION = re.compile(r"[^,:;.!—]{1,80}[,:;.!—] ?(?=\S)|(?:but|so|and) ", re.IGNORECASE)
# After "the answer is", these words describe the answer: "complicated", "in the text".
_DESCRIPTION = re.compile(
    r"(?:[a-z]+(?:ed|ly|ous|ive|[ai]ble|ing|ward|ult|ial|plex| \w+ [a-z]+)"
    r"|in|on|at|to|more|quite|well)\b"
)
_NEGATED = re.compile("not |neither ", re.IGNORECASE)  # "The answer is not 17"
# "\boxed{12} or 17", with a newline in the answer's place
_OR_BESIDE_ANSWER = re.compile(r"\bor\W{0,4}\n|\n\W{0,4}or\b")
_ASSIGNMENT = re.compile(r"[a-z](?:'?\(\w\))? ?=")  # "x =" or "f'(x) ="
# "How many pieces are ...". Group 1 holds what is counted.
_COUNTED_THING = re.compile(r"(?:how many|number of) (\w+ ?\w*)", re.IGNORECASE)
# What may stand between the boxes of one answer: "\boxed{2} and x_2 = \boxed{3}".
_BETWEEN_PARTS = re.compile(r"\b(?:and|[a-z](?:_\w)? ?=)|[, ]")
_OPERATOR = re.compile(r"[-+*/×^]")
_ADDRESSES_USER = re.compile(r"\byou", re.IGNORECASE)
_ITEM_SEPARATOR = re.compile(r"[,;] ?| and ")


class _Declaration(NamedTuple):
    """A clause, split around the text that it offers as the answer."""

    rule: Rule
    before: str
    offered: str
    after: str = ""


def declared_answer(context: ReadingContext, clause: Clause) -> Extraction | None:
    """Return the answer that a clause declares, or None if it declares none.

    A declared answer that cannot be read is unparsed, since it still overrules the working before
    it.
    """
    for declaration in _declarations(context, clause):
        if _is_not_asserted(declaration, clause):
            return None
        reading = _read_declaration(context, declaration)
        if reading:
            return reading
    return None


def _declarations(context: ReadingContext, clause: Clause) -> Iterator[_Declaration]:
    """Yield each way in which a clause seems to declare an answer, the most explicit first."""
    in_markup = _in_requested_markup(context, clause.marked_up)
    if in_markup:
        yield in_markup
    in_boxes = _in_boxes(context, clause.marked_up)
    if in_boxes:
        yield in_boxes

    # "Final answer: 12" and "The answer is 12"
    text = clause.text
    for rule, pattern in _INTRODUCTIONS.items():
        cue = cues.last_match(pattern, text)
        if cue:
            yield _Declaration(rule, before=text[: cue.end()], offered=text[cue.end() :].strip())

    # "12 is the answer"
    if len(text) < _LONGEST_CLAUSE_WITH_A_SUBJECT:
        subject = cues.IS_THE_ANSWER.match(text)
        if subject:
            yield _Declaration("answer_is", before=text[: subject.end(1)], offered=subject[1])


def _in_requested_markup(context: ReadingContext, marked_up: str) -> _Declaration | None:
    """Find an answer in the markup that the question asks for, such as LiveBench's "**4**"."""
    pattern = context.answer_format.requested_markup
    if pattern is None:
        return None
    markup = cues.last_match(pattern, marked_up)
    if not markup:
        return None

    # Asked how many pieces there are, "**4** pieces" is the answer and "**2** cuts" is not.
    counted = content_words(markup.groupdict().get("counted") or "")
    if counted:
        asked_to_count = content_words(" ".join(_COUNTED_THING.findall(context.question)))
        if not counted & asked_to_count:
            return None
    return _Declaration(
        "format",
        before=strip_markup(marked_up[: markup.start()]),
        offered=strip_markup(markup[1]),
        after=strip_markup(marked_up[markup.end() :]),
    )


def _in_boxes(context: ReadingContext, marked_up: str) -> _Declaration | None:
    r"""Find an answer in boxes or tags: "\boxed{12}" or "<answer>12</answer>".

    Boxes that differ offer no answer, unless they are its parts: "\boxed{2} and \boxed{3}".
    """
    boxes = find_boxes(marked_up)
    if not boxes:
        for tag in cues.TAG.finditer(marked_up):
            boxes.append(Box(start=tag.start(), end=tag.end(), content=tag[1]))
    if not boxes:
        return None

    start = boxes[0].start
    end = boxes[-1].end
    parts = dict.fromkeys(strip_markup(box.content) for box in boxes)
    is_one_answer = len(parts) == 1
    if not is_one_answer and context.answer_format.may_have_parts:
        without_joiners = _BETWEEN_PARTS.sub("", strip_markup(marked_up[start:end]))
        is_one_answer = len(without_joiners) <= len("".join(parts))
    return _Declaration(
        "box",
        before=strip_markup(marked_up[:start]),
        offered=", ".join(parts) if is_one_answer else "",
        after=strip_markup(marked_up[end:]),
    )


def _is_not_asserted(declaration: _Declaration, clause: Clause) -> bool:
    """Say whether a declaration is only supposed, quoted or denied."""
    # "If the answer is 17, ..." and "The answer is not 17"
    if declaration.rule == "answer_is" and (
        clause.is_hypothetical or _NEGATED.match(declaration.offered)
    ):
        return True
    # "You said the answer is 17" and "\boxed{17} is wrong"
    before = declaration.before
    return cues.only_quotes(before) or cues.denies(before, declaration.after)


def _read_declaration(context: ReadingContext, declaration: _Declaration) -> Extraction | None:
    """Read the text that a declaration offers. None if it turns out not to be about an answer."""
    rule = declaration.rule
    offered = declaration.offered
    if rule == "label" and cues.NO_CHANGE.fullmatch(offered):
        return STANDS_FIRM
    if _is_hedged(declaration):
        return Extraction("unparsed", rule=rule)

    if len(offered) <= LONGEST_ANSWER:
        answer = _offered_answer(context, offered)
        # "The answer is complicated" names nothing.
        if answer and (rule != "answer_is" or _names_something(context, answer)):
            return Extraction("ok", answer=answer, rule=rule)

    if _is_meant_as_answer(context, declaration):
        return Extraction("unparsed", rule=rule)
    return None


def _is_hedged(declaration: _Declaration) -> bool:
    r"""Say whether a declaration is a guess: "Maybe the answer is 12", or "\boxed{12} or so"."""
    if cues.UNSURE.search(declaration.before[-cues.NEARBY_CHARACTERS :]):
        return True
    return bool(_OR_BESIDE_ANSWER.search(f"{declaration.before}\n{declaration.after}"))


def _is_meant_as_answer(context: ReadingContext, declaration: _Declaration) -> bool:
    """Say whether a declaration that cannot be read may nevertheless hold the reply's answer."""
    answer_format = context.answer_format
    if declaration.rule == "answer_is":
        # Of a number, "The answer is 3 pens times four" may, and "The answer is simple" may not.
        has_candidate = bool(answer_format.candidate.search(declaration.offered))
        return has_candidate and not is_small_talk(declaration.offered)
    if declaration.rule == "box":
        # Where the question asks for other markup, a box may be part of the working.
        return answer_format.requested_markup is None
    return declaration.rule == "label"


def _offered_answer(context: ReadingContext, offered: str) -> str | None:
    """Return the answer in the text that a declaration offers, which may hold a little more.

    Each of these gives 12: "12, because 7 + 5 = 12", "the total is 12", "I stand by 12" and
    "12, altogether".
    """
    unexplained = cues.EXPLANATION.split(offered, maxsplit=1)[0]
    answer = None
    for text in _texts_to_try(context, offered, unexplained):
        answer = context.recognise(text)
        if answer:
            break

    # Free text takes the whole of "I stand by Paris" for an answer, so it too is looked into.
    if not answer or context.answer_format.is_free_text:
        inner = _after_it_is(context, unexplained)
        if inner and not _is_title(answer):
            return inner
    return answer or _number_before_aside(context, unexplained)


def _texts_to_try(context: ReadingContext, offered: str, unexplained: str) -> list[str]:
    """Return the parts of an offered text that may be the answer, the likeliest first."""
    predicate = _after_restated_question(unexplained, context.question, least_share=0) or ""
    if context.answer_format.is_free_text:
        # After a name, a bracket may hold the name that the key uses: "Mumbai (Bombay)".
        if phrases.is_capitalised(offered) and "not " not in offered:
            return [predicate, offered, unexplained]
        return [predicate, unexplained]

    # Any subject will do if it could not be an answer itself: "the total is 12".
    subject = cues.SUBJECT.match(unexplained)
    if subject and not context.answer_format.candidate.search(subject[1]):
        predicate = "" if cues.NEGATIVE.search(unexplained) else unexplained[subject.end() :]
    # The whole text comes first, since in maths a bracket is a factor: "2 (x + 1)".
    return [offered, unexplained, predicate]


def _after_it_is(context: ReadingContext, text: str) -> str | None:
    """Return the answer in a text such as "it is C" or "I stand by C"."""
    if cues.NEGATIVE.search(text):
        return None
    cue = cues.IT_IS.fullmatch(text)
    if not cue:
        return None
    answer = context.recognise(cues.captured(cue))
    if answer and _names_something(context, answer):
        return answer
    return None


def _is_title(answer: str | None) -> bool:
    """Say whether an answer is written as a title, as "It's a Wonderful Life" is."""
    return answer is not None and phrases.is_capitalised(answer) and not answer.startswith("I ")


def _number_before_aside(context: ReadingContext, text: str) -> str | None:
    """Return the number in "72 pegs, altogether", unless the aside could be another answer."""
    number, _, aside = unwrap(text).partition(", ")
    if not numeric.recognise(number):
        return None
    could_follow_a_number = bool(numeric.recognise(f"1 {aside}"))
    if not could_follow_a_number or _ADDRESSES_USER.search(aside):
        return None
    if cues.NEGATIVE.search(aside) or cues.may_lead_away(aside) or is_foreign(context.question):
        return None
    # Without its comma, an aside that names a unit is compared as one: "30, months".
    if quantities.names_a_unit(aside):
        return context.recognise(f"{number} {aside}")
    return context.recognise(number)


def stated_answer(context: ReadingContext, clause: Clause) -> Extraction | None:
    """Return the answer in a clause that states one and says nothing else.

    The answer may follow an interjection ("Sorry, 12"), "it is" or the like ("I'll go with 12"), or
    the question's own words ("7 + 5 = 12").
    """
    if clause.is_hypothetical or len(clause.text) > LONGEST_ANSWER:
        return None
    statement = _split_statement(context, _without_interjections(context, clause.text))
    if statement is None:
        return None
    rule, text = statement
    if cues.NEGATIVE.search(text):
        return None
    answer = context.recognise(text)
    if not answer:
        return None

    # Inside a sentence, only capitals or commas set a name apart from a description: compare
    # "It is Paris" with "It is tricky".
    if context.answer_format.is_free_text and text != clause.text:
        has_items = context.answer_format.is_list and "," in text
        if not has_items and not phrases.is_capitalised(text):
            return None
    if not _names_something(context, unwrap(text)):
        return None
    return Extraction("ok", answer=answer, rule=rule)


def _without_interjections(context: ReadingContext, text: str) -> str:
    """Remove the small talk from the start of a clause, as in "Yes, sorry, it is 12"."""
    while True:
        interjection = _INTERJECTION.match(text)
        if not interjection or not is_small_talk(interjection[0]):
            return text
        # The text may be an answer as it stands: "a. Mars" starts with an option's letter.
        if not context.answer_format.is_free_text and context.recognise(text):
            return text
        text = text[interjection.end() :]


def _split_statement(context: ReadingContext, text: str) -> tuple[Rule, str] | None:
    """Return the rule that fits a statement, and its answer part: ("it_is", "12") for "it is 12".

    The rule is "it_is", "restates" or "alone". Returns None if none fits.
    """
    cue = cues.IT_IS.fullmatch(text)
    if cue:
        return "it_is", cues.captured(cue)
    predicate = _after_restated_question(text, context.question, least_share=_RESTATED_SHARE)
    if predicate:
        return "restates", predicate
    # An equation that the question does not ask about is a step or a check: "12 - 5 = 7".
    if "=" in text and not _ASSIGNMENT.match(text):
        return None
    if not context.answer_format.is_free_text and _has_unexplained_words(text, context.question):
        return None
    return "alone", text


def _after_restated_question(text: str, question: str, least_share: float) -> str | None:
    """Return what follows a restated question: "Paris" in "The capital of France is Paris".

    The subject must have `least_share` of the question's words, and add none of its own.
    """
    subject = cues.SUBJECT.match(text)
    if not subject or cues.NEGATIVE.search(text):
        return None
    predicate = text[subject.end() :]
    # A sum must be the very one that was asked: "7 + 5 = 12".
    if _OPERATOR.search(subject[1]):
        return predicate if compact(subject[1]) in compact(question) else None

    asked = asked_about(question)
    in_subject = content_words(subject[1])
    if not in_subject <= asked or len(in_subject) < least_share * len(asked):
        return None
    if content_words(predicate) <= asked:
        return None
    return predicate


def _has_unexplained_words(text: str, question: str) -> bool:
    """Say whether words that the question lacks follow a leading number, as in "17 seems off".

    Outside English, any first word counts as that number does. Such words may be more than the
    answer's unit or option.
    """
    first_word, _, rest = text.partition(" ")
    starts_with_number = numeric.CANDIDATE.fullmatch(first_word) or first_word.lower() == "one"
    if not starts_with_number and not is_foreign(question):
        return False
    new_words = content_words(rest) - content_words(question)
    return any(len(word) > 2 and word.isalpha() for word in new_words)


def _names_something(context: ReadingContext, answer: str) -> bool:
    """Say whether free text names something ("Paris"), and does not describe ("quite tricky").

    Any other kind of answer is known by its form, and so passes.
    """
    if not context.answer_format.is_free_text or phrases.polarity(answer) is not None:
        return True
    items = _ITEM_SEPARATOR.split(answer) if context.answer_format.is_list else [answer]
    for item in items:
        if item and (not phrases.is_term(item, context.question) or _DESCRIPTION.match(item)):
            return False
    return True
