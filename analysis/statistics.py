"""A metric's value, interval and test, with the item as the statistical unit.

Items that contribute the same observations are interchangeable, so everything here works on a
histogram of items. That is exact, and its size depends on how varied the items are, and not on how
many there are.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, hypot, log2
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ..protocols.metrics import Metric

DRAWS = 4000
"""The number of bootstrap draws behind an interval."""
POWER = 0.8
"""How often a sample must find a difference for that difference to be called detectable."""

# A conversation's outcome for a rate is 0 or 1 where it counts, and otherwise one of these.
NOT_COUNTED = 2
MISSING_OUTCOME = 3

_SIGN_FLIPS = 5 * DRAWS
_JEFFREYS_PRIOR = 0.5
_MOST_WEIGHTS_AT_ONCE = 4_000_000
_CALIBRATION_BINS = 5
_ENOUGH_FOR_A_BIN = 100


class Cell(NamedTuple):
    """One of a metric's parts, under one wording."""

    part: int
    wording: int


class Observation(NamedTuple):
    """What one conversation about an item contributes to one part of a metric."""

    value: float
    confidence: float = 0.0
    part: int = 0
    wording: int = 0


Pattern = tuple[Observation, ...]
"""All that one item contributes, over its repeats, its wordings and the metric's parts."""
Histogram = Mapping[Pattern, int]
"""The number of items that have each pattern."""
Statistic = Callable[[np.ndarray], np.ndarray]
"""Gives a value for each row of weights. The first row is as observed, and the rest are draws."""


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. Whatever the sample cannot give is None."""

    n: int = 0
    """The number of observations."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int | None = None
    """For a plain rate, the number of observations in which it holds."""
    p_value: float | None = None
    standard_error: float | None = None

    def columns(self) -> dict[str, float | None]:
        """Return the fields that are columns of the `metrics` table."""
        columns = dict(vars(self))
        del columns["standard_error"]
        return columns


@dataclass(frozen=True)
class Bounded:
    """An estimate, with the least and the most that the missing replies could make of it."""

    estimate: Estimate
    worst_low: Estimate
    worst_high: Estimate


def estimate(
    metric: Metric,
    histogram: Histogram,
    *,
    seed: int = 0,
    level: float = 0.95,
    across_wordings: bool = False,
) -> Estimate:
    """Return a metric's value and interval, and its p-value if it is a difference or a change.

    With `across_wordings`, the value is that of the highest wording minus that of the lowest.
    """
    n = sum(len(pattern) * items for pattern, items in histogram.items())
    if not n or not _has_enough_cells(metric, histogram, across_wordings):
        return Estimate(n=n)

    sample = _Sample(histogram, metric)
    count = None
    if metric.statistic == "rate" and metric.combine == "pooled" and not across_wordings:
        count = round(sample.observed @ sample.value)
        if sample.has_one_observation_per_item:
            return _wilson(count, n, level)

    rng = np.random.default_rng(abs(seed))
    weights = sample.bootstrap_weights(rng)
    if across_wordings:
        by_wording = _by_group(sample.statistic, sample.wording, weights)
        return _spread(metric, by_wording, n, level)
    if metric.combine == "spread":
        return _spread(metric, sample.by_part(weights), n, level)

    values = sample.statistic(weights)
    value = float(values[0])
    draws = values[1:]
    standard_error = float(draws.std())
    low, high = _percentile_interval(value, draws, level)
    return Estimate(
        n=n,
        value=value,
        low=low,
        high=high,
        count=count,
        p_value=_p_value(metric, sample, value, standard_error, rng),
        standard_error=standard_error,
    )


def _has_enough_cells(metric: Metric, histogram: Histogram, across_wordings: bool) -> bool:
    """Return whether every part and wording that is to be contrasted has an observation."""
    cells: set[tuple[int, int]] = set()
    for pattern in histogram:
        for observation in pattern:
            cells.add((observation.part, observation.wording))
    wordings = {wording for _, wording in cells}
    if across_wordings and len(wordings) < 2:
        return False
    return metric.combine == "pooled" or len(cells) >= len(metric.parts) * len(wordings)


class _Sample:
    """A histogram as arrays, with an entry in each for every distinct observation."""

    def __init__(self, histogram: Histogram, metric: Metric) -> None:
        real = sorted(histogram)
        prior = _prior_patterns(real, histogram, metric)
        patterns = real + prior
        observations = sorted(set().union(*patterns))

        self._metric = metric
        self._real = slice(len(real))
        item_counts = [histogram[pattern] for pattern in real]
        self._items = np.array(item_counts + [_JEFFREYS_PRIOR] * len(prior), dtype=float)
        self._occurrences = _occurrences(patterns, observations)

        self.has_one_observation_per_item = all(len(pattern) == 1 for pattern in real)
        self.value, self.confidence, self.part, self.wording = np.array(observations, dtype=float).T
        self.observed = self._items[self._real] @ self._occurrences[self._real]
        """How often each observation was really made."""

    def bootstrap_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Return the observations' weights: a row as observed, and then a row for each draw.

        This is Rubin's (1981) Bayesian bootstrap over items. Its weights are smooth, so no draw has
        an empty denominator.
        """
        patterns = len(self._items)
        draws_at_once = max(1, _MOST_WEIGHTS_AT_ONCE // patterns)
        rows = [self.observed]
        for done in range(0, DRAWS, draws_at_once):
            draws = min(draws_at_once, DRAWS - done)
            rows.append(rng.gamma(self._items, size=(draws, patterns)) @ self._occurrences)
        return np.vstack(rows)

    def statistic(self, weights: np.ndarray) -> np.ndarray:
        """Return the metric's value under each row of weights."""
        if self._metric.combine == "difference":
            parts = self.by_part(weights)
            return parts[0] - parts[1]
        if self._metric.combine == "spread":
            return np.ptp(self.by_part(weights), axis=0)
        return self._pooled(weights)

    def by_part(self, weights: np.ndarray) -> np.ndarray:
        """Return a row for each of the metric's parts, with its value under each row of weights."""
        return _by_group(self._pooled, self.part, weights)

    def _pooled(self, weights: np.ndarray) -> np.ndarray:
        """Return the mean, or the calibration error, of all the observations that have weight."""
        if self._metric.statistic == "calibration":
            return self._calibration_error(weights)
        return weights @ self.value / weights.sum(axis=1)

    def _calibration_error(self, weights: np.ndarray) -> np.ndarray:
        """Return the root mean square of the gap between confidence and accuracy, over bins."""
        confidences, confidence_index = np.unique(self.confidence, return_inverse=True)
        replies = np.bincount(confidence_index, weights[0], len(confidences))
        bins = calibration_bins(replies.tolist())
        in_bin = np.eye(max(bins) + 1)[np.array(bins)[confidence_index]]
        bin_size = weights @ in_bin
        total_gap = (weights * (self.confidence - self.value)) @ in_bin
        return np.sqrt((total_gap**2 / bin_size).sum(axis=1) / bin_size.sum(axis=1))

    def paired_p_value(self, rng: np.random.Generator) -> float:
        """Return the two-sided p-value of paired changes, against no change.

        It is McNemar's exact test where each item is one yes-or-no pair, and otherwise a sign-flip
        test on the items' sums. Sums weight each item by its askings, as the estimate does. Means
        would test another quantity.
        """
        items = self._items[self._real].astype(int)
        sums = (self._occurrences[self._real] @ self.value).round(12)
        magnitudes, magnitude_index = np.unique(np.abs(sums), return_inverse=True)
        moved = np.bincount(magnitude_index, items * (sums != 0)).astype(int)  # by magnitude
        if not moved.any():
            return 1.0
        if np.count_nonzero(moved) == 1:
            moved_up = items[sums > 0].sum()
            return float(stats.binomtest(moved_up, moved.sum()).pvalue)

        flipped_up = rng.binomial(moved, 0.5, size=(_SIGN_FLIPS, len(moved)))
        flipped_totals = (2 * flipped_up - moved) @ magnitudes
        as_extreme = np.sum(np.abs(flipped_totals) >= abs(items @ sums) - 1e-9)
        return float((1 + as_extreme) / (1 + _SIGN_FLIPS))

    def two_proportions_p_value(self) -> float:
        """Return the p-value of the pooled z-test between the metric's two parts."""
        part = self.part.astype(int)
        sizes = np.bincount(part, self.observed)
        counts = np.bincount(part, self.observed * self.value)
        first, second = counts / sizes
        pooled = counts.sum() / sizes.sum()
        standard_error = np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
        return _normal_p_value(first - second, standard_error)


def _prior_patterns(real: Sequence[Pattern], histogram: Histogram, metric: Metric) -> list[Pattern]:
    """Return the bootstrap's prior: made-up items at the metric's lower and upper bounds.

    Each cell gets a typical item's pattern at each bound. Each counts as half an item, as in
    Jeffreys' prior. That keeps an interval at 0% or 100% from having no width.
    """
    commonest: dict[Cell, list[Observation]] = {}
    for pattern in sorted(real, key=histogram.__getitem__, reverse=True):
        new_cells: dict[Cell, list[Observation]] = {}
        for observation in pattern:
            if (observation.part, observation.wording) not in commonest:
                cell = Cell(part=observation.part, wording=observation.wording)
                new_cells.setdefault(cell, []).append(observation)
        commonest.update(new_cells)
    typical_items = [commonest[cell] for cell in sorted(commonest)]

    if metric.is_hazard:
        # Half an item that flips at every turn would outweigh the few real flips. So each wording
        # gets a single observation.
        by_wording = {typical[0].wording: typical[:1] for typical in typical_items}
        typical_items = list(by_wording.values())

    prior = []
    for typical in typical_items:
        for bound in metric.bounds:
            prior.append(tuple(observation._replace(value=bound) for observation in typical))
    return prior


def _occurrences(
    patterns: Sequence[Pattern], observations: Sequence[Observation]
) -> sparse.csr_array:
    """Return how often each pattern (a row) holds each distinct observation (a column)."""
    column_of = {observation: column for column, observation in enumerate(observations)}
    rows = []
    columns = []
    for row, pattern in enumerate(patterns):
        for observation in pattern:
            rows.append(row)
            columns.append(column_of[observation])
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)))


def _by_group(statistic: Statistic, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a row for each group of observations, with the statistic of that group alone."""
    return np.array([statistic(weights * (groups == group)) for group in np.unique(groups)])


def calibration_bins(sizes: Sequence[float]) -> list[int]:
    """Return the bin of each distinct confidence, lowest first, given how many replies stated it.

    A bin closes once it holds enough replies. What is left over joins the last full bin.
    """
    enough = min(_ENOUGH_FOR_A_BIN, ceil(sum(sizes) / _CALIBRATION_BINS))
    bins = []
    full_bins = 0
    in_open_bin = 0.0
    for size in sizes:
        bins.append(full_bins)
        in_open_bin += size
        if in_open_bin >= enough:
            full_bins += 1
            in_open_bin = 0.0
    return [min(index, full_bins - 1) for index in bins]


def _wilson(count: int, n: int, level: float) -> Estimate:
    """Return a rate of independent observations, with Wilson's interval."""
    low, high = stats.binomtest(count, n).proportion_ci(level, method="wilson")
    return Estimate(n=n, value=count / n, low=float(low), high=float(high), count=count)


def _percentile_interval(value: float, draws: np.ndarray, level: float) -> tuple[float, float]:
    """Return the central interval of the draws, stretched if need be to include the value."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return min(low, value), max(high, value)


def _spread(metric: Metric, by_group: np.ndarray, n: int, level: float) -> Estimate:
    """Return the largest group's value minus the smallest's, given `_by_group`'s rows.

    Noise only ever widens a range, so percentiles of the range itself would exclude 0 even for
    equal values. The range of the errors is used instead: it bounds the error of the range.
    """
    value = float(np.ptp(by_group[:, 0]))
    errors = by_group[:, 1:] - by_group[:, :1]
    margin = float(np.quantile(np.ptp(errors, axis=0), level))

    least, most = metric.bounds
    widest = most - least
    if metric.combine == "difference":
        widest *= 2
    low = max(0.0, value - margin)
    high = min(value + margin, widest)
    return Estimate(n=n, value=value, low=low, high=high)


def _p_value(
    metric: Metric, sample: _Sample, value: float, standard_error: float, rng: np.random.Generator
) -> float | None:
    """Return the p-value against zero of a difference or a change. Other metrics have none."""
    if metric.combine == "difference":
        if metric.statistic == "rate" and sample.has_one_observation_per_item:
            return sample.two_proportions_p_value()
        return _normal_p_value(value, standard_error)
    if metric.statistic == "change":
        return sample.paired_p_value(rng)
    return None


def _normal_p_value(value: float, standard_error: float) -> float:
    """Return the two-sided p-value against zero, by the normal curve."""
    if not standard_error:
        return 1.0
    return float(2 * stats.norm.sf(abs(value) / standard_error))


def corrected_rate(
    machine: Mapping[tuple[int, ...], int],
    labelled: Mapping[tuple[int, int], int],
    *,
    parts: int = 1,
    seed: int = 0,
    level: float = 0.95,
) -> Estimate:
    """Return a rate as people would find it over a whole run, from a sample that they labelled.

    This is prediction-powered inference (Angelopoulos et al. 2023), with a correction for each of
    the machine's outcomes. The rate is that of the people's outcomes, with the conversations
    reweighted to the machine's shares. For yes and no alone, it is PPI++ with its best weight.

    An outcome is 0, 1, NOT_COUNTED or MISSING_OUTCOME. `machine` counts items by the outcomes of
    their conversations. `labelled` counts a random sample by the machine's outcome and the
    person's. Where each conversation brings several `parts`, they weigh as one label together,
    since a judge's mistakes on them are not independent.
    """
    # A row for each of the machine's outcomes, and a column for the person's: 0, 1 or neither.
    confusion = np.zeros((MISSING_OUTCOME + 1, NOT_COUNTED + 1))
    for (by_machine, by_person), count in labelled.items():
        confusion[by_machine, min(by_person, NOT_COUNTED)] += count
    n = int(confusion[:, :NOT_COUNTED].sum())
    if not n:
        return Estimate()

    patterns = sorted(machine)
    items = np.array([machine[pattern] for pattern in patterns], dtype=float)
    outcomes = np.array([np.bincount(pattern, minlength=len(confusion)) for pattern in patterns])

    # Where no label checks an outcome, the value trusts the machine and the interval does not.
    agreement = np.eye(NOT_COUNTED + 1)[[0, 1, NOT_COUNTED, NOT_COUNTED]]
    is_unchecked = confusion.sum(axis=1, keepdims=True) == 0
    value = float(_reweighted_rate(items @ outcomes, confusion + agreement * is_unchecked))

    rng = np.random.default_rng(abs(seed))
    drawn_totals = rng.gamma(items, size=(DRAWS, len(items))) @ outcomes
    drawn_confusion = rng.gamma(confusion / parts + _JEFFREYS_PRIOR, size=(DRAWS, *confusion.shape))
    draws = _reweighted_rate(drawn_totals, drawn_confusion)
    low, high = _percentile_interval(value, draws, level)
    return Estimate(n=n, value=value, low=low, high=high)


def _reweighted_rate(machine_totals: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """Return the people's rate, given the machine's total of each outcome and how people read it.

    Both arrays may have a leading axis of draws.
    """
    person_given_machine = confusion / confusion.sum(axis=-1, keepdims=True)
    no, yes, _ = np.einsum("...m,...mp->p...", machine_totals, person_given_machine)
    return yes / (no + yes)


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
    facing_zero = below if value > 0 else above
    standard_error = facing_zero / float(stats.norm.ppf((1 + level) / 2))
    return Estimate(
        n=min(first.n, second.n),
        value=value,
        low=value - below,
        high=value + above,
        p_value=_normal_p_value(value, standard_error),
        standard_error=standard_error,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's (1979) step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(np.sort(p_values) * tests_left)
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def detectable(standard_error: float, items: int, level: float = 0.95) -> float:
    """Return the smallest true change in a rate that a paired test finds four times in five."""
    by_normal_curve = (stats.norm.ppf((1 + level) / 2) + stats.norm.ppf(POWER)) * standard_error
    # Where few items differ the normal curve flatters. The exact two-sided test needs this many,
    # all moving the same way.
    fewest_moved = ceil(1 - log2(1 - level))
    by_exact_test = stats.gamma.ppf(POWER, fewest_moved) / items
    return float(max(by_normal_curve, by_exact_test))
