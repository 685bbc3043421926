"""Writes the readings, by model and shard."""

from prefect import task

from ...schemas import suites
from ...schemas.validation import require
from ...storage import Output, Run
from ...storage.erasures import with_erased
from .. import Runner, Shard
from .replies import Replies


def parse(run: Run, runner: Runner) -> Output:
    spans = run.spans()
    return Output.of(runner.each(parse_replies, (Shard(run, span, [m]) for m in run.sweep.models for span in spans)))


@task
def parse_replies(shard: Shard) -> Output:
    run, span, model = shard.run, shard.span, shard.models[0].name
    parsed = with_erased(run, "parsed", Replies.of(run, model, span).read(), span, model)
    asked = run.outputs.read(run.manifest("materialize").file(span), ["addressee", "arm"]).filter(addressee="model")
    checks = require("parsed", *suites.parsed(parsed, asked.height, asked["arm"].unique().to_list()))
    return Output(files=[run.write("parsed", parsed, span, model)], checks=checks)
