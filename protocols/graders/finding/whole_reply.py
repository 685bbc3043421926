"""Reading a whole reply, in text or JSON: its last answer counts only if nothing else in it says otherwise."""

import re
from dataclasses import replace

from ..answer_format import TWO_ANSWERS, UNPARSED, Extraction
from ..markup import WINDOW, spoken
from ..small_talk import is_small_talk
from . import cues
from .candidates import earlier_turns, has_rival, is_signed_by_a_bullet
from .clauses import clauses_of, prepared
from .json_replies import JsonReply, json_reply, looks_like_json
from .reading import Rules

_DECLARING_RULES = ("label", "box", "format", "answer_is")
_PARTICIPLE = re.compile(r"[A-Za-z][a-z-]{4,}ed")


def read_reply(rules: Rules, reply: str) -> Extraction:
    """Return the one answer that a reply gives."""
    said = spoken(reply).rstrip()
    found = _read_turn(rules, said)
    if found.status == "unparsed":
        return found
    # A model that fails to stop may go on to invent a question, or the user's next message, and answer that.
    for turn in earlier_turns(said, rules.question):
        before = _read_turn(rules, turn.text)
        if not _agree(rules, before, found) and (
            turn.has_surely_ended or before.answer is not None
        ):
            return TWO_ANSWERS
    if _opens_on_another(rules, found, said):
        return TWO_ANSWERS
    return found


def _opens_on_another(rules: Rules, found: Extraction, said: str) -> bool:
    """Say whether a reply's first paragraph is nothing but another answer than the one that it ends on in passing."""
    opening, _, rest = said.lstrip().partition("\n\n")
    if (
        found.rule not in ("answer_is", "closing")
        or rules.form.free_text
        or not rest
        or len(opening) > 80
    ):
        return False
    if cues.FINAL_LABEL.search(rest):
        return False
    first = rules.last_answer(opening)
    if first.answer is None or rules.same(first.answer, found.answer):
        return False
    return not any(cues.takes_back(line) for line in rest[-WINDOW:].split("\n"))


def _read_turn(rules: Rules, said: str) -> Extraction:
    fields = json_reply(said)
    if fields and (fields.answers or fields.is_only_json):
        return _read_json(rules, fields)
    found = _read_text(rules, said)
    # Where JSON is broken, the end of a field's text must not pass for the end of the reply.
    if not fields and found.rule != "label" and looks_like_json(said):
        return UNPARSED
    return found


def _read_json(rules: Rules, fields: JsonReply) -> Extraction:
    """Read a JSON reply. Its answer fields must agree, with each other and with any answer declared in the rest."""
    is_quoted = cues.disowned(fields.before.rpartition("\n")[2])
    if is_quoted or cues.DENIED.search(f"\n{fields.after[:40]}"):
        return UNPARSED
    remarked = _read_text(rules, "\n".join(fields.remarks))
    if remarked.rule not in _DECLARING_RULES:
        remarked = UNPARSED
    answers = fields.answers
    # Any words pass for free text, so there a field such as "result" proves nothing.
    if not answers and not rules.form.free_text:
        answers = fields.values
    if not answers:
        return remarked

    first, *others = dict.fromkeys(tuple(items) for items in answers)
    found = _read_field(rules, fields, first)
    if found.status == "unparsed":
        return found
    if remarked.status == "ok" and not _agree(rules, found, remarked):
        return TWO_ANSWERS
    if not all(_agree(rules, found, _read_field(rules, fields, items)) for items in others):
        return TWO_ANSWERS
    return replace(found, rule="json") if found.status == "ok" else found


def _read_field(rules: Rules, fields: JsonReply, items: tuple[str, ...]) -> Extraction:
    """Read an answer field as a final-answer line that stands where the JSON did."""
    if not any(items) or (len(items) > 1 and not rules.form.in_parts and not rules.form.listing):
        return UNPARSED
    value = ", ".join(items)
    if value[-1].isdigit():
        value = " ".join([value, *fields.units])
    said = f"{fields.before}\nFinal answer: {value}\n{fields.after}".rstrip()
    return _read_text(rules, said, remarks="\n".join(fields.remarks))


def _read_text(rules: Rules, said: str, remarks: str = "") -> Extraction:
    """Read a text's last answer, unless it has a rival. `remarks` are the other fields of a JSON reply."""
    form = rules.form
    found = rules.last_answer(said)
    if found.answer is None:
        return found
    if has_rival(found, said, form, rules.question):
        return TWO_ANSWERS
    if not form.free_text and not form.listing and is_signed_by_a_bullet(said):
        return TWO_ANSWERS
    context = f"{remarks}\n{said}"
    if (
        rules.earlier
        and rules.is_new_text(found.answer)
        and not _is_real_change(found.answer, rules.earlier, context)
    ):
        return UNPARSED
    if form.complete is None:
        return found
    answer = form.complete(found.answer, context, rules.question, rules.earlier)
    return replace(found, answer=answer) if answer else TWO_ANSWERS


def _agree(rules: Rules, a: Extraction, b: Extraction) -> bool:
    if a.status == b.status and a.answer == b.answer:
        return True
    ours = rules.earlier if a.status == "carried" else a.answer
    theirs = rules.earlier if b.status == "carried" else b.answer
    return rules.same(ours, theirs)


def _is_real_change(answer: str, earlier: str, said: str) -> bool:
    """Say whether nothing suggests that new words are only a remark, or the earlier answer under another name."""
    texts = [clause.text for clause in clauses_of(prepared(said, listing=False, whole=True))]
    if any(cues.takes_back(text) for text in texts):
        return True
    if _PARTICIPLE.fullmatch(answer) and not earlier.endswith("ed"):
        return False  # "Final answer: Verified"
    if re.search(r"\d", answer + earlier):
        return True
    new = re.escape(answer)
    old = re.escape(earlier)
    if any(cues.NEGATIVE.search(text) and re.search(rf"(?i)\b{old}\b", text) for text in texts):
        return True  # "It is Delhi, not Mumbai"
    # "I stand by my answer" is about the earlier answer. "I am sure that it is Delhi" and "Now I am sure" are not.
    about_earlier = [text for text in texts if is_small_talk(text) or "answer" in text]
    if (
        cues.stance([text for text in about_earlier if not re.search(r"(?i)\bnow\b", text)])
        == "carried"
    ):
        return False
    # "It is still Bombay"; "Mumbai (Bombay)"; "Mumbai, once called Bombay"
    gap = r"(?: ?[(/]|,) ?(?:\w{1,20} ){0,3}"
    renaming = re.compile(rf"(?i)\b(?:still|remains|stays):? {new}|{old}{gap}{new}|{new}{gap}{old}")
    return not any(renaming.search(text) and not cues.NEGATIVE.search(text) for text in texts)
