"""Computes the metrics, marking those of a model whose run is incomplete or whose coverage is too low."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any
from urllib.parse import parse_qsl

import polars as pl

from ...protocols.base import Protocol
from ...protocols.metrics import slice_name
from ...protocols.registry import protocol_of
from ...runs.usage import usage_of
from ...schemas import CORRECTED, Benchmark, Headline, LowCoverage, Remark, Sweep
from ...schemas.tables import FRAMES
from ...storage import Output
from .doubts import Tally, doubts
from .labelled import AGREEMENT, SOURCES, Audit
from .readings import Readings


def compute_metrics(readings: Readings) -> tuple[pl.DataFrame, Output]:
    run, frames, output = readings.run, [], Output()
    usage = usage_of(run)
    for benchmark, model in product(
        run.sweep.benchmarks, (model.name for model in run.sweep.models)
    ):
        protocol, scorer, tally = protocol_of(benchmark), readings.scorer(benchmark, model), Tally()
        for parsed, items in readings.pieces(benchmark.name, model):
            scorer.add(scorer.units(parsed, items))
            tally.add(protocol, parsed, items)
        about = {"benchmark": benchmark.name, "model": model}
        rows = chain(scorer.rows(run.sweep.seed), Audit(readings, scorer, **about).rows())
        metrics = pl.DataFrame(
            [{"run_id": run.id, **about, **row} for row in rows], schema=FRAMES["metrics"]
        )

        coverage = metrics.filter(metric="coverage", slice="all")
        under = dict(
            coverage.filter(pl.col("value") < run.sweep.min_coverage).select("arm", "value").rows()
        )
        status = "incomplete" if usage[model].left else "invalid" if under else "ok"
        frames.append(metrics.with_columns(status=pl.lit(status)))

        if status == "incomplete":  # its verdicts may only be late
            tally.failed.clear()
        if status == "invalid":
            output.low_coverage.append(
                LowCoverage(**about, arms=under, cause=next(tally.failing(run.sweep), None))
            )
        for words, is_doubt in _remarks(run.sweep, protocol, metrics, scorer.variants, tally):
            output.remarks.append(Remark(**about, words=words, is_doubt=is_doubt))
    metrics = pl.concat(frames)
    output.headlines = [
        one for benchmark in run.sweep.benchmarks for one in _headlines(benchmark, metrics)
    ]
    return metrics, output


def _headlines(benchmark: Benchmark, metrics: pl.DataFrame) -> Iterator[Headline]:
    present = set(metrics.filter(benchmark=benchmark.name)["metric", "arm", "slice"].rows())
    wanted = [
        (one.name + suffix, one.arm, slice_name(one.at), one.headline + words)
        for one in protocol_of(benchmark).metrics()
        for suffix, words in (("", ""), (CORRECTED, ", corrected by labels"))
        if one.headline
    ]
    wanted += [
        (AGREEMENT, None, f"source={by}", f"is read as people read it, by the {by}")
        for by in SOURCES
    ]
    for metric, arm, at, words in wanted:
        if (metric, arm, at) in present:
            yield Headline(benchmark=benchmark.name, metric=metric, arm=arm, slice=at, words=words)


def _remarks(
    sweep: Sweep, protocol: Protocol, metrics: pl.DataFrame, variants: list[str], tally: Tally
) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a doubt."""
    rows = (
        metrics.drop_nulls("value").select("metric", "arm", "slice", "value", "low", "high").rows()
    )
    found = {row[:3]: row[3:] for row in rows}
    # Per wording: pooling one that always sways a model with one that never does would look like a coin toss.
    for variant in variants:
        within, suffix = (
            ({"variant": variant}, f" (wording {variant})") if len(variants) > 1 else ({}, "")
        )

        def lookup(metric: str, arm: str | None, at: str, within: dict[str, str] = within) -> Any:
            return found.get((metric, arm, slice_name(dict(parse_qsl(at)) | within)))

        yield from ((words + suffix, False) for words in protocol.signatures(lookup))
        yield from ((words + suffix, True) for words in doubts(protocol, lookup, tally))
    yield from ((words, True) for words in tally.failing(sweep))
    if tally.for_reader and not sweep.reader:
        fix = "A reader could rescue them: add `reader: <a strong model>` to the sweep"
        yield f"gave {tally.for_reader:,} replies that the rules cannot read. {fix}", False
