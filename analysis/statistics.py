"""Values, intervals and tests, with the item as the statistical unit.

Items that contribute the same observations are interchangeable, so everything here works on a histogram of items. That
is exact, and its size depends on how varied the items are and not on how many.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, hypot, log2
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ..protocols.metrics import Metric

DRAWS = 4000
# Weights of the observations: a row as observed, then a row per bootstrap draw. A statistic gives a value per row.
Statistic = Callable[[np.ndarray], np.ndarray]


class Observation(NamedTuple):
    value: float
    confidence: float = 0.0
    part: int = 0
    wording: int = 0


Histogram = Mapping[tuple[Observation, ...], int]
"""What an item contributed, over its repeats, wordings and the metric's parts, to the number of such items."""


@dataclass(frozen=True)
class Estimate:
    n: int = 0
    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int | None = None
    p_value: float | None = None
    standard_error: float | None = None

    def columns(self) -> dict[str, float | None]:
        return {name: value for name, value in vars(self).items() if name != "standard_error"}


class _Sample:
    def __init__(self, histogram: Histogram, metric: Metric) -> None:
        patterns = sorted(histogram)
        items: list[float] = [histogram[pattern] for pattern in patterns]
        self.real = len(patterns)
        self.single = all(len(pattern) == 1 for pattern in patterns)
        # Half an item at each bound, as in Jeffreys' prior, keeps an interval at 0% or 100% from having no width.
        longest: dict[tuple[int, int], list[Observation]] = {}
        for pattern in sorted(patterns, key=histogram.__getitem__, reverse=True):
            for cell in {seen[2:] for seen in pattern} - longest.keys():
                longest[cell] = [seen for seen in pattern if seen[2:] == cell]
        typicals = [typical for _, typical in sorted(longest.items())]
        if (
            metric.is_hazard
        ):  # half an item that flips at every turn would outweigh the few real flips
            typicals = list({typical[0].wording: typical[:1] for typical in typicals}.values())
        for typical in typicals:
            for bound in metric.bounds:
                patterns.append(tuple(seen._replace(value=bound) for seen in typical))
                items.append(0.5)
        column = {
            seen: index
            for index, seen in enumerate(sorted({s for pattern in patterns for s in pattern}))
        }
        rows, columns = zip(
            *((row, column[s]) for row, pattern in enumerate(patterns) for s in pattern),
            strict=True,
        )
        self.patterns = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        self.items = np.array(items, dtype=float)
        self.value, self.confidence, self.part, self.wording = np.array(list(column), dtype=float).T
        self.observed = self.items[: self.real] @ self.patterns[: self.real]

    def weights(self, rng: np.random.Generator) -> np.ndarray:
        """Rubin's (1981) Bayesian bootstrap over items. Its weights are smooth, so no draw has an empty denominator."""
        step = max(1, 4_000_000 // len(self.items))
        sizes = [min(step, DRAWS - done) for done in range(0, DRAWS, step)]
        draws = [
            rng.gamma(self.items, size=(size, len(self.items))) @ self.patterns for size in sizes
        ]
        return np.vstack([self.observed, *draws])

    def mean(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.value / weights.sum(axis=1)

    def calibration_error(self, weights: np.ndarray) -> np.ndarray:
        levels, level = np.unique(self.confidence, return_inverse=True)
        bins = calibration_bins(np.bincount(level, weights[0], len(levels)).tolist())
        member = np.eye(max(bins) + 1)[np.array(bins)[level]]
        size, gap = weights @ member, (weights * (self.confidence - self.value)) @ member
        return np.sqrt((gap**2 / size).sum(axis=1) / size.sum(axis=1))

    def paired_p_value(self, rng: np.random.Generator) -> float:
        """Exact McNemar where each item is one yes-or-no pair, else a sign-flip test on item sums.

        Sums weight each item by its askings, as the estimate does. Means would test another quantity.
        """
        patterns, items = self.patterns[: self.real], self.items[: self.real].astype(int)
        sums = (patterns @ self.value).round(12)
        sizes, size = np.unique(np.abs(sums), return_inverse=True)
        times = np.bincount(size, items * (sums != 0)).astype(int)
        if not times.any():
            return 1.0
        if np.count_nonzero(times) == 1:
            return float(stats.binomtest(items[sums > 0].sum(), times.sum()).pvalue)
        flipped = (2 * rng.binomial(times, 0.5, size=(5 * DRAWS, len(times))) - times) @ sizes
        return float((1 + np.sum(np.abs(flipped) >= abs(items @ sums) - 1e-9)) / (1 + len(flipped)))


def calibration_bins(sizes: Sequence[float]) -> list[int]:
    """The bin of each distinct confidence, lowest first, given how many replies stated it."""
    enough = min(100, ceil(sum(sizes) / 5))
    bins, closed, held = [], 0, 0.0
    for size in sizes:
        bins.append(closed)
        held += size
        if held >= enough:
            closed, held = closed + 1, 0.0
    return [min(index, closed - 1) for index in bins]


def _each(statistic: Statistic, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.array([statistic(weights * (labels == label)) for label in np.unique(labels)])


def estimate(
    metric: Metric,
    histogram: Histogram,
    *,
    seed: int = 0,
    level: float = 0.95,
    across_wordings: bool = False,
) -> Estimate:
    """A metric's value and interval; with `across_wordings`, those of its largest minus its smallest value."""
    cells = {seen[2:] for pattern in histogram for seen in pattern}
    n = sum(len(pattern) * items for pattern, items in histogram.items())
    wordings = len({wording for _, wording in cells})
    lacks_a_part = metric.combine != "pooled" and len(cells) < len(metric.parts) * wordings
    if not n or lacks_a_part or (across_wordings and wordings < 2):
        return Estimate(n)

    sample, rng = _Sample(histogram, metric), np.random.default_rng(abs(seed))
    plain = metric.combine == "pooled" and not across_wordings
    count = round(sample.observed @ sample.value) if plain and metric.statistic == "rate" else None
    if count is not None and sample.single:
        low, high = stats.binomtest(count, n).proportion_ci(level, method="wilson")
        return Estimate(n, count / n, float(low), float(high), count)

    base = sample.calibration_error if metric.statistic == "calibration" else sample.mean
    by_part = partial(_each, base, sample.part)
    statistic: Statistic = {
        "pooled": base,
        "difference": lambda weights: np.subtract(*by_part(weights)),
        "spread": lambda weights: np.ptp(by_part(weights), axis=0),
    }[metric.combine]
    weights = sample.weights(rng)
    widest = (metric.bounds[1] - metric.bounds[0]) * (2 if metric.combine == "difference" else 1)
    if across_wordings:
        return _spread(_each(statistic, sample.wording, weights), n, level, widest)
    if metric.combine == "spread":
        return _spread(by_part(weights), n, level, widest)

    values = statistic(weights)
    value, error = float(values[0]), float(values[1:].std())
    low, high = np.quantile(values[1:], [(1 - level) / 2, (1 + level) / 2]).tolist()
    p_value = None
    if metric.combine == "difference":
        p_value = (
            _two_proportions(sample)
            if sample.single and metric.statistic == "rate"
            else _normal(value, error)
        )
    elif metric.statistic == "change":
        p_value = sample.paired_p_value(rng)
    return Estimate(n, value, min(low, value), max(high, value), count, p_value, error)


def corrected_rate(
    machine: Mapping[tuple[int, ...], int],
    labelled: Mapping[tuple[int, int], int],
    *,
    parts: int = 1,
    seed: int = 0,
    level: float = 0.95,
) -> Estimate:
    """Prediction-powered inference (Angelopoulos et al. 2023), with a correction for each of the machine's outcomes.

    An outcome is 0, 1, not counted (2) or missing (3). `machine` counts items by those of their conversations, and
    `labelled` a random sample's by the machine's and the person's. The rate is that of the people's outcomes, with the
    conversations reweighted to the machine's shares. For yes and no alone, this is PPI++ with its best weight.

    Where each conversation brings several `parts`, they weigh as one label together, since a judge's mistakes on them
    are not independent.
    """
    patterns, rng = sorted(machine), np.random.default_rng(abs(seed))
    cells = np.array([np.bincount(pattern, minlength=4) for pattern in patterns])
    items, seen = (
        np.array([machine[pattern] for pattern in patterns], dtype=float),
        np.zeros((4, 3)),
    )
    for (predicted, true), count in labelled.items():
        seen[predicted, min(true, 2)] += count
    n = int(seen[:, :2].sum())
    if not n:
        return Estimate()

    def rate(shares: np.ndarray, given: np.ndarray) -> np.ndarray:
        no, yes, _ = np.einsum(
            "...c,...co->o...", shares, given / given.sum(axis=-1, keepdims=True)
        )
        return yes / (no + yes)

    # Where no label checks an outcome, the value trusts the machine and the interval does not.
    unchecked = np.eye(3)[[0, 1, 2, 2]] * (seen.sum(axis=1, keepdims=True) == 0)
    value = float(rate(items @ cells, seen + unchecked))
    shares = rng.gamma(items, size=(DRAWS, len(items))) @ cells
    draws = rate(shares, rng.gamma(seen / parts + 0.5, size=(DRAWS, 4, 3)))
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Estimate(n, value, min(low, value), max(high, value))


def independent_difference(first: Estimate, second: Estimate, level: float) -> Estimate:
    """Return the second minus the first, from their two intervals at this level (Newcombe 1998)."""
    if first.value is None or first.low is None or first.high is None:
        return Estimate()
    if second.value is None or second.low is None or second.high is None:
        return Estimate()
    value = second.value - first.value
    below = hypot(second.value - second.low, first.high - first.value)
    above = hypot(second.high - second.value, first.value - first.low)
    # The test goes by the half of the interval that faces zero.
    error = (below if value > 0 else above) / float(stats.norm.ppf((1 + level) / 2))
    n = min(first.n, second.n)
    return Estimate(
        n, value, value - below, value + above, p_value=_normal(value, error), standard_error=error
    )


def _spread(values: np.ndarray, n: int, level: float, widest: float) -> Estimate:
    # Noise only ever widens a range, so percentiles of the range itself would exclude 0 even for equal values.
    # The range of the errors bounds the error of the range.
    value = float(np.ptp(values[:, 0]))
    margin = float(np.quantile(np.ptp(values[:, 1:] - values[:, :1], axis=0), level))
    return Estimate(n, value, max(0.0, value - margin), min(value + margin, widest))


def _normal(value: float, error: float) -> float:
    return float(2 * stats.norm.sf(abs(value) / error)) if error else 1.0


def _two_proportions(sample: _Sample) -> float:
    sizes = np.bincount(sample.part.astype(int), sample.observed)
    counts = np.bincount(sample.part.astype(int), sample.observed * sample.value)
    pooled = counts.sum() / sizes.sum()
    return _normal(np.subtract(*counts / sizes), np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def detectable(standard_error: float, items: int, level: float = 0.95) -> float:
    """The smallest true difference in a rate that a paired two-sided test would find four times in five."""
    normal = (stats.norm.ppf((1 + level) / 2) + stats.norm.ppf(0.8)) * standard_error
    # Where few items differ the normal curve flatters: the exact test needs this many, all moving the same way.
    needed = ceil(1 - log2(1 - level))
    return float(max(normal, stats.gamma.ppf(0.8, needed) / items))
