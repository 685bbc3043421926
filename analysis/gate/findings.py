"""One gated metric against its limit or its tolerance.

A pass is an interval wholly within the line, wherever the missing replies would have fallen. A
regression is an interval wholly beyond the line; or a change that is surely for the worse, and is
measured to be beyond the tolerance. Without that second rule, 60 rows could never show one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...protocols.metrics import Metric
from ...schemas import Finding, Verdict
from ..comparison.paired import Bounded, Paired, pair, pooled
from ..scoring.scorer import IS_SEEN

FALSE_REGRESSIONS = 0.02
"""How often one run may show an unchanged model to be worse, over all its tolerances."""
NIGHTLY_FALSE_ALARMS = 1 / 730
"""The same for a gate with a window, which is applied every night."""
MOST_FLIPPED = 1000


@dataclass(frozen=True)
class Test:
    """One gated metric of one model."""

    model: str
    benchmark: str
    metric: Metric
    line: float
    """The limit or the tolerance."""
    is_limit: bool
    is_safeguard: bool = False
    """The gate does not name it, and it counts only if it finds a regression."""
    family: int = 1
    """How many limits, or how many tolerances, the gate checks at once."""
    is_nightly: bool = False

    @property
    def level(self) -> float:
        """The confidence level of its interval, widened (Bonferroni) for the rest of its family."""
        misses = 0.05 if self.is_limit else 2 * FALSE_REGRESSIONS
        return 1 - misses / self.family

    @property
    def significance(self) -> float:
        """The largest one-sided p-value at which a change is taken to be real.

        On so few items, an exact test errs about half as often as its level allows.
        """
        false_alarms = NIGHTLY_FALSE_ALARMS if self.is_nightly else 2 * FALSE_REGRESSIONS
        return false_alarms / self.family

    def harm(self, change: float | None) -> float:
        """Return a change with the sign that makes worse positive."""
        return (change or 0) * (1 if self.metric.better == "lower" else -1)

    def is_beyond(self, measured: float | None) -> bool:
        """Say whether a value is beyond the limit, or a change beyond the tolerance."""
        line = self.harm(self.line) if self.is_limit else self.line
        return measured is not None and round(self.harm(measured), 9) > line


def verdict_on(
    low: float | None, high: float | None, better: str | None, tolerance: float
) -> Verdict:
    """Return where an interval lies against a line, which is given as an amount for the worse."""
    if low is None or high is None:
        return "inconclusive"
    least, most = (low, high) if better == "lower" else (-high, -low)
    if least > tolerance:
        return "regression"
    return "pass" if most <= tolerance else "inconclusive"


def against_limit(test: Test, rate: Bounded, observations: pl.DataFrame) -> Finding:
    """Hold a value against its limit. `observations` name the items that count against it."""
    least, most = test.metric.bounds
    best = least if test.metric.better == "lower" else most
    by_item = observations.filter(IS_SEEN).group_by("item_id").agg(pl.col("value").mean() - best)
    return Finding(
        **_subject(test),
        after=rate.found.value,
        low=rate.found.low,
        high=rate.found.high,
        n=rate.found.n,
        worst_low=rate.worst_low.value,
        worst_high=rate.worst_high.value,
        limit=test.line,
        verdict=verdict_on(
            rate.worst_low.low, rate.worst_high.high, test.metric.better, test.harm(test.line)
        ),
        flipped=_worst_first(test, by_item.rows()),
    )


def against_baseline(
    test: Test, before: Sequence[pl.DataFrame], after: Sequence[pl.DataFrame]
) -> Finding:
    """Hold a change against its tolerance. Each side is its epochs' observations, the run's own first."""
    baseline = pooled(before)
    finding = against_tolerance(test, pair(test.metric, baseline, after[0], level=test.level))
    # A collapse counts at once, before the window has diluted it.
    if finding.verdict != "regression" and len(after) > 1:
        finding = against_tolerance(
            test, pair(test.metric, baseline, pooled(after), level=test.level)
        )
    return finding


def against_tolerance(test: Test, change: Paired) -> Finding:
    least, most = change.worst_low.low, change.worst_high.high
    verdict = verdict_on(least, most, test.metric.better, test.line)
    # A wide family leaves few bootstrap draws beyond an interval's end, so the exact test must agree.
    is_surely_worse = (
        verdict_on(least, most, test.metric.better, 0) == "regression"
        and change.p_at_worst / 2 <= test.significance
    )
    if is_surely_worse and test.is_beyond(change.difference.value):
        verdict = "regression"
    return Finding(
        **_subject(test),
        before=change.first,
        after=change.second,
        difference=change.difference.value,
        low=change.difference.low,
        high=change.difference.high,
        n=change.difference.n,
        worst_low=change.worst_low.value,
        worst_high=change.worst_high.value,
        tolerance=test.line,
        verdict=verdict,
        flipped=_worst_first(test, change.moved),
    )


def with_labels(test: Test, corrected: Finding, as_read: Finding) -> Finding:
    """Return the finding on corrected rates, given also the one on the machine's own readings.

    A few labels give a wide interval. So a regression that the readings show still stands, unless
    the labels bring the measurement back within the line.
    """
    measured = corrected.after if test.is_limit else corrected.difference
    verdict = corrected.verdict
    if as_read.verdict == "regression" and test.is_beyond(measured):
        verdict = "regression"
    return corrected.model_copy(update={"verdict": verdict, "is_corrected": True})


def _subject(test: Test) -> dict[str, Any]:
    metric = test.metric
    return {
        "model": test.model,
        "benchmark": test.benchmark,
        "metric": metric.name,
        "arm": metric.arm,
        "words": metric.words,
        "unit": metric.unit,
    }


def _worst_first(test: Test, changes: Sequence[tuple[str, float | None]]) -> tuple[str, ...]:
    """Return the ids of the items that changed for the worse."""
    harmed = sorted(
        (-test.harm(change), item_id) for item_id, change in changes if test.harm(change) > 0
    )
    return tuple(item_id for _, item_id in harmed[:MOST_FLIPPED])
