"""Writes the metrics."""

from prefect import task

from ...analysis.readings import Readings
from ...schemas import suites
from ...schemas.validation import require, validate
from ...storage import Output, Run
from .metrics import compute_metrics


@task
def aggregate(run: Run) -> Output:
    metrics, output = compute_metrics(Readings.of(run))
    output.checks = require("metrics", *suites.metrics(metrics))
    output.checks += validate("coverage", *suites.coverage(metrics, run.sweep.min_coverage))
    output.files.append(run.write("metrics", metrics))
    return output
