"""What the call stage asks of one shard's task, and what it gets back. Both may cross machines."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ...clients.base import CallFailed, Completion
from ...conversations.requests import Prompt
from ...storage import Call, Output, Run, Span
from ..runner import Shard

UNANSWERABLE = ("rejected", "refused")


class NoReply(NamedTuple):
    status: str
    detail: str
    if_all_fail: str | None = None
    """What to tell the user, should the model turn out to answer nothing."""

    @classmethod
    def after(cls, failure: CallFailed) -> "NoReply":
        if failure.kind not in UNANSWERABLE:
            return cls("failed", str(failure))
        cause = f"every prompt failed ({failure.cause}). {failure.advice}"
        return cls(failure.kind, failure.cause, cause if failure.advice else None)


class Workload(NamedTuple):
    """What a stage wants answered."""

    stage: str
    table: str
    """Where its pins go."""
    roles: tuple[str, ...]
    """Those that it addresses, besides the models."""
    prompts: Callable[[Shard], Mapping[str, list[Prompt]]]
    """By model: a shard's opening prompts, with their follow-ups under them."""


@dataclass(frozen=True, kw_only=True)
class ShardJob(Shard):
    workload: Workload
    invocation: str
    """The shard goes on only while the run's marker holds this."""
    began: datetime
    retry: bool
    """Whether to try again the prompts that an earlier invocation found unanswerable."""
    share: float
    """This process's part of each participant's rate limits."""
    limit_usd: float | None
    stopped: Mapping[str, str]
    """Participants that are to get no call, with the cause."""
    refusals: Mapping[str, NoReply]
    """Call keys that a batch has shown to be unanswerable."""


@dataclass
class ShardResult:
    span: Span
    output: Output = field(default_factory=Output)
    stopped: dict[str, str] = field(default_factory=dict)
    suspected: dict[str, str] = field(default_factory=dict)
    """Participants with a failure that could be the prompt's or their own, and the cause if it is their own."""
    shut_out: dict[str, str] = field(default_factory=dict)
    queued: dict[str, str] = field(default_factory=dict)
    """Participant to the file of its requests that wait for a batch."""
    bought: int = 0
    committed_usd: float = 0.0
    capped: bool = False
    short: bool = False


def marker_path(run: Run) -> str:
    return f"runs/{run.id}/calling"


def paid_call(completion: Completion, **about: Any) -> Call:
    columns = {name: getattr(completion, name) for name in Completion.__slots__}
    columns |= {
        "message": json.dumps(completion.message),
        "extra": completion.extra and json.dumps(completion.extra),
    }
    call = Call(**columns, **about, created_at=datetime.now(UTC))
    call.sha256 = call.digest()
    return call
