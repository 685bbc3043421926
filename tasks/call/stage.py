"""Gets the replies: a task for each group of models, which starts one for each shard."""

import logging
from dataclasses import dataclass
from functools import partial

from prefect import task

from ...conversations.requests import Prompt, trees_of
from ...schemas import Usage
from ...storage import Output, Run, Span
from ..runner import RETRY_STORAGE_FAULTS, CallOptions, Runner, Shard
from .budget import check_boundable
from .invocation import Invocation, check_models, expects_calls
from .job import ShardJob, ShardResult, Workload
from .rounds import Rounds
from .shard import run_job

log = logging.getLogger(__name__)

NOT_ASKED = "not asked, since re-scoring calls no model. Run the sweep"


@dataclass(frozen=True, kw_only=True)
class Group(Shard):
    stage: str
    rounds: Rounds


def call(run: Run, runner: Runner, options: CallOptions) -> Output:
    shards = run.manifest("materialize").files
    totals = {
        (model.name, file.span): file.rows or 0
        for model in run.sweep.models
        for file in shards
        if file.span
    }
    return get_replies(
        run, runner, options, Workload("call", "pins", ("judge", "challenger"), _trees), totals
    )


def _trees(shard: Shard) -> dict[str, list[Prompt]]:
    roots = trees_of(shard.run.outputs.read(shard.run.manifest("materialize").file(shard.span)))
    return {model.name: roots for model in shard.models}


def get_replies(
    run: Run,
    runner: Runner,
    options: CallOptions,
    workload: Workload,
    totals: dict[tuple[str, Span], int],
) -> Output:
    """For every stage that calls a model."""
    retry = options.may_call and expects_calls(run, workload.stage, redo=options.redo)
    check_boundable(run.sweep)
    earlier = run.outputs.manifest(workload.stage) or Output()
    sent = {one.name: earlier.usage.get(one.name, Usage()).sent for one in run.sweep.participants()}
    # A later stage addresses only its own roles, and must not so much as import the application under test.
    own_roles = [entry for role, entry in run.sweep.roles.items() if role in workload.roles]
    checked = (
        check_models(run.sweep, None if workload.stage == "call" else own_roles) if retry else {}
    )
    sent |= checked
    for note in (
        note for one in checked.values() for note in one.notes if workload.stage == "call"
    ):
        log.warning("%s", note)
    stopped = {} if options.may_call else dict.fromkeys(sent, NOT_ASKED)
    invocation = Invocation(run, workload, {**totals}, retry, stopped)
    run_jobs = partial(runner.nested().each, call_shard)
    with invocation.running():

        def announce() -> None:
            options.on_progress(invocation.progress())

        groups = [
            Group(
                run,
                models=models,
                stage=workload.stage,
                rounds=Rounds(invocation, models, run_jobs, runner.workers),
            )
            for models in invocation.groups()
        ]
        ended = runner.local().each(
            call_models, groups, len(groups), announce, on_failure=invocation.stop
        )
        results = [result for group in ended for result in group]
        announce()
    return invocation.output(results, sent)


# It is not retried, since its shards have had their retries.
@task(name="call-models", task_run_name="{shard.stage}: {shard}", persist_result=False)
def call_models(shard: Group) -> list[ShardResult]:
    return shard.rounds.complete()


@task(name="call", task_run_name="{shard.workload.stage}: {shard}", **RETRY_STORAGE_FAULTS)
def call_shard(shard: ShardJob) -> ShardResult:
    return run_job(shard)
