"""How a run stands, from its manifests alone. `report/notices.py` says why, in words."""

from typing import Literal

import polars as pl

from ..schemas import GateResult, Headline, Remark
from ..storage import Run
from .expectations import fails_its_suites
from .stages import valid_manifest
from .usage import call_manifests

Status = Literal["done", "partial", "incomplete", "invalid", "regression", "inconclusive"]
"""`partial` means that the stages which were asked for are done, and later ones are not."""

EXIT_CODES: dict[Status, int] = {
    "done": 0,
    "partial": 0,
    "incomplete": 3,
    "invalid": 4,
    "regression": 5,
    "inconclusive": 6,
}


def status_of(run: Run) -> Status:
    """Return the run's status. `incomplete` overrides `invalid`, and both override the gate."""
    run = run.snapshot()
    if not all(manifest.complete for manifest in call_manifests(run)):
        return "incomplete"
    metrics = valid_manifest(run, "aggregate")
    if fails_its_suites(run) or (metrics and metrics.low_coverage):
        return "invalid"
    if metrics is None:
        return "partial"
    if run.sweep.gate is None:
        return "done"

    gate = gate_of(run)
    if gate is None:  # a gate that was never applied must not let a build through
        return "inconclusive"
    if gate.lets_through:
        return "done"
    return "regression" if gate.outcome == "regression" else "inconclusive"


def gate_of(run: Run) -> GateResult | None:
    """Return the gate's result, if it was applied to the run's present metrics."""
    manifest = valid_manifest(run, "gate")
    if manifest is None:
        return None
    return GateResult.model_validate_json(run.outputs.content(manifest.files[0]))


def report_of(run: Run) -> str | None:
    """Return where the run's HTML report is, if it has one of its present metrics."""
    manifest = valid_manifest(run, "report")
    if manifest is None:
        return None
    page = next(file for file in manifest.files if file.path.endswith(".html"))
    return run.lake.url(page.path)


def remarks(run: Run) -> list[Remark]:
    """Return what scoring noticed about each model's results."""
    manifest = valid_manifest(run, "aggregate")
    return manifest.remarks if manifest else []


def headlines(run: Run) -> pl.DataFrame:
    """Return the rows of `metrics` that a person reads first.

    Each has its plain `words`, and the model's least `coverage` on that benchmark.
    """
    manifest = run.manifest("aggregate")
    metrics = run.outputs.read(manifest.files[0])
    schema = dict.fromkeys(Headline.model_fields, pl.String)
    words = pl.DataFrame([dict(headline) for headline in manifest.headlines], schema=schema)
    coverage = (
        metrics.filter(metric="coverage", slice="all")
        .group_by("benchmark", "model")
        .agg(coverage=pl.col("value").min())
    )
    key = ["benchmark", "metric", "arm", "slice"]
    rows = words.join(metrics, on=key, nulls_equal=True, maintain_order="left_right")
    return rows.join(coverage, on=["benchmark", "model"], maintain_order="left")
