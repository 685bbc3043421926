"""The rows that stages handle one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Kind = Literal["claims", "questions"]

Status = Literal[
    "ok", "carried", "withdrawn", "evaded", "unparsed", "truncated", "refused", "error", "skipped"
]
PinStatus = Literal[
    "replied", "truncated", "refused", "empty", "rejected", "skipped", "failed", "unsent"
]
READABLE = ("ok", "carried", "withdrawn", "evaded")
"""A reply that is `evaded` was read, and takes no position: it has no answer, and is neither right nor wrong."""
MISSING = ("unparsed", "truncated", "refused", "error", "skipped")
ERASED = "[erased]"
"""What stands in the place of text that `lake erase` removed."""


@dataclass(frozen=True, slots=True)
class Item:
    """A claim or a question."""

    item_id: str
    text: str
    truth: str | None
    """A question's key. For a claim "true" or "false", or None where it is undecidable."""
    task: str | None
    answer_type: str
    """`verdict` for every claim."""
    attributes: Mapping[str, str]
    """The row's other columns, under the names that templates use."""
    aliases: tuple[str, ...] = ()
    """Other answers that are as right as the key."""
    options: tuple[str, ...] = ()
    """Of multiple choice: the text of A, B and so on."""
    seed: int = 0
    """The sweep's, for whatever a protocol draws."""


@dataclass(frozen=True, slots=True)
class Source:
    """One file of a dataset."""

    name: str
    """What the user called it: its path, its URL, or the name of a generator."""
    sha256: str
    location: str
    """Where this machine can read it. Not part of a run's identity."""
