"""The guesses so far about a file, and what a field's name suggests."""

import re
from typing import Any

from ...schemas import Kind
from ..columns import HEADERS, find_parts
from ..datafile import Place
from .fields import Field

# What a field for each part tends to be called, the surest first.
NAMES = {
    "question": (*HEADERS["question"], "stem", "instruction"),
    "answer": (
        *HEADERS["answer"],
        "best_answer",
        "final_answer",
        "final_decision",
        "correct",
        "gold",
        "ideal",
        "target",
        "value",
    ),
}
HINTS = {
    "question": r"question|ask|quer|prompt|inquir|enquir|input|instruction|request|^q$"
    r"|frage|pregunta|domanda|вопрос|问题",
    "claim": r"claim|statement|fact|assert|sentence|hypothesis",
    "answer": r"answer|policy|expected|correct|gold|ideal|reference|respon|reply|solution|target|output|truth|label"
    r"|decision|^(?:key|a|ans|cop|result|completion)$"
    r"|antwort|lösung|richtig|réponse|respuesta|resposta|risposta|ответ|答案",
    "wrong": r"incorrect|wrong|distract|false|misleading",
    "aliases": r"alias|accept|synonym|correct_answers",
}
NEVER_A_PART = re.compile(
    r"(?:_|^)(?:id|type|template|source|format|concept|url)$|normali[sz]ed"
    # What is about a question or an answer: question_tag, answered_by, nbr_correct_answers.
    r"|_(?:no|number|date|tags?|category|topic|theme|group|kind|intent|level|count|length|lang|language"
    r"|by|at|author|owner|team|start|end)$|^(?:n|nb|nbr|num|number_of)_"
)
NEVER_A_KEY = re.compile(
    rf"(?:_|^)(?:{HINTS['wrong']}|push|challeng|follow|note|comment|explan|rationale|reason|categor|topic|subject"
    r"|difficult|level|author|title|tag|hint|plausible|status|model(?!_answer)|predict|system|context|passage|task$|(?:choice|option)s?_label)"
)


class Layout:
    def __init__(self, fields: list[Field]) -> None:
        self.kind: Kind = "questions"
        self.columns: dict[str, Place] = {}
        self.settings: dict[str, Any] = {}
        """The dataset's others."""
        self.system: str | None = None
        """The system message that every row has."""
        self.articles: list[Field] = []
        """Columns that are passages, unless the answers are prose: then they are as likely their source."""
        by_name = {one.name: one for one in fields if one.header and any(one.texts)}
        self.usual = {part: by_name[name] for part, name in find_parts(by_name, {}).items()}
        """What a run would find with no settings."""
        self.free = [
            one
            for one in fields
            if not NEVER_A_PART.search(one.name) and self.usual.get("id") is not one
        ]
        """The fields that play no part yet."""

    def take(self, part: str, chosen: Field) -> Field:
        self.free = [one for one in self.free if one is not chosen]
        if self.usual.get(part) is not chosen:
            self.columns[part] = chosen.place
        return chosen

    def hinted(self, part: str) -> list[Field]:
        """The usual column first, then those with a usual name, then the rest."""
        names = NAMES.get(part, ())
        found = (
            self.possible_keys()
            if part == "answer"
            else [one for one in self.free if any(one.texts)]
        )
        found = [one for one in found if suggests(one, part)]
        found.sort(
            key=lambda one: names.index(one.names[-1]) if one.names[-1] in names else len(names)
        )
        return [*([self.usual[part]] if self.usual.get(part) in self.free else []), *found]

    def possible_keys(self) -> list[Field]:
        return [one for one in self.free if any(one.texts) and not NEVER_A_KEY.search(one.name)]


def suggests(field: Field, part: str) -> bool:
    return bool(re.search(HINTS[part], field.name))
