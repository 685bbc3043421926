"""The ingest stage: reads the datasets, samples their items, and writes them shard by shard."""

from prefect import task

from ..datasets.items import read_shards
from ..schemas import suites
from ..schemas.validation import require
from ..storage import Output, Run
from .runner import RETRY_STORAGE_FAULTS, Runner


def ingest(run: Run, runner: Runner) -> Output:
    """Write `items`, in one task."""
    return runner.once(write_items, run)


@task(name="ingest", task_run_name="ingest: {run.sweep.name}", **RETRY_STORAGE_FAULTS)
def write_items(run: Run) -> Output:
    """Sample the items of every benchmark, then validate and write each shard of them."""
    shards, notes = read_shards(run)
    parts = []
    for span, items in shards.items():
        checks = require("items", *suites.items(items))
        parts.append(Output(files=[run.write("items", items, span)], checks=checks))
    output = Output.of(parts)
    output.notes = notes
    return output
