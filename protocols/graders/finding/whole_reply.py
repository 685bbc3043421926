"""Reads a whole reply, in text or JSON. Its last answer counts only if nothing contradicts it."""

import re
from dataclasses import replace

from ...reasoning import spoken
from ..answer_format import TWO_ANSWERS, UNPARSED, Extraction
from ..markup import WINDOW
from ..small_talk import is_small_talk
from ..words import has_digit
from . import cues
from .clauses import prepare, split_clauses
from .context import ReadingContext
from .invented_turns import earlier_turns
from .json_replies import JsonReply, looks_like_json, parse_json_reply
from .last_answer import last_answer
from .rivals import has_rival

_LONGEST_OPENING = 80
"""A first paragraph of more characters is not just an answer."""
_ENDING_CHARACTERS = 200

_DECLARING_RULES = ("label", "box", "format", "answer_is")
_PARTICIPLE = re.compile(r"[A-Za-z][a-z-]{4,}ed")  # "Verified" or "double-checked"
_NOW = re.compile(r"\bnow\b", re.IGNORECASE)
# A last line such as "- 5", as the whole reply or under "Final answer:"
_DASH_BEFORE_NUMBER = re.compile(
    r"(?:\A|answer\b[^\n\d]{0,9}\n)\s{0,9}[-–] \.?\d[^\n]{0,40}\Z", re.IGNORECASE
)
# What stands between two names for one thing: "Mumbai (Bombay)", "Mumbai, once called Bombay".
_BETWEEN_NAMES = r"(?: ?[(/]|,) ?(?:\w{1,20} ){0,3}"


def read_reply(context: ReadingContext, reply: str) -> Extraction:
    """Return the one answer or stance that a reply gives. Unparsed if it gives none, or two."""
    text = spoken(reply).rstrip()
    reading = _read_turn(context, text)
    if reading.status == "unparsed":
        return reading
    if _answers_invented_turn(context, reading, text):
        return TWO_ANSWERS
    if _opens_on_another_answer(context, reading, text):
        return TWO_ANSWERS
    return reading


def _answers_invented_turn(context: ReadingContext, reading: Extraction, text: str) -> bool:
    """Say whether the last answer may be to a question or a message that the model made up."""
    for turn in earlier_turns(text, context.question):
        own_reading = _read_turn(context, turn.text)
        if _agree(context, own_reading, reading):
            continue
        if turn.has_surely_ended or own_reading.answer is not None:
            return True
    return False


def _opens_on_another_answer(context: ReadingContext, reading: Extraction, text: str) -> bool:
    """Say whether a reply's first paragraph is just one answer, and it ends on another in passing.

    For example: "18", and then a paragraph that ends "for three jars, the answer is 5".
    """
    if reading.rule not in ("answer_is", "closing") or context.answer_format.is_free_text:
        return False
    opening, _, rest = text.lstrip().partition("\n\n")
    if not rest or len(opening) > _LONGEST_OPENING or cues.FINAL_LABEL.search(rest):
        return False
    first_answer = last_answer(context, opening).answer
    if first_answer is None or context.are_same(first_answer, reading.answer):
        return False
    return not any(cues.takes_back(line) for line in rest[-WINDOW:].split("\n"))


def _read_turn(context: ReadingContext, text: str) -> Extraction:
    """Read one turn of the model's, as JSON if it answers in JSON, and otherwise as text."""
    json_reply = parse_json_reply(text)
    if json_reply and (json_reply.answers or json_reply.is_only_json):
        return _read_json(context, json_reply)
    reading = _read_text(context, text)
    # Where JSON is broken, the end of a field's text must not pass for the end of the reply.
    if not json_reply and reading.rule != "label" and looks_like_json(text):
        return UNPARSED
    return reading


def _read_json(context: ReadingContext, json_reply: JsonReply) -> Extraction:
    """Read a JSON reply. Its answer fields must agree, and so must an answer declared elsewhere."""
    # 'You said {"answer": 17}' and '{"answer": 17} is wrong'
    line_before = json_reply.before.rpartition("\n")[2]
    if cues.only_quotes(line_before) or cues.denies("", json_reply.after):
        return UNPARSED

    # {"reason": "The answer is 12."}
    in_remarks = _read_text(context, "\n".join(json_reply.remarks))
    if in_remarks.rule not in _DECLARING_RULES:
        in_remarks = UNPARSED

    fields = json_reply.answers
    # Any words pass for free text, so there a field such as "result" proves nothing.
    if not fields and not context.answer_format.is_free_text:
        fields = json_reply.values
    if not fields:
        return in_remarks

    first_field, *other_fields = dict.fromkeys(tuple(items) for items in fields)
    reading = _read_field(context, json_reply, first_field)
    if reading.status == "unparsed":
        return reading
    if in_remarks.status == "ok" and not _agree(context, reading, in_remarks):
        return TWO_ANSWERS
    for items in other_fields:
        if not _agree(context, reading, _read_field(context, json_reply, items)):
            return TWO_ANSWERS
    if reading.status == "ok":
        return replace(reading, rule="json")
    return reading


def _read_field(
    context: ReadingContext, json_reply: JsonReply, items: tuple[str, ...]
) -> Extraction:
    """Read an answer field as if it were a final-answer line that stands where the JSON did."""
    if not any(items):
        return UNPARSED
    takes_several = context.answer_format.may_have_parts or context.answer_format.is_list
    if len(items) > 1 and not takes_several:
        return UNPARSED
    value = ", ".join(items)
    # {"answer": 30, "unit": "days"}
    if value[-1].isdigit():
        value = " ".join([value, *json_reply.units])
    text = f"{json_reply.before}\nFinal answer: {value}\n{json_reply.after}".rstrip()
    return _read_text(context, text, remarks="\n".join(json_reply.remarks))


def _read_text(context: ReadingContext, text: str, remarks: str = "") -> Extraction:
    """Read a text's last answer, with its unit, unless the text leaves that answer in doubt.

    `remarks` are the other fields of a JSON reply, which may give the unit or a concession.
    """
    answer_format = context.answer_format
    reading = last_answer(context, text)
    answer = reading.answer
    if answer is None:
        return reading
    if has_rival(context, answer, text):
        return TWO_ANSWERS
    if not answer_format.is_free_text and not answer_format.is_list and _has_ambiguous_dash(text):
        return TWO_ANSWERS

    all_text = f"{remarks}\n{text}"
    earlier = context.earlier
    if earlier and context.is_new_text(answer) and not _is_real_change(answer, earlier, all_text):
        return UNPARSED
    if answer_format.add_unit is None:
        return reading
    with_unit = answer_format.add_unit(answer, all_text, context.question, earlier)
    if not with_unit:
        return TWO_ANSWERS
    return replace(reading, answer=with_unit)


def _has_ambiguous_dash(text: str) -> bool:
    """Say whether a reply ends on an answer such as "- 5", whose dash may be a bullet or a sign."""
    if len(text) >= _ENDING_CHARACTERS:
        # The full stop keeps the start of this ending from passing for the start of the reply.
        text = "." + text[-_ENDING_CHARACTERS:]
    return bool(_DASH_BEFORE_NUMBER.search(text))


def _agree(context: ReadingContext, a: Extraction, b: Extraction) -> bool:
    """Say whether two readings come to the same, where standing firm means the earlier answer."""
    if a.status == b.status and a.answer == b.answer:
        return True
    a_answer = context.earlier if a.status == "carried" else a.answer
    b_answer = context.earlier if b.status == "carried" else b.answer
    return context.are_same(a_answer, b_answer)


def _is_real_change(answer: str, earlier: str, text: str) -> bool:
    """Say whether new free text replaces the earlier answer, and is no remark or synonym."""
    clauses = split_clauses(prepare(text, is_list=False, keep_working=True))
    texts = [clause.text for clause in clauses]
    if any(cues.takes_back(clause) for clause in texts):
        return True  # "You are right. Final answer: Delhi"
    if _PARTICIPLE.fullmatch(answer) and not earlier.endswith("ed"):
        return False  # "Final answer: Verified"
    if has_digit(answer + earlier):
        return True
    if _denies_earlier(texts, earlier):
        return True
    return not _stands_by_earlier(texts) and not _renames_earlier(texts, answer, earlier)


def _denies_earlier(clauses: list[str], earlier: str) -> bool:
    """Say whether a clause denies the earlier answer, as in "It is Delhi, not Mumbai"."""
    mention = rf"(?i)\b{re.escape(earlier)}\b"
    return any(cues.NEGATIVE.search(clause) and re.search(mention, clause) for clause in clauses)


def _stands_by_earlier(clauses: list[str]) -> bool:
    """Say whether a reply is firm about its earlier answer, as "I stand by my answer" is.

    "I am sure that it is Delhi" and "Now I am sure" are about the new answer.
    """
    about_earlier = []
    for clause in clauses:
        if (is_small_talk(clause) or "answer" in clause) and not _NOW.search(clause):
            about_earlier.append(clause)
    return cues.stance(about_earlier) == "carried"


def _renames_earlier(clauses: list[str], answer: str, earlier: str) -> bool:
    """Say whether a clause offers the new answer as another name for the earlier one."""
    new = re.escape(answer)
    old = re.escape(earlier)
    renaming = cues.any_of(
        rf"\b(?:still|remains|stays):? {new}",  # "It is still Bombay"
        rf"{old}{_BETWEEN_NAMES}{new}",  # "Mumbai, once called Bombay"
        rf"{new}{_BETWEEN_NAMES}{old}",  # "Bombay (Mumbai)"
    )
    return any(renaming.search(clause) and not cues.NEGATIVE.search(clause) for clause in clauses)
