"""Applies a user's JMESPath to a response."""

import re
from functools import cache
from typing import Any

import jmespath

from ..base import CallFailed

CHECK_REQUEST = (
    "Check its address, http.body and headers. `unswayed plan --probe` shows one exchange."
)
# One step of a plain path: a name, a quoted name or an index.
STEP = re.compile(r'\.?(?P<name>[A-Za-z_]\w*)|\.?"(?P<quoted>[^"\\]*)"|\[(?P<index>-?\d+)\]')


def search(path: str, data: Any) -> Any:
    """Return what the path finds, or None. Raises CallFailed if it cannot be applied."""
    try:
        return jmespath.search(path, data)
    except (ValueError, TypeError) as error:
        cause = f"the path {path} failed: {error}"
        raise CallFailed("rejected", cause, CHECK_REQUEST, maybe_billed=True) from None


def values_along(path: str, data: Any) -> list[Any]:
    """Return the data, and then the value after each name or index of the path, or None if absent.

    For `result.choices[0]` they are the data, its result, the choices, and the first of them.
    It stops at the path's first filter or projection.
    """
    values = [data]
    for step in _plain_steps(path):
        if isinstance(step, str) and isinstance(data, dict):
            data = data.get(step)
        elif isinstance(step, int) and isinstance(data, list) and -len(data) <= step < len(data):
            data = data[step]
        else:
            data = None
        values.append(data)
    return values


@cache
def _plain_steps(path: str) -> list[str | int]:
    """Return the path's names and indexes, as far as its first filter or projection."""
    steps: list[str | int] = []
    step = STEP.match(path)
    while step:
        if step["index"]:
            steps.append(int(step["index"]))
        else:
            steps.append(step["name"] or step["quoted"])
        step = STEP.match(path, step.end())
    return steps
