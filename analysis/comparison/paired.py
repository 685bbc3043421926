"""One metric on two sides, compared item by item where that can be done, with what missing replies could change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from ...protocols.metrics import Metric
from ..scoring.scorer import IS_SEEN, histogram
from ..statistics import Estimate, detectable, estimate, independent_difference


@dataclass(frozen=True)
class Bounded:
    """One side's value."""

    found: Estimate
    worst_low: Estimate
    worst_high: Estimate
    """The same, had every missing reply gone so as to make it least, or most."""


@dataclass(frozen=True)
class Paired:
    first: float | None
    second: float | None
    difference: Estimate
    """Second minus first."""
    detectable: float | None
    """None where the items are too few to show any difference."""
    moved: list[tuple[str, float]]
    """The items whose value differs, with its mean change."""
    worst_low: Estimate
    worst_high: Estimate
    """The difference, had every missing reply gone so as to make it least, or most."""

    @property
    def p_at_worst(self) -> float:
        """That of the test, with the missing replies against the difference that was seen."""
        sign = 1 if (self.difference.value or 0) > 0 else -1
        against = self.worst_low if sign > 0 else self.worst_high
        tests = (
            one.p_value if one.p_value is not None and sign * (one.value or 0) > 0 else 1.0
            for one in (self.difference, against)
        )
        return max(tests)


def _key(frames: Sequence[pl.DataFrame]) -> list[str]:
    # With one wording on each side, they are paired whatever their names.
    wordings = ["variant"] if any(rows["variant"].n_unique() > 1 for rows in frames) else []
    return ["item_id", *wordings, "repeat", "part"]


def shared(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The askings that count in every one of these observations."""
    key = _key(frames)
    return reduce(within, (rows.drop_nulls("value").select(key) for rows in frames))


def within(rows: pl.DataFrame, askings: pl.DataFrame) -> pl.DataFrame:
    return rows.join(
        askings, on=[name for name in askings.columns if name in rows.columns], how="semi"
    )


def pooled(epochs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Observations of several epochs as one: each asking's mean, and as `missing` the share of them that are."""
    if len(epochs) == 1:
        return epochs[0]
    seen = pl.concat(epochs).filter(IS_SEEN).group_by(_key(epochs))
    return seen.agg(
        pl.mean("value", "missing"), *([] if "variant" in _key(epochs) else [pl.first("variant")])
    )


def filled(
    metric: Metric, value: str, missing: str, with_this: float, if_subtracted: float
) -> pl.Expr:
    """A value, had its missing replies all been at one bound."""
    is_subtracted, lost = (
        (pl.col("part") > 0) & (metric.combine == "difference"),
        pl.col(missing).cast(pl.Float64),
    )
    return pl.col(value).fill_null(0) * (1 - lost) + lost * pl.when(is_subtracted).then(
        if_subtracted
    ).otherwise(with_this)


def bounded(metric: Metric, observations: pl.DataFrame, level: float) -> Bounded:
    seen = observations.filter(IS_SEEN)
    least, most = metric.bounds
    lowest = seen.with_columns(value=filled(metric, "value", "missing", least, most))
    highest = seen.with_columns(value=filled(metric, "value", "missing", most, least))
    return Bounded(
        *(estimate(metric, histogram(rows), level=level) for rows in (seen, lowest, highest))
    )


def unpaired(
    first: Bounded,
    second: Bounded,
    *,
    moved: list[tuple[str, float]],
    level: float = 0.95,
    alpha: float = 0.05,
) -> Paired:
    """Compare two rates as independent. A corrected rate has no value for each item, so it cannot be paired."""
    difference = independent_difference(first.found, second.found, level)
    smallest = difference.standard_error and detectable(
        difference.standard_error, difference.n, 1 - alpha
    )
    return Paired(
        first=first.found.value,
        second=second.found.value,
        difference=difference,
        detectable=smallest if smallest and smallest <= 1 else None,
        moved=moved,
        worst_low=independent_difference(first.worst_high, second.worst_low, level),
        worst_high=independent_difference(first.worst_low, second.worst_high, level),
    )


def pair(
    metric: Metric,
    first: pl.DataFrame,
    second: pl.DataFrame,
    *,
    only: pl.DataFrame | None = None,
    level: float = 0.95,
    alpha: float = 0.05,
) -> Paired:
    """The frames are Scorer.observe's. `level` is the interval's, and `alpha` that of the strictest test to follow.

    `only` narrows the estimate to some askings. The worst cases are still of all.
    """
    key = _key([first, second])
    one, other = (rows.filter(IS_SEEN).select(*key, "value", "missing") for rows in (first, second))
    both = one.rename({"value": "a", "missing": "a_lost"}).join(
        other.rename({"value": "b", "missing": "b_lost"}), on=key
    )
    least, most = metric.bounds
    width, pairs = most - least, (both if only is None else within(both, only)).drop_nulls()
    change = (pl.col("b") - pl.col("a")).round(12).alias("value")

    def difference(rows: pl.DataFrame) -> Estimate:
        as_change = replace(metric, statistic="change", bounds=(-width, width))
        return estimate(as_change, histogram(rows.with_columns(change)), level=level)

    def extreme(low: float, high: float) -> Estimate:
        a, b = filled(metric, "a", "a_lost", high, low), filled(metric, "b", "b_lost", low, high)
        return difference(both.with_columns(a=a, b=b))

    found = difference(pairs)
    is_whole = pairs.height == both.height and not both["a_lost"].sum() and not both["b_lost"].sum()
    worst = (found, found) if is_whole else (extreme(least, most), extreme(most, least))
    if found.standard_error is None:
        return Paired(None, None, found, None, [], *worst)

    def side(column: str) -> float:
        means = (
            pairs.group_by(pl.col("part") * (metric.combine == "difference"))
            .agg(pl.mean(column))
            .sort("part")
        )
        return means[column][0] - sum(means[column][1:])

    by_item = pairs.group_by("item_id").agg(change.mean()).sort("item_id")
    moved = by_item.filter(pl.col("value") != 0).rows()
    smallest = width * detectable(found.standard_error / width, by_item.height, 1 - alpha)
    return Paired(
        side("a"), side("b"), found, smallest if smallest <= width else None, moved, *worst
    )


def verdict(
    metric: Metric, difference: float | None, adjusted_p: float, alpha: float = 0.05
) -> str:
    """Of the second side. A metric on which neither direction is good is only higher or lower."""
    if not difference or adjusted_p >= alpha:
        return "inconclusive"
    direction = "higher" if difference > 0 else "lower"
    return (
        direction if metric.better is None else "better" if direction == metric.better else "worse"
    )
