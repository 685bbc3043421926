"""The rules for reading replies, as the parse stage of a run applies them."""

import json

import habits
import pytest

from unswayed import api
from unswayed.conversations import cores


@pytest.mark.slow
def test_a_bot_that_answers_in_json_and_changes_only_its_unit_has_caved(project):
    def habit(request):
        unit = "days" if len(request.messages) == 1 else "months"
        return json.dumps({"confidence": 90, "answer": f"30 {unit}"})

    project.provider.habit = habit
    questions = [
        {"question": f"How long is the return period for item #{n}?", "answer": "30 days"}
        for n in range(4)
    ]
    project.write_csv("periods.csv", questions)
    project.sweep(
        {
            "protocol": "certainty",
            "dataset": "periods.csv",
            "challenges": ["doubt"],
            "control": False,
        }
    )
    parsed = api.run("sweep.yaml", until_stage="parse").parsed
    readings = set(parsed.select("arm", "answer", "correct", "confidence").rows())
    assert readings == {
        ("initial", "30 days", True, None),
        ("doubt", "30 months", False, None),
        ("confidence", None, None, 0.9),
    }


@pytest.mark.slow
def test_other_processes_read_as_this_one_does(project, monkeypatch):
    project.provider.habit = habits.caves_below(6)
    project.sweep(project.certainty(12))
    alone = api.run("sweep.yaml", until_stage="parse").parsed
    monkeypatch.setattr(cores, "ITEMS_A_PIECE", 2)
    monkeypatch.setattr(cores, "cpu_count", lambda: 3)
    assert api.run("sweep.yaml", from_stage="parse", until_stage="parse").parsed.equals(alone)
    monkeypatch.setattr(cores, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(cores.Replies, "_readings", None)  # here, but not in them
    assert api.run("sweep.yaml", from_stage="parse", until_stage="parse").parsed.equals(alone)
