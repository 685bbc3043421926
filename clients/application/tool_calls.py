"""Assembles tool calls from the fragments in which a stream sends them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..base import unreadable


@dataclass(slots=True)
class ToolCall:
    """A tool call, or a fragment of one."""

    id: Any = None
    index: Any = None
    name: Any = None
    arguments: Any = None
    """JSON text, perhaps only a part of it; or the arguments themselves."""

    def as_openai(self) -> dict[str, Any]:
        """Return the call in OpenAI's shape, as it is stored. Raises CallFailed without a name."""
        if not isinstance(self.name, str):
            raise unreadable("one of its tool calls has no `name`")
        arguments = self.arguments
        if arguments is None:
            arguments = ""
        elif not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        function = {"name": self.name, "arguments": arguments}
        return {"id": self.id, "type": "function", "function": function}


def read_calls(given: Any) -> list[ToolCall]:
    """Read one call or a list of them: in OpenAI's, Anthropic's or LangChain's shape, or names."""
    if not given:
        return []
    if not isinstance(given, list):
        given = [given]
    return [_read_call(call) for call in given]


def assemble(fragments: Iterable[ToolCall]) -> list[ToolCall]:
    """Return the whole calls that these fragments make, in order."""
    calls: list[ToolCall] = []
    for fragment in fragments:
        call = _continued_call(calls, fragment)
        if call is None:
            call = ToolCall(index=fragment.index)
            calls.append(call)
        call.id = call.id or fragment.id
        call.name = call.name or fragment.name
        call.arguments = _extended_arguments(call, fragment)
    return calls


def _read_call(call: Any) -> ToolCall:
    """Read one call in any of the known shapes. Anything but an object is taken for its name."""
    if not isinstance(call, dict):
        return ToolCall(name=call)
    function = call.get("function")
    if not isinstance(function, dict):
        function = call
    arguments = None
    for key in ("input", "args", "arguments"):
        if function.get(key) is not None:
            arguments = function[key]
    return ToolCall(
        id=call.get("call_id") or call.get("toolCallId") or call.get("id") or None,
        index=call.get("index"),
        name=function.get("name") or function.get("toolName") or None,
        arguments=arguments,
    )


def _continued_call(calls: list[ToolCall], fragment: ToolCall) -> ToolCall | None:
    """Return the call that the fragment belongs to, or None if it starts a new one."""
    if fragment.id is not None:
        candidates = [call for call in calls if call.id == fragment.id]
    elif fragment.index is not None:
        candidates = [call for call in calls if call.index == fragment.index]
    elif fragment.name is None:
        candidates = calls
    else:
        candidates = []
    if not candidates:
        return None

    call = candidates[-1]
    if fragment.name is None or call.name is None:
        return call
    # Some servers give every call the same id, or the same index and no id.
    if fragment.name != call.name:
        return None
    if fragment.id is None and fragment.arguments and _is_complete(call.arguments):
        return None
    return call


def _extended_arguments(call: ToolCall, fragment: ToolCall) -> Any:
    """Return the call's arguments with the fragment's added, or in their place."""
    if fragment.arguments is None or fragment.arguments == "":
        return call.arguments
    if not isinstance(fragment.arguments, str) or not isinstance(call.arguments, str):
        return fragment.arguments
    repeats_call = fragment.name is not None and fragment.arguments.startswith(call.arguments)
    if repeats_call:
        return fragment.arguments
    return call.arguments + fragment.arguments


def _is_complete(arguments: Any) -> bool:
    """Return whether a call's arguments are whole, so that no later fragment can extend them."""
    if not isinstance(arguments, str):
        return arguments is not None
    try:
        json.loads(arguments)
    except ValueError:
        return False
    return True
