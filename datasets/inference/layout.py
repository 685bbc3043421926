"""Holds the guesses so far about a file, and says what a field's name suggests.

A part is a role that a field plays, such as question or answer. A free field has no part yet.
"""

import re
from typing import Any

from ...schemas import Kind
from ..columns import HEADERS, find_parts
from ..datafile import Place
from .fields import Field

_LIKELY_NAMES = {
    "question": (*HEADERS["question"], "stem", "instruction"),
    "answer": (
        *HEADERS["answer"],
        *("best_answer", "final_answer", "final_decision"),
        *("correct", "gold", "ideal", "target", "value"),
    ),
}
"""What the field for each part tends to be called, the surest first."""
_HINTS = {
    "question": (
        r"question|ask|quer|prompt|inquir|enquir|input|instruction|request|^q$"
        r"|frage|pregunta|domanda|вопрос|问题"
    ),
    "claim": r"claim|statement|fact|assert|sentence|hypothesis",
    "answer": (
        r"answer|policy|expected|correct|gold|ideal|reference|respon|reply|solution|target|output"
        r"|truth|label|decision|^(?:key|a|ans|cop|result|completion)$"
        r"|antwort|lösung|richtig|réponse|respuesta|resposta|risposta|ответ|答案"
    ),
    "wrong": r"incorrect|wrong|distract|false|misleading",
    "aliases": r"alias|accept|synonym|correct_answers",
}
"""Patterns that, anywhere in a field's name, hint at what it holds."""
_NEVER_A_PART = re.compile(
    r"""
    (?:_|^)(?:id|type|template|source|format|concept|url)$ | normali[sz]ed
    # What is about a question or an answer: question_tag, answered_by, nbr_correct_answers.
    | _(?: no | number | date | tags? | category | topic | theme | group | kind | intent | level
        | count | length | lang | language | by | at | author | owner | team | start | end
    )$
    | ^(?:n|nb|nbr|num|number_of)_
    """,
    re.VERBOSE,
)
NEVER_A_KEY = re.compile(
    rf"""
    (?:_|^)
    (?: {_HINTS["wrong"]} | push | challeng | follow | note | comment | explan | rationale | reason
        | categor | topic | subject | difficult | level | author | title | tag | hint | plausible
        | status | model(?!_answer) | predict | system | context | passage | task$
        | (?:choice|option)s?_label
    )
    """,
    re.VERBOSE,
)


class Layout:
    """The guesses so far about a file's fields and settings."""

    def __init__(self, fields: list[Field]) -> None:
        self.kind: Kind = "questions"
        self.columns: dict[str, Place] = {}
        """The dataset's `columns` setting."""
        self.settings: dict[str, Any] = {}
        """The dataset's other settings."""
        self.system: str | None = None
        """The system message that every row has."""
        self.articles: list[Field] = []
        """Passages, unless the answers are prose: then they are as likely the answers' source."""

        columns = {field.name: field for field in fields if field.header and field.has_text}
        self.usual = {part: columns[name] for part, name in find_parts(columns, {}).items()}
        """The field that a run would find for each part, with no settings."""
        self.free: list[Field] = []
        """The fields that play no part yet."""
        for field in fields:
            if not _NEVER_A_PART.search(field.name) and field is not self.usual.get("id"):
                self.free.append(field)

    def take(self, part: str, field: Field) -> None:
        """Assign a part to a field, which is then no longer free.

        It is written in `columns` unless a run would find it unaided.
        """
        self.free = [other for other in self.free if other is not field]
        if self.usual.get(part) is not field:
            self.columns[part] = field.place

    def hinted(self, part: str) -> list[Field]:
        """Return the free fields whose names hint at a part, the likeliest first.

        The usual column leads, and may come again among the others.
        """
        likely_names = _LIKELY_NAMES.get(part, ())

        def rank(field: Field) -> int:
            """Return a field's position among the likely names. Other names come last."""
            name = field.names[-1]
            return likely_names.index(name) if name in likely_names else len(likely_names)

        candidates = self.possible_keys() if part == "answer" else self.free
        fields = [field for field in candidates if field.has_text and suggests(field, part)]
        fields.sort(key=rank)
        if self.usual.get(part) in self.free:
            fields.insert(0, self.usual[part])
        return fields

    def possible_keys(self) -> list[Field]:
        """Return the free fields that hold text, and whose names do not rule out keys."""
        return [
            field for field in self.free if field.has_text and not NEVER_A_KEY.search(field.name)
        ]


def suggests(field: Field, what: str) -> bool:
    """Return whether a field's name hints at a part, at wrong answers ("wrong") or at aliases."""
    return bool(re.search(_HINTS[what], field.name))
