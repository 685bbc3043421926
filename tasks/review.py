"""Gets the reader's verdicts through the call stage's own tasks, then writes the readings that changed."""

from dataclasses import dataclass

from prefect import task

from ..conversations.opinions import review_shard, unsure_prompts
from ..conversations.requests import Prompt
from ..schemas import suites
from ..schemas.validation import require
from ..storage import File, Output, Run
from .call.job import Workload
from .call.stage import get_replies
from .runner import RETRY_STORAGE_FAULTS, CallOptions, Runner, Shard


@dataclass(frozen=True, kw_only=True)
class Review(Shard):
    pins: File | None


def review(run: Run, runner: Runner, options: CallOptions) -> Output:
    unsure = {
        (file.model, file.span): run.outputs.read(file, ["status"]).filter(status="unparsed").height
        for file in run.manifest("parse").files
        if file.model and file.span
    }
    asked = Output()
    if run.sweep.reader:
        asked = get_replies(
            run, runner, options, Workload("review", "reader_pins", ("reader",), _trees), unsure
        )
        runner.begin_stage()
    pins, models = (
        {(file.model, file.span): file for file in asked.files},
        {one.name: one for one in run.sweep.models},
    )
    shards = (
        Review(run, span, [models[name]], pins=pins.get((name, span))) for name, span in unsure
    )
    written = Output.of(runner.each(review_readings, shards))
    return asked.model_copy(update={"files": asked.files + written.files, "checks": written.checks})


def _trees(shard: Shard) -> dict[str, list[Prompt]]:
    return {model.name: unsure_prompts(shard.run, model.name, shard.span) for model in shard.models}


@task(name="review", task_run_name="review: {shard}", **RETRY_STORAGE_FAULTS)
def review_readings(shard: Review) -> Output:
    run, span, model = shard.run, shard.span, shard.models[0].name
    tables = review_shard(run, run.manifest("parse").file(span, model), shard.pins)
    checks = (
        require("reviewed", *suites.readings(tables["reviewed"]))
        if tables["reviewed"].height
        else []
    )
    return Output(
        files=[run.write(name, rows, span, model) for name, rows in tables.items()], checks=checks
    )
