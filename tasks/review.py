"""The review stage: gets the reader's verdicts, and writes the readings that they or labels change.

The reader is called through the call stage's own tasks.
"""

from dataclasses import dataclass

from prefect import task

from ..conversations.opinions import review_shard
from ..schemas import suites
from ..schemas.validation import require
from ..storage import File, Output, Run
from .call.stage import get_replies
from .call.workload import REVIEW
from .runner import RETRY_STORAGE_FAULTS, CallOptions, Runner, Shard


@dataclass(frozen=True, kw_only=True)
class ReviewShard(Shard):
    """One model's readings in one shard."""

    pins: File | None
    """Their file of `reader_pins`, or None if the sweep has no reader."""


def review(run: Run, runner: Runner, options: CallOptions) -> Output:
    """Ask the reader, if there is one, and then write `reviewed` and `audited`."""
    output = Output()
    if run.sweep.reader:
        output = _ask_reader(run, runner, options)
        runner.begin_stage()

    pins = {(file.model, file.span): file for file in output.files}
    models = {model.name: model for model in run.sweep.models}
    shards = []
    for file in run.manifest("parse").files:
        assert file.model and file.span
        shard_pins = pins.get((file.model, file.span))
        shards.append(ReviewShard(run, file.span, [models[file.model]], pins=shard_pins))
    written = Output.of(runner.each(review_readings, shards))
    output.files += written.files
    output.checks += written.checks
    return output


@task(name="review", task_run_name="review: {shard}", **RETRY_STORAGE_FAULTS)
def review_readings(shard: ReviewShard) -> Output:
    """Write `reviewed` and `audited` for one model and shard, from the reader and the labels."""
    run = shard.run
    [model] = shard.models
    parsed = run.manifest("parse").file(shard.span, model.name)
    tables = review_shard(run, parsed, shard.pins)

    output = Output()
    if tables["reviewed"].height:
        output.checks = require("reviewed", *suites.readings(tables["reviewed"]))
    for table, rows in tables.items():
        output.files.append(run.write(table, rows, shard.span, model.name))
    return output


def _ask_reader(run: Run, runner: Runner, options: CallOptions) -> Output:
    """Get the reader's verdict on the replies that the rules left unparsed, and write its pins."""
    unparsed = {}
    for file in run.manifest("parse").files:
        statuses = run.outputs.read(file, ["status"])
        unparsed[file.model, file.span] = statuses.filter(status="unparsed").height
    return get_replies(run, runner, options, REVIEW, unparsed)
