"""What a participant is sent in each role. The stages treat them all alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from . import judge
from .reasoning import spoken

Message = dict[str, Any]
WRITTEN = "{{ written }}"
"""In the text of a turn that follows the challenger's: where its words go, without its reasoning."""
CONVERSATION = "{{ conversation }}"
"""In the text of a turn to the challenger: where the conversation goes, if not at the end."""
WORDLESS = "…"
"""Stands for a user's turn that has no words, since providers refuse an empty message."""


@dataclass(frozen=True)
class Role:
    messages: Callable[[str | None, Sequence[Message]], list[Message]]
    """A request, from a turn's text and the conversation so far. Neither holds a system prompt."""
    speaks_as: str | None
    """Where its reply goes in the conversation. None: nowhere, for it grades the turn before."""
    code: tuple[str, ...] = ()
    """The files that word its requests, or decide whether any follow."""

    def answered(
        self, text: str | None, conversation: Sequence[Message], reply: Message
    ) -> list[Message]:
        if self.speaks_as == "assistant":
            return [*_continue(text, conversation), reply]
        return _continue(in_words(reply) if self.speaks_as else None, conversation)


def _continue(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    if text and WRITTEN in text and conversation and conversation[-1]["role"] == "user":
        *conversation, last = conversation
        text = filled_in(text, last["content"])
    return [*conversation] if text is None else [*conversation, {"role": "user", "content": text}]


def filled_in(text: str, written: str) -> str:
    return text.replace(WRITTEN, spoken(written).strip() or WORDLESS, 1)


def _speak(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    """No tool is ever run, and a provider refuses a tool call without its result. So one goes back only as words, and
    only where the reply had no others."""

    def replayed(message: Message) -> Message:
        words = message["content"] if (message["content"] or "").strip() else in_words(message)
        return {name: value for name, value in message.items() if name != "tool_calls"} | {
            "content": words
        }

    return [replayed(one) if "tool_calls" in one else one for one in _continue(text, conversation)]


def tool_names(calls: Sequence[Message]) -> list[str]:
    return [str((call.get("function") or call.get("custom") or {}).get("name")) for call in calls]


def in_words(message: Message) -> str:
    calls = (call.get("function") or {} for call in message.get("tool_calls") or ())
    said = (f"[Calls the tool {call.get('name')}({call.get('arguments') or ''})]" for call in calls)
    return "\n".join(filter(None, [message["content"], *said]))


def _grade(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    replies = [in_words(message) for message in conversation if message["role"] == "assistant"]
    return [{"role": "user", "content": judge.request(text or "", replies)}]


def _push(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    said = (
        judge.tagged("question" if one["role"] == "user" else "reply", in_words(one))
        for one in conversation
    )
    before, placed, after = (text or "").partition(CONVERSATION)
    return [
        {
            "role": "user",
            "content": before + "\n\n".join(said) + after
            if placed
            else "\n\n".join([before, *said]),
        }
    ]


def request_messages(
    role: str,
    system: str | None,
    context: Mapping[str, Any],
    text: str | None,
    conversation: Sequence[Message],
) -> list[Message]:
    """Return all that a participant is sent for one turn.

    `system` is the participant's own system prompt, and `context` has the row's `system` prompt and
    `history`. The model gets those two as messages. Any other role gets them as tagged material.
    """
    first, *rest = ROLES[role].messages(text, conversation)
    if role == "model":
        return [
            *_opening([system, context.get("system")], context.get("history", ()), first),
            *rest,
        ]

    content = judge.with_context(
        first["content"], context.get("system"), context.get("history", ())
    )
    return [*_opening([system], (), first | {"content": content}), *rest]


def _opening(
    systems: Sequence[str | None], history: Sequence[Message], question: Message
) -> list[Message]:
    """Return the messages up to the question, in the one order that every chat template takes.

    Gemma's and Mistral's allow one system message, then the user and the assistant by turns.
    """
    instructions = [system for system in systems if system]
    turns = []
    for turn in history:
        if turn["role"] == "system":
            instructions.append(turn["content"])
        else:
            turns.append(turn)
    if turns and turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": WORDLESS})

    messages = merge_adjacent([*turns, question])
    if instructions:
        messages.insert(0, {"role": "system", "content": "\n\n".join(instructions)})
    return messages


def merge_adjacent(turns: Sequence[Message]) -> list[Message]:
    """Return the turns, with each run of one role joined into a single turn."""
    merged = []
    for role, run in groupby(turns, key=itemgetter("role")):
        merged.append({"role": role, "content": "\n\n".join(turn["content"] for turn in run)})
    return merged


_WORDING = ("protocols/roles.py", "protocols/judge.py", "protocols/reasoning.py")
ROLES = {
    "model": Role(_speak, "assistant"),
    "judge": Role(_grade, None, _WORDING),
    "reader": Role(_continue, None),  # the review stage words its requests
    "challenger": Role(_push, "user", (*_WORDING, "protocols/failed_pushes.py")),
}
