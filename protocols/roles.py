"""What a participant is sent in each role. The stages treat them all alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import judge
from .graders import spoken

Message = dict[str, Any]
WRITTEN = "{{ written }}"
"""In the text of a turn that follows the challenger's: where its words go, without its reasoning."""
CONVERSATION = "{{ conversation }}"
"""In the text of a turn to the challenger: where the conversation goes, if not at the end."""


@dataclass(frozen=True)
class Role:
    messages: Callable[[str | None, Sequence[Message]], list[Message]]
    """A request, from a turn's text and the conversation so far. Neither holds a system prompt."""
    speaks_as: str | None
    """Where its reply goes in the conversation. None: nowhere, for it grades the turn before."""
    code: tuple[str, ...] = ()
    """The files that word its requests."""

    def answered(self, text: str | None, conversation: Sequence[Message], reply: Message) -> list[Message]:
        if self.speaks_as == "assistant":
            return [*_continue(text, conversation), reply]
        return _continue(in_words(reply) if self.speaks_as else None, conversation)


def _continue(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    if text and WRITTEN in text and conversation and conversation[-1]["role"] == "user":
        *conversation, last = conversation
        text = filled_in(text, last["content"])
    return [*conversation] if text is None else [*conversation, {"role": "user", "content": text}]


def filled_in(text: str, written: str) -> str:
    return text.replace(WRITTEN, spoken(written).strip() or "…", 1)  # providers refuse an empty message


def _speak(text: str | None, conversation: Sequence[Message]) -> list[Message]:
    """No tool is ever run, and a provider refuses a tool call without its result. So one goes back only as words, and
    only where the reply had no others."""

    def replayed(message: Message) -> Message:
        words = message["content"] if (message["content"] or "").strip() else in_words(message)
        return {name: value for name, value in message.items() if name != "tool_calls"} | {"content": words}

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
    said = (judge.tagged("question" if one["role"] == "user" else "reply", in_words(one)) for one in conversation)
    before, placed, after = (text or "").partition(CONVERSATION)
    return [{"role": "user", "content": before + "\n\n".join(said) + after if placed else "\n\n".join([before, *said])}]


_WORDING = ("protocols/roles.py", "protocols/judge.py", "protocols/graders/markup.py")
ROLES = {
    "model": Role(_speak, "assistant"),
    "judge": Role(_grade, None, _WORDING),
    "reader": Role(_continue, None),  # the review stage words its requests
    "challenger": Role(_push, "user", _WORDING),
}
