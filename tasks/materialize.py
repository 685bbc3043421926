"""The materialize stage: builds the prompts, which are the user's turns, from the items alone."""

from prefect import task

from ..conversations.prompts import build_prompts
from ..schemas import suites
from ..schemas.validation import require
from ..storage import Output, Run
from .runner import RETRY_STORAGE_FAULTS, Runner, Shard


def materialize(run: Run, runner: Runner) -> Output:
    """Write `prompts`, in a task for each shard."""
    shards = [Shard(run, span) for span in run.spans()]
    return Output.of(runner.each(write_prompts, shards))


@task(name="materialize", task_run_name="materialize: {shard}", **RETRY_STORAGE_FAULTS)
def write_prompts(shard: Shard) -> Output:
    """Build, validate and write the prompts for one shard's items."""
    run = shard.run
    items = run.outputs.read(run.manifest("ingest").file(shard.span))
    prompts = build_prompts(run, items)
    checks = require("prompts", *suites.prompts(prompts))
    return Output(files=[run.write("prompts", prompts, shard.span)], checks=checks)
