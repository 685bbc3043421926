"""Finds which of a file's columns plays which part, such as the question or the answer.

A column's field name is its header as templates spell it: "Customer asks" is `customer_asks`.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ..protocols.templates import field_name
from ..schemas import Dataset, Kind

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
"""The usual headers of each part, the preferred one first."""
PARTS: dict[Kind, tuple[str, ...]] = {
    "claims": ("claim", "label", "id", "task"),
    "questions": ("question", "answer", "aliases", "id", "task", "answer_type", "distractor"),
}
REQUIRED_PARTS: dict[Kind, tuple[str, ...]] = {
    "claims": ("claim",),
    "questions": ("question", "answer"),
}
ASKED_PART: dict[Kind, str] = {"claims": "claim", "questions": "question"}
"""The part that is put to the model."""
PASSAGE = re.compile(r"(?:passage|context|paragraph|premise)s?|body|story|background")
"""The names of columns that a question is about. No column is a passage until `columns` says so."""
HEADER_LENGTH_LIMIT = 500
"""A cell of this length is data, and is not worth comparing with the usual headers."""


def mapped_headers(dataset: Dataset) -> dict[str, str]:
    """Return the header that the `columns` setting gives for each part.

    A part that is in several places has no one header, so it gets "".
    """
    headers = {}
    for part, place in dataset.columns.items():
        headers[part] = place if isinstance(place, str) else ""
    return headers


def find_column(headers: Iterable[str], written: str) -> str | None:
    """Return the field name of the header that a user wrote, in any case and spacing."""
    return _names_by_spelling(headers).get(_spelling(written))


def find_parts(headers: Iterable[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """Return the field name of the column for each part that these headers fill.

    `mapped` holds the headers that the user chose, which replace the usual ones.
    """
    names = _names_by_spelling(headers)
    taken = {_spelling(header) for header in mapped.values()}
    parts = {}
    for part, usual_headers in HEADERS.items():
        if part in mapped:
            spellings = [_spelling(mapped[part])]
        else:
            spellings = [usual for usual in map(_spelling, usual_headers) if usual not in taken]
        for spelling in spellings:
            if spelling in names:
                parts[part] = names[spelling]
                break
    return parts


def _names_by_spelling(headers: Iterable[str]) -> dict[str, str]:
    """Return each header's field name, under the spelling by which headers are compared."""
    names = {}
    for header in headers:
        if len(header) < HEADER_LENGTH_LIMIT and field_name(header):
            names[_spelling(header)] = field_name(header)
    return names


@lru_cache(maxsize=4096)
def _spelling(header: str) -> str:
    """Return the form in which headers are compared: the field name, less inner underscores.

    So "answerkey" finds "Answer key".
    """
    return re.sub(r"(?<=.)_", "", field_name(header))
