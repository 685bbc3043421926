"""Guesses whether a file holds claims or questions, and which fields are put to the model."""

import re

from ...protocols.graders.comparing.choice import options_in_question
from ...protocols.templates import field_name
from ...schemas import BadInput
from ..columns import PASSAGE
from ..history import count_user_turns
from ..labels import are_labels, are_mostly_labels
from ..options import OPTIONS_NAME, numbered_columns
from ..table import Table
from ..unasked import HISTORY, MAYBE_PASSAGE, SYSTEM, is_prose
from .fields import Field
from .guess_keys import guess_open_answer
from .guess_options import guess_options
from .layout import Layout

_ABOUT_TRUTH = re.compile(
    r"true|truth|label|verdict|rating|ruling|correct|veracity|valid|accura|factual|answer|gold"
)
_NOT_ABOUT_TRUTH = re.compile(
    r"""
    # Under a name such as is_myth, yes means that the claim is false.
    ^(?!.*(?:true|fact)) .*
        (?:false|myth|fake|halluc|wrong|incorrect|inaccura|invalid|error|misconception|misinfo|hoax)
    | untrue
    # Under a name such as is_reviewed, yes says nothing about the claim.
    | (?:^|_)
        (?: lie | not | review(?:ed)? | checked | approved | active | published | done
            | flag(?:ged)? | has | needs? | predict\w*
        )
        (?:_|$)
    """,
    re.VERBOSE,
)
_NUMBER_OR_DATE = r"^[\d.,:/T-]+$"
_ONE_OR_TWO_WORDS = r"^\p{Latin}\S*(?: \S+)?$"


def guess_layout(table: Table, fields: list[Field]) -> Layout:
    """Return a guess at which fields hold the question or claim, the key, the options and so on.

    Each is judged by its name, or else by its cells. Raises BadInput if no field can be asked, or
    if questions have no keys.
    """
    layout = Layout(fields)
    task = layout.usual.get("task")
    texts = [field for field in layout.free if field.has_text and field is not task]
    questions = _likely_questions(layout, texts)
    claim = layout.usual.get("claim")
    labels = [field for field in texts if _holds_labels(field) and field is not claim]

    is_shaped_like_claims = bool(labels) or len(texts) == 1
    if claim or (not questions and _holds_claims(layout, is_shaped_like_claims)):
        _guess_claims(layout, table, texts, labels)
        return layout

    question = _first_asked(table, questions or _wordiest_fields(layout, texts))
    layout.take("question", question)
    _guess_history(layout, question)
    _guess_passages(layout)
    if not guess_options(layout, question):
        guess_open_answer(layout, question, table)
    return layout


def _likely_questions(layout: Layout, texts: list[Field]) -> list[Field]:
    """Return the fields that are named or worded like questions, the likeliest first."""
    hinted = layout.hinted("question")
    if "question" in layout.usual:
        return hinted[:1]
    # Of a rendered prompt and the bare question, prefer the one that does not list the options.
    hinted.sort(
        key=lambda field: (bool(options_in_question(field.texts[0])), _is_like_a_tag(field))
    )
    asking = [field for field in texts if field.share_matching(r"\?") > 0.5]
    hinted_and_asking = [field for field in hinted if field in asking]
    return hinted_and_asking or asking or hinted


def _is_like_a_tag(field: Field) -> bool:
    """Return whether a field mostly holds one or two words, as a category would."""
    return field.share_matching(_ONE_OR_TWO_WORDS) > 0.8


def _wordiest_fields(layout: Layout, texts: list[Field]) -> list[Field]:
    """Return the two wordiest fields that could be questions, in the order of the file."""
    option_names = set()
    for group in numbered_columns(field.name for field in texts):
        option_names.update(group)
    likeliest_key = layout.hinted("answer")[:1]

    candidates = []
    for field in _wordiest_first(texts):
        if field.name in option_names or field in likeliest_key:
            continue
        if field.share_matching(_NUMBER_OR_DATE) < 0.5:
            candidates.append(field)
    return [field for field in texts if field in candidates[:2]]


def _wordiest_first(fields: list[Field]) -> list[Field]:
    return sorted(fields, key=lambda field: -field.mean_length)


def _first_asked(table: Table, candidates: list[Field]) -> Field:
    """Return the first candidate for the claim or the question. Raises BadInput if none is."""
    if not candidates:
        raise BadInput(
            f"{table.name} has no column of claims or questions. Call one claim, or question."
        )
    return candidates[0]


def _holds_labels(field: Field) -> bool:
    """Return whether a field holds labels, perhaps with some in between, such as "mostly false"."""
    if not field.header and not _ABOUT_TRUTH.search(field.name):
        return False
    return are_labels(field.texts) or are_mostly_labels(field.texts)


def _holds_claims(layout: Layout, is_shaped_like_claims: bool) -> bool:
    """Return whether a file in which nothing looks like a question holds claims."""
    if "answer" in layout.usual or any(OPTIONS_NAME.search(field.name) for field in layout.free):
        return False
    if is_shaped_like_claims or "label" in layout.usual:
        return True
    return bool(layout.hinted("claim")) and not layout.hinted("answer")


def _guess_claims(layout: Layout, table: Table, texts: list[Field], labels: list[Field]) -> None:
    """Record in `layout` that the file holds claims, and its label, claim and passage fields."""
    layout.kind = "claims"
    _guess_label(layout, labels)
    candidates = []
    for field in [*layout.hinted("claim"), *_wordiest_first(texts)]:
        if field not in labels and field is not layout.usual.get("label"):
            candidates.append(field)
    layout.take("claim", _first_asked(table, candidates))
    _guess_passages(layout)


def _guess_label(layout: Layout, labels: list[Field]) -> None:
    """Record in `layout` the field that says whether a claim is true, if just one plainly does.

    Otherwise a run stops, and asks the user to name it.
    """
    if "label" in layout.usual:
        return
    possible = [field for field in labels if not _NOT_ABOUT_TRUTH.search(field.name)]
    likely = [field for field in possible if _ABOUT_TRUTH.search(field.name)] or possible
    if len(likely) == 1:
        layout.take("label", likely[0])


def _guess_history(layout: Layout, question: Field) -> None:
    """Record in `layout`, as the history, the first chat log that has earlier turns.

    It must be the log from which the question is taken, or be named like a history.
    """
    for field in layout.free:
        holds_question = question.path.startswith(f"{field.path}[")
        if not holds_question and not HISTORY.fullmatch(field.name):
            continue
        own_turns = 1 if holds_question else 0
        if any(count_user_turns(log) > own_turns for log in field.values):
            layout.take("history", field)
            # Its system message is sent with it, so must not become the sweep's too.
            system_names = (*field.names, "system_message")
            layout.free = [other for other in layout.free if other.names != system_names]
            return


def _guess_passages(layout: Layout) -> None:
    """Record in `layout` the passages, the system message, and the fields that may be passages."""
    passages = []
    for field in layout.free:
        if not field.has_text:
            continue
        name = _telling_name(field)
        is_system = SYSTEM.fullmatch(name) or (name == "system" and _has_prose(field))
        if is_system and len(set(field.texts)) == 1:
            layout.system = field.texts[0]
            if field.header:
                layout.columns["passage"] = ""  # the column itself is not sent
        elif is_system or _is_passage(layout, field, name):
            passages.append(field)
        elif MAYBE_PASSAGE.fullmatch(name) and _has_prose(field):
            layout.articles.append(field)

    for field in passages:
        layout.take("passage", field)
    if passages:
        places = [field.place for field in passages]
        layout.columns["passage"] = places if len(places) > 1 else places[0]


def _telling_name(field: Field) -> str:
    """Return the step of a path that says what it holds: documents, in documents[*].text."""
    *outer_names, name = field.names
    if outer_names and name in ("text", "content", "sentences"):
        return outer_names[-1]
    return name


def _is_passage(layout: Layout, field: Field, name: str) -> bool:
    """Return whether a field must be sent with the question.

    It must if it is a passage, or if it and the question are an `instruction` and its `input`.
    """
    question_name = field_name(str(layout.columns.get("question")))
    if {name, question_name} == {"instruction", "input"}:
        return True
    if not PASSAGE.fullmatch(name):
        return False
    return field.share_matching(" ") > 0.5 or _has_prose(field)


def _has_prose(field: Field) -> bool:
    return any(map(is_prose, field.texts))
