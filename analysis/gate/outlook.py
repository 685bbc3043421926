"""Whether a sample can decide a gate, before anything is asked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil, sqrt

from scipy import stats

from ...schemas import Sweep, amount
from .checks import tests_of
from .findings import Test

DISAGREEMENT = 0.25
"""The share of items on which two models, or two askings of one, are taken to differ."""


@dataclass(frozen=True)
class Outlook:
    benchmark: str
    metric: str
    can_pass: bool
    """At best: with every item counted, and every one of them as good as it can be."""
    words: str


def outlook(sweep: Sweep, items: Mapping[str, int]) -> Iterator[Outlook]:
    tests = [test for test in tests_of(sweep) if not test.is_safeguard]
    for test in {(one.benchmark, one.metric.name, one.is_limit): one for one in tests}.values():
        assert sweep.gate
        tail, n = (1 - test.level) / 2, items[test.benchmark]
        can_pass, words = (
            _of_limit(test, n, tail)
            if test.is_limit
            else _of_tolerance(test, n, tail, sweep.gate.window)
        )
        yield Outlook(test.benchmark, test.metric.name, can_pass, words)


def _of_limit(test: Test, n: int, tail: float) -> tuple[bool, str]:
    """By Wilson's interval. For a mean, that takes it to vary as much as its bounds allow."""
    metric, z = test.metric, float(stats.norm.isf(tail))
    least, most = metric.bounds
    best, worst = (least, most) if metric.better == "lower" else (most, least)
    room = min(max((test.line - best) / (worst - best), 1e-9), 1)
    margin, limit = (
        z * sqrt(room * (1 - room) / n),
        f"a limit of {amount(test.line, metric.unit)} on {metric.name}",
    )
    if margin > room:
        needed = ceil(z**2 * (1 - room) / room)
        return (
            False,
            f"{n:,} items cannot pass {limit}, however good the replies. That takes at least {needed:,}.",
        )
    passes, fails = (
        amount(best + (worst - best) * min(room + side, 1), metric.unit)
        for side in (-margin, margin)
    )
    return (
        True,
        f"{n:,} items can decide {limit}. It passes at {passes} or better, and fails beyond {fails}.",
    )


def _of_tolerance(test: Test, n: int, tail: float, window: int) -> tuple[bool, str]:
    metric, z = test.metric, stats.norm.isf(tail)
    width = metric.bounds[1] - metric.bounds[0]
    room, tolerance = (
        test.line / width,
        f"a tolerance of {amount(test.line, metric.unit_of_change)} on {metric.name}",
    )
    if not room:
        return False, f"no sample can pass {tolerance}. It can only fail."
    # Where no item differs, all that is left of the interval is the half item that the bootstrap puts at each bound.
    if n < (fewest := ceil(stats.gamma.isf(tail, 0.5) / room)):
        return (
            False,
            f"{n:,} items cannot pass {tolerance}, even if nothing differs. That takes about {fewest:,}.",
        )
    needed = ceil(DISAGREEMENT * ((z + stats.norm.ppf(0.8)) / room) ** 2 / window)
    if n >= needed:
        return True, f"{n:,} items can decide {tolerance}."
    return True, (
        f"{n:,} items pass {tolerance} only if the two sides answer nearly alike. If they differ on "
        f"{DISAGREEMENT:.0%} of the items it will often be inconclusive, with fewer than {needed:,}."
    )
