"""The argument and the result of one shard's task in the call stage. Both may cross machines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ...clients.stops import Stops
from ...storage import Output, Span
from ..runner import Shard
from .outcomes import NoReply, PromptKey
from .workload import Workload


@dataclass(frozen=True, kw_only=True)
class ShardJob(Shard):
    """The argument of a shard's task, for a group of models in one pass over the shards.

    Such a pass is a round.
    """

    workload: Workload
    invocation_id: str
    began: datetime
    """When the invocation began. A reply that the run bought since then is this command's."""
    retry_unanswerable: bool
    """Whether to ask again the prompts that were rejected or refused before."""
    share: float
    """This process's part of each participant's rate limits."""
    limit_usd: float | None
    """The most that the shard may have spent by its end, or None if the run has no budget."""
    stops: Stops
    refusals: Mapping[str, NoReply]
    """By call key: the requests that a batch has shown to be unanswerable."""
    unfunded_turns: frozenset[PromptKey]
    """What the shard's result gave under this name in the round before."""


@dataclass(kw_only=True)
class ShardResult:
    """What one shard's task wrote and spent, and what the next round needs to know."""

    span: Span
    output: Output
    replies_bought: int = 0
    queued: dict[str, str] = field(default_factory=dict)
    """By participant: the path of the file of its requests that wait for a batch."""

    stops: Stops = field(default_factory=Stops)
    rejections: dict[str, str] = field(default_factory=dict)
    """By participant that rejected a prompt: the cause to give, if it has answered nothing."""
    access_denied: dict[str, str] = field(default_factory=dict)
    """By participant whose last calls in this shard were all denied: the cause to give."""

    committed_usd: float = 0.0
    """Under a budget: what the shard has spent over all resumes, or still holds for a batch."""
    is_capped: bool = False
    """Whether an item did not fit in the budget."""
    is_short: bool = False
    """Whether some call was not sent for want of money."""
    unfunded_turns: frozenset[PromptKey] = frozenset()
    """The turns of sessions that were not sent for want of money. A pin says so only in words."""
