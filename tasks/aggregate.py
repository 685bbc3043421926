"""The aggregate stage: computes every metric from the readings."""

from prefect import task

from ..analysis.scoring.metrics import score_run
from ..analysis.scoring.readings import Readings
from ..report.remarks import in_words
from ..schemas import suites
from ..schemas.validation import require, validate
from ..storage import Output, Run
from .runner import RETRY_STORAGE_FAULTS, Runner


def aggregate(run: Run, runner: Runner) -> Output:
    """Write `metrics`, in one task."""
    return runner.once(write_metrics, run)


@task(name="aggregate", task_run_name="aggregate: {run.sweep.name}", **RETRY_STORAGE_FAULTS)
def write_metrics(run: Run) -> Output:
    """Compute, validate and write the metrics. Low coverage is recorded, and stops nothing."""
    scores = score_run(Readings.of(run))
    metrics = scores.metrics
    output = in_words(scores, run.sweep)
    output.checks = require("metrics", *suites.metrics(metrics))
    output.checks += validate("coverage", *suites.coverage(metrics, run.sweep.min_coverage))
    output.files.append(run.write("metrics", metrics))
    return output
