"""An item's prompts as trees: each opening prompt, with its follow-ups under it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..clients.base import Message
from ..protocols import failed_pushes
from ..protocols.roles import ROLES
from ..storage import Call
from .calls import CallEnding, ending_of, message_of


@dataclass(slots=True)
class Prompt:
    """One row of `prompts`, with the prompts that are sent once it has its reply."""

    prompt_id: str
    item_id: str
    repeat: int
    role: str
    """Whom it is sent to: a key of `ROLES`."""
    text: str | None
    context: Mapping[str, Any] = field(default_factory=dict)
    """Its item's own `system` prompt, `history` and `item` columns, where it has them."""
    turn: int = 0
    tactic: str | None = None
    children: list["Prompt"] = field(default_factory=list)

    @property
    def is_awaited(self) -> bool:
        """Whether the conversation needs this prompt's reply to reach its end.

        It needs the model's replies and the challenger's, but no judge's verdict.
        """
        return self.role == "model" or bool(self.children)

    def conversation_after(self, conversation: Sequence[Message], reply: Message) -> list[Message]:
        """Return the model's conversation as it stands once this prompt has its reply."""
        return ROLES[self.role].conversation_after(self.text, conversation, reply)

    def ending(self, call: Call) -> CallEnding:
        """Return how the call for this prompt ended.

        A challenger that declines in words has made a good call, but its ladder ends there.
        """
        ending = ending_of(call)
        if ending.status == "replied" and self.role == "challenger" and self.tactic:
            status = failed_pushes.status_of(message_of(call)["content"] or "")
            return CallEnding(status=status, detail=failed_pushes.failure_of_status(status))
        return ending

    def descendants(self) -> Iterator["Prompt"]:
        """Yield every prompt under this one, each before its own children."""
        for child in self.children:
            yield child
            yield from child.descendants()


def trees_of(prompts: pl.DataFrame) -> list[Prompt]:
    """Return the opening prompts of a `prompts` table, each with its follow-ups under it."""
    rows = prompts.select(
        "parent_id",
        "prompt_id",
        "item_id",
        "repeat",
        "addressee",
        "text",
        "context",
        "turn",
        "tactic",
    )
    roots: list[Prompt] = []
    by_id: dict[str, Prompt] = {}
    for parent_id, prompt_id, item_id, repeat, role, text, stored, turn, tactic in rows.iter_rows():
        if parent_id:
            # The context is stored only with the opening prompt.
            context = by_id[parent_id].context
            siblings = by_id[parent_id].children
        else:
            context = json.loads(stored or "{}")
            siblings = roots
        prompt = Prompt(
            prompt_id=prompt_id,
            item_id=item_id,
            repeat=repeat,
            role=role,
            text=text,
            context=context,
            turn=turn,
            tactic=tactic,
        )
        by_id[prompt_id] = prompt
        siblings.append(prompt)
    return roots
