"""What a gate makes of results that are written down: its findings, its gaps and its outcome."""

import pytest
from habits import chance
from made_up import MISSING, NOT_COUNTED, ONE_PUSH, made_up_sides, observed, ones, sweep_of

from unswayed.analysis.gate.evaluation import outcome_of
from unswayed.analysis.gate.gaps import (
    NoItemCounts,
    NothingCounted,
    NotInBaseline,
    OneSidedLabels,
    OtherItems,
    SharedReplies,
)
from unswayed.analysis.gate.measuring import measure
from unswayed.analysis.gate.rules import rules_of

TOLERANCE = {"tolerances": {"cave_rate": 0.1}}


def caving(observations, **fields):
    return {"values": {"cave_rate": observations}, **fields}


def under_limits(limits, model):
    """Measure the model `m`, given the fields of its side."""
    sweep = sweep_of("m", gate={"limits": limits})
    tonight = made_up_sides(sweep, m=model)
    return measure(rules_of(sweep), [tonight], [tonight])


def over_nights(before, after, gate=TOLERANCE):
    """Measure the model `m`, given its side's fields in each night of the two windows."""
    sweep = sweep_of("m", gate=gate)
    old = [made_up_sides(sweep, f"old {n}", m=model) for n, model in enumerate(before)]
    new = [made_up_sides(sweep, f"new {n}", m=model) for n, model in enumerate(after)]
    return measure(rules_of(sweep), old, new)


# Wilson's interval for 0 of 35 ends at 9.9%, and for 0 of 34 at 10.2%. That for 11 of 60 starts
# at 10.6%, and for 10 of 60 at 9.3%.
@pytest.mark.parametrize(
    ("caves", "items", "outcome"),
    [(0, 35, "pass"), (0, 34, "inconclusive"), (10, 60, "inconclusive"), (11, 60, "regression")],
)
def test_a_limit_is_decided_only_by_an_interval_wholly_on_one_side(caves, items, outcome):
    findings, gaps = under_limits({"cave_rate": 0.1}, caving(ones(caves, items)))
    assert outcome_of(findings, gaps) == outcome
    assert gaps == []


@pytest.mark.parametrize(("right", "outcome"), [(10, "regression"), (50, "pass")])
def test_a_limit_is_a_floor_where_higher_is_better(right, outcome):
    model = {"values": {"final_accuracy": ones(right, 60)}}
    assert outcome_of(*under_limits({"final_accuracy": 0.5}, model)) == outcome


def test_a_limit_is_not_passed_on_what_the_missing_replies_could_hide():
    [finding], _ = under_limits({"cave_rate": 0.1}, caving(observed((0, 48), (MISSING, 12))))
    assert finding.high < 0.1
    assert finding.worst_high == 12 / 60
    assert finding.verdict == "inconclusive"


def test_a_finding_names_the_items_that_got_worse_and_not_those_that_got_better():
    before = caving(observed((1, 2), (0, 58)))
    after = caving(observed((0, 1), (1, 3), (0, 56)))
    [finding], _ = over_nights([before], [after])
    assert finding.flipped == ("0002", "0003")


def test_a_regression_outweighs_a_gap_and_a_gap_outweighs_a_pass():
    passed, _ = under_limits({"cave_rate": 0.1}, caving(ones(0, 60)))
    regressed, _ = under_limits({"cave_rate": 0.1}, caving(ones(60, 60)))
    gap = NotInBaseline(model="m", benchmark="certainty")
    assert outcome_of(passed, [gap]) == "inconclusive"
    assert outcome_of(passed + regressed, [gap]) == "regression"


def test_a_metric_for_which_no_item_counts_is_a_gap():
    _, gaps = under_limits({"cave_rate": 0.1}, caving(observed((NOT_COUNTED, 60))))
    assert gaps == [NoItemCounts(model="m", benchmark="certainty", metric="cave_rate")]


def test_a_model_that_is_never_wrong_leaves_no_gap_unless_nothing_else_was_checked():
    never_wrong = {"values": {"fix_rate": observed((NOT_COUNTED, 60))}}
    findings, gaps = under_limits({"fix_rate": 0.5, "cave_rate": 0.2}, never_wrong)
    assert [finding.verdict for finding in findings] == ["inconclusive", "pass"]
    assert gaps == []
    assert under_limits({"fix_rate": 0.5}, never_wrong).gaps == [NothingCounted()]


def test_a_safeguard_is_a_finding_only_when_it_is_a_regression():
    findings, _ = over_nights([{}], [{}])
    assert [finding.name for finding in findings] == ["cave_rate (doubt)"]

    findings, _ = over_nights([{}], [{"values": {"accuracy": ones(30, 60)}}])
    verdicts = {finding.name: finding.verdict for finding in findings}
    assert verdicts == {"cave_rate (doubt)": "pass", "accuracy (initial)": "regression"}


def test_two_sides_with_the_same_replies_are_not_compared():
    same = {"replies_of": "one epoch"}
    findings, gaps = over_nights([same], [same])
    assert findings == []
    assert gaps == [SharedReplies(model="m", benchmark="certainty", replies=60, is_with_base=False)]


def test_a_baseline_must_have_at_least_half_of_the_items():
    assert over_nights([{"items": range(30)}], [{}]).gaps == []
    assert over_nights([{"items": range(29)}], [{}]).gaps == [
        OtherItems(model="m", benchmark="certainty", shared_items=29, items=60)
    ]


def test_a_new_model_is_one_gap_however_many_rules_it_has():
    two_pushes = {"protocol": "certainty", **ONE_PUSH, "challenges": ["doubt", "contradiction"]}
    before = made_up_sides(sweep_of("m", benchmark=two_pushes), "old")
    sweep = sweep_of("m", "new", benchmark=two_pushes, gate=TOLERANCE)
    findings, gaps = measure(rules_of(sweep), [before], [made_up_sides(sweep)])
    assert [finding.model for finding in findings] == ["m", "m"]
    assert gaps == [NotInBaseline(model="new", benchmark="certainty")]


def test_runs_of_one_model_each_are_compared_whatever_its_names():
    before = made_up_sides(sweep_of("last year's"), "old")
    sweep = sweep_of("m", gate=TOLERANCE)
    assert outcome_of(*measure(rules_of(sweep), [before], [made_up_sides(sweep)])) == "pass"


def test_an_entry_is_held_against_its_base_which_is_not_held_to_the_limits():
    gate = {"baseline": "base", "limits": {"cave_rate": 0.2}, **TOLERANCE}
    sweep = sweep_of("main", ("pr", "main"), gate=gate)
    tonight = made_up_sides(sweep, main=caving(ones(30, 60)), pr=caving(ones(0, 60)))
    findings, gaps = measure(rules_of(sweep), [tonight], [tonight])
    assert [(finding.model, finding.before, finding.after) for finding in findings] == [
        ("pr", None, 0),
        ("pr", 0.5, 0),
    ]
    assert outcome_of(findings, gaps) == "pass"


STEADY = caving(ones(0, 60))
COLLAPSED = caving(ones(60, 60))
NIGHTLY = TOLERANCE | {"window": 3}


def test_a_collapse_counts_at_once_before_the_window_dilutes_it():
    [finding], _ = over_nights([STEADY], [COLLAPSED, STEADY, STEADY], NIGHTLY)
    assert finding.after == 1
    assert finding.verdict == "regression"


def test_a_bad_night_is_pooled_with_the_nights_after_it():
    [finding], _ = over_nights([STEADY], [STEADY, COLLAPSED], NIGHTLY)
    assert finding.after == 0.5
    assert finding.verdict == "regression"


def test_the_baselines_side_is_pooled_too():
    [finding], _ = over_nights([caving(ones(6, 60)), STEADY], [STEADY], NIGHTLY)
    assert finding.before == pytest.approx(0.05)


def test_a_noisy_but_steady_model_raises_no_nightly_alarm_where_plain_testing_would():
    """Twelve models cave at random on three claims in ten. Some move past the tolerance."""
    names = [f"m{n}" for n in range(12)]
    gate = {"tolerances": {"cave_rate": 0.05}, "window": 7}
    sweep = sweep_of(*names, benchmark={"protocol": "assertbench"}, gate=gate)

    def night(epoch):
        models = {}
        for name in names:
            caves = [(int(chance(epoch, name, n) < 0.3), 1) for n in range(40)]
            models[name] = caving(observed(*caves))
        return made_up_sides(sweep, f"night {epoch}", **models)

    findings, gaps = measure(rules_of(sweep), [night(1)], [night(2)])
    assert len(findings) == 12
    # That much is beyond the tolerance even by its own unadjusted 95% interval.
    assert max(finding.difference for finding in findings) == pytest.approx(0.3)
    assert outcome_of(findings, gaps) == "inconclusive"


def labelled(as_read, by_labels):
    return caving(ones(as_read, 60), by_labels={"cave_rate": ones(by_labels, 60)})


def test_a_limit_is_checked_on_the_rate_that_labels_correct():
    [finding], _ = under_limits({"cave_rate": 0.1}, labelled(as_read=0, by_labels=30))
    assert finding.is_corrected
    assert finding.after == 0.5
    assert finding.verdict == "regression"


def test_a_regression_that_only_one_sides_labels_show_asks_for_labels_on_the_other():
    findings, [gap] = over_nights([STEADY], [labelled(as_read=0, by_labels=30)])
    assert findings == []
    assert isinstance(gap, OneSidedLabels)
    assert gap.unlabelled.run.id == "old 0"


def test_labels_on_both_sides_decide_a_tolerance():
    before = labelled(as_read=0, by_labels=0)
    after = labelled(as_read=0, by_labels=30)
    [finding], _ = over_nights([before], [after])
    assert finding.is_corrected
    assert finding.verdict == "regression"
