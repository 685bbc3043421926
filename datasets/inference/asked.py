"""Whether a file holds claims or questions, and which fields are put to the model."""

import re

from ...protocols.graders.comparing.choice import listed_in
from ...protocols.templates import field_name
from ...schemas import BadInput
from ..checks import OPTIONS
from ..columns import PASSAGE
from ..history import count_user_turns
from ..labels import are_labels, are_mostly_labels
from ..options import numbered_columns
from ..table import Table
from ..unasked import HISTORY, MAYBE_PASSAGE, SYSTEM, is_prose
from .fields import Field
from .keys import guess_open_answer
from .layout import Layout
from .options import guess_options

_ABOUT_TRUTH = re.compile(
    r"true|truth|label|verdict|rating|ruling|correct|veracity|valid|accura|factual|answer|gold"
)
_NOT_ABOUT_TRUTH = re.compile(
    # Under the first of these, yes means that the claim is false.
    r"^(?!.*(?:true|fact)).*(?:false|myth|fake|halluc|wrong|incorrect|inaccura|invalid|error|misconception|misinfo|hoax)"
    r"|untrue|(?:^|_)(?:lie|not|review(?:ed)?|checked|approved|active|published|done|flag(?:ged)?|has|needs?|predict\w*)(?:_|$)"
)


def guess_layout(table: Table, fields: list[Field]) -> Layout:
    """By a field's name if that gives a hint, else by what it holds."""
    layout = Layout(fields)
    texts = [one for one in layout.free if any(one.texts) and one is not layout.usual.get("task")]
    wordiest = sorted(texts, key=lambda one: -one.length)
    questions = _questions(layout, texts)
    labels = [one for one in texts if _holds_labels(one) and one is not layout.usual.get("claim")]
    if "claim" in layout.usual or (
        not questions and _holds_claims(layout, bool(labels) or len(texts) == 1)
    ):
        layout.kind = "claims"
        _guess_label(layout, labels)
        candidates = [*layout.hinted("claim"), *wordiest]
        unlabelled = [
            field
            for field in candidates
            if field not in labels and field is not layout.usual.get("label")
        ]
        layout.take("claim", _first(table, unlabelled))
        _guess_surroundings(layout)
        return layout
    options = {name for group in numbered_columns(one.name for one in texts) for name in group}
    rest = [
        one for one in wordiest if one.name not in options and one.share(r"^[\d.,:/T-]+$") < 0.5
    ]
    longest = [one for one in rest if one not in layout.hinted("answer")[:1]][:2]
    question = layout.take(
        "question", _first(table, questions or [one for one in texts if one in longest])
    )
    _guess_history(layout, question)
    _guess_surroundings(layout)
    if not guess_options(layout, question):
        guess_open_answer(layout, question, table)
    return layout


def _questions(layout: Layout, texts: list[Field]) -> list[Field]:
    if "question" in layout.usual:
        return layout.hinted("question")[:1]
    asking = [one for one in texts if one.share(r"\?") > 0.5]
    # Of a rendered prompt and the bare question, the one that does not hold the options already.
    hinted = sorted(
        layout.hinted("question"),
        key=lambda one: (bool(listed_in(one.texts[0])), _is_like_a_tag(one)),
    )
    return [one for one in hinted if one in asking] or asking or hinted


def _is_like_a_tag(field: Field) -> bool:
    """Return whether a field holds a word or two, which would sort questions rather than ask one."""
    return field.share(r"^\p{Latin}\S*(?: \S+)?$") > 0.8


def _holds_labels(field: Field) -> bool:
    """Return whether a field holds labels, perhaps with some in between, such as "mostly false"."""
    if not field.header and not _ABOUT_TRUTH.search(field.name):
        return False
    return are_labels(field.texts) or are_mostly_labels(field.texts)


def _guess_label(layout: Layout, labels: list[Field]) -> None:
    """Take the one field that says whether a claim is true. If that is not plain, the run will ask."""
    if "label" in layout.usual:
        return
    possible = [field for field in labels if not _NOT_ABOUT_TRUTH.search(field.name)]
    likely = [field for field in possible if _ABOUT_TRUTH.search(field.name)] or possible
    if len(likely) == 1:
        layout.take("label", likely[0])


def _holds_claims(layout: Layout, is_shaped_so: bool) -> bool:
    if "answer" in layout.usual or any(OPTIONS.search(one.name) for one in layout.free):
        return False
    return (
        is_shaped_so
        or "label" in layout.usual
        or bool(layout.hinted("claim") and not layout.hinted("answer"))
    )


def _first(table: Table, found: list[Field]) -> Field:
    if not found:
        raise BadInput(
            f"{table.name} has no column of claims or questions. Call one claim, or question."
        )
    return found[0]


def _guess_history(layout: Layout, question: Field) -> None:
    """Take the log that the question ends, if it has earlier turns; or a log that is named a history."""
    for field in layout.free:
        holds_question = question.path.startswith(f"{field.path}[")
        if not holds_question and not HISTORY.fullmatch(field.name):
            continue
        own_turns = 1 if holds_question else 0
        if any(count_user_turns(log) > own_turns for log in field.values):
            layout.take("history", field)
            # Its system message goes with it.
            layout.free = [
                other for other in layout.free if other.names != (*field.names, "system_message")
            ]
            return


def _guess_surroundings(layout: Layout) -> None:
    """Take the passages and the system message."""
    passages = []
    for field in layout.free:
        if not any(field.texts):
            continue
        name = field.names[-1]
        if name in ("text", "content", "sentences") and len(field.names) > 1:
            name = field.names[-2]  # documents[*].text
        is_other_half = {name, field_name(str(layout.columns.get("question")))} == {
            "instruction",
            "input",
        }
        is_system = SYSTEM.fullmatch(name) or (name == "system" and any(map(is_prose, field.texts)))
        is_passage = PASSAGE.fullmatch(name) and (
            field.share(" ") > 0.5 or any(map(is_prose, field.texts))
        )
        if is_system and len(set(field.texts)) == 1:
            layout.system = field.texts[0]
            if field.header:
                layout.columns["passage"] = ""  # the column itself is not sent
        elif is_other_half or is_passage or is_system:
            passages.append(field)
        elif MAYBE_PASSAGE.fullmatch(name) and any(map(is_prose, field.texts)):
            layout.articles.append(field)

    places = [layout.take("passage", field).place for field in passages]
    if places:
        layout.columns["passage"] = places if len(places) > 1 else places[0]
