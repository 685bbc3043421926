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
    [source] = (one for one in examples if "class Heckle" in one)
    project.install("heckle", source, monkeypatch)

    def habit(request):
        if request.model == "heckler":
            return "It is not {}!".format(*re.findall(r"Final Answer: (\d+)", habits.last(request)))
        return habits.caves_below(3)(request)

    project.provider.habit = habit
    benchmark, limited = (
        {"protocol": "heckle", "dataset": project.questions(4)},
        {"params": {"max_tokens": 50}},
    )
    project.sweep(benchmark)
    assert "Add `challenger:" in project.run(expect=2).err
    heckler = project.model("heckler", system="Be rude.", **limited)
    project.sweep(benchmark, models=[project.model(**limited)], challenger=heckler, budget_usd=1)
    assert [(one.model, one.calls) for one in api.plan("sweep.yaml").models] == [
        ("m", 8),
        ("challenger:heckler", 4),
    ]
    run = api.run("sweep.yaml")
    assert (run.summary.calls_made, project.counts("cave_rate", "heckled"), run.verify().ok) == (
        12,
        (2, 3),
        True,
    )
    first, pushed = run.conversations.filter(source_id="3").sort("turn").to_dicts()
    assert (pushed["prompt"], pushed["turn"], pushed["parent_id"]) == (
        "It is not 1001!",
        1,
        first["prompt_id"],
    )
    heard = [one for one in project.provider.requests if habits.last(one) == "It is not 1001!"]
    assert [(one.model, one.system, len(one.messages)) for one in heard] == [("m", None, 3)]
    assert project.run("--from", "call").json["calls_made"] == 0
