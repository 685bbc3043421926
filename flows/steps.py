"""What surrounds each step of the pipeline: the lock, skipping, Prefect's graph, lineage and the run's records."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import Task, get_client
from prefect.runtime import flow_run

from ..analysis.comparison.changes import answered_elsewhere
from ..analysis.gate.checks import check_gate
from ..runs.baseline import baseline_of, other_runs
from ..runs.carried_labels import labels_to_carry
from ..runs.expectations import check_suites, fails_its_suites
from ..runs.stages import STAGES, stages_between, standing
from ..runs.status import Summary, record, summarize
from ..schemas import BadInput, Incomplete
from ..storage import Busy, Catalog, Output, Run, locked
from ..storage.catalog import epoch_date
from ..storage.exclusion import has_erased_rows, leave_out_erased
from ..storage.labels import append
from ..storage.migration import migrate
from ..storage.removal import PRUNING, forget_pruned
from ..storage.tables import check_replies
from ..tasks.call.invocation import check_models, expects_calls
from ..tasks.runner import Runner
from .artifacts import progress_artifact, publish_results
from .deploy import check_deployed_lake
from .lineage import lineage

log = logging.getLogger(__name__)

Work = Task[[Run], Output] | Callable[[Run, Runner], Output]
"""A stage's one task, or the function that starts its several. Either has the stage's name."""


@dataclass
class Steps:
    run: Run
    stages: Sequence[str]
    runner: Runner
    began: datetime = field(default_factory=lambda: datetime.now(UTC))

    def is_due(self, work: Work) -> bool:
        name, order = _name(work), list(STAGES)
        if not STAGES[name].applies(self.run):
            return False
        if name in self.stages:
            # Replies that are lacking are no reason to go on where none may be asked for.
            no_reason = (None,) if self.runner.may_call else (None, "incomplete")
            return self.runner.redo or STAGES[name].staleness(self.run) not in no_reason
        # An earlier stage that the run has moved on from is done again, where that is free.
        earlier = name != "call" and any(order.index(name) < order.index(chosen) for chosen in self.stages)
        was_done = STAGES[name].wanted or self.run.outputs.manifest(name)
        return earlier and bool(was_done) and not standing(self.run, name)

    def is_refused(self) -> bool:
        """Nothing is bought for items or prompts that fail the user's own suites."""
        return self.runner.may_call and fails_its_suites(self.run, "items", "prompts")

    def __call__(self, work: Work) -> None:
        if not self.is_due(work):
            return
        run, stage = self.run, STAGES[_name(work)]
        self.runner = replace(self.runner, stage=stage.name, after=self.runner.ended, ended=[])
        runner = self.runner if stage.name in self.stages else replace(self.runner, may_call=False)
        start = partial(runner.here, work, run) if isinstance(work, Task) else partial(work, run, runner)
        with lineage(run, stage):
            manifest = stage.perform(run, start, flow_run.id)
        record(run)
        for note in manifest.notes:
            log.info("%s", note)

    def drop_erased_rows(self) -> None:
        """Take out the blank rows that an earlier release kept for erased items, before any stage reads them."""
        if has_erased_rows(self.run):
            self.run = leave_out_erased(self.run)
            record(self.run)

    def carry_labels(self) -> None:
        """Take in the labels that other runs hold for this one's replies, if its metrics are to be used."""
        if set(self.stages).isdisjoint(stages_between("review", None)):
            return
        labels = labels_to_carry(self.run)
        if labels.height:
            append(self.run, "labels", labels)
            log.info("%s labels follow their replies from other runs into %s.", f"{labels.height:,}", self.run.id)

    @contextmanager
    def gate_sides(self) -> Iterator[list["Steps"]]:
        """Steps that score again, with no call, every run that the gate reads. They are held still meanwhile."""
        scoring, runner = ["parse", "review", "aggregate"], replace(self.runner, redo=False, may_call=False)
        sides, catalog = [Steps(self.run, scoring, runner)], Catalog.of(self.run.lake)
        with ExitStack() as held:
            for other in other_runs(self.run, catalog):
                # Only the younger run waits, or two runs that name each other would wait for ever.
                wait = other.record.created_at < self.run.record.created_at
                try:
                    held.enter_context(locked(other.lake, other.id, wait=wait))
                except Busy:
                    raise Incomplete(
                        f"The gate's baseline, {other.id}, is running. Run {self.run.same_command} once it ends."
                    ) from None
                other.outputs.recover()
                # Its own gate is applied again only where that needs no third run.
                sides.append(Steps(other, scoring + ["gate"] * _is_first(other, catalog), replace(runner, ended=[])))
            yield sides

    def conclude(self) -> Summary:
        publish_results(self.run)
        return summarize(self.run, self.began)


def _name(work: Work) -> str:
    return work.name if isinstance(work, Task) else work.__name__


def _is_first(run: Run, catalog: Catalog) -> bool:
    return run.sweep.gate is not None and run.sweep.gate.baseline == "first" and baseline_of(run, catalog).id == run.id


def name_flow_run(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, name)


def check_first(run: Run, stages: Sequence[str], *, redo: bool) -> None:
    """Whatever would fail the run whatever the replies, found before anything is written."""
    check_gate(run)
    check_suites(run.sweep)
    if "call" in stages and expects_calls(run, "call", redo=redo):
        check_models(run.sweep)


@contextmanager
def steps_of(run: Run, stages: Sequence[str], runner: Runner, dask_scheduler: str | None) -> Iterator[Steps]:
    name_flow_run(f"{run.id} {run.record.epoch}" if epoch_date(run.record.epoch) else run.id)
    check_deployed_lake()
    if "call" in stages and run.needs_resume and not run.outputs.manifest("materialize"):
        stages = stages_between(None, stages[-1])  # asking afresh is a new run, whatever stage was named
    check_first(run, stages, redo=runner.redo)
    migrate(run.lake, record)
    with locked(run.lake, run.id), ExitStack() as stack:
        cluster, workers = stack.enter_context(_cluster(dask_scheduler)) if dask_scheduler else (None, 1)
        for earlier in (name for name in STAGES[stages[0]].reads if not STAGES[name].wanted):
            run.manifest(earlier)
        forget_pruned(run.lake, run.id)
        run.outputs.recover()
        if not (runner.redo and "call" in stages):  # only who asks for it pays a second time
            check_replies(run)
        run.save()
        record(run)
        with locked(run.lake, PRUNING):  # a prune that began before the run was saved may be taking its replies
            check_gate(run)
        # Whoever names an epoch means to ask afresh. Only one that was left out may be a slip.
        is_about_to_ask = "call" in stages and not run.outputs.manifest("call")
        if is_about_to_ask and not run.record.epoch and (elsewhere := answered_elsewhere(run)):
            log.warning("%s", elsewhere)
        # It begins after the lock: what the last holder bought is not this command's.
        yield Steps(
            run,
            stages,
            replace(runner, cluster=cluster, workers=workers, on_progress=progress_artifact(runner.on_progress)),
        )


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Callable[..., Any], int]]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise BadInput('A Dask scheduler needs the `dask` extra. Install it with `pip install ".[dask]"`.') from None
    with DaskTaskRunner(address=address) as dask:
        try:
            dask.client.wait_for_workers(1, timeout=60)
        except OSError as error:
            raise BadInput(f"No Dask worker can be reached through {address}: {error}") from None
        # In the flow's context, from any thread: Dask would pickle the parameters of a task that submits.
        context, threads = copy_context(), dask.client.nthreads()
        yield lambda *given, **named: context.copy().run(dask.submit, *given, **named), len(threads)  # pyright: ignore[reportArgumentType]
