"""The main flows: a whole sweep, and a re-score of a stored run."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Annotated

from prefect import flow
from pydantic import Field

from ..runs.identity import choose_sweep, open_run
from ..runs.stages import STAGES, stages_between
from ..runs.status import RunFailed, Summary
from ..storage import Catalog, Lake, Run
from ..tasks.runner import Runner
from .pipeline import carry_out

StageName = Annotated[str, Field(json_schema_extra={"enum": [*STAGES]})]


@flow(name="unswayed-sweep", persist_result=False)
def sweep(
    sweep_file: str | None = None,
    lake: str | None = None,
    epoch: str = "",
    models: list[str] | None = None,
    sample: int | None = None,
    from_stage: StageName | None = None,
    until_stage: StageName | None = None,
    dask_scheduler: str | None = None,
    resume: bool = False,
) -> Summary:
    """Run a sweep, or resume it. Nothing that is already in the lake is bought again.

    Args:
        sweep_file: The sweep file's path, or the name of a shipped example. Default: the starter sweep.
        lake: A folder or an s3:// address. Default: UNSWAYED_LAKE, else ./lake.
        epoch: A new label asks every question afresh. Repeating a label resumes.
        models: Use these in place of the sweep's models: names of its entries, or LiteLLM model strings.
        sample: Items per benchmark, in place of the sweep's.
        from_stage: Redo this stage and those after it, even if they are up to date.
        until_stage: Stop after this stage.
        dask_scheduler: The address of a Dask scheduler on whose workers to run the shards.
        resume: Say that an application with no version has not changed, and continue its last run.
    """
    stages = stages_between(from_stage, until_stage)
    chosen = choose_sweep(sweep_file, models or (), sample)
    opened = Lake.open(lake, create=True)
    run = open_run(chosen, opened, epoch, resume=resume, calls="call" in stages, ingests="ingest" in stages)
    return carry_out(run, stages, Runner(redo=from_stage is not None), dask_scheduler)


@flow(name="unswayed-rescore", persist_result=False)
def rescore(run: str | None = None, lake: str | None = None) -> Summary:
    """Read and score a stored run again with today's logic. Needs no key, sweep file or dataset, and calls no model.

    Args:
        run: A run's id; or a sweep's name or an epoch, for its latest run. Default: the latest run.
        lake: A folder or an s3:// address. Default: UNSWAYED_LAKE, else ./lake.
    """
    stored = Catalog.of(Lake.open(lake)).named(run)
    return carry_out(stored, stages_between("parse", None), Runner(redo=True, may_call=False))


def run_as_flow(run: Run, stages: Sequence[str], runner: Runner, dask_scheduler: str | None) -> Summary:
    """The sweep flow, for a run that is already open."""
    token = _work.set(partial(carry_out, run, stages, runner, dask_scheduler))
    try:
        return _opened_sweep(run.id, run.lake.location, run.record.epoch, stages)
    except RunFailed as failed:
        return failed.summary
    finally:
        _work.reset(token)


# Prefect stores a flow's parameters, and Dask pickles the flow. The run may hold a secret, so it is in neither.
_work: ContextVar[Callable[[], Summary]] = ContextVar("work")


def _do_work() -> Summary:
    return _work.get()()


@flow(name=sweep.name, persist_result=False)
def _opened_sweep(run_id: str, lake: str, epoch: str, stages: Sequence[str]) -> Summary:
    return _do_work()
