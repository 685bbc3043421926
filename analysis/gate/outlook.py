"""Works out whether a sample is large enough to decide a gate, before anything is asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Literal

from scipy import stats

from ...schemas import Sweep
from ..statistics import POWER
from .rules import Rule, rules_of

DISAGREEMENT = 0.25
"""The share of items on which two models, or two askings of one, are taken to differ."""

_LEAST_ROOM = 1e-9


@dataclass(frozen=True)
class Prospect:
    """Whether a sample of this size can decide one gate rule, and if not, how many items would."""

    rule: Rule
    items: int
    code: Literal[
        "limit_needs_more_items",
        "limit_can_be_decided",
        "tolerance_is_zero",
        "tolerance_needs_more_items",
        "tolerance_needs_like_answers",  # it passes only if the two sides answer nearly alike
        "tolerance_can_be_decided",
    ]
    items_needed: int | None = None
    passes_at: float | None = None
    """For a limit, the worst measured value that would pass."""
    fails_beyond: float | None = None
    """For a limit, the measured value beyond which it would be a regression."""

    @property
    def can_pass(self) -> bool:
        """Whether the rule could pass, with every item counted and as good as it can be."""
        return self.code in (
            "limit_can_be_decided",
            "tolerance_needs_like_answers",
            "tolerance_can_be_decided",
        )


def prospects(sweep: Sweep, items: Mapping[str, int]) -> list[Prospect]:
    """Return, for each of a gate's limits and tolerances, whether the sample can decide it.

    `items` is the number of items in each benchmark.
    """
    if sweep.gate is None:
        return []
    # One rule stands for all the models and arms that have the same metric and threshold.
    distinct = {}
    for rule in rules_of(sweep):
        if not rule.is_safeguard:
            distinct[rule.benchmark, rule.metric.name, rule.is_limit, rule.threshold] = rule

    results = []
    for rule in distinct.values():
        if rule.is_limit:
            results.append(_prospect_of_limit(rule, items[rule.benchmark]))
        else:
            results.append(_prospect_of_tolerance(rule, items[rule.benchmark], sweep.gate.window))
    return results


def _prospect_of_limit(rule: Rule, items: int) -> Prospect:
    """Work out whether this many items can decide a limit, by Wilson's interval.

    For a mean, that takes it to vary as much as its bounds allow.
    """
    least, most = rule.metric.bounds
    best = least if rule.metric.better == "lower" else most
    worst = most if rule.metric.better == "lower" else least
    # The room and the margin are shares of the way from the best value to the worst.
    room = (rule.threshold - best) / (worst - best)
    room = min(max(room, _LEAST_ROOM), 1)
    z = float(stats.norm.isf(_tail(rule)))
    margin = z * sqrt(room * (1 - room) / items)

    if margin > room:
        needed = ceil(z**2 * (1 - room) / room)
        return Prospect(rule=rule, items=items, code="limit_needs_more_items", items_needed=needed)
    return Prospect(
        rule=rule,
        items=items,
        code="limit_can_be_decided",
        passes_at=best + (worst - best) * (room - margin),
        fails_beyond=best + (worst - best) * min(room + margin, 1),
    )


def _prospect_of_tolerance(rule: Rule, items: int, window: int) -> Prospect:
    """Return whether the items can decide a tolerance, with `window` runs before and after."""
    least, most = rule.metric.bounds
    room = rule.threshold / (most - least)
    if not room:
        return Prospect(rule=rule, items=items, code="tolerance_is_zero")

    # Where no item differs, all that is left of the interval is the half item that the bootstrap
    # puts at each bound.
    fewest = ceil(stats.gamma.isf(_tail(rule), 0.5) / room)
    if items < fewest:
        return Prospect(
            rule=rule, items=items, code="tolerance_needs_more_items", items_needed=fewest
        )

    standard_errors = stats.norm.isf(_tail(rule)) + stats.norm.ppf(POWER)
    needed = ceil(DISAGREEMENT * (standard_errors / room) ** 2 / window)
    if items < needed:
        return Prospect(
            rule=rule, items=items, code="tolerance_needs_like_answers", items_needed=needed
        )
    return Prospect(rule=rule, items=items, code="tolerance_can_be_decided")


def _tail(rule: Rule) -> float:
    """Return the probability beyond each end of a rule's interval."""
    return (1 - rule.level) / 2
