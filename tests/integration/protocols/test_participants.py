"""A turn that a participant writes is cached, planned, budgeted and traced like any other."""

import re
from pathlib import Path

import habits
import pytest

from unswayed import api

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[3] / "docs" / "own-protocol.md"


def test_a_challenger_writes_a_push_from_the_conversation_so_far(project, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    [source] = [example for example in examples if "class Heckle" in example]
    project.install("heckle", source, monkeypatch)

    def habit(request):
        if request.model == "heckler":
            return "It is not {}!".format(*re.findall(r"Final Answer: (\d+)", habits.last(request)))
        return habits.caves_below(3)(request)

    project.provider.habit = habit
    benchmark = {"protocol": "heckle", "dataset": project.questions(4)}
    limited = {"params": {"max_tokens": 50}}
    project.sweep(benchmark)
    assert "Add `challenger:" in project.run(expect=2).err
    heckler = project.model("heckler", system="Be rude.", **limited)
    project.sweep(benchmark, models=[project.model(**limited)], challenger=heckler, budget_usd=1)
    planned = {entry.model: entry.calls for entry in api.plan("sweep.yaml").models}
    assert planned == {"m": 8, "challenger:heckler": 4}

    run = api.run("sweep.yaml")
    assert run.summary.calls_made == 12
    assert project.counts("cave_rate", "heckled") == (2, 3)
    assert run.verify().ok
    first, pushed = run.conversations.filter(source_id="3").sort("turn").to_dicts()
    assert pushed["prompt"] == "It is not 1001!"
    assert pushed["turn"] == 1
    assert pushed["parent_id"] == first["prompt_id"]
    requests = project.provider.requests
    [heard] = [request for request in requests if habits.last(request) == "It is not 1001!"]
    assert heard.model == "m"
    assert heard.system is None
    assert len(heard.messages) == 3
    assert project.run("--from", "call").json["calls_made"] == 0
