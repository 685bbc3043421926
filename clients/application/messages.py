"""Reads the assistant's messages out of an application's JSON response or return value."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..base import CallFailed, unreadable
from .authorship import is_from_others
from .joining import join_parts
from .tool_calls import ToolCall, read_calls

SHAPES = (
    "A reply is text, a message with `content` and `tool_calls`, a list of such messages or of "
    "typed parts, or an SDK's whole response"
)
TEXT_KEYS = ("content", "parts", "text")
MESSAGE_KEYS = {
    *TEXT_KEYS,
    "tool_calls",
    "function_call",
    "refusal",
    "reasoning_content",
    "reasoning",
}
TOOL_PART_TYPES = ("tool_use", "function_call", "tool_call", "tool-call", "dynamic-tool")
KEYS_QUOTED = 12


@dataclass(slots=True)
class AssistantMessage:
    """A message of the assistant's, or the piece of one that a streamed event holds."""

    text: str | None = None
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)


def read_messages(value: Any) -> list[AssistantMessage]:
    """Return the assistant's messages in a value. Raises CallFailed if it has no known shape."""
    if not isinstance(value, list):
        return _read_message(value)
    if value and all(_is_part(item) for item in value):
        return [_read_parts(value)]
    messages = []
    for item in value:
        if isinstance(item, list):
            # ["Final answer: 21", ["doc1"]] is a text and its sources.
            if not all(_is_part(part) for part in item):
                raise wrong_shape("a list within a list")
            messages.append(_read_parts(item))
        else:
            messages += _read_message(item)
    return messages


def wrong_shape(what: str) -> CallFailed:
    """Return the failure for a value that is no reply. It names the shapes that are."""
    return unreadable(f"it is {what}. {SHAPES}")


def _read_message(value: Any) -> list[AssistantMessage]:
    """Return a value as one message of the assistant's, or as none if it is someone else's."""
    if value is None or is_from_others(value):
        return []
    if isinstance(value, str):
        return [AssistantMessage(text=value)]
    if not isinstance(value, dict):
        return [AssistantMessage(text=json.dumps(value))]
    if _is_part(value) and ("text" in value or "thinking" in value or _tool_call_in(value)):
        return [_read_parts([value])]
    if isinstance(value.get("message"), dict) and not value.keys() & MESSAGE_KEYS:
        return _read_message(value["message"])  # one of a chat completion's choices
    if not value.keys() & MESSAGE_KEYS and value.keys() - {"role"}:
        keys = ", ".join(list(value)[:KEYS_QUOTED])
        raise wrong_shape(f"an object with neither `content` nor `tool_calls`, but {keys}")

    message = _read_content(value)
    calls = value.get("tool_call_chunks") or value.get("tool_calls") or value.get("function_call")
    if calls:
        message.tool_calls = read_calls(calls)
    return [message]


def _read_content(message: dict[str, Any]) -> AssistantMessage:
    """Read a message's text from the first of the usual keys that has any."""
    content = None
    for key in TEXT_KEYS:
        if content is None or (content == "" and message.get(key)):
            content = message.get(key)
    if content is None or content is False:  # a filter in the path gives False
        return AssistantMessage()
    if isinstance(content, list):
        return _read_parts(content)
    if isinstance(content, dict):
        if "text" not in content and "parts" not in content:
            raise wrong_shape("a message whose `content` is an object")
        return _read_content(content)
    if isinstance(content, str):
        return AssistantMessage(text=content)
    return AssistantMessage(text=json.dumps(content))


def _is_part(value: Any) -> bool:
    """Return whether this is a part of a message, such as {"type": "text", "text": "Hi"}."""
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return False
    return not value.keys() & {"role", "content", "parts", "tool_calls"}


def _read_parts(parts: list[Any]) -> AssistantMessage:
    """Read a list of parts as one message. Images, sources and the like are left out."""
    message = AssistantMessage()
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        elif not isinstance(part, dict):
            raise wrong_shape("a message with a part that is neither text nor an object")
        elif part.get("type") == "thinking":
            if isinstance(part.get("thinking"), str):
                message.reasoning += part["thinking"]
        elif _tool_call_in(part):
            message.tool_calls += read_calls(_tool_call_in(part))
        elif isinstance(part.get("text"), str):
            texts.append(part["text"])
        elif "text" in part or "type" not in part:
            raise wrong_shape("a message with a part that has no text")
    message.text = join_parts(texts)
    return message


def _tool_call_in(part: dict[str, Any]) -> Any:
    """Return the tool call that a part of a message holds, or None."""
    kind = str(part.get("type"))
    if kind in TOOL_PART_TYPES:
        return part
    if kind == "tool-invocation":
        return part.get("toolInvocation")
    if kind.startswith("tool-") and "state" in part:  # the AI SDK's {"type": "tool-look_up"}
        return part | {"name": kind.removeprefix("tool-")}
    return None
