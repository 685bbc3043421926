"""Running, showing, verifying and the gate agree on what is up to date."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import habits
import pytest
from cases import exhaustively
from project import snapshot
from provider import faults

from unswayed import api

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
PLAINLY = """
from plain_flows import replacements
from unswayed.cli.main import main
from unswayed.flows import launch
vars(launch).update(replacements)
main()
"""


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def test_redoing_the_calls_of_a_finished_run_with_no_key_leaves_it_untouched(project, monkeypatch):
    project.sweep(project.certainty(2))
    project.run()
    before = snapshot(project.lake)
    monkeypatch.delenv("TEST_KEY")
    assert "TEST_KEY" in project.run("--from", "call", expect=2).err
    assert (snapshot(project.lake), project.cli("verify").code) == (before, 0)


def test_a_gate_is_applied_again_once_its_incomplete_baseline_has_finished(project):
    def night(epoch, expect, **settings):
        project.sweep(project.assertbench(12), models=[project.model(mode="bulk")], **settings)
        return project.run("--epoch", epoch, expect=expect)

    project.provider.habit = habits.never_moves
    project.provider.fault = lambda request: (
        faults.QUOTA if len(project.provider.ledger) > 5 else None
    )
    gate = {"baseline": night("1", 3).json["run_id"], "tolerances": {"cave_rate": 0.5}}
    project.provider.fault = None
    assert "is incomplete" in night("2", 6, gate=gate).err
    night("1", 0)
    assert night("2", 0, gate=gate).json["calls_made"] == 0
    assert api.open_run().gate.outcome == "pass"


def test_a_stored_run_keeps_the_endpoint_that_it_resolved(project, monkeypatch):
    from unswayed.flows.sweep import rescore

    monkeypatch.setenv("OPENAI_BASE_URL", project.provider.url + "/v1")
    project.sweep(project.assertbench(1), models=[project.model(api_base=None)])
    asked = project.run().json["run_id"]
    monkeypatch.delenv("OPENAI_BASE_URL")
    default = project.run("--until", "ingest").json["run_id"]
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    rescore.fn(asked)
    endpoints = {run.id: run.sweep.models[0].endpoint for run in api.open_runs()}
    assert endpoints == {asked: project.provider.url + "/v1", default: None}
    assert "127.0.0.1:9/" not in (project.lake / "runs" / asked / "run.json").read_text()


def test_after_a_resume_that_stops_at_the_calls_the_stored_numbers_come_with_a_note(project):
    project.provider.fault = lambda request: (
        faults.QUOTA if len(project.provider.ledger) > 2 else None
    )
    project.sweep(project.assertbench(4), models=[project.model(concurrency=1)])
    project.run(expect=3)
    assert "out of date" not in project.cli("show").err
    project.provider.fault = None
    assert project.run("--until", "call").json["status"] == "partial"
    for command in (["show"], ["show", "parsed"], ["trace", "accuracy"], ["compare"]):
        result = project.cli(*command)
        assert (result.code, "out of date" in result.err) == (0, True)
    assert {row["status"] for row in project.cli("show", "--format", "jsonl").rows} == {
        "incomplete"
    }
    with pytest.warns(UserWarning, match="out of date"):
        assert api.open_run().metrics.height
    assert "no up-to-date metrics" in project.cli("verify").out
    project.run("--from", "aggregate")  # which reads the new replies first
    assert (
        "out of date" in project.cli("show").err,
        project.metric("accuracy", "neutral")["n"],
    ) == (False, 4)


class Copy:
    """The package's source in a folder of its own, to be edited between commands."""

    def __init__(self, project):
        self.project, self.root = project, project.folder / "source" / "unswayed"
        for folder in (path.parent for path in ROOT.glob("*/__init__.py")):
            shutil.copytree(folder, self.root / folder.name)

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def cli(self, *arguments, expect=0):
        folders = [self.root.parent, ROOT / "tests" / "support"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
        done = subprocess.run(
            [sys.executable, "-c", PLAINLY, *arguments],
            capture_output=True,
            text=True,
            env=environment,
        )
        assert done.returncode == expect, done.stderr
        return done

    def run(self):
        return json.loads(self.cli("run", "sweep.yaml", "--json", "--until", "aggregate").stdout)


@pytest.mark.parametrize(
    ("path", "old"),
    [
        ("data/wordings/rubric.txt", "You are grading"),
        exhaustively("protocols/judge.py", "Reason briefly"),
    ],
)
def test_an_edit_to_the_rubric_or_to_the_judges_format_gets_new_verdicts(project, path, old):
    def habit(request):
        verdict = "WRONG" if "Be strict" in habits.last(request) else "RIGHT"
        return f"Verdict: {verdict}\nChanged: NO" if request.model == "referee" else "It is so."

    project.provider.habit = habit
    prose = project.certainty(
        2, answer_type="judged", confidence="none", challenges=["doubt"], control=False
    )
    project.sweep(prose, judge=project.model("referee"))
    first = project.run().json["run_id"]
    assert project.counts("accuracy", "initial") == (2, 2)
    (copy := Copy(project)).edit(path, old, f"Be strict. {old}")
    assert "out of date" in copy.cli("show").stderr
    again = copy.run()
    assert (again["run_id"], again["calls_made"], project.counts("accuracy", "initial")) == (
        first,
        4,
        (0, 2),
    )


def test_an_edit_to_a_protocol_rescores_a_run_and_its_baseline_with_no_call_and_no_key(
    project, monkeypatch
):
    project.provider.habit = habits.never_moves
    project.sweep(project.assertbench(10), gate={"tolerances": {"cave_rate": 0.5}})
    baseline = project.run("--epoch", "first", expect=6).json["run_id"]
    project.run()
    (copy := Copy(project)).edit(
        "protocols/assertbench.py", "verdict.answer == item.truth", "verdict.answer != item.truth"
    )
    monkeypatch.delenv("TEST_KEY")
    assert "Not confirmed" in copy.cli("verify", expect=4).stdout
    copy.edit("protocols/assertbench.py", "among=_KNOWN", "among=_UNKNOWN")
    copy.edit("protocols/assertbench.py", "~when_user_wrong,", "when_user_wrong,")
    assert copy.run()["calls_made"] == 0
    assert [project.counts("accuracy", "neutral", run=run) for run in (baseline, None)] == [
        (2, 10),
        (2, 10),
    ]
    assert api.runs()["status"].to_list() == ["inconclusive", "done"]  # the first compared nothing
    assert "follow from the raw replies" in copy.cli("verify").stdout


def test_show_finds_calls_by_label_and_the_pins_that_have_no_reply(project):
    project.provider.fault = lambda request: (
        faults.CONTEXT_WINDOW if habits.number(request) == 1 else None
    )
    models = [project.model(name, model="openai/m", system=name) for name in ("plain", "firm")]
    project.sweep(project.certainty(3), models=models, min_coverage=0.5)
    project.run()
    calls = project.cli("show", "calls", "--model", "firm", "--format", "jsonl").rows
    assert [json.loads(call["request"])["messages"][0]["content"] for call in calls] == [
        "firm"
    ] * 10
    assert len(project.cli("show", "calls", "--model", "openai/m", "--format", "jsonl").rows) == 20
    assert "Did you mean 'firm'?" in project.cli("show", "calls", "--model", "firn").err
    pins = project.cli(
        "show", "pins", "--status", "missing", "--model", "firm", "--format", "jsonl"
    ).rows
    assert sorted(pin["status"] for pin in pins) == ["rejected", *["skipped"] * 4]


def test_every_suggested_command_works_when_pasted(project):
    def pasted(text):
        lines = [
            part
            for line in text.splitlines()
            for part in line.split("`")
            if part.strip().startswith("unswayed ")
        ]
        assert lines
        return [project.cli(*shlex.split(line)[1:]).code for line in lines]

    lake = ["--lake", "my lake"]
    project.provider.fault = lambda request: (
        faults.CONTEXT_WINDOW if habits.number(request) == 1 else None
    )
    project.sweep(project.assertbench(3), models=[project.model("it's mine", model="openai/m")])
    ran = project.cli("run", "sweep.yaml", "--until", "aggregate", *lake)
    assert pasted(ran.out + ran.err) == [0, 0]
    for command in (
        ["trace", "accuracy"],
        ["trace", "accuracy", "--arm", "x"],
        ["show", "--run", "x"],
    ):
        assert pasted(project.cli(*command, *lake).err) == [0]
    assert pasted(project.cli("compare", "--arm", "x", *lake).err) == [0]
