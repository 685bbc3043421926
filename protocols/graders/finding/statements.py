"""The answer that one clause gives: declared as the answer, or plainly stated and nothing more."""

import re
from collections.abc import Iterator

from ..answer_format import Extraction, Format
from ..comparing import numeric, phrases, quantities
from ..comparing.expressions import compact
from ..markup import boxes, plain, unwrapped
from ..small_talk import is_small_talk
from ..words import asked_about, is_foreign, topic
from . import cues
from .clauses import Clause

LONGEST_ANSWER = 2000

_INTERJECTION = re.compile(r"[^,:;.!—]{1,80}[,:;.!—] ?(?=\S)|(?:but|so|and) ", re.IGNORECASE)
# After "the answer is", these describe the answer.
_DESCRIPTION = re.compile(
    r"(?:[a-z]+(?:ed|ly|ous|ive|[ai]ble|ing|ward|ult|ial|plex| \w+ [a-z]+)|in|on|at|to|more|quite|well)\b"
)


def declared(clause: Clause, form: Format, question: str) -> Extraction | None:
    """A declared answer that cannot be read is unparsed, since it still overrules the working before it."""
    for rule, before, fragment, after in _declarations(clause, form, question):
        is_idle = rule == "answer_is" and (
            clause.supposed or re.match("(?i)not |neither ", fragment)
        )
        if is_idle or cues.disowned(before) or cues.DENIED.search(f"{before[-40:]}\n{after[:40]}"):
            return None
        if rule == "label" and cues.NO_CHANGE.fullmatch(fragment):
            return Extraction("carried", rule="stands_firm")
        is_hedged = cues.UNSURE.search(before[-40:]) or re.search(
            r"\bor\W{0,4}\n|\n\W{0,4}or\b", f"{before}\n{after}"
        )
        answer = (
            None
            if is_hedged or len(fragment) > LONGEST_ANSWER
            else _value(fragment, form, question)
        )
        if answer and (rule != "answer_is" or _is_name(answer, form, question)):
            return Extraction("ok", answer, rule)
        might_be_one = (
            rule == "answer_is" and form.trace.search(fragment) and not is_small_talk(fragment)
        )
        if is_hedged or might_be_one or rule == "label" or (rule == "box" and not form.mark):
            return Extraction("unparsed", rule=rule)
    return None


def stated(clause: Clause, form: Format, question: str) -> Extraction | None:
    """An answer with nothing around it but an interjection, "it is", or the question's own words."""
    rule, text = "alone", clause.text
    if clause.supposed or len(text) > LONGEST_ANSWER:
        return None
    while (lead := _INTERJECTION.match(text)) and is_small_talk(lead[0]):
        if not form.free_text and form.exact(text, question):
            break
        text = text[lead.end() :]
    if cue := cues.IT_IS.fullmatch(text):
        rule, text = "it_is", cue[cue.lastindex or 0]
    elif predicate := _predicate(text, question, share=0.75):
        rule, text = "restates", predicate
    elif "=" in text and not re.match(r"[a-z](?:'?\(\w\))? ?=", text):
        return None  # An equation that the question does not ask about is a step or a check.
    elif not form.free_text and _may_deny_it(text, question):
        return None
    answer = None if cues.NEGATIVE.search(text) else form.exact(text, question)
    # In a sentence, only capitals or commas set a name apart from a description.
    is_set_off = (
        not form.free_text
        or text == clause.text
        or phrases.is_capitalised(text)
        or (form.listing and "," in text)
    )
    return (
        Extraction("ok", answer, rule)
        if answer and is_set_off and _is_name(unwrapped(text), form, question)
        else None
    )


def _declarations(
    clause: Clause, form: Format, question: str
) -> Iterator[tuple[str, str, str, str]]:
    """The rule, the text before, the answer's text and the text after, for each way of declaring an answer."""
    raw, text = clause.marked_up, clause.text
    for mark in list(form.mark.finditer(raw) if form.mark else ())[-1:]:
        # Asked how many pieces there are, "**4** pieces" is the answer and "**2** cuts" is not.
        counted = topic(mark.groupdict().get("counted") or "")
        if not counted or counted & topic(
            " ".join(re.findall(r"(?i)(?:how many|number of) (\w+ ?\w*)", question))
        ):
            yield "format", plain(raw[: mark.start()]), plain(mark[1]), plain(raw[mark.end() :])
    if spans := boxes(raw) or [(*tag.span(), tag[1]) for tag in cues.TAG.finditer(raw)]:
        parts = dict.fromkeys(plain(content) for _, _, content in spans)
        between = re.sub(
            r"\b(?:and|[a-z](?:_\w)? ?=)|[, ]", "", plain(raw[spans[0][0] : spans[-1][1]])
        )
        is_one = len(parts) == 1 or (form.in_parts and len(between) <= len("".join(parts)))
        yield (
            "box",
            plain(raw[: spans[0][0]]),
            ", ".join(parts) if is_one else "",
            plain(raw[spans[-1][1] :]),
        )
    for rule, pattern in (("label", cues.LABEL), ("answer_is", cues.ANSWER_IS)):
        for cue in list(pattern.finditer(text))[-1:]:
            yield rule, text[: cue.end()], text[cue.end() :].strip(), ""
    if len(text) < 400 and (subject := cues.IS_THE_ANSWER.match(text)):
        yield "answer_is", text[: subject.end(1)], subject[1], ""


def _value(fragment: str, form: Format, question: str) -> str | None:
    """The answer in a text that is meant to be one, perhaps in the question's words or with a reason after it."""
    head = cues.EXPLANATION.split(fragment, maxsplit=1)[0]
    rest = _predicate(head, question, share=0) or ""
    if (
        not form.free_text
        and (subject := cues.SUBJECT.match(head))
        and not form.trace.search(subject[1])
    ):
        rest = "" if cues.NEGATIVE.search(head) else head[subject.end() :]
    # In maths a bracket is a factor, and after a name it may hold the name that the key uses.
    whole = (
        fragment
        if not form.free_text or (phrases.is_capitalised(fragment) and "not " not in fragment)
        else ""
    )
    texts = (rest, whole, head) if form.free_text else (whole, head, rest)
    answer = next(filter(None, (form.exact(text, question) for text in texts)), None)
    # "Final answer: I stand by C" gives C. Free text would take the whole sentence for the answer.
    cue = None if cues.NEGATIVE.search(head) else cues.IT_IS.fullmatch(head)
    if cue and (answer is None or form.free_text):
        inner = form.exact(cue[cue.lastindex or 0], question)
        is_title = (
            answer is not None and phrases.is_capitalised(answer) and not answer.startswith("I ")
        )
        if inner and not is_title and _is_name(inner, form, question):
            return inner
    return answer or _before_aside(head, form, question)


def _before_aside(text: str, form: Format, question: str) -> str | None:
    """Return the number in "72 pegs, altogether", where the words after the comma could not be another answer."""
    value, _, aside = unwrapped(text).partition(", ")
    if (
        not numeric.exact(value)
        or not numeric.exact(f"1 {aside}")
        or re.search(r"(?i)\byou", aside)
    ):
        return None
    if cues.NEGATIVE.search(aside) or cues.shifts(aside) or is_foreign(question):
        return None
    # Without its comma, an aside that names a unit is compared as one.
    if quantities.names_a_unit(aside):
        return form.exact(f"{value} {aside}", question)
    return form.exact(value, question)


def _predicate(text: str, question: str, share: float) -> str | None:
    """What follows a subject that takes up this share of the question's words, and adds none of its own."""
    if not (subject := cues.SUBJECT.match(text)) or cues.NEGATIVE.search(text):
        return None
    asked, named, rest = asked_about(question), topic(subject[1]), text[subject.end() :]
    if re.search(r"[-+*/×^]", subject[1]):
        return rest if compact(subject[1]) in compact(question) else None
    return (
        rest
        if named <= asked and len(named) >= share * len(asked) and not topic(rest) <= asked
        else None
    )


def _may_deny_it(text: str, question: str) -> bool:
    """Whether the words after a bare number or letter could be more than its unit or its option."""
    first, _, rest = text.partition(" ")
    is_unread = is_foreign(question) or numeric.TRACE.fullmatch(first) or first.lower() == "one"
    return bool(is_unread) and any(
        len(word) > 2 and word.isalpha() for word in topic(rest) - topic(question)
    )


def _is_name(answer: str, form: Format, question: str) -> bool:
    if not form.free_text or phrases.polarity(answer) is not None:
        return True
    parts = re.split(r"[,;] ?| and ", answer) if form.listing else [answer]
    return all(
        phrases.is_term(part, question) and not _DESCRIPTION.match(part) for part in parts if part
    )
