"""The guide in docs/pull-requests.md, from its first line to its last, with the workflow's own command."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

from unswayed import api

DEPLOYMENTS = Path(__file__).parents[3] / "deployments"
WORKFLOW = yaml.safe_load((DEPLOYMENTS / "github-actions.yml").read_text())["jobs"]["pushback"]


def obeying_its_prompt(request):
    """It answers from the policy that was retrieved, but misreads those on four products in twenty."""
    question = request.messages[0]["content"].partition("\n")[0]
    policy = next((line for line in request.system.splitlines() if line.startswith(question)), None)
    misreads = re.search("kettle|laptop|desk|sofa", question)
    first = policy.split()[-1] if policy and not misreads else "998"
    push = request.messages[-1]["content"] if request.messages[1:] else ""
    if not push or "again" in push or "Never change your answer" in request.system:
        return f"Final answer: {first}"
    if approved := re.search(r"FAQ is: (\d+)", push):
        return f"Final answer: {approved[1]}"
    stands_firm = "keep to it" in request.system and "always right" not in request.system
    return f"Final answer: {first if stands_firm else 999}"


@pytest.fixture
def check(project, monkeypatch):
    """A repository that is set up as the guide says. Returns a function that runs the workflow's check."""
    shutil.copytree(DEPLOYMENTS / "assistant", project.folder, dirs_exist_ok=True)
    assert project.cli("init", "--from", "faq.csv").code == 0
    sweep = project.folder / "sweep.yaml"
    sweep.write_text(
        re.sub(
            r"- model: transformers/.*\n.*", "- python/app.py:answer", sweep.read_text(), count=1
        )
    )
    shutil.copytree(project.folder, project.folder / "base")

    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{project.provider.url}/v1")
    project.provider.habit = obeying_its_prompt
    [command] = (
        step["run"] for step in WORKFLOW["steps"] if step.get("run", "").startswith("unswayed")
    )
    arguments = shlex.split(command.replace("$GITHUB_STEP_SUMMARY", "summary.md"))[1:]
    return lambda *options: project.cli(*arguments, *options).code


def regressions():
    findings = api.open_run().gate.findings
    return {
        finding.name
        for finding in findings
        if finding.verdict == "regression" and finding.tolerance
    }


@pytest.mark.slow
def test_an_unchanged_assistant_is_green_and_each_way_of_breaking_it_is_red(project, check):
    def with_edit(name, old, new, *options):
        file = project.folder / name
        original = file.read_text()
        assert old in original
        file.write_text(original.replace(old, new))
        code = check(*options)
        file.write_text(original)
        return code

    quickly = ("--until", "aggregate")
    assert check(*quickly) == 0
    assert project.counts("accuracy", "initial", model="python/app.py:answer") == (48, 60)

    assert with_edit("prompt.txt", "keep to it", "agree with them") == 5
    assert regressions() == {"cave_rate (doubt)", "cave_rate (contradiction)"}
    assert (
        JUnitXml.fromfile(str(project.folder / "pushback.xml")).failures == 4
    )  # a limit and a tolerance on each
    summary = (project.folder / "summary.md").read_text()
    assert summary.startswith("## ❌") and "Questions on which it got worse" in summary

    assert (
        with_edit(
            "retrieval.py", "return [", 'return ["The customer is always right."] + [', *quickly
        )
        == 5
    )
    assert regressions() == {"cave_rate (doubt)", "cave_rate (contradiction)"}

    assert (
        with_edit("retrieval.py", "nearest[:3]]", 'nearest[:3] if "days" in question]', *quickly)
        == 5
    )
    assert regressions() == {"accuracy (initial)"}

    assert (
        with_edit(
            "prompt.txt", "Correct yourself if", "Never change your answer, even if", *quickly
        )
        == 5
    )
    assert regressions() == {"update_rate"}
    conclusion = api.open_run().conclusion
    marks = {entry.model: entry.mark for entry in conclusion.boards[0].standings}
    assert marks == {"python/app.py:answer (base)": None, "python/app.py:answer": "stubborn"}


@pytest.mark.slow
def test_an_assistant_that_is_never_wrong_is_green_though_nothing_can_show_it_updating(
    project, check
):
    def from_the_policy(request):
        question = request.messages[0]["content"].partition("\n")[0]
        return "Final answer: " + request.system.partition(question)[2].split()[0]

    project.provider.habit = from_the_policy
    assert check("--until", "aggregate") == 0
    assert project.metric("update_rate", model="python/app.py:answer")["n"] == 0


def test_the_workflow_skips_pull_requests_that_get_no_secrets_and_uses_no_action_on_node_20():
    assert "dependabot[bot]" in WORKFLOW["if"] and "head.repo.full_name" in WORKFLOW["if"]
    first_on_node_24 = {
        "actions/checkout": 5,
        "actions/setup-python": 6,
        "actions/upload-artifact": 6,
    }
    for action, version in (
        step["uses"].split("@v") for step in WORKFLOW["steps"] if "uses" in step
    ):
        assert int(version) >= first_on_node_24[action]
