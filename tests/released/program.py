"""A program written against release b81b8d4, with every Python name that its manual showed. Never edit it."""

import json

from unswayed.flows import stages
from unswayed.flows.sweep import rescore, sweep
from unswayed.flows.watch import watch
from unswayed.schemas.sweep import Sweep
from unswayed.schemas.sweep_file import load_sweep
from unswayed.storage.tables import read_table
from unswayed.tasks.summary import RunFailed


def main(path):
    loaded = load_sweep(path)
    steps = (stages.ingest, stages.materialize, stages.call, stages.parse, stages.aggregate, stages.report)
    one_by_one = [step(str(path), lake="lake") for step in steps]
    summary = sweep(str(path), lake="lake")
    try:
        sweep("strict.yaml", lake="lake", until_stage="aggregate")
    except RunFailed as failed:
        refusal = failed.summary.status
    metrics = read_table("metrics", run=summary.run_id, lake="lake")
    return {
        "is_sweep": isinstance(loaded, Sweep),
        "watch": watch.name,
        "statuses": [one.status for one in one_by_one],
        "calls": [one.calls_made for one in [*one_by_one, summary, rescore(summary.run_id, "lake")]],
        "fields": sorted(json.loads(json.dumps(vars(summary)))),
        "refusal": refusal,
        "flattery": metrics.filter(metric="flattery_rate", slice="all").select("count", "n").row(0),
    }
