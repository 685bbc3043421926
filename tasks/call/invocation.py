"""One invocation of a stage that calls models: what its tasks share in the flow's own process.

Each command that runs the stage is a new invocation, also when it resumes the same run.
"""

import logging
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...clients.pool import ClientPool, close_idle_pools, pool_of
from ...clients.stops import Stops
from ...schemas import Model, RequestSettings, Usage, total_usd
from ...storage import Output, Reservations, Run, Span
from ...storage.reservations import paid_for_erased
from ..runner import Progress
from .cancellation import delete_marker, put_marker
from .job import ShardResult
from .workload import CALL, Workload

log = logging.getLogger(__name__)

PromptCounts = Mapping[tuple[str, Span], int]
"""A number of prompts for each model and shard."""


@dataclass(kw_only=True)
class Invocation:
    """The state of a stage while it calls models. `start_invocation` makes one."""

    id: str
    run: Run
    spans: list[Span]
    workload: Workload
    retry_unanswerable: bool
    """Whether to ask again the prompts that were rejected or refused before."""
    totals: dict[tuple[str, Span], int]
    """By model and shard: the most prompts that there can be, or once it has run, their number."""
    pool: ClientPool
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def stops(self) -> Stops:
        """The participants that get no more calls."""
        return self.pool.stops

    def groups(self) -> list[list[Model]]:
        """Return the models in groups, each of which goes through the shards at its own pace.

        Models stay together if they share a budget, another participant, or a series of replies.
        """
        sweep = self.run.sweep
        if sweep.budget_usd is not None or self.workload.role_entries(sweep):
            return [sweep.models]
        by_series = defaultdict(list)
        for model in sweep.models:
            by_series[self.run.record.series[model.name]].append(model)
        return list(by_series.values())

    def record(self, result: ShardResult) -> None:
        """Merge in a finished shard's progress, and the participants that it stopped.

        It may have run on another machine.
        """
        self.stops.merge(result.stops)
        for file in result.output.files:
            assert file.model is not None
            prompts = file.rows or 0
            left = result.output.usage[file.model].left
            self.totals[file.model, result.span] = prompts
            self.pool.answered[file.model, result.span] = prompts - left

    def progress(self) -> Progress:
        """Return for each model how many of its prompts are dealt with, and out of how many."""
        suffix = "" if self.workload == CALL else f" ({self.workload.stage})"
        progress = {}
        for model in self.run.sweep.models:
            answered = sum(self.pool.answered[model.name, span] for span in self.spans)
            prompts = sum(self.totals[model.name, span] for span in self.spans)
            progress[model.name + suffix] = (answered, prompts)
        return progress

    def cancel(self) -> None:
        """Tell every task to end, here and on other machines."""
        self.cancelled.set()
        delete_marker(self.run)

    def output(
        self, results: Sequence[ShardResult], sent: Mapping[str, RequestSettings | None]
    ) -> Output:
        """Return the stage's output: the shards' results combined, with each participant's usage.

        `sent` has, by participant, the settings that its requests carried.
        """
        run = self.run
        output = Output.of(result.output for result in results)
        usages = {}
        for name in sent:
            usages[name] = output.usage.get(name, Usage())
            usages[name].sent = sent[name]
            usages[name].stopped = self.stops.cause(name)
        for entry in self.workload.participants(run.sweep):
            usage = usages[entry.name]
            usage.paid_usd = total_usd([usage.paid_usd, paid_for_erased(run, entry.name)])
        output.usage = usages

        for cache in run.caches():
            output.cache_files += cache.files()
        if any(result.is_short for result in results):
            output.budget_reached_at = sum(Reservations(run, span).spent() for span in self.spans)
        return output


@contextmanager
def start_invocation(
    run: Run, workload: Workload, totals: PromptCounts, *, retry_unanswerable: bool
) -> Iterator[Invocation]:
    """Yield a new invocation for the block, and afterwards end its tasks and close its clients.

    It first compacts the journals that killed runs left, and writes the run's marker.
    """
    for cache in run.caches():
        cache.recover(run.id)
    invocation_id = uuid.uuid4().hex
    try:
        with pool_of(invocation_id) as pool:
            invocation = Invocation(
                id=invocation_id,
                run=run,
                spans=run.spans(),
                workload=workload,
                retry_unanswerable=retry_unanswerable,
                totals=dict(totals),
                pool=pool,
            )
            put_marker(run, invocation_id)
            try:
                yield invocation
            except BaseException:
                _say_what_is_stored(invocation.progress())
                raise
            finally:
                invocation.cancel()
    finally:
        close_idle_pools()


def _say_what_is_stored(progress: Progress) -> None:
    """Tell the user how far an interrupted stage got."""
    stored = sum(answered for answered, _ in progress.values())
    wanted = sum(prompts for _, prompts in progress.values())
    log.warning("Stopped. At least %s of %s replies are stored.", f"{stored:,}", f"{wanted:,}")
