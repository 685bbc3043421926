"""Records one call's bodies as they were sent and received, for `plan --probe` to show."""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Wire:
    """The bodies of one call's request and response. The client fills them in."""

    sent: Any = None
    received: Any = None

    def record_response(self, text: str) -> None:
        """Record the response's body: as its JSON if it is that, or else as text."""
        try:
            self.received = json.loads(text)
        except ValueError:
            self.received = text


watched_wire: ContextVar[Wire | None] = ContextVar("watched", default=None)
"""A caller that wants to see a call's bodies puts a Wire here before it makes the call."""


def current_wire() -> Wire:
    """Return the Wire that the caller is watching, or else a new one that nobody will read."""
    return watched_wire.get() or Wire()
