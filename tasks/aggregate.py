"""The aggregate stage: computes every metric from the readings."""

from prefect import task

from ..analysis.scoring.metrics import compute_metrics
from ..analysis.scoring.readings import Readings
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
    metrics, output = compute_metrics(Readings.of(run))
    output.checks = require("metrics", *suites.metrics(metrics))
    output.checks += validate("coverage", *suites.coverage(metrics, run.sweep.min_coverage))
    output.files.append(run.write("metrics", metrics))
    return output
