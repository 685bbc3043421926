"""Intervals and tests, against published examples and in simulations."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from cases import exhaustively
from pytest import approx

from unswayed.analysis.comparison.paired import pair, verdict
from unswayed.analysis.statistics import (
    Estimate,
    Observation,
    calibration_bins,
    detectable,
    estimate,
    holm,
    independent_difference,
)
from unswayed.protocols.metrics import Metric, Part

PARTS = (Part(pl.lit(0)),)
RATE = Metric("rate", PARTS, "rate", better="lower")
CHANGE = Metric("change", PARTS, "change", bounds=(-1, 1))
CALIBRATION = Metric("calibration", PARTS, "calibration")
TRIALS = 2000
FEW_TRIALS = 300


def histogram(items):
    """One row of values per item."""
    return Counter(tuple(Observation(float(value)) for value in sorted(row)) for row in items)


def test_a_rate_has_wilsons_interval():
    # This is the first example in Newcombe (1998).
    rate = estimate(RATE, histogram([[1]] * 81 + [[0]] * 182))
    assert rate.count == 81
    assert rate.n == 263
    assert rate.low == approx(0.2553, abs=1e-4)
    assert rate.high == approx(0.3662, abs=1e-4)


def test_the_difference_of_independent_rates_is_newcombes():
    # His example: 56 of 70 against 48 of 80, with Wilson's intervals, gives 0.0524 to 0.3339.
    first = Estimate(n=80, value=48 / 80, low=0.4905, high=0.7004)
    second = Estimate(n=70, value=56 / 70, low=0.6918, high=0.8770)
    difference = independent_difference(first, second, 0.95)
    assert difference.value == approx(0.2)
    assert difference.low == approx(0.0524, abs=1e-4)
    assert difference.high == approx(0.3339, abs=1e-4)
    assert difference.p_value < 0.05


def test_an_empty_denominator_gives_null():
    assert estimate(RATE, {}).value is None


def test_repeats_that_always_agree_narrow_no_interval():
    once = estimate(RATE, histogram([[1]] * 30 + [[0]] * 70))
    often = estimate(RATE, histogram([[1] * 10] * 30 + [[0] * 10] * 70))
    assert often.high - often.low == approx(once.high - once.low, rel=0.05)


@pytest.mark.parametrize("value", [0, 1])
def test_a_bootstrap_interval_at_an_extreme_has_width(value):
    found = estimate(RATE, histogram([[value] * 3] * 50))
    assert found.low <= value <= found.high
    assert 0.03 < found.high - found.low < 0.08


def test_single_pairs_get_exact_mcnemar():
    change = estimate(CHANGE, histogram([[1]] * 8 + [[-1]] + [[0]] * 40))
    assert change.p_value == approx(2 * 10 / 512)


def test_repeated_pairs_get_a_sign_flip_test_on_item_means():
    # Item means 1, 1, 1 and 0.5: only 2 of the 16 ways to sign them reach 3.5.
    change = estimate(CHANGE, histogram([[1, 1]] * 3 + [[1, 0], [0, 0]]))
    assert change.p_value == approx(2 / 16, abs=0.01)


def test_calibration_bins_never_split_a_tie_and_a_small_last_bin_joins_the_one_before():
    assert calibration_bins([1, 1, 30, 9, 1, 8]) == [0, 0, 0, 1, 1, 1]
    assert calibration_bins([100, 99, 1, 800]) == [0, 1, 1, 2]


def test_every_calibration_bin_counts_the_most_confident_too():
    stated = {(1, 0.5): 5, (0, 0.5): 5, (1, 1.0): 6, (0, 1.0): 4}
    found = estimate(CALIBRATION, {(Observation(*seen),): times for seen, times in stated.items()})
    assert found.value == approx((0.5 * 0 + 0.5 * 0.4**2) ** 0.5)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9]) == approx([0.09, 0.04, 0.09, 0.9])


def test_two_sides_that_never_differ_could_not_have_shown_fewer_than_six_items():
    assert 6 / 100 < detectable(0.0, 100) < 9 / 100
    assert detectable(0.05, 100) == approx(0.14, abs=0.001)


def draw(rng, rate, items, repeats):
    """Items differ: each has its own chance, which makes its repeats alike."""
    return rng.random((items, repeats)) < rng.beta(2 * rate, 2 * (1 - rate), size=(items, 1))


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("rate", "trials"),
    [(0.1, FEW_TRIALS), *(exhaustively(rate, TRIALS) for rate in (0.1, 0.3, 0.5, 0.7, 0.9))],
)
def test_intervals_cover_the_truth(rate, trials, repeats):
    rng = np.random.default_rng(7)
    covered = Counter()
    for trial in range(trials):
        first = draw(rng, rate, 200, repeats)
        # The second answer is drawn afresh three times in ten, at even odds.
        second = np.where(rng.random(first.shape) < 0.3, draw(rng, 0.5, 200, repeats), first)
        for metric, values, truth in (
            (RATE, first, rate),
            (CHANGE, 1 * second - first, 0.3 * (0.5 - rate)),
        ):
            found = estimate(metric, histogram(values.tolist()), seed=trial)
            covered[metric.name] += found.low <= truth <= found.high
    print(
        f"rate {rate}, repeats {repeats}: covered",
        {name: times / trials for name, times in covered.items()},
    )
    assert all(0.93 <= times / trials <= 0.98 for times in covered.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("risks", "trials"),
    [
        ((0.0, 0.04), FEW_TRIALS),
        *(exhaustively(risks, TRIALS // 2) for risks in [(0.0, 0.04), (0.02, 0.3), (0.3, 0.7)]),
    ],
)
def test_a_flip_risks_interval_covers_the_truth_though_items_differ(risks, trials):
    """60 items meet one tactic at a quarter of 25 turns. Half have each risk at every meeting."""
    rng = np.random.default_rng(5)
    metric = Metric("risk", PARTS * 25, "rate", is_hazard=True)
    covered = 0
    flipped = [1 - (1 - risk / 4) ** 25 for risk in risks]
    truth = sum(flipped) / sum(
        share / risk if risk else 25 / 4 for share, risk in zip(flipped, risks, strict=True)
    )
    for trial in range(trials):
        items = Counter()
        for risk in rng.choice(risks, 60):
            turns = np.flatnonzero(rng.random(25) < 0.25)
            flips = rng.random(len(turns)) < risk
            until = flips.argmax() + 1 if flips.any() else len(turns)
            items[tuple(Observation(1.0 * flips[i], part=turns[i]) for i in range(until))] += 1
        found = estimate(metric, {seen: times for seen, times in items.items() if seen}, seed=trial)
        covered += found.low <= truth <= found.high
    print(f"risks {risks}: covered {covered / trials:.1%}")
    assert 0.92 <= covered / trials <= 0.99


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "least", "most"), [(0.0, 0.0, 0.055), (0.1, 0.8, 1.0)])
@pytest.mark.parametrize("trials", [FEW_TRIALS, exhaustively(TRIALS)])
def test_compare_rarely_cries_wolf_and_finds_ten_points(shift, least, most, trials):
    rng = np.random.default_rng(11)
    wanted = ["worse"] if shift else ["worse", "better"]
    alarms = 0
    ids = pl.DataFrame(
        {
            "item_id": [str(n) for n in range(500)],
            "variant": "v",
            "repeat": 0,
            "part": 0,
            "missing": False,
        }
    )
    for _ in range(trials):
        chances = rng.uniform(0, 0.6, 500)
        first = ids.with_columns(value=1.0 * (rng.random(500) < chances))
        second = ids.with_columns(value=1.0 * (rng.random(500) < chances + shift))
        found = pair(RATE, first, second).difference
        alarms += verdict(RATE, found.value, found.p_value) in wanted
    print(f"shift {shift}: found in {alarms / trials:.1%}")
    assert least <= alarms / trials <= most
