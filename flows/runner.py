"""Runs a stage's tasks as Prefect task runs: on threads of this process, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prefect import State, Task
from prefect.futures import PrefectFuture

from ..schemas import BadInput
from ..storage import EVERY_ITEM, Run, Span
from ..tasks.runner import Result, Runner, Shard
from .hosting.server import note_ended_task

WORKER_WAIT_SECONDS = 60


class EndedTask(NamedTuple):
    """A task run that has ended: the range of items that it handled, and its final state."""

    span: Span
    state: State


@dataclass
class PrefectRunner(Runner):
    """Runs tasks as Prefect task runs, and links them in Prefect's graph.

    A task has an edge from each task of the stage before that had any of its items.
    """

    submit_to_cluster: Callable[..., PrefectFuture[Any]] | None = None
    workers: int = 1
    upstream: list[EndedTask] = field(default_factory=list)
    """The tasks of the stage before."""
    ended: list[EndedTask] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.is_cluster = self.submit_to_cluster is not None

    def begin_stage(self) -> None:
        self.upstream = self.ended
        self.ended = []

    def local(self) -> Runner:
        return replace(self, submit_to_cluster=None)

    def nested(self) -> Runner:
        return replace(self, ended=[])

    def once(self, task: Task[..., Result], run: Run) -> Result:
        state: Any = task(run, wait_for=self._edges(EVERY_ITEM), return_state=True)
        return self._record(EVERY_ITEM, state)

    def _submit(self, task: Task[..., Any], shard: Shard) -> PrefectFuture[Any]:
        """Start a task run on the cluster, or else on one of Prefect's threads."""
        edges = self._edges(shard.span)
        if self.submit_to_cluster:
            return self.submit_to_cluster(task, {"shard": shard}, wait_for=edges)
        return task.submit(shard, wait_for=edges)

    def _wait_for(self, future: PrefectFuture[Any]) -> None:
        future.wait()

    def _result(self, future: PrefectFuture[Any], shard: Shard) -> Any:
        return self._record(shard.span, future.state)

    def _edges(self, span: Span) -> list[Any]:
        """Return the states of the previous stage's tasks whose items overlap this span."""
        return [task.state for task in self.upstream if task.span.overlaps(span)]

    def _record(self, span: Span, state: State) -> Any:
        """Note that a task has ended, and return its result or raise its error."""
        self.ended.append(EndedTask(span, state))
        note_ended_task(state.state_details.task_run_id)
        return state.result()


@contextmanager
def prefect_runner(dask_scheduler: str | None) -> Iterator[PrefectRunner]:
    """Yield a runner for this flow run, on the Dask scheduler's workers if one is named."""
    if not dask_scheduler:
        yield PrefectRunner()
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise BadInput(
            'A Dask scheduler needs the `dask` extra. Install it with `pip install ".[dask]"`.'
        ) from None

    with DaskTaskRunner(address=dask_scheduler) as dask:
        try:
            dask.client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except OSError as error:
            raise BadInput(
                f"No Dask worker can be reached through {dask_scheduler}: {error}"
            ) from None
        flow_context = copy_context()

        def submit(*arguments: Any, **options: Any) -> PrefectFuture[Any]:
            """Submit a task to Dask from the flow's context."""
            # In a task's own context, Dask would pickle the parameters of the task that submits.
            return flow_context.copy().run(dask.submit, *arguments, **options)

        threads_by_worker: Any = dask.client.nthreads()
        yield PrefectRunner(submit, workers=len(threads_by_worker))
