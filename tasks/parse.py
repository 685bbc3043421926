"""Writes the readings, by model and shard."""

from dataclasses import dataclass

from prefect import task

from ..conversations.cores import read_on_every_core
from ..conversations.replies import Replies
from ..schemas import suites
from ..schemas.validation import require
from ..storage import Output, Run
from .runner import Runner, Shard


@dataclass(frozen=True)
class Part(Shard):
    among: int = 0
    """How many such parts this machine has to read. 0 on a cluster, whose workers already fill the cores."""


def parse(run: Run, runner: Runner) -> Output:
    parts = [(span, [model]) for model in run.sweep.models for span in run.spans()]
    among = 0 if runner.cluster else len(parts)
    return Output.of(runner.each(parse_replies, (Part(run, *part, among) for part in parts)))


@task
def parse_replies(shard: Part) -> Output:
    run, span, model = shard.run, shard.span, shard.models[0].name
    parsed = read_on_every_core(Replies.of(run, model, span), shard.among)
    asked = run.outputs.read(run.manifest("materialize").file(span), ["addressee", "arm"]).filter(addressee="model")
    checks = require("parsed", *suites.parsed(parsed, asked.height, asked["arm"].unique().to_list()))
    return Output(files=[run.write("parsed", parsed, span, model)], checks=checks)
