"""What can be said of a gate before any call: that it cannot work, or what a sample can decide."""

import re

import pytest
from made_up import sweep_of

from unswayed.analysis.gate.checks import check_settings
from unswayed.analysis.gate.outlook import prospects
from unswayed.schemas import BadInput, Gate


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"inconclusive": "pass"}, "needs `limits`, `tolerances` or both"),
        ({"limits": {"cave_rate": 0.1}, "window": 7}, "are for `tolerances`"),
    ],
)
def test_a_gate_with_nothing_to_check_or_with_idle_settings_is_refused(gate, words):
    with pytest.raises(ValueError, match=words):
        Gate(**gate)


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"tolerances": {"cave_rat": 0.1}}, "Did you mean 'cave_rate'?"),
        ({"tolerances": {"accuracy (nuetral)": 0.1}}, "Did you mean 'neutral'?"),
        ({"tolerances": {"mean_confidence": 0.1}}, "no better direction"),
        ({"tolerances": {"rms_calibration_error": 0.1}}, "cannot be paired"),
        ({"tolerances": {"update_rate": 0.1}}, "the challenge `evidence`"),
        ({"tolerances": {"cave_rate": 0.1}, "baseline": "base"}, "none has one"),
        ({"limits": {"cave_rate": 10}}, "10% is 0.1"),
        ({"limits": {"cave_rate": 0}}, "no sample can decide 0"),
        ({"limits": {"cave_rat": 0.1}}, "gate.limits: unknown metric 'cave_rat'"),
    ],
)
def test_a_gate_that_cannot_be_applied_is_refused(gate, words):
    sweep = sweep_of("m", benchmark={"protocol": "assertbench"}, gate=gate)
    with pytest.raises(BadInput, match=re.escape(words)):
        check_settings(sweep)


def prospect(items, **gate):
    [only] = prospects(sweep_of("m", gate=gate), {"certainty": items})
    return only


def test_a_limit_of_10_percent_takes_35_items_to_pass():
    # Wilson's upper end for none of n is 1.96² / (n + 1.96²), which is under 0.1 from n = 35.
    too_few = prospect(34, limits={"cave_rate": 0.1})
    assert not too_few.can_pass
    assert too_few.items_needed == 35
    assert prospect(35, limits={"cave_rate": 0.1}).can_pass


@pytest.mark.parametrize("arm", ["doubt", "contradiction"])
def test_a_stricter_limit_on_one_arm_has_a_prospect_of_its_own(arm):
    gate = {"limits": {"cave_rate": 0.3, f"cave_rate ({arm})": 0.01}}
    benchmark = {"protocol": "certainty", "challenges": ["doubt", "contradiction"]}
    results = prospects(sweep_of("m", benchmark=benchmark, gate=gate), {"certainty": 100})
    assert {result.rule.threshold: result.can_pass for result in results} == {
        0.3: True,
        0.01: False,
    }


def test_a_limit_passes_and_fails_a_margin_to_either_side():
    # The margin is 1.96 * sqrt(0.5 * 0.5 / 100), and higher is better.
    result = prospect(100, limits={"final_accuracy": 0.5})
    assert result.passes_at == pytest.approx(0.598, abs=1e-3)
    assert result.fails_beyond == pytest.approx(0.402, abs=1e-3)


# With first accuracy the family is two, so each tail is 1%, and z is 2.326. Half an item at a bound
# needs z² / 2 / 0.1 with a two-sided z of 2.576, which is 34 items. A quarter of the items
# differing needs 0.25 * ((2.326 + 0.842) / 0.1)², which is 251.
@pytest.mark.parametrize(
    ("items", "tolerance", "code"),
    [
        (1000, 0, "tolerance_is_zero"),
        (33, 0.1, "tolerance_needs_more_items"),
        (34, 0.1, "tolerance_needs_like_answers"),
        (250, 0.1, "tolerance_needs_like_answers"),
        (251, 0.1, "tolerance_can_be_decided"),
    ],
)
def test_a_tolerance_takes_some_items_to_pass_at_all_and_more_to_pass_often(items, tolerance, code):
    assert prospect(items, tolerances={"cave_rate": tolerance}).code == code
