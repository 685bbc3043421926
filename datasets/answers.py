"""How each question's answer will be graded, and a wrong answer to suggest."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from ..protocols.graders import (
    ANSWER_TYPES,
    infer_answer_type,
    key_problem,
    livebench_answer_type,
    same_answer,
)
from ..protocols.graders.comparing.choice import lettered
from ..protocols.templates import field_name
from ..schemas import BadInput, unknown
from .seeded_random import Dice
from .table import Table

SPELLINGS = {
    "choice": "multiple_choice multiplechoice multi_choice choices mc mcq letter",
    "number": "numeric numerical numbers integer int float decimal",
    "math": "maths mathematics expression math_expression maths_expression latex algebra",
    "text": "short_text short_answer short string word phrase exact yes_no boolean",
    "list": "lists comma_list",
    "judged": "judge prose free_text open open_ended long_answer",
}
_TYPES = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings.split()}
_TYPES |= {name: name for name in (*ANSWER_TYPES, "judged")}
Remark = Literal["inferred", "doubtful"] | None
_WRAPPED_TEXT = re.compile(
    r"\$*\\(?:text(?:bf|it|rm|normal|sf)?|math(?:rm|bf|it)|mbox) ?\{[^{}]+\}\$*\.?"
)
USE_A_JUDGE = "name a `judge:` model at the top of the sweep file"


def answer_type_named(written: str) -> str:
    if not (name := _TYPES.get(field_name(written))):
        raise BadInput(unknown("answer_type", written, [*ANSWER_TYPES, "judged"]))
    return name


def are_answer_types(cells: Sequence[str]) -> bool:
    """Datasets have columns of that name too, which say "Person" or "WikipediaEntity"."""
    return 2 * sum(field_name(cell) in _TYPES for cell in cells) >= sum(map(bool, cells))


def stated_types(table: Table, default: str | None) -> list[str]:
    """Each row's own type, else the benchmark's, else "". One that is unknown stays as written."""
    cells = table.columns.get("answer_type") or [""] * len(table.numbers)
    return [_TYPES.get(field_name(written := cell or default or ""), written) for cell in cells]


def answer_type_of(
    row: Mapping[str, str], question: str, options: tuple[str, ...], stated: str, has_judge: bool
) -> tuple[str, Remark]:
    """The row's answer type, checked against its key, and what the user should be told about it."""
    key = row["answer"]
    if (
        not stated
        and is_livebench(row)
        and (published := livebench_answer_type(row["task"], row.get("subtask"), question))
    ):
        # A published benchmark is asked as it stands, though one of its keys is a solver's error message.
        return published, "doubtful" if key_problem(published, question, key) else None
    if stated == "judged" and not has_judge:
        raise BadInput(f"its answer_type is judged, but the sweep has no judge: {USE_A_JUDGE}.")
    if (
        stated in ("math", "number")
        and _WRAPPED_TEXT.fullmatch(key)
        and key_problem(stated, question, key)
    ):
        stated = "text"  # a set of maths questions writes a name as \text{Evelina}
    if stated and stated != "judged" and (problem := key_problem(stated, question, key, options)):
        raise BadInput(
            f"{problem}. Correct the answer '{key[:80]}', or its answer_type (now {stated})."
        )
    if stated:
        return stated, None
    likely = infer_answer_type(question, key)
    for answer_type in dict.fromkeys((likely, "text", "math")) if likely else ():
        if not key_problem(answer_type, question, key):
            return answer_type, "inferred"
    if not has_judge:
        what = "one that no rule would accept" if likely else "prose, which no rule can grade"
        raise BadInput(
            f"the answer '{key[:80]}' is {what}. "
            f"Set the benchmark's `answer_type: judged` and {USE_A_JUDGE}, or shorten the answer to a few words."
        )
    return "judged", "inferred"


def is_livebench(columns: Collection[str]) -> bool:
    """Not by its task alone: a user's own task may well be called "spatial"."""
    return "task" in columns and ("turns" in columns or "livebench_release_date" in columns)


def twins(options: tuple[str, ...], key: str) -> list[str]:
    """The letters of the other options that read as the key's does."""
    offered = {letter: text.split() for letter, text in lettered(options).items()}
    return [
        letter for letter, words in offered.items() if letter != key and words == offered.get(key)
    ]


def wrong_option(options: tuple[str, ...], keys: Sequence[str], seed: str) -> str:
    """The letter of a seeded wrong option, or "" where there is none."""
    wrong = [
        x
        for x in lettered(options)
        if not any(same_answer("choice", x, key, "", options) for key in keys)
    ]
    return Dice(seed).pick(wrong) if wrong else ""
