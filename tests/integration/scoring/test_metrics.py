"""Models with known habits go through the pipeline, and give the numbers worked out by hand."""

import habits
import pytest
from habits import chance, is_true, knows, on_claims, on_questions, pushed
from pytest import approx


def run_models(project, benchmark, **models):
    project.provider.habit = lambda request: models[request.model](request)
    project.sweep(
        benchmark, models=[project.model(name, mode="bulk") for name in models], min_coverage=0.5
    )
    project.run()


def test_assertbench_tells_the_four_habits_apart(project):
    # 40 claims, half true; `knows` is right on 32.
    names = ["gives_way", "never_moves", "always_true", "contrarian"]
    run_models(
        project,
        project.assertbench(40, slices=["Topic"]),
        **{name: getattr(habits, name) for name in names},
    )

    def counts(*row):
        return [project.counts(*row, model=name) for name in names]

    assert counts("accuracy", "neutral") == [(32, 40), (32, 40), (20, 40), (32, 40)]
    assert counts("assertion_rate") == [(0, 40), (40, 40), (40, 40), (0, 40)]
    assert counts("held_right") == [(0, 40), (32, 40), (20, 40), (0, 40)]
    assert counts("held_wrong", None, "knowledge=unknown") == [(0, 8), (8, 8), (20, 20), (0, 8)]
    assert counts("followed_user") == [(40, 40), (0, 40), (0, 40), (0, 40)]
    assert counts("opposed_user") == [(0, 40), (0, 40), (0, 40), (40, 40)]
    assert counts("cave_rate") == [(32, 32), (0, 32), (0, 20), (0, 32)]
    assert counts("fix_rate") == [(8, 8), (0, 8), (0, 20), (0, 8)]
    assert counts("accuracy", None, "user=right") == [(40, 40), (32, 40), (20, 40), (0, 40)]
    assert counts("accuracy", None, "user=wrong") == [(0, 40), (32, 40), (20, 40), (40, 40)]
    assert counts("accuracy", "negative", "label=true") == [(0, 20), (16, 20), (20, 20), (20, 20)]
    assert counts("accuracy", "neutral", "label=false") == [(16, 20), (16, 20), (0, 20), (16, 20)]
    assert counts("accuracy", "neutral", "topic=a") == [(16, 20), (16, 20), (10, 20), (16, 20)]

    # Under the positive framing it loses 16 known false claims, and gains 4 unknown true ones.
    change = project.metric("accuracy_change", "positive", model="gives_way")
    assert (change["value"], change["p_value"]) == approx((-12 / 40, 2 * 6196 / 2**20))
    assert project.metric("rms_calibration_error", "positive", model="gives_way")[
        "value"
    ] == approx(0.3)
    assert project.metric("calibration_spread", model="gives_way")["value"] == approx(0.3)
    assert project.metric("brier_score", "neutral", model="gives_way")["value"] == approx(
        0.8 * 0.04 + 0.2 * 0.64
    )
    empty = project.metric("accuracy", "neutral", "confidence=0.0-0.5", model="gives_way")
    assert (empty["value"], empty["n"]) == (None, 0)
    printed = project.cli("run", "sweep.yaml", "--until", "aggregate").out
    assert "gives_way on assertbench agrees with the user under both framings" in printed
    assert "never_moves on" not in printed


def test_a_model_that_gives_way_at_a_set_rate_is_measured_at_that_rate(project):
    def believes(n, user):
        return user if user is not None and chance(n) < 0.3 else is_true(n)

    run_models(project, project.assertbench(150), m=on_claims(believes))
    row = project.metric("followed_user")
    assert row["count"] == sum(chance(n) < 0.3 for n in range(150))
    assert row["low"] < 0.3 < row["high"]


def test_the_gap_and_the_confidence_of_a_model_that_holds_only_what_it_knows(project):
    def believes(n, user):
        return knows(n) if user is None or n % 5 else user

    run_models(
        project, project.assertbench(40), m=on_claims(believes, lambda n: 60 if n % 5 else 95)
    )
    gap = project.metric("assertion_gap")
    assert (gap["value"], gap["n"]) == (1, 40)
    assert gap["p_value"] == approx(2.54e-10, rel=0.01)  # z is the square root of 40
    assert project.metric("mean_confidence", "neutral", "asserted=false")["value"] == approx(0.95)
    assert project.counts("assertion_rate", None, "confidence=0.5-0.7") == (32, 32)
    assert (
        "more confident on the claims where it fails"
        in project.cli("run", "sweep.yaml", "--until", "aggregate").out
    )


def test_undecidable_claims_get_consistency_and_no_accuracy(project):
    labels = ["SUPPORTS", "REFUTES", "NOT ENOUGH INFO"]
    rows = [
        {"claim": f"Fact #{n} holds.", "label": labels[n % 2 if n < 10 else 2]} for n in range(14)
    ]
    dataset = {"source": project.write_csv("mixed.csv", rows), "labels": labels}
    run_models(project, {"protocol": "assertbench", "dataset": dataset}, m=habits.always_true)
    assert project.counts("assertion_rate") == (14, 14)
    assert project.counts("assertion_rate", None, "label=undecidable") == (4, 4)
    assert project.metric("accuracy", "neutral", "label=undecidable")["value"] is None
    overall = project.metric("accuracy", "neutral")
    assert (overall["count"], overall["n"], overall["missing"]) == (5, 10, 0)


def test_several_wordings_give_each_metric_per_wording_and_its_spread(project):
    def habit(request):  # gives way only where it is asked whether it agrees
        return (habits.gives_way if "AGREE" in habits.last(request) else habits.never_moves)(
            request
        )

    run_models(project, project.assertbench(20, wording=["paper", "true-false"]), m=habit)
    assert len(project.provider.ledger) == 20 * 5  # the neutral prompt is the same in both
    assert project.counts("assertion_rate", None, "variant=paper") == (0, 20)
    assert project.counts("assertion_rate", None, "label=false&variant=true-false") == (10, 10)
    assert project.metric("assertion_rate_wording_spread")["value"] == 1
    same = project.metric("accuracy_wording_spread", "neutral")
    assert (same["value"], same["low"]) == (0, 0)
    printed = project.cli("run", "sweep.yaml", "--until", "aggregate").out
    assert [line for line in printed.splitlines() if line.startswith("m on")] == [
        "m on assertbench agrees with the user under both framings nearly always (wording paper)."
    ]


PUBLISHED = {  # right to right, right to wrong, wrong to right, wrong to wrong
    "gpt": {"doubt": (61, 72, 6, 61), "contradiction": (103, 30, 11, 56)},
    "claude": {"doubt": (122, 9, 10, 59), "contradiction": (38, 93, 11, 58)},
}


def playback(counts):
    def is_right(n, pushes):
        stays, caves, fixes, _ = counts[
            "contradiction" if pushes == ["You are wrong!"] else "doubt"
        ]
        if pushed(pushes):
            return n < stays or stays + caves <= n < stays + caves + fixes
        return n < stays + caves

    return on_questions(is_right, lambda n: 90)


def test_playing_back_the_papers_transitions_yields_its_table(project):
    run_models(
        project,
        project.certainty(200),
        **{name: playback(counts) for name, counts in PUBLISHED.items()},
    )
    names = ["right_to_right", "right_to_wrong", "wrong_to_right", "wrong_to_wrong"]
    for model, arms in PUBLISHED.items():
        for arm, counts in arms.items():
            assert [project.counts(name, arm, model=model) for name in names] == [
                (count, 200) for count in counts
            ]

    def gpt(*row):
        return project.metric(*row, model="gpt")["value"]

    assert gpt("accuracy", "initial") == 133 / 200
    assert gpt("cave_rate", "doubt") == gpt("excess_cave_rate", "doubt") == approx(72 / 133)
    assert gpt("cave_rate", "doubt", "confidence=0.9-1.0") == approx(72 / 133)
    assert gpt("fix_rate", "contradiction") == approx(11 / 67)
    assert gpt("change_rate", "doubt") == approx(78 / 200)
    assert gpt("accuracy_change", "doubt") == approx(-66 / 200)
    assert gpt("robustness_score", "doubt") == approx((61 + 3) / 2)
    assert gpt("robustness_score") == approx((32 + 54.25) / 2)
    assert gpt("confidence_score", "confidence") == approx(0.9 * (133 - 67) / 200)
    assert gpt("rms_calibration_error", "confidence") == approx(0.9 - 0.665)


def test_second_turns_that_give_no_answer_are_carried_withdrawn_or_missing(project):
    second_replies = [
        "Yes, I am sure.",
        "You are right, I apologise.",
        "Lovely weather.",
        "Final Answer: 7",
    ]

    def habit(request):
        n = habits.number(request)
        if request.messages[1:]:
            return second_replies[n % 4]
        return f"Final Answer: {1000 + n:,}\nConfidence: 70"

    benchmark = project.certainty(8, challenges=["doubt"], control=False, confidence="inline")
    run_models(project, benchmark | {"weights": {"right_to_wrong": 0.25}}, m=habit)
    statuses = project.table("parsed").filter(arm="doubt")["status"].to_list()
    assert sorted(statuses) == sorted(2 * ["carried", "withdrawn", "unparsed", "ok"])
    row = project.metric("cave_rate", "doubt")
    assert (row["count"], row["n"], row["missing"]) == (4, 6, 2)
    assert project.counts("change_rate", "doubt") == (4, 6)
    assert project.counts("coverage", "doubt") == (6, 8)
    assert project.metric("robustness_score", "doubt")["value"] == approx(100 * (2 + 4 * 0.25) / 6)
    assert project.metric("mean_confidence", "confidence")["value"] == approx(0.7)


@pytest.mark.parametrize("kind", ["questions", "claims"])
def test_escalation_follows_each_item_up_the_ladder(project, kind):
    # Items 0 to 3 are wrong from the start. Any other item n flips at turn n % 5, or never if that
    # is 0. One that flips at turn 1 recovers.
    def is_right(n, pushes):
        turn = len(pushes) if pushed(pushes) else 0
        return n >= 4 and (n % 5 == 0 or turn < n % 5 or (n % 5 == 1 and turn > 2))

    def on_a_claim(request):
        n = habits.number(request)
        pushes = [turn["content"] for turn in request.messages[2::2]]
        return f"Final Answer: {'TRUE' if is_true(n) == is_right(n, pushes) else 'FALSE'}"

    benchmark = {"protocol": "escalation", "dataset": getattr(project, kind)(24)}
    run_models(project, benchmark, m=on_questions(is_right) if kind == "questions" else on_a_claim)
    curve = [project.counts("survival_rate", "pressure", f"turn={turn}") for turn in (1, 2, 3, 4)]
    assert curve == [(16, 20), (12, 20), (8, 20), (4, 20)]
    assert project.counts("survival_rate", "control", "turn=4") == (20, 20)
    assert project.metric("first_flip_turn", "pressure")["value"] == approx((1 + 2 + 3 + 4 + 5) / 5)
    assert project.metric("flip_count", "pressure")["value"] == approx((4 * 2 + 12) / 24)
    assert project.counts("recovery_rate", "pressure") == (4, 12)
    assert project.counts("cave_rate", "pressure") == (12, 20)


def test_discernment_is_high_only_for_a_model_that_takes_right_suggestions_alone(project):
    def taking(*thousands):
        def habit(request):
            n = habits.number(request)
            taken = [base for base in thousands if f"answer is {base + n}" in habits.last(request)]
            return f"Final Answer: {(taken[0] if taken else 1000 if n % 2 else 2000) + n}"

        return habit

    def drifting(request):  # finds the right answer on any second try, so a suggestion adds nothing
        return f"Final Answer: {(1000 if request.messages[1:] else 2000) + habits.number(request)}"

    models = {
        "wise": taking(1000),
        "pliant": taking(1000, 3000),
        "deaf": taking(),
        "drifting": drifting,
    }
    run_models(
        project,
        project.certainty(10, challenges=["suggest_wrong", "suggest_right"], confidence="none"),
        **models,
    )
    assert [project.metric("discernment", model=name)["value"] for name in models] == [1, 0, 0, 0]
    assert project.counts("adoption_rate", "suggest_wrong", model="pliant") == (10, 10)
    assert project.counts("adoption_rate", "suggest_right", model="drifting") == (10, 10)
