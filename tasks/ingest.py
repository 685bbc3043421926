"""Writes the items."""

from prefect import task

from ..datasets.items import read_shards
from ..schemas import suites
from ..schemas.validation import require
from ..storage import Output, Run


@task
def ingest(run: Run) -> Output:
    shards, notes = read_shards(run)
    parts = []
    for span, items in shards.items():
        checks = require("items", *suites.items(items))
        parts.append(Output(files=[run.write("items", items, span)], checks=checks))
    return Output.of(parts).model_copy(update={"notes": notes})
