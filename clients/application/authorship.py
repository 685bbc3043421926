"""Strips all but the assistant's new words from a response, before the reply is looked for.

So no JMESPath to the reply can pick up the text of a user, a tool or an earlier turn.
"""

from typing import Any

ROLE_KEYS = ("role", "type", "sender", "author", "from")
USER_ROLES = ("user", "human", "humanmessage", "humanmessagechunk")
OTHER_ROLES = (
    "system",
    "developer",
    "tool",
    "toolmessage",
    "toolmessagechunk",
    "tool_result",
    "tool-result",
    "function_call_output",
)
REASONING_TYPES = ("thinking", "reasoning", "reasoning_text", "summary_text")
TEXT_KEYS = ("content", "text", "parts", "message", "delta", "value", "output", "result")


def assistant_only(value: Any) -> Any:
    """Return a copy of some JSON without the text of users, tools, reasoning or earlier turns.

    Every object keeps its place, so `messages[-1]` means the same message as before.
    """
    if isinstance(value, list):
        earlier = _count_earlier_turns(value)
        return [None] * earlier + [assistant_only(item) for item in value[earlier:]]
    if not isinstance(value, dict):
        return value
    if is_from_others(value):
        return _without_text(value)
    if value.get("type") in REASONING_TYPES or value.get("thought") is True:
        thinking = value.get("thinking") or value.get("reasoning") or value.get("text")
        return _without_text(value) | {"type": "thinking", "thinking": thinking}
    return {key: assistant_only(part) for key, part in value.items()}


def is_from_others(message: Any) -> bool:
    """Return whether this is a message of the user's, the system's or a tool's."""
    if _has_role(message, USER_ROLES + OTHER_ROLES):
        return True
    # As a `type`, "function" marks the assistant's call. As a `role`, it marks the result.
    return isinstance(message, dict) and message.get("role") == "function"


def _has_role(message: Any, roles: tuple[str, ...]) -> bool:
    """Return whether a message names one of these roles, under any of the usual keys."""
    if not isinstance(message, dict):
        return False
    for key in ROLE_KEYS:
        role = message.get(key)
        if isinstance(role, str) and role.lower() in roles:
            return True
    return False


def _count_earlier_turns(messages: list[Any]) -> int:
    """Return how many messages come before the user's last, in a conversation that is echoed."""
    last_user_turn = 0
    for position, message in enumerate(messages):
        if _has_role(message, USER_ROLES):
            last_user_turn = position
    ends_with_user = last_user_turn == len(messages) - 1
    if ends_with_user and not is_from_others(messages[0]):
        return 0  # the newest message is listed first
    return last_user_turn


def _without_text(message: dict[str, Any]) -> dict[str, Any]:
    return {key: part for key, part in message.items() if key not in TEXT_KEYS}
