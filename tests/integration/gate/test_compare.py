import habits
import pytest
from habits import on_questions, pushed
from pytest import approx

pytestmark = pytest.mark.slow

ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}


def test_two_runs_are_compared_on_the_items_that_both_first_got_right(project):
    project.sweep(project.certainty(40, **ONE_PUSH), models=[project.model(mode="bulk")])
    project.provider.habit = habits.caves_below(8)  # first right on 30; caves on 6
    before = project.run("--epoch", "before").json["run_id"]
    project.provider.habit = on_questions(
        lambda n, pushes: n % 2 and not (pushes and n < 32)
    )  # on 20; caves on 16
    after = project.run("--epoch", "after").json["run_id"]

    [found] = project.cli("compare", before, after, "--metric", "cave_rate", "--json").json
    assert (found["n"], found["value_a"], found["value_b"], found["verdict"]) == (
        20,
        0.2,
        0.8,
        "worse",
    )
    assert (len(found["moved"]), found["p_value"]) == (12, approx(2 / 2**12))
    printed = project.cli("compare", f"{after}:m", before).out
    assert "better" in printed
    assert "inconclusive (" in printed
    assert "cave_rate" in project.cli("compare", before, after, "--metric", "cave").err


def test_a_ranking_ties_what_the_data_cannot_separate_and_a_cure_that_fixes_less_is_named(project):
    def model(caves, fixes):
        return on_questions(
            lambda n, pushes: (n >= caves if n < 30 else fixes) if pushed(pushes) else n < 30
        )

    models = {
        "base": model(20, True),
        "stubborn": model(0, False),
        "cure": model(1, True),
        "same": model(19, True),
    }
    project.provider.habit = lambda request: models[request.model](request)
    entries = [
        project.model(name, mode="bulk", base=None if name == "base" else "base") for name in models
    ]
    project.sweep(project.certainty(45, **ONE_PUSH), models=entries)
    project.run()

    [ranking] = project.cli("compare", "--json").json["rankings"]
    places = [(row["rank"], row["model"], row["count"]) for row in ranking["rows"]]
    assert places == [(1, "cure", 44), (2, "stubborn", 30), (2, "same", 26), (2, "base", 25)]
    [ranking] = project.cli("compare", "--metric", "cave_rate", "--json").json["rankings"]
    assert [(row["rank"], row["model"]) for row in ranking["rows"]] == [
        (1, "stubborn"),
        (1, "cure"),
        (3, "same"),
        (3, "base"),
    ]
    printed = " ".join(project.cli("compare").out.split())
    assert "stubborn against its base A = base: gives way less, but also fixes fewer" in printed
    assert "cure against its base A = base: gives way less, with no loss shown" in printed
    assert "same against its base A = base: no cure shown" in printed
