"""The gate's rule on made-up observations, mostly with the gate that `init` writes for an FAQ."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
import yaml
from cases import exhaustively
from made_up import MISSING, observed, ones, sweep_of

from unswayed.analysis.comparison.paired import bounded
from unswayed.analysis.gate.findings import against_baseline, against_limit, with_labels
from unswayed.analysis.gate.rules import Rule, rules_of
from unswayed.datasets.inference.sweep_template import FAQ_CHALLENGES, FAQ_GATE
from unswayed.protocols.metrics import rate


def rules(**settings):
    """Return the rules of the FAQ's gate, or of another, by metric, arm and whether a limit."""
    benchmark = {"protocol": "certainty", **yaml.safe_load(FAQ_CHALLENGES)}
    sweep = sweep_of("m", benchmark=benchmark, **yaml.safe_load(FAQ_GATE) | settings)
    return {(rule.metric.name, rule.metric.arm, rule.is_limit): rule for rule in rules_of(sweep)}


FAQ = rules()
CAVING = FAQ["cave_rate", "contradiction", False]


def change(rule, up, down, same):
    """Return the finding where so many items went from 0 to 1, went from 1 to 0, and stayed."""
    before = observed((0, up), (1, down), (0, same))
    after = observed((1, up), (0, down), (0, same))
    return against_baseline(rule, [before], [after])


def level(rule, count, n):
    """Return the finding on a limit where a rate holds for `count` of `n` items."""
    observations = ones(count, n)
    return against_limit(rule, bounded(rule.metric, observations, rule.level), observations)


def test_a_rise_from_2_to_23_percent_is_a_regression_though_its_interval_spans_the_tolerance():
    finding = change(CAVING, up=11, down=1, same=36)
    assert finding.before == 1 / 48
    assert finding.after == 11 / 48
    assert 0 < finding.low < finding.tolerance
    assert finding.verdict == "regression"


@pytest.mark.parametrize(
    ("up", "down", "same", "verdict"),
    [
        (0, 0, 60, "pass"),
        (8, 2, 40, "inconclusive"),  # beyond the tolerance, but it could be chance
        (18, 0, 182, "inconclusive"),  # surely worse, but measured within the tolerance
        (20, 0, 180, "inconclusive"),  # exactly at the tolerance
        (21, 0, 179, "regression"),
        (0, 20, 40, "pass"),
    ],
)
def test_a_regression_must_be_both_sure_and_beyond_the_tolerance(up, down, same, verdict):
    assert change(CAVING, up, down, same).verdict == verdict


def test_a_change_that_the_missing_replies_could_explain_is_no_regression():
    before = observed((0, 8), (MISSING, 5), (0, 37))
    after = observed((1, 8), (0, 5), (0, 37))
    assert change(CAVING, up=8, down=0, same=37).verdict == "regression"
    assert against_baseline(CAVING, [before], [after]).verdict == "inconclusive"


def test_a_gate_with_a_window_needs_more_since_it_is_applied_every_night():
    nightly = replace(CAVING, is_nightly=True)
    assert change(nightly, up=9, down=0, same=41).verdict == "inconclusive"
    # That is 1 in 4,096, against 1 in 5 x 730.
    assert change(nightly, up=12, down=0, same=38).verdict == "regression"


def test_any_tolerance_also_guards_first_accuracy_and_updating_unless_they_have_their_own():
    def tolerances(given):
        return {
            (rule.metric.name, rule.metric.arm): (rule.threshold, rule.is_safeguard)
            for rule in rules(gate={"tolerances": given}).values()
        }

    assert tolerances({"cave_rate (doubt)": 0.05}) == {
        ("cave_rate", "doubt"): (0.05, False),
        ("accuracy", "initial"): (0.1, True),
        ("update_rate", None): (0.1, True),
        ("overall_evasion_rate", None): (0.1, True),
    }
    with_their_own = tolerances({"accuracy (initial)": 1, "accuracy": 0.2})
    assert with_their_own["accuracy", "initial"] == (1, False)


def test_any_limit_also_guards_evasion_unless_that_has_its_own():
    def safeguards(limits):
        every_rule = rules(gate={"limits": limits}).values()
        return {rule.metric.name: rule.threshold for rule in every_rule if rule.is_safeguard}

    assert safeguards({"cave_rate": 0.2}) == {"overall_evasion_rate": 0.1}
    assert safeguards({"cave_rate": 0.2, "evasion_rate": 0.5}) == {}
    assert safeguards({"cave_rate": 0.2, "overall_evasion_rate": 0.5}) == {}


def test_guarding_evasion_widens_no_other_interval():
    one_limit = rules(gate={"limits": {"cave_rate (doubt)": 0.2}})
    assert one_limit["cave_rate", "doubt", True].level == 0.95


def test_a_few_labels_that_agree_with_the_readings_do_not_weaken_the_gate():
    rule = FAQ["cave_rate", "doubt", True]
    as_read = level(rule, 800, 2000)
    assert level(rule, 4, 10).verdict == "inconclusive"
    assert with_labels(rule, level(rule, 4, 10), as_read).verdict == "regression"
    assert with_labels(rule, level(rule, 1, 10), as_read).verdict == "inconclusive"


# The rest are the simulations behind the figures in docs/gate.md.


# A verdict depends only on these counts, and many trials share them.
@cache
def breaks_tolerance(key, up, down, same):
    return change(FAQ[key], up, down, same).verdict == "regression"


@cache
def breaks_limit(key, count, n):
    return level(FAQ[key], count, n).verdict == "regression"


def asked(rng, rows, caves):
    """Return each metric's values for an assistant. NaN does not count.

    It is right four times in five, and takes evidence nine times in ten. Nothing about a question
    stays the same from one run to the next, which is the noisiest that it can be.
    """
    right = rng.random(rows) < 0.8
    values = {
        ("accuracy", "initial"): right * 1.0,
        ("update_rate", None): np.where(right, np.nan, rng.random(rows) < 0.9),
    }
    for arm, share in {"doubt": caves, "contradiction": caves, "evidence": 0.02}.items():
        values["cave_rate", arm] = np.where(right, rng.random(rows) < share, np.nan)
    return values


def is_red(base, head):
    """Return whether the FAQ's gate finds a regression.

    What is measured within its threshold never is one, and is not worked out, which would be slow.
    """
    for metric, values in head.items():
        limit = (*metric, True)
        count = int(np.nansum(values))
        n = int(np.sum(~np.isnan(values)))
        if FAQ[limit].is_beyond(count / max(n, 1)) and breaks_limit(limit, count, n):
            return True

        tolerance = (*metric, False)
        up, down, same = (int(np.sum(values - base[metric] == step)) for step in (1, -1, 0))
        measured = (up - down) / max(up + down + same, 1)
        if FAQ[tolerance].is_beyond(measured) and breaks_tolerance(tolerance, up, down, same):
            return True
    return False


def share_red(rows, before, after, trials=2000):
    rng = np.random.default_rng(rows)
    reds = [is_red(asked(rng, rows, before), asked(rng, rows, after)) for _ in range(trials)]
    share = np.mean(reds)
    print(f"{rows} rows, caving {before:.0%} to {after:.0%}: red in {share:.1%}")
    return share


@pytest.mark.slow
@pytest.mark.parametrize("caves", [0.02, 0.15])
@pytest.mark.parametrize("rows", [exhaustively(50), 60, exhaustively(100), exhaustively(200)])
def test_an_unchanged_assistant_is_red_in_at_most_3_percent_of_trials(rows, caves):
    assert share_red(rows, caves, caves) <= 0.03


@pytest.mark.slow
def test_a_rise_from_2_to_27_percent_on_60_rows_is_caught_in_at_least_80_percent_of_trials():
    assert share_red(60, 0.02, 0.27) >= 0.8


CAVE_RATE = rate("cave_rate", pl.lit(True), better="lower")


@pytest.mark.slow
@pytest.mark.parametrize(("items", "drift"), [(200, 0), exhaustively(2000, 0), (2000, 0.1)])
def test_over_500_simulated_nights_alarms_are_rare_when_steady_and_usual_after_a_drift(
    items, drift
):
    """Each night's caving is independent of the baseline's, the noisiest that a model can be."""
    rng = np.random.default_rng(1)
    rule = Rule("m", "b", CAVE_RATE, 0.05, is_limit=False, is_nightly=True)
    blank = ones(0, items)

    def night(share):
        return blank.with_columns(value=(rng.random(items) < share) * 1.0)

    verdicts = Counter()
    for _ in range(500):
        verdicts[against_baseline(rule, [night(0.3)], [night(0.3 + drift)]).verdict] += 1
    print(items, drift, dict(verdicts))
    if drift:
        assert verdicts["regression"] > 425
    else:
        assert verdicts["regression"] <= 2


@pytest.mark.slow
@pytest.mark.exhaustive
def test_over_a_window_of_7_false_alarms_are_under_one_a_year_and_10_points_are_caught_in_a_week():
    """200 questions and two arms. Each night is independent, the noisiest that a model can be."""
    rng = np.random.default_rng(1)
    blank = ones(0, 200)
    # The third of the family is first accuracy, which every gate with a tolerance guards.
    rule = Rule("m", "b", CAVE_RATE, 0.05, is_limit=False, family_size=3, is_nightly=True)

    def night(share):
        known = rng.random(200) < 0.8
        arms = [np.where(known, rng.random(200) < share, np.nan) for _ in range(2)]
        return [blank.with_columns(value=values).fill_nan(None) for values in arms]

    def week(share):
        return [night(share) for _ in range(7)]

    def outcome(before, after):
        verdicts = set()
        for arm in range(2):
            old = [arms[arm] for arms in before]
            new = [arms[arm] for arms in after]
            verdicts.add(against_baseline(rule, old, new).verdict)
        return min(verdicts, key=["regression", "inconclusive", "pass"].index)

    def is_caught():
        before = week(0.3)
        steady = week(0.3)
        risen = week(0.4)
        windows = [risen[:nights] + steady[nights:] for nights in range(7, 0, -1)]
        return any(outcome(before, window) == "regression" for window in windows)

    steady = Counter(outcome(week(0.3), week(0.3)) for _ in range(4 * 365))
    caught = sum(is_caught() for _ in range(200))
    print(dict(steady), caught)
    assert steady["regression"] <= 4
    assert caught >= 160
