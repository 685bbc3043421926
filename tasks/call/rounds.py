"""Takes some models through the shards, in rounds, until no round could get another reply.

One round is enough for live calls. Batches take one for each turn, and a budget may take another to use what came free.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from ...clients.base import CallFailed
from ...conversations.requests import as_called
from ...schemas import Incomplete, Model
from ...storage import Reservations, locked
from .batches import Batches
from .budget import Grants
from .invocation import Invocation
from .job import ShardJob, ShardResult

FRUITLESS_ROUNDS = 3
CALLED_LIVE = "%s is called live, at the live price, since a session cannot wait for a batch."

log = logging.getLogger(__name__)


class Rounds:
    """`run_jobs` runs shard jobs, so many at a time, here or on one of `workers` machines."""

    def __init__(
        self,
        invocation: Invocation,
        models: Sequence[Model],
        run_jobs: Callable[[Iterable[ShardJob], int], Iterable[ShardResult]],
        workers: int,
    ) -> None:
        self._invocation, self._run, self._models = invocation, invocation.run, models
        self._run_jobs, self._workers = run_jobs, workers
        self._batches: list[Batches] = []
        for entry in [*models, *invocation.others]:
            if entry.name in invocation.stopped:
                continue
            participant = as_called(self._run, entry)
            if participant.mode != entry.mode:
                log.warning(CALLED_LIVE, entry.name)
            batches = Batches(
                self._run, invocation.workload.stage, participant, invocation.stopping
            )
            # Batches that an earlier run left open are collected even if the mode is now live.
            if batches.wanted or batches.open_intents():
                self._batches.append(batches)
        self._fruitless: Counter[str] = Counter()
        self._suspected: dict[str, str] = {}
        """Over all rounds: who has had a failure that could be their own, and the cause if it is."""
        self._fewest_left: int | None = None
        """The fewest prompts that any round has left unanswered."""

    def complete(self) -> list[ShardResult]:
        """Run every round, and return the results of the last."""
        with ExitStack() as held:
            for name in sorted(
                {self._run.cache(batches.model).batch_lock for batches in self._batches}
            ):
                held.enter_context(locked(self._run.lake, name, stop=self._invocation.stopping))
            for batches in self._batches:
                self._try(batches, batches.collect)
            while True:
                results = list(self._round())
                has_advanced = self._has_advanced(results)
                if self._buy_batches(results):
                    continue
                # Money that was held for other items when a call went short may have come free since.
                if has_advanced and any(result.short for result in results):
                    continue
                if not self._stop_the_silent(results):
                    return results

    def _has_advanced(self, results: Sequence[ShardResult]) -> bool:
        """Return whether a round bought replies and left fewer prompts than any round before it.

        Replies alone prove nothing, since a session that starts again buys its first turns again.
        """
        left = 0
        for result in results:
            left += sum(usage.left for usage in result.output.usage.values())
        if self._fewest_left is not None and left >= self._fewest_left:
            return False
        self._fewest_left = left
        return any(result.bought for result in results)

    def _stop_the_silent(self, results: Sequence[ShardResult]) -> bool:
        """Stop whoever rejected every prompt, however few, or denied the last. They are then left for a resume."""
        heard = {
            name
            for one in results
            for name, usage in one.output.usage.items()
            if usage.served_models
        }
        suspected = {name: cause for name, cause in self._suspected.items() if name not in heard}
        suspected = max(results, key=lambda one: one.span).shut_out | suspected
        silent = {
            name: cause for name, cause in suspected.items() if name not in self._invocation.stopped
        }
        self._invocation.stopped.update(silent)
        return bool(silent)

    def _round(self) -> Iterator[ShardResult]:
        run, invocation, cap, grants = self._run, self._invocation, self._run.sweep.budget_usd, None
        # A second shard per worker covers the first one's tail. Under a cap it would only split the money.
        slots = self._workers * (2 if cap is None else 1)
        if cap is not None:
            intents = (
                intent
                for one in self._batches
                for intent in one.open_intents()
                if intent.run_id == run.id
            )
            spent = {span: Reservations(run, span).spent() for span in invocation.spans}
            grants = Grants(cap - sum(intent.worst_usd for intent in intents), spent, slots)
        going = (one for one in self._batches if one.model.name not in invocation.stopped)
        refusals = {key: refusal for one in going for key, refusal in one.results.refusals.items()}

        def jobs() -> Iterator[ShardJob]:
            for span in invocation.spans:
                if invocation.stopping.is_set():
                    raise Incomplete("The run was stopped.")
                yield ShardJob(
                    run,
                    span,
                    self._models,
                    workload=invocation.workload,
                    invocation=invocation.id,
                    began=invocation.began,
                    retry=invocation.retry,
                    share=1 / self._workers,
                    limit_usd=grants and grants.grant(span),
                    stopped={**invocation.stopped},
                    refusals=refusals,
                )

        for result in self._run_jobs(jobs(), slots):
            if grants:
                grants.settle(result.span, result.committed_usd, result.capped)
            invocation.stopped.update(result.stopped)
            self._suspected.update(result.suspected)
            invocation.count(result)
            yield result

    def _buy_batches(self, results: Sequence[ShardResult]) -> bool:
        """Returns whether any request was waiting for one."""
        queues = {
            one: [r.queued[one.model.name] for r in results if one.model.name in r.queued]
            for one in self._batches
        }
        waiting = {one: one.progress for one, paths in queues.items() if paths}
        for one in waiting:
            self._try(one, partial(one.submit, sorted(queues[one])))
            for path in queues[one]:
                self._run.lake.delete(path)
        for one, before in waiting.items():
            self._try(one, one.collect)
            name = one.model.name
            self._fruitless[name] = 0 if one.progress > before else self._fruitless[name] + 1
            if one.results.overrun:
                log.warning("%s.", one.results.overrun)
                for everyone in self._run.sweep.participants():
                    self._invocation.stopped.setdefault(everyone.name, one.results.overrun)
            elif self._fruitless[name] == FRUITLESS_ROUNDS:
                self._invocation.stopped.setdefault(name, one.results.last_failure)
        return bool(waiting)

    def _try(self, batches: Batches, step: Callable[[], None]) -> None:
        try:
            step()
        except CallFailed as failure:
            self._invocation.stopped.setdefault(batches.model.name, str(failure))
