"""One package per stage, and how their Prefect tasks are started. Only each package's task.py imports Prefect.

Dask and `serve` pickle a task by value, with every global that its body names. So a body names only functions and
classes, which are imported by name and share their module's state within a process.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Self, TypeVar
from uuid import UUID

from ..schemas import Model, StorageFault
from ..storage import EVERY_ITEM, Run, Span

if TYPE_CHECKING:
    from prefect import State, Task
    from prefect.futures import PrefectFuture

T = TypeVar("T")
S = TypeVar("S", bound="Shard")
RETRY_SECONDS = [1.0, 4.0, 16.0]
last_ended: deque[UUID | None] = deque(maxlen=1)
"""The task run that ended last. A private server must have recorded it before this process exits."""

Progress = Mapping[str, tuple[int, int]]
"""Model to the number of its prompts that are dealt with, and their total."""


@dataclass(frozen=True)
class Shard:
    """What one task works on: a range of a run's items, for some of its models. It may cross machines."""

    run: Run
    span: Span = EVERY_ITEM
    models: Sequence[Model] = ()

    def __str__(self) -> str:
        items = [] if self.span == EVERY_ITEM else [f"shard {self.span.first[:8]}"]
        return ", ".join([self.run.sweep.name, *(model.name for model in self.models), *items])


def _may_pass(task: Any, task_run: Any, state: "State") -> bool:
    return isinstance(state.data, StorageFault)


@dataclass(frozen=True)
class Runner:
    """Starts one stage's tasks: on threads of this process, or on a Dask `cluster` of `workers`."""

    stage: str = ""
    cluster: Callable[..., "PrefectFuture[Any]"] | None = None
    """Submits a task to it."""
    workers: int = 1
    redo: bool = False
    """The user asked for the stage, whether or not it was up to date."""
    may_call: bool = True
    """False for a re-score, which takes only what the cache holds."""
    on_progress: Callable[[Progress], None] = lambda progress: None
    after: Sequence[tuple[Span, "State"]] = ()
    """The tasks of the stage before. Each of ours gets an edge from those that had its items."""
    ended: list[tuple[Span, "State"]] = field(default_factory=list)

    def local(self) -> Self:
        return replace(self, cluster=None)

    def _prepared(self, task: "Task[..., T]", shard: Shard) -> tuple["Task[..., T]", list[Any]]:
        name = f"{self.stage}: {shard}"
        # Resuming relies on the lake alone, so Prefect keeps no result and hashes no argument.
        options: dict[str, Any] = {"persist_result": False, "task_run_name": lambda: name}
        options |= {"retries": len(RETRY_SECONDS), "retry_delay_seconds": RETRY_SECONDS}
        edges = [state for span, state in self.after if span.overlaps(shard.span)]
        return task.with_options(retry_condition_fn=task.retry_condition_fn or _may_pass, **options), edges

    def _result(self, shard: Shard, state: "State[T]") -> T:
        self.ended.append((shard.span, state))
        last_ended.append(state.state_details.task_run_id)
        return state.result()  # pyright: ignore[reportReturnType]

    def here(self, task: "Task[..., T]", run: Run) -> T:
        """Run a task for the whole run, beside the flow, where the user's files are."""
        prepared, edges = self._prepared(task, shard := Shard(run))
        state: Any = prepared(run, wait_for=edges, return_state=True)
        return self._result(shard, state)

    def each(
        self,
        task: "Task[..., T]",
        shards: Iterable[S],
        slots: int | None = None,
        while_waiting: Callable[[], None] = lambda: None,
        on_failure: Callable[[], None] = lambda: None,
    ) -> Iterator[T]:
        """Results as they come. A shard is drawn only when a slot is free, so a stop leaves no queue behind."""
        running: dict[PrefectFuture[T], S] = {}
        done: SimpleQueue[PrefectFuture[T]] = SimpleQueue()
        waiting = iter(shards)
        try:
            while True:
                while len(running) < (slots or 2 * self.workers) and (shard := next(waiting, None)):
                    prepared, edges = self._prepared(task, shard)
                    if self.cluster:
                        future = self.cluster(prepared, {"shard": shard}, wait_for=edges)
                    else:
                        future = prepared.submit(shard, wait_for=edges)
                    running[future] = shard
                    future.add_done_callback(done.put)
                if not running:
                    return
                while_waiting()
                with suppress(Empty):
                    (future := done.get(timeout=0.25)).wait()
                    result = self._result(running.pop(future), future.state)
                    yield result
        except BaseException:  # Ctrl-C and Prefect's cancel reach the flow's thread alone
            on_failure()
            for future in running:  # the run's lock is held until nothing writes
                future.wait()
            raise
