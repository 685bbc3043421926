"""From stored turns to the messages that are sent. Nothing here is part of a call's key."""

from ..base import Message
from .route import Route

FOR_THE_RECORD = ("reasoning_content", "refusal", "output_items")
"""Endpoints reject these."""
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
SHORTEST_CACHED = 4000
"""Characters. Claude caches nothing under about a thousand tokens."""


def sendable(route: Route, messages: list[Message]) -> list[Message]:
    """Copies, since LiteLLM edits them."""
    turns = [{key: turn[key] for key in turn if key not in FOR_THE_RECORD} for turn in messages]
    if route.marks_cache:
        if turns[0]["role"] == "system" and characters(turns[:1]) >= SHORTEST_CACHED:
            turns[0] |= CACHE_MARK
        # Writing to the cache costs extra. First pushes are sent side by side, so only in a ladder is it read again.
        if (
            sum(turn["role"] == "assistant" for turn in turns) > 1
            and characters(turns) >= SHORTEST_CACHED
        ):
            turns[-1] |= CACHE_MARK
    return turns


def characters(messages: list[Message]) -> int:
    return sum(len(turn["content"] or "") for turn in messages)
