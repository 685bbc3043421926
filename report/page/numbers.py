"""Reads a benchmark's rows of the `metrics` table, and adds the columns that the page needs."""

from urllib.parse import parse_qsl

import polars as pl

from ...analysis.scoring.scorer import SPREAD
from ...protocols.registry import protocol_of
from ...schemas import Benchmark
from ...storage import Run


def read_numbers(run: Run, benchmark: Benchmark) -> pl.DataFrame:
    """Return a benchmark's rows of `metrics`, with the columns that the page needs.

    - `by` and `at` are the slice taken apart: `turn=2` is by `turn`, at `2`.
    - `words`, `unit` and `headline` come from the metric's definition.
    - `entry` is the model, with its status unless that is ok. As an Enum, it has the same colour
      in every chart.
    """
    metrics = run.outputs.read(run.manifest("aggregate").files[0]).filter(benchmark=benchmark.name)
    slices = _slices_taken_apart(metrics["slice"].unique())
    metrics = metrics.join(slices, on="slice", nulls_equal=True, maintain_order="left")
    metrics = metrics.join(
        _definitions(benchmark), on=["metric", "arm"], nulls_equal=True, maintain_order="left"
    )

    entry = pl.when(status="ok").then("model").otherwise(pl.format("{} ({})", "model", "status"))
    entries = metrics.select(entry.unique(maintain_order=True)).to_series()
    return metrics.with_columns(entry=entry.cast(pl.Enum(entries)))


def _slices_taken_apart(names: pl.Series) -> pl.DataFrame:
    """Return a row for each slice's name, split in two: `turn=2` has `by` "turn" and `at` "2"."""
    rows = []
    for name in names:
        pairs = dict(parse_qsl(name))
        rows.append((name, "&".join(pairs) or "all", ", ".join(pairs.values())))
    return pl.DataFrame(rows, dict.fromkeys(["slice", "by", "at"], pl.String), orient="row")


def _definitions(benchmark: Benchmark) -> pl.DataFrame:
    """Return the words, unit and headline of each metric and arm, and of its spread."""
    # A metric over all the items comes first, and so names the slices that share its name.
    metrics = sorted(protocol_of(benchmark).metrics(), key=lambda metric: bool(metric.at))
    rows = []
    for metric in metrics:
        rows.append((metric.name, metric.arm, metric.words, metric.unit, metric.headline))
    for metric in metrics:
        words = f"{metric.words}: spread over wordings"
        rows.append((metric.name + SPREAD, metric.arm, words, metric.unit_of_change, None))
    schema = dict.fromkeys(["metric", "arm", "words", "unit", "headline"], pl.String)
    return pl.DataFrame(rows, schema, orient="row").unique(["metric", "arm"], keep="first")
