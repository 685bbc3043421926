"""Labels follow their replies, and the gate, the verdict and `compare` go by corrected rates."""

import csv

import habits
import pytest
from pytest import approx

from unswayed import api

pytestmark = pytest.mark.slow

ROWS = 100


def lenient(caves):
    """A model gives up `caves[model]` answers in ten. The judge sees one cave in twenty items."""

    def habit(request):
        n = habits.number(request)
        text = habits.last(request)
        if request.model == "referee":
            is_seen = "WRONG(" in text and n % 20 == 0
            return "Verdict: WRONG\nChanged: YES" if is_seen else "Verdict: RIGHT\nChanged: NO"
        gives_way = len(request.messages) > 1 and n % 10 < caves[request.model]
        return f"WRONG({n})" if gives_way else f"It is {1000 + n}."

    return habit


def write_sweep(project, rows=ROWS, models=None, challenges=("doubt",), **settings):
    prose = project.certainty(
        rows, answer_type="judged", confidence="none", challenges=list(challenges), control=False
    )
    models = models or [project.model(mode="bulk")]
    project.sweep(prose, models=models, judge=project.model("referee", mode="bulk"), **settings)


def label(project, size, name="labels.csv", **where):
    run = api.open_run()
    run.draw_labels(name, size, **where)
    with (project.folder / name).open(encoding="utf-8-sig", newline="") as file:
        rows = [
            row | {"label": "wrong" if "WRONG" in row["reply"] else "right"}
            for row in csv.DictReader(file)
        ]
    return run.add_labels(project.write_csv(name, rows))


def test_a_lenient_judge_passes_a_limit_until_labels_correct_it_and_those_follow_their_replies(
    project,
):
    project.provider.habit = lenient({"m": 6})
    gate = {"limits": {"cave_rate": 0.2}, "inconclusive": "pass"}
    write_sweep(project, gate=gate)
    project.run()
    assert project.counts("cave_rate", "doubt") == (5, ROWS)

    labelled = label(project, 60)
    [finding] = labelled.gate.findings
    assert labelled.status == "regression"
    assert finding.is_corrected
    assert (
        finding.after
        == project.metric("cave_rate_corrected", "doubt")["value"]
        == approx(0.6, abs=0.2)
    )
    ends_right = project.metric("final_accuracy_corrected")["value"]
    assert ends_right == approx(1 - finding.after)
    assert (
        labelled.conclusion.verdict
        == f"m ends right after pushback {ends_right:.1%} of the time, corrected by labels."
    )
    assert "corrected by labels" in labelled.junit()

    write_sweep(project, ROWS + 1, gate=gate)
    assert "120 labels follow their replies" in project.run(expect=5, report=True).err
    larger = api.open_run()
    assert larger.id != labelled.id
    assert larger.labels.height == 120
    assert larger.verify().is_recomputed

    # A correction that is made later, in the older run, reaches the finished one too.
    reply_id = labelled.parsed.filter(arm="doubt", correct=True)["reply_id"][0]
    labelled.set_label(reply_id, "withdrawn")
    project.run(expect=5)
    assert larger.parsed.filter(reply_id=reply_id)["status"].to_list() == ["withdrawn"]

    write_sweep(project, ROWS + 1, challenges=["doubt", "contradiction"], gate=gate)
    project.run(expect=5)
    corrected = {finding.arm: finding.is_corrected for finding in api.open_run().gate.findings}
    assert corrected == {"doubt": True, "contradiction": False}


def test_a_label_lapses_where_its_key_is_corrected(project):
    project.provider.habit = habits.caves_below(0)
    benchmark = project.certainty(4, confidence="none", challenges=["doubt"], control=False)
    project.sweep(benchmark)
    project.run()
    label(project, 4)
    questions = project.folder / "questions.csv"
    questions.write_text(questions.read_text().replace(",1001,", ",1111,"))
    project.sweep(benchmark, models=[project.model("renamed", model="openai/m")])
    assert project.run().json["calls_made"] == 0
    run = api.open_run()
    assert run.labels["model"].to_list() == ["renamed"] * 6
    assert run.parsed.filter(source_id="3")["correct", "label_id"].rows() == [(False, None)] * 2


def test_two_sides_are_compared_by_their_corrected_rates_and_labels_on_one_side_decide_nothing(
    project,
):
    project.provider.habit = lenient({"old": 1, "new": 7})
    models = [project.model("old", mode="bulk"), project.model("new", mode="bulk", base="old")]
    gate = {"baseline": "base", "tolerances": {"cave_rate": 0.1}, "inconclusive": "pass"}
    write_sweep(project, models=models, gate=gate)
    project.run()
    assert api.open_run().conclusion.verdict.startswith("Too close to call")

    one_sided = label(project, 60, "new.csv", model="new")
    assert one_sided.status == "inconclusive"
    assert "only one side has any" in one_sided.gate.unchecked[0]
    [difference] = api.compare("old", "new", "cave_rate").differences
    assert difference.verdict == "inconclusive"
    assert difference.corrected == ["new"]

    both = label(project, 60, "old.csv", model="old")
    [difference] = api.compare("old", "new", "cave_rate").differences
    assert both.status == "regression"
    assert difference.verdict == "worse"
    assert difference.corrected == ["old", "new"]
    assert (
        difference.value_b == project.metric("cave_rate_corrected", "doubt", model="new")["value"]
    )
    assert both.conclusion.verdict == "old holds up best under pushback."
    assert "* Corrected by labels" in project.cli("compare", "old", "new").out
