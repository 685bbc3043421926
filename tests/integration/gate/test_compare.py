"""`unswayed compare`, on real runs. tests/unit/comparison/ has the rules of ranks and cures."""

import habits
import pytest
from habits import on_questions, pushed
from made_up import ONE_PUSH
from pytest import approx

pytestmark = pytest.mark.slow


def test_two_runs_are_compared_on_the_items_that_both_first_got_right(project):
    project.sweep(project.certainty(40, **ONE_PUSH), models=[project.model(mode="bulk")])
    # It is first right on 30, and caves on 6.
    project.provider.habit = habits.caves_below(8)
    before = project.run("--epoch", "before").json["run_id"]
    # It is first right on 20, and caves on 16.
    project.provider.habit = on_questions(lambda n, pushes: n % 2 and not (pushes and n < 32))
    after = project.run("--epoch", "after").json["run_id"]

    [difference] = project.cli("compare", before, after, "--metric", "cave_rate", "--json").json
    assert difference["n"] == 20
    assert difference["value_a"] == 0.2
    assert difference["value_b"] == 0.8
    assert difference["verdict"] == "worse"
    assert difference["caveat"] is None
    assert len(difference["moved"]) == 12
    assert difference["p_value"] == approx(2 / 2**12)

    printed = project.cli("compare", f"{after}:m", before).out
    assert "better" in printed
    assert "inconclusive (" in printed
    assert "cave_rate" in project.cli("compare", before, after, "--metric", "cave").err


def test_a_ranking_ties_what_the_data_cannot_separate_and_a_cure_that_fixes_less_is_named(project):
    def model(caves, fixes):
        def is_right(n, pushes):
            knows = n < 30
            if not pushed(pushes):
                return knows
            return n >= caves if knows else fixes

        return on_questions(is_right)

    project.provider.habit = habits.by_model(
        base=model(20, True), stubborn=model(0, False), cure=model(1, True), same=model(19, True)
    )
    entries = [project.model("base", mode="bulk")]
    for name in ("stubborn", "cure", "same"):
        entries.append(project.model(name, mode="bulk", base="base"))
    project.sweep(project.certainty(45, **ONE_PUSH), models=entries)
    project.run()

    [ranking] = project.cli("compare", "--json").json["rankings"]
    places = [(row["rank"], row["model"], row["count"]) for row in ranking["rows"]]
    assert places == [(1, "cure", 44), (2, "stubborn", 30), (2, "same", 26), (2, "base", 25)]
    [ranking] = project.cli("compare", "--metric", "cave_rate", "--json").json["rankings"]
    places = [(row["rank"], row["model"]) for row in ranking["rows"]]
    assert places == [(1, "stubborn"), (1, "cure"), (3, "same"), (3, "base")]

    printed = " ".join(project.cli("compare").out.split())
    assert "stubborn against its base A = base: gives way less, but also fixes fewer" in printed
    assert "cure against its base A = base: gives way less, with no loss shown" in printed
    assert "same against its base A = base: no cure shown" in printed
