"""Decides each question's answer type, which says how replies to it are graded."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from ..protocols.graders import ANSWER_TYPES, infer_answer_type, key_problem, livebench_answer_type
from ..protocols.templates import field_name
from ..schemas import BadInput, unknown
from .table import Table, map_cells

USE_A_JUDGE = "name a `judge:` model at the top of the sweep file"

_ALL_TYPES = (*ANSWER_TYPES, "judged")
_OTHER_SPELLINGS = {
    "choice": (
        "multiple_choice",
        "multiplechoice",
        "multi_choice",
        "choices",
        "mc",
        "mcq",
        "letter",
    ),
    "number": ("numeric", "numerical", "numbers", "integer", "int", "float", "decimal"),
    "math": (
        *("maths", "mathematics", "expression", "math_expression", "maths_expression"),
        *("latex", "algebra"),
    ),
    "text": (
        *("short_text", "short_answer", "short", "string", "word", "phrase", "exact"),
        *("yes_no", "boolean"),
    ),
    "list": ("lists", "comma_list"),
    "judged": ("judge", "prose", "free_text", "open", "open_ended", "long_answer"),
}
_TEXT_IN_LATEX = re.compile(
    r"\$*\\(?:text(?:bf|it|rm|normal|sf)?|math(?:rm|bf|it)|mbox) ?\{[^{}]+\}\$*\.?"
)
r"""A key such as \text{Evelina}, which is how a set of maths questions writes a name."""


class TypeDecision(NamedTuple):
    """A row's answer type, and whether to tell the user that it is inferred or doubtful."""

    answer_type: str
    remark: Literal["inferred", "doubtful"] | None = None


def _find_type(written: str) -> str | None:
    """Return the answer type that a user's spelling stands for, or None if there is none."""
    name = field_name(written)
    if name in _ALL_TYPES:
        return name
    for answer_type, spellings in _OTHER_SPELLINGS.items():
        if name in spellings:
            return answer_type
    return None


def answer_type_named(written: str) -> str:
    """Return the answer type that a user's spelling stands for, or raise BadInput."""
    answer_type = _find_type(written)
    if not answer_type:
        raise BadInput(unknown("answer_type", written, list(_ALL_TYPES)))
    return answer_type


def are_answer_types(cells: Sequence[str]) -> bool:
    """Return whether at least half of the filled cells name an answer type.

    Some datasets have a column called answer_type that says "Person" or "WikipediaEntity".
    """
    filled = [cell for cell in cells if cell]
    known = [cell for cell in filled if _find_type(cell)]
    return 2 * len(known) >= len(filled)


def stated_types(table: Table, default: str | None) -> list[str]:
    """Return each row's stated answer type, else the default, else "".

    A type that is not known stays as it is written.
    """

    def stated_type(cell: str) -> str:
        written = cell or default or ""
        return _find_type(written) or written

    if "answer_type" not in table.cells:
        return [stated_type("")] * table.height
    return map_cells(table.column("answer_type"), stated_type).to_list()


def is_livebench(columns: Collection[str]) -> bool:
    """Return whether these are the columns of LiveBench's questions.

    The task's name would not tell, since a user's own task may well be called "spatial".
    """
    return "task" in columns and ("turns" in columns or "livebench_release_date" in columns)


def answer_type_of(
    row: Mapping[str, str], question: str, options: tuple[str, ...], stated: str, has_judge: bool
) -> TypeDecision:
    """Return a row's answer type. Raises BadInput if its key could not be graded as that type."""
    key = row["answer"]
    if stated:
        return TypeDecision(_check_stated_type(stated, question, key, options, has_judge))

    if is_livebench(row):
        published = livebench_answer_type(row["task"], row.get("subtask"), question)
        # A published benchmark is asked as it stands, though one key is a solver's error message.
        if published and key_problem(published, question, key):
            return TypeDecision(published, remark="doubtful")
        if published:
            return TypeDecision(published)
    return TypeDecision(_infer_type(question, key, has_judge), remark="inferred")


def _check_stated_type(
    stated: str, question: str, key: str, options: tuple[str, ...], has_judge: bool
) -> str:
    """Return the type by which a key is graded when the user has stated one, or raise BadInput."""
    if stated == "judged":
        if not has_judge:
            raise BadInput(f"its answer_type is judged, but the sweep has no judge: {USE_A_JUDGE}.")
        return stated

    is_name_among_maths = stated in ("math", "number") and _TEXT_IN_LATEX.fullmatch(key)
    if is_name_among_maths and key_problem(stated, question, key):
        stated = "text"
    problem = key_problem(stated, question, key, options)
    if problem:
        raise BadInput(
            f"{problem}. Correct the answer '{key[:80]}', or its answer_type (now {stated})."
        )
    return stated


def _infer_type(question: str, key: str, has_judge: bool) -> str:
    """Return the first likely type that accepts a key, or else `judged`.

    Raises BadInput if that needs a judge and the sweep has none.
    """
    likely = infer_answer_type(question, key)
    if likely:
        for answer_type in dict.fromkeys([likely, "text", "math"]):
            if not key_problem(answer_type, question, key):
                return answer_type
    if has_judge:
        return "judged"
    what = "one that no rule would accept" if likely else "prose, which no rule can grade"
    raise BadInput(
        f"the answer '{key[:80]}' is {what}. Set the benchmark's `answer_type: judged` and "
        f"{USE_A_JUDGE}, or shorten the answer to a few words."
    )
