"""Takes a group of models through the shards, in rounds, until no round could get another reply.

One round is enough for live calls. Batches take one for each turn of the conversation, and a budget
may take another to use the money that came free.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ...clients.base import CallFailed
from ...conversations.requests import as_called
from ...schemas import Incomplete, Model
from ...storage import Reservations, Span, locked
from ..runner import Runner
from .batches import Batches
from .budget import Grants
from .invocation import Invocation
from .job import ShardJob, ShardResult
from .outcomes import NoReply, PromptKey
from .shard import call_shard
from .suspects import at_fault

log = logging.getLogger(__name__)

MOST_FRUITLESS_ROUNDS = 3
"""How many rounds in a row a participant's batches may bring nothing, before it is stopped."""
CALLED_LIVE = "%s is called live, at the live price, since a session cannot wait for a batch."


class Rounds:
    """The rounds of one group of models. In each, the `runner` starts a task for every shard."""

    def __init__(self, invocation: Invocation, models: Sequence[Model], runner: Runner) -> None:
        self._invocation = invocation
        self._run = invocation.run
        self._stops = invocation.stops
        self._models = models
        self._runner = runner
        self._batches = self._batches_to_tend()
        self._fruitless_rounds: Counter[str] = Counter()
        self._rejections: dict[str, str] = {}
        """Every shard's `rejections`, over all rounds."""
        self._unfunded_turns: dict[Span, frozenset[PromptKey]] = {}
        self._fewest_left: int | None = None
        """The fewest prompts that any round has left unanswered."""

    def complete(self) -> list[ShardResult]:
        """Run every round, and return the results of the last."""
        with self._batch_locks():
            for batches in self._batches:
                with self._stopping_on_failure(batches):
                    batches.collect()
            while True:
                results = self._run_round()
                has_advanced = self._has_advanced(results)
                if any(result.queued for result in results):
                    self._buy_batches(results)
                    continue
                # Money that other items held when a call went short may have come free since.
                if has_advanced and any(result.is_short for result in results):
                    continue
                # One more round pins a faulty participant's prompts as failed, for a resume to ask.
                if self._stop_those_at_fault(results):
                    continue
                return results

    def _run_round(self) -> list[ShardResult]:
        """Run a task for each shard, record its spending and progress, and return the results."""
        cap = self._run.sweep.budget_usd
        if cap is None:
            # A second shard for each worker keeps it busy while the first one's last calls end.
            slots = 2 * self._runner.workers
            grants = None
        else:
            slots = self._runner.workers  # a second shard would only split the money
            grants = self._grants(cap, slots)

        results = []
        for result in self._runner.each(call_shard, self._jobs(grants), slots):
            if grants:
                grants.settle(result.span, result.committed_usd, result.is_capped)
            self._invocation.record(result)
            self._rejections.update(result.rejections)
            self._unfunded_turns[result.span] = result.unfunded_turns
            results.append(result)
        return results

    def _grants(self, cap: float, slots: int) -> Grants:
        """Return the `Grants` that share out the budget for a round, less this run's open batches.

        Such a batch counts at its worst case.
        """
        in_open_batches = 0.0
        for batches in self._batches:
            for intent in batches.open_intents():
                if intent.run_id == self._run.id:
                    in_open_batches += intent.worst_usd
        spent = {span: Reservations(self._run, span).spent() for span in self._invocation.spans}
        return Grants(cap - in_open_batches, spent, slots)

    def _jobs(self, grants: Grants | None) -> Iterator[ShardJob]:
        """Yield a job for each shard, with the budget and the stopped participants of that moment.

        Each is made only as a slot comes free. Raises Incomplete if the run was cancelled.
        """
        invocation = self._invocation
        refusals: dict[str, NoReply] = {}
        for batches in self._batches:
            if batches.model.name not in self._stops:
                refusals.update(batches.results.refusals)

        for span in invocation.spans:
            if invocation.cancelled.is_set():
                raise Incomplete("The run was stopped.")
            yield ShardJob(
                run=self._run,
                span=span,
                models=self._models,
                workload=invocation.workload,
                invocation_id=invocation.id,
                began=invocation.began,
                retry_unanswerable=invocation.retry_unanswerable,
                share=1 / self._runner.workers,
                limit_usd=grants.grant(span) if grants else None,
                stops=self._stops.copy(),
                refusals=refusals,
                unfunded_turns=self._unfunded_turns.get(span, frozenset()),
            )

    def _has_advanced(self, results: Sequence[ShardResult]) -> bool:
        """Return whether a round bought replies and left the fewest prompts yet, which it notes.

        Replies alone prove nothing, since a session that starts again buys its first turns again.
        """
        left = 0
        for result in results:
            left += sum(usage.left for usage in result.output.usage.values())
        if self._fewest_left is not None and left >= self._fewest_left:
            return False
        self._fewest_left = left
        return any(result.replies_bought for result in results)

    def _stop_those_at_fault(self, results: Sequence[ShardResult]) -> bool:
        """Stop each participant that `at_fault` names, and return whether any was newly stopped.

        That is one which rejected every prompt, or denied access to its last calls.
        """
        causes = at_fault(results, self._rejections)
        newly_at_fault = [name for name in causes if name not in self._stops]
        for name in newly_at_fault:
            self._stops.stop(name, causes[name])
        return bool(newly_at_fault)

    def _batches_to_tend(self) -> list[Batches]:
        """Return the batches of each participant that is in batch mode, or has some still open."""
        invocation = self._invocation
        workload = invocation.workload
        to_tend = []
        for entry in [*self._models, *workload.role_entries(self._run.sweep)]:
            if entry.name in self._stops:
                continue
            participant = as_called(self._run, entry)
            if participant.mode != entry.mode:
                log.warning(CALLED_LIVE, entry.name)
            batches = Batches(self._run, workload.stage, participant, invocation.cancelled)
            # Batches that an earlier run left open are collected even if the mode is now live.
            if participant.mode == "batch" or batches.open_intents():
                to_tend.append(batches)
        return to_tend

    @contextmanager
    def _batch_locks(self) -> Iterator[None]:
        """Hold the lock on each participant's batches within the block, to keep other runs out.

        A fixed order prevents a deadlock.
        """
        names = {self._run.cache(batches.model).batch_lock for batches in self._batches}
        with ExitStack() as held:
            for name in sorted(names):
                held.enter_context(locked(self._run.lake, name, stop=self._invocation.cancelled))
            yield

    def _buy_batches(self, results: Sequence[ShardResult]) -> None:
        """Submit the requests that a round queued for every participant, then wait for them all."""
        progress_before = {}
        for batches in self._batches:
            name = batches.model.name
            queues = sorted(result.queued[name] for result in results if name in result.queued)
            if not queues:
                continue
            progress_before[batches] = batches.progress
            with self._stopping_on_failure(batches):
                batches.submit(queues)
            for path in queues:
                self._run.lake.delete(path)

        for batches, before in progress_before.items():
            with self._stopping_on_failure(batches):
                batches.collect()
            self._stop_unless_going_well(batches, was_fruitful=batches.progress > before)

    def _stop_unless_going_well(self, batches: Batches, *, was_fruitful: bool) -> None:
        """Stop all participants if a reply overran its cost, or one whose batches keep failing."""
        name = batches.model.name
        if was_fruitful:
            self._fruitless_rounds[name] = 0
        else:
            self._fruitless_rounds[name] += 1

        overrun = batches.results.overrun
        if overrun:
            log.warning("%s.", overrun)
            everyone = [entry.name for entry in self._run.sweep.participants()]
            self._stops.stop_all(everyone, overrun)
        elif self._fruitless_rounds[name] == MOST_FRUITLESS_ROUNDS:
            self._stops.stop(name, batches.results.last_failure)

    @contextmanager
    def _stopping_on_failure(self, batches: Batches) -> Iterator[None]:
        """Stop a participant if its batch endpoint fails within the block. The others go on."""
        try:
            yield
        except CallFailed as failure:
            self._stops.stop(batches.model.name, str(failure))
