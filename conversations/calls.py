"""What a conversation takes from a call: the reply's message, and whether to go on from it."""

import json
from typing import NamedTuple

from ..clients.base import Completion, Message
from ..schemas import ERASED
from ..storage import Call


class CallEnding(NamedTuple):
    """How a call ended, as its pin records it."""

    status: str
    """A `PinStatus`. A conversation goes on only from `replied`, whatever the text is read as."""
    detail: str | None


_REPLIED = CallEnding(status="replied", detail=None)


def message_of(call: Call | Completion) -> Message:
    """Return a reply's message, with its tool calls if it made any.

    A run always passes the stored `Call`, so that a resume builds the same call keys.
    """
    if isinstance(call, Call):
        message = json.loads(call.message)
        extra = json.loads(call.extra or "{}")
    else:
        message = dict(call.message)
        extra = call.extra or {}
    tool_calls = extra.get("tool_calls")
    if tool_calls:
        message["tool_calls"] = tool_calls
    return message


def ending_of(call: Call | Completion) -> CallEnding:
    """Return how a call ended: `replied`, or the status and detail that say why it did not."""
    message = message_of(call)
    if isinstance(call, Call) and call.erasure_id:
        return CallEnding(status="skipped", detail=ERASED)
    if call.finish_reason == "length":
        return CallEnding(status="truncated", detail="cut off at the token limit; raise max_tokens")
    if call.finish_reason == "content_filter" or message.get("refusal"):
        return CallEnding(
            status="refused", detail="refused by the model or filtered by the provider"
        )
    has_text = bool((message.get("content") or "").strip())
    if not has_text and "tool_calls" not in message:
        return CallEnding(status="empty", detail="the reply is empty")
    return _REPLIED
