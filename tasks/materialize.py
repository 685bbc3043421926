"""Writes the prompts, shard by shard."""

from prefect import task

from ..conversations.prompts import build_prompts
from ..schemas import suites
from ..schemas.validation import require
from ..storage import Output, Run
from .runner import Runner, Shard


def materialize(run: Run, runner: Runner) -> Output:
    return Output.of(runner.each(materialize_prompts, (Shard(run, span) for span in run.spans())))


@task
def materialize_prompts(shard: Shard) -> Output:
    run, span = shard.run, shard.span
    prompts = build_prompts(run, run.outputs.read(run.manifest("ingest").file(span)))
    checks = require("prompts", *suites.prompts(prompts))
    return Output(files=[run.write("prompts", prompts, span)], checks=checks)
