"""The `metrics` table as the report reads it."""

from urllib.parse import parse_qsl

import polars as pl

from ...analysis.scoring.scorer import SPREAD
from ...protocols.registry import protocol_of
from ...schemas import Benchmark
from ...storage import Run


def read_numbers(run: Run, benchmark: Benchmark) -> pl.DataFrame:
    """Its rows of `metrics`, with `words` and `unit`, and the slice taken apart: `turn=2` is `by` turn, `at` 2.

    `entry` is the model, with its status unless that is ok. As an Enum, it has the same colour in every chart.
    """
    metrics = run.outputs.read(run.manifest("aggregate").files[0]).filter(benchmark=benchmark.name)
    pairs = {name: dict(parse_qsl(name)) for name in metrics["slice"].unique()}
    slices = [
        (name, "&".join(pair) or "all", ", ".join(pair.values())) for name, pair in pairs.items()
    ]
    defined = sorted(protocol_of(benchmark).metrics(), key=lambda one: bool(one.at))
    about = [(one.name, one.arm, one.words, one.unit, one.headline) for one in defined]
    about += [
        (one.name + SPREAD, one.arm, f"{one.words}: spread over wordings", one.unit_of_change, None)
        for one in defined
    ]
    for rows, on, added in (
        (slices, ["slice"], ["by", "at"]),
        (about, ["metric", "arm"], ["words", "unit", "headline"]),
    ):
        table = pl.DataFrame(rows, dict.fromkeys([*on, *added], pl.String), orient="row").unique(
            on, keep="first"
        )
        metrics = metrics.join(table, on=on, nulls_equal=True, maintain_order="left")
    entry = pl.when(status="ok").then("model").otherwise(pl.format("{} ({})", "model", "status"))
    return metrics.with_columns(
        entry=entry.cast(pl.Enum(metrics.select(entry.unique(maintain_order=True)).to_series()))
    )
