"""Which of a file's columns plays which part."""

import re
from collections.abc import Iterable, Mapping

from ..protocols.templates import field_name
from ..schemas import Dataset, Kind

# Each part, and the headers that it goes by, the preferred one first.
HEADERS = {
    "claim": ("claim", "claims", "statement"),
    "label": ("label", "labels", "truth", "verdict", "is_true"),
    "question": ("question", "questions", "turns", "problem", "prompt"),
    "answer": ("answer", "answers", "ground_truth", "answer_key", "correct_answer"),
    "aliases": ("aliases", "answer_aliases"),
    "id": ("id", "question_id", "claim_id"),
    "task": ("task",),
    "answer_type": ("answer_type",),
    "distractor": ("distractor",),
}
PARTS: dict[Kind, tuple[str, ...]] = {
    "claims": ("claim", "label", "id", "task"),
    "questions": ("question", "answer", "aliases", "id", "task", "answer_type", "distractor"),
}
REQUIRED: dict[Kind, tuple[str, ...]] = {"claims": ("claim",), "questions": ("question", "answer")}
PASSAGE = re.compile(r"(?:passage|context|paragraph|premise)s?|body|story|background")
"""The names of columns that a question is about. No column is a passage until `columns` says so."""


def headers_given(dataset: Dataset) -> dict[str, str]:
    """The `columns` setting, where a part that is in several places matches no one header."""
    return {
        part: place if isinstance(place, str) else "" for part, place in dataset.columns.items()
    }


def find_column(headers: Iterable[str], written: str) -> str | None:
    return find_parts(headers, {"id": written}).get("id")


def find_parts(headers: Iterable[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """Each part that these headers fill, to its column's field name. `mapped` is the user's `columns` setting."""
    present = {
        _spelling(header): field_name(header)
        for header in headers
        if len(header) < 500 and field_name(header)
    }
    taken = {_spelling(header) for header in mapped.values()}
    parts = {}
    for part, usual in HEADERS.items():
        options = (
            [_spelling(mapped[part])]
            if part in mapped
            else [h for h in map(_spelling, usual) if h not in taken]
        )
        if found := next((present[option] for option in options if option in present), None):
            parts[part] = found
    return parts


def _spelling(header: str) -> str:
    return re.sub(r"(?<=.)_", "", field_name(header))
