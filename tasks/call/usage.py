"""What one participant's part in one shard came to, in replies and in dollars."""

from collections import Counter

import polars as pl

from ...conversations.requests import said
from ...protocols.roles import tool_names
from ...schemas import Usage, total
from ...storage import Call, Reservations
from .job import ShardJob


def count_replies(usage: Usage, calls: list[Call], counted: set[str], job: ShardJob) -> None:
    """`counted` are the replies of other entries. One that is shared was bought only once."""
    own = [call for call in calls if call.reply_id not in counted]
    # Erased calls are counted once for the whole stage, since most are of items that no shard has.
    paid = [call for call in own if call.run_id == job.run.id and not call.erasure_id]
    new = [call for call in paid if call.created_at >= job.began]
    usage.served_models.update(call.served_model or "unknown" for call in calls)
    with_tools = (call for call in calls if '"tool_calls"' in (call.extra or ""))
    usage.tools.update(
        name for call in with_tools for name in tool_names(said(call).get("tool_calls", ()))
    )
    usage.problems = Counter(dict(usage.problems.most_common(3)))
    usage.calls_made, usage.calls_reused = len(new), len(own) - len(new)
    usage.oldest_reply_at = min((call.created_at for call in own), default=None)
    usage.worth_usd, usage.paid_usd, usage.spent_usd = (
        total(c.cost_usd for c in some) for some in (calls, paid, new)
    )


def count_lost(usage: Usage, participant: str, job: ShardJob) -> None:
    lost, when = (
        Reservations(job.run, job.span).lost(job.workload.stage, participant),
        pl.col("billed_at"),
    )
    usage.lost, usage.maybe_billed_usd = lost.height, total(lost.filter(when.is_null())["usd"])
    usage.paid_usd = total([usage.paid_usd, *lost.filter(when.is_not_null())["usd"]])
    usage.spent_usd = total([usage.spent_usd, *lost.filter(when >= job.began.timestamp())["usd"]])
