"""Computes a run's `metrics` table, and notes which of its numbers should not be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

import polars as pl

from ...protocols.base import Lookup, Protocol
from ...protocols.metrics import slice_name
from ...protocols.registry import protocol_of
from ...runs.usage import usage_of
from ...schemas import Benchmark
from ...schemas.tables import FRAMES
from .doubts import Interval, NeedsReader, ReadingCounts, Reason, RoleFails, reasons_in_metrics
from .labelled import LabelAudit
from .readings import Readings
from .scorer import MetricKey


@dataclass(frozen=True)
class Flag:
    """A doubt or another remark about a model's results, and the wording that it applies to."""

    reason: Reason
    variant: str | None = None
    """The wording under which it shows, where the benchmark has several."""


@dataclass(frozen=True)
class ModelScores:
    """One model's results on one benchmark."""

    benchmark: str
    model: str
    metrics: pl.DataFrame
    flags: list[Flag] = field(default_factory=list)
    low_coverage: dict[str, float] = field(default_factory=dict)
    """The share of replies that could be read, in each arm that makes the results invalid."""
    failing_roles: list[RoleFails] = field(default_factory=list)


@dataclass(frozen=True)
class Scores:
    """The results of every model on every benchmark."""

    metrics: pl.DataFrame
    """The `metrics` table."""
    by_model: list[ModelScores]


def score_run(readings: Readings) -> Scores:
    """Score each of a run's models on each of its benchmarks."""
    run = readings.run
    usage = usage_of(run)
    by_model = []
    for benchmark in run.sweep.benchmarks:
        for model in run.sweep.models:
            is_complete = not usage[model.name].left
            by_model.append(_score_model(readings, benchmark, model.name, is_complete))
    metrics = pl.concat(scores.metrics for scores in by_model)
    return Scores(metrics=metrics, by_model=by_model)


def _score_model(
    readings: Readings, benchmark: Benchmark, model: str, is_complete: bool
) -> ModelScores:
    """Score one model on one benchmark, marking its rows if it is incomplete or invalid."""
    run = readings.run
    protocol = protocol_of(benchmark)
    scorer = readings.scorer(benchmark, model)
    counts = ReadingCounts()
    for parsed, items in readings.pieces(benchmark.name, model):
        scorer.add(scorer.units(parsed, items))
        counts.add(protocol, parsed, items)

    audit = LabelAudit(readings, scorer, benchmark.name, model)
    rows = [*scorer.rows(run.sweep.seed), *audit.rows()]
    about = {"run_id": run.id, "benchmark": benchmark.name, "model": model}
    metrics = pl.DataFrame([about | row for row in rows], schema=FRAMES["metrics"])

    if is_complete:
        low_coverage = _arms_under(metrics, run.sweep.min_coverage)
        failing_roles = counts.failing_roles(run.sweep)
        status = "invalid" if low_coverage else "ok"
    else:  # what is missing may only be late
        low_coverage = {}
        failing_roles = []
        status = "incomplete"

    flags = _flags_in_metrics(protocol, metrics, scorer.variants, counts.chance)
    flags += [Flag(failure) for failure in failing_roles]
    if counts.for_reader and not run.sweep.reader:
        flags.append(Flag(NeedsReader(replies=counts.for_reader)))
    return ModelScores(
        benchmark=benchmark.name,
        model=model,
        metrics=metrics.with_columns(status=pl.lit(status)),
        flags=flags,
        low_coverage=low_coverage,
        failing_roles=failing_roles,
    )


def _arms_under(metrics: pl.DataFrame, min_coverage: float) -> dict[str, float]:
    """Return the coverage of each arm in which too few replies could be read."""
    coverage = metrics.filter(metric="coverage", slice="all")
    too_low = coverage.filter(pl.col("value") < min_coverage)
    return dict(too_low.select("arm", "value").rows())


def _flags_in_metrics(
    protocol: Protocol, metrics: pl.DataFrame, variants: list[str], chance: float
) -> list[Flag]:
    """Return the doubts and remarks that a model's metrics give rise to, wording by wording.

    Pooling a wording that always sways a model with one that never does would look like a coin
    toss.
    """
    rows = metrics.drop_nulls("value").select("metric", "arm", "slice", "value", "low", "high")
    intervals = {}
    for metric, arm, at, value, low, high in rows.iter_rows():
        intervals[metric, arm, at] = Interval(value, low, high)

    if len(variants) == 1:
        reasons = reasons_in_metrics(protocol, _lookup_in(intervals, {}), chance)
        return [Flag(reason) for reason in reasons]

    flags = []
    for variant in variants:
        lookup = _lookup_in(intervals, {"variant": variant})
        flags += [Flag(reason, variant) for reason in reasons_in_metrics(protocol, lookup, chance)]
    return flags


def _lookup_in(intervals: Mapping[MetricKey, Interval], within: dict[str, str]) -> Lookup:
    """Return a function that looks up a metric's interval by its name, arm and slice.

    A protocol reads metrics through it. `within`, such as {"variant": "paper"}, narrows each slice.
    """

    def lookup(metric: str, arm: str | None, at: str) -> Interval | None:
        narrowed = slice_name(dict(parse_qsl(at)) | within)
        return intervals.get((metric, arm, narrowed))

    return lookup
