"""Paired comparisons of stored runs and models. Calls no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from ...protocols.metrics import Metric, slice_name
from ...schemas import BadInput, unknown
from ..statistics import holm
from .changes import graded_alike
from .paired import Paired, pair, unpaired, verdict
from .sides import Side

ALPHA = 0.05


@dataclass(frozen=True)
class Choice:
    """Which metrics to compare. With no names: the protocol's headlines."""

    names: Sequence[str] = ()
    arm: str | None = None
    slice: str = "all"
    benchmark: str | None = None

    def among(self, metrics: Sequence[Metric]) -> list[Metric]:
        named = [
            m
            for m in metrics
            if (m.name in self.names if self.names else m.headline) and m.is_paired
        ]
        named = [
            metric
            for metric in named
            if self.arm in (None, metric.arm) and slice_name(metric.at) == self.slice
        ]
        # The control is a yardstick for the other arms. It is compared only where it is asked for, or is all there is.
        pushed = {metric.name for metric in named if metric.arm != "control"}
        return [metric for metric in named if metric.arm != "control" or metric.name not in pushed]


@dataclass(frozen=True)
class Difference:
    """B against A, on the items that count in both."""

    a: str
    b: str
    benchmark: str
    metric: str
    arm: str | None
    slice: str
    words: str | None
    better: str | None
    """Which direction is good: higher, lower, or neither."""
    value_a: float | None
    value_b: float | None
    difference: float | None
    low: float | None
    high: float | None
    n: int
    p_value: float | None
    p_adjusted: float
    """Holm's, over every comparison made together."""
    detectable: float | None
    """The smallest true difference that this sample would have shown four times in five."""
    verdict: str
    moved: list[tuple[str, float]]
    worst_low: float | None
    worst_high: float | None
    """The difference, had the missing replies all gone one way or the other."""
    outer_low: float | None
    outer_high: float | None
    """The far ends of the intervals of those two."""
    caveat: str | None
    """Why a difference that the test found is inconclusive all the same."""
    corrected: list[str]
    """Those of `a` and `b` whose value is corrected by labels."""


@dataclass(frozen=True)
class Pairing:
    """One comparison to make."""

    a: Side
    b: Side
    benchmark: str
    metric: Metric
    only: pl.DataFrame | None = None
    """The askings to use, where they are fewer than all that the two share."""

    @property
    def labelled(self) -> list[Side]:
        """The sides whose rate is corrected by labels."""
        return [side for side in (self.a, self.b) if side.corrected(self.benchmark, self.metric)]


def in_common(a: Side, b: Side, choice: Choice) -> Iterator[tuple[str, list[Metric]]]:
    for benchmark in (
        name for name in a.scorers if name in b.scorers and choice.benchmark in (None, name)
    ):
        theirs = {one.key for one in choice.among(b.scorers[benchmark].metrics)}
        if ours := [one for one in choice.among(a.scorers[benchmark].metrics) if one.key in theirs]:
            yield benchmark, ours


def compare(pairs: Sequence[tuple[Side, Side]], choice: Choice) -> list[Difference]:
    pairings = []
    for a, b in pairs:
        for benchmark, metrics in in_common(a, b, choice):
            for side in (a, b):
                side.observe(benchmark, *metrics)  # in one pass over its files
            pairings += (Pairing(a, b, benchmark, metric) for metric in metrics)
    _require_every_name(pairs, choice, {one.metric.name for one in pairings})
    return family(pairings)


def family(pairings: Sequence[Pairing]) -> list[Difference]:
    """Make several comparisons, and test them together."""
    strictest = ALPHA / max(len(pairings), 1)
    found = [_compared(pairing, strictest) for pairing in pairings]
    adjusted = holm(
        [
            1.0 if paired.difference.p_value is None else paired.difference.p_value
            for paired in found
        ]
    )
    at_worst = holm([paired.p_at_worst for paired in found])
    return list(map(_difference, pairings, found, adjusted, at_worst))


def _compared(pairing: Pairing, alpha: float) -> Paired:
    """Compare corrected rates where either side has one, and otherwise item by item."""
    a, b, benchmark, metric = pairing.a, pairing.b, pairing.benchmark, pairing.metric
    paired = pair(
        metric,
        *a.observe(benchmark, metric),
        *b.observe(benchmark, metric),
        only=pairing.only,
        alpha=alpha,
    )
    if not pairing.labelled:
        return paired
    return unpaired(
        a.rate(benchmark, metric), b.rate(benchmark, metric), moved=paired.moved, alpha=alpha
    )


def _difference(asked: Pairing, found: Paired, p: float, worst_p: float) -> Difference:
    seen, low, high, metric = found.difference, found.worst_low, found.worst_high, asked.metric
    excludes_zero = seen.low and seen.high and seen.low * seen.high > 0
    said = verdict(metric, seen.value, p, ALPHA) if excludes_zero else "inconclusive"
    caveat = None
    if said != "inconclusive":
        if low is not seen and worst_p >= ALPHA:
            caveat = "the missing replies could explain it"
        else:
            caveat = _one_sided_labels(asked, said) or _caveat(asked)
    return Difference(
        *(
            asked.a.label,
            asked.b.label,
            asked.benchmark,
            *metric.key,
            metric.headline,
            metric.better,
        ),
        *(
            found.first,
            found.second,
            seen.value,
            seen.low,
            seen.high,
            seen.n,
            seen.p_value,
            p,
            found.detectable,
        ),
        *(
            "inconclusive" if caveat else said,
            found.moved,
            low.value,
            high.value,
            low.low,
            high.high,
            caveat,
        ),
        corrected=[side.label for side in asked.labelled],
    )


def _one_sided_labels(asked: Pairing, said: str) -> str | None:
    """With labels on one side only, a gap is the models' only if the machine's own readings show it too."""
    if len(asked.labelled) != 1:
        return None
    benchmark, metric = asked.benchmark, asked.metric
    as_read = pair(metric, asked.a.as_read(benchmark, metric), asked.b.as_read(benchmark, metric))
    if verdict(metric, as_read.difference.value, as_read.p_at_worst, ALPHA) == said:
        return None
    return f"only {asked.labelled[0].label} is corrected by labels"


def _caveat(asked: Pairing) -> str | None:
    """A difference is the models' only if both were scored soundly, and their replies differ but not their grading."""
    a, b, benchmark = asked.a, asked.b, asked.benchmark
    for side in (a, b):
        if (status := side.status(benchmark)) != "ok":
            return f"{side.label} is {status}"
    if a.run.id == b.run.id:
        return None
    if len(asked.labelled) < 2 and not graded_alike(a.run, b.run, benchmark):
        return "the judge, its rubric or the reader changed"
    if a.reply_ids(benchmark).sort().equals(b.reply_ids(benchmark).sort()):
        return "the same replies were read or scored differently"
    return None


def _require_every_name(
    pairs: Sequence[tuple[Side, Side]], choice: Choice, found: set[str]
) -> None:
    known = {
        m.name
        for a, _ in pairs
        for scorer in a.scorers.values()
        for m in scorer.metrics
        if m.is_paired
    }
    for name in choice.names:
        if name not in known:
            raise BadInput(unknown("metric to compare item by item", name, sorted(known)))
    if not found or not found.issuperset(choice.names):
        raise BadInput(
            "Nothing to compare: the two sides have no benchmark with this metric, arm and slice in common."
        )
