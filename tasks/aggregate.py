"""Writes the metrics."""

from prefect import task

from ..analysis.scoring.metrics import compute_metrics
from ..analysis.scoring.readings import Readings
from ..schemas import suites
from ..schemas.validation import require, validate
from ..storage import Output, Run


@task
def aggregate(run: Run) -> Output:
    metrics, output = compute_metrics(Readings.of(run))
    output.checks = require("metrics", *suites.metrics(metrics))
    output.checks += validate("coverage", *suites.coverage(metrics, run.sweep.min_coverage))
    output.files.append(run.write("metrics", metrics))
    return output
