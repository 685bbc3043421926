"""Finds the participants that reject or deny every call, in cases the circuit breaker misjudges.

The breaker needs several items to fail in a row. A small run may not have so many, and a resume
may have nothing left to ask but the few prompts that always fail.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...clients.base import CallFailed
from ...clients.circuit_breaker import FAILED_ITEMS_TO_TRIP
from .job import ShardResult
from .outcomes import NoReply


class Denial(NamedTuple):
    """A call that got a 403 or a 404."""

    item_id: str
    started: float
    failure: CallFailed


class Suspects:
    """Collects one shard's failures that could be the fault of a prompt or of its participant."""

    def __init__(
        self, item_ids: Sequence[str], answered_items: Mapping[str, Collection[str]]
    ) -> None:
        """Take the shard's items in order, and by participant those that have a stored reply."""
        self.rejections: dict[str, str] = {}
        """By participant that rejected a prompt: the cause to give, if it has answered nothing."""
        self._denials: defaultdict[str, list[Denial]] = defaultdict(list)
        self._last_worked_at: defaultdict[str, float] = defaultdict(float)
        self._near_an_answer: dict[str, set[str]] = {}
        for participant, answered in answered_items.items():
            near = set()
            for position, item_id in enumerate(item_ids):
                if item_id in answered:
                    near.update(item_ids[position : position + FAILED_ITEMS_TO_TRIP + 1])
            self._near_an_answer[participant] = near

    def counts_as_failure(self, participant: str, item_id: str) -> bool:
        """Return whether a rejection of this item would count as a failure of the participant.

        It does not if the participant has a stored reply to this item, or to one just before it.
        Where the cache answers the rest, the few prompts that always fail are asked in a row.
        """
        return item_id not in self._near_an_answer[participant]

    def record_answer(self, participant: str, started: float) -> None:
        """Note that a participant answered a call which began at the time `started`."""
        self._last_worked_at[participant] = max(self._last_worked_at[participant], started)

    def record_denial(self, participant: str, denial: Denial) -> None:
        """Note that a participant denied access to a call."""
        self._denials[participant].append(denial)

    def record_no_reply(self, participant: str, outcome: NoReply) -> None:
        """Keep a rejection's cause in `rejections`, if the participant may be at fault."""
        if outcome.cause_if_all_fail:
            self.rejections[participant] = outcome.cause_if_all_fail

    def access_denied(self) -> dict[str, str]:
        """Return a cause for each participant that denied several items since its last answer.

        Two are enough.
        """
        causes = {}
        for participant, denials in self._denials.items():
            last_worked_at = self._last_worked_at[participant]
            since = [denial for denial in denials if denial.started > last_worked_at]
            if len({denial.item_id for denial in since}) > 1:
                failure = since[-1].failure
                causes[participant] = f"its last calls failed ({failure.cause}). {failure.advice}"
        return causes


def at_fault(results: Sequence[ShardResult], rejections: Mapping[str, str]) -> dict[str, str]:
    """Return the participants that rejected every prompt or denied the last few, with the cause.

    `results` are those of one round, and `rejections` are from all the rounds so far.
    """
    answered = set()
    for result in results:
        for participant, usage in result.output.usage.items():
            if usage.served_models:
                answered.add(participant)

    last_shard = max(results, key=lambda result: result.span)
    causes = dict(last_shard.access_denied)
    for participant, cause in rejections.items():
        if participant not in answered:
            causes[participant] = cause
    return causes
