"""What a request can come to: a stored `Call`, or the reason that there is none."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ...clients.base import CallFailed, Completion
from ...conversations.requests import Request
from ...storage import Call

UNANSWERABLE = ("rejected", "refused")
"""The kinds of failure that asking again would not cure. Each is also the status of its pin."""

PromptKey = tuple[str, str]
"""The name of a model under test, and the id of a prompt in one of its conversations."""


class NoReply(NamedTuple):
    """Why a request has no reply."""

    status: str
    """The status of its pin."""
    detail: str
    """The detail of its pin, which is for the user."""
    cause_if_all_fail: str | None = None
    """The cause to stop its participant with, should that turn out to answer nothing at all."""
    is_over_budget: bool = False

    @classmethod
    def after(cls, failure: CallFailed) -> "NoReply":
        """Return the outcome of a request whose last try ended in this failure."""
        if failure.kind not in UNANSWERABLE:
            return cls("failed", str(failure))
        if not failure.advice:  # the provider itself blames the prompt
            return cls(failure.kind, failure.cause)
        cause = f"every prompt failed ({failure.cause}). {failure.advice}"
        return cls(failure.kind, failure.cause, cause_if_all_fail=cause)


OVER_BUDGET = NoReply("unsent", "not sent: it would not fit in budget_usd", is_over_budget=True)
IN_BATCH = NoReply("unsent", "waiting for a batch")
CANCELLED = NoReply("unsent", "not sent: the run was stopped")

Outcome = Call | NoReply


class Visit(NamedTuple):
    """A request that was reached in going through a tree of prompts, and its outcome."""

    request: Request
    outcome: Outcome


def paid_call(completion: Completion, **other_columns: Any) -> Call:
    """Return the row of `calls` for a reply that has just been bought, with its hash."""
    columns = {name: getattr(completion, name) for name in Completion.__slots__}
    columns["message"] = json.dumps(completion.message)
    columns["extra"] = json.dumps(completion.extra) if completion.extra else None
    call = Call(**columns, **other_columns, created_at=datetime.now(UTC))
    call.sha256 = call.digest()
    return call
