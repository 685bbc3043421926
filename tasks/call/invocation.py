"""One pass of a stage that calls models: what its tasks share in the flow's process, and what is said of the result."""

import logging
import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from ...clients.pool import close_idle_pools, pool_of
from ...clients.registry import preflight
from ...schemas import Model, Sent, Sweep, Usage, total
from ...storage import Output, Reservations, Run, Span
from ...storage.reservations import paid_for_erased
from ..runner import Progress
from .budget import check_boundable
from .job import ShardResult, Workload, marker_path

log = logging.getLogger(__name__)


def check_models(sweep: Sweep, entries: Sequence[Model] | None = None) -> dict[str, Sent]:
    """Find whatever would fail every call to these participants, by default all. Returns what each will be sent."""
    check_boundable(sweep)
    return {
        model.name: preflight(model)
        for model in (sweep.participants() if entries is None else entries)
    }


def expects_calls(run: Run, stage: str, *, redo: bool) -> bool:
    """Otherwise a finished stage's requests are only being built again, and a key is needed only if one has changed."""
    earlier = run.outputs.manifest(stage)
    return redo or earlier is None or not earlier.complete


@dataclass
class Invocation:
    run: Run
    workload: Workload
    totals: dict[tuple[str, Span], int]
    """Prompts by model and shard, at most."""
    retry: bool
    stopped: dict[str, str]
    """Participants that get no more calls, with the cause."""

    def __post_init__(self) -> None:
        self.id, self.began, self.stopping = uuid.uuid4().hex, datetime.now(UTC), threading.Event()
        self.spans = self.run.spans()
        self.others = [
            entry for role, entry in self.run.sweep.roles.items() if role in self.workload.roles
        ]
        self._answered: Counter[tuple[str, Hashable]] = Counter()

    @contextmanager
    def running(self) -> Iterator[None]:
        for cache in self.run.caches():
            cache.recover(self.run.id)
        self.run.lake.put(marker_path(self.run), self.id.encode())
        try:
            with pool_of(self.id) as pool:
                self._answered = pool.answered
                yield
        except BaseException:
            stored, wanted = map(sum, zip(*self.progress().values(), strict=True))
            log.warning(
                "Stopped. At least %s of %s replies are stored.", f"{stored:,}", f"{wanted:,}"
            )
            raise
        finally:
            close_idle_pools()
            self.stop()

    def count(self, result: ShardResult) -> None:
        """A worker on another machine counted in a pool of its own."""
        for file in result.output.files:
            key = file.model or "", result.span
            self.totals[key] = file.rows or 0
            self._answered[key] = self.totals[key] - result.output.usage[key[0]].left

    def stop(self) -> None:
        self.stopping.set()
        self.run.lake.delete(marker_path(self.run))

    def groups(self) -> list[list[Model]]:
        """Models go through the shards on their own, unless they share a budget, a participant or a series."""
        sweep, by_series = self.run.sweep, defaultdict(list)
        if sweep.budget_usd is not None or self.others:
            return [sweep.models]
        for model in sweep.models:
            by_series[self.run.record.series[model.name]].append(model)
        return list(by_series.values())

    def progress(self) -> Progress:
        suffix = "" if self.workload.stage == "call" else f" ({self.workload.stage})"
        keys = {
            model.name + suffix: [(model.name, span) for span in self.spans]
            for model in self.run.sweep.models
        }
        return {
            name: (sum(self._answered[k] for k in some), sum(self.totals[k] for k in some))
            for name, some in keys.items()
        }

    def output(self, results: Sequence[ShardResult], sent: dict[str, Sent | None]) -> Output:
        output = Output.of(result.output for result in results)
        output.usage = {
            name: output.usage.get(name, Usage()).model_copy(
                update={"sent": one, "stopped": self.stopped.get(name)}
            )
            for name, one in sent.items()
        }
        addressed = (
            [*self.others, *self.run.sweep.models] if self.workload.stage == "call" else self.others
        )
        for entry in addressed:
            usage = output.usage[entry.name]
            usage.paid_usd = total([usage.paid_usd, paid_for_erased(self.run, entry.name)])
        output.cache_files = [path for cache in self.run.caches() for path in cache.files()]
        if any(result.short for result in results):
            output.budget_reached_at = sum(
                Reservations(self.run, span).spent() for span in self.spans
            )
        return output
