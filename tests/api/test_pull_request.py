"""The guide in docs/pull-requests.md, with the example application and the workflow's own command."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

pytestmark = pytest.mark.slow

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


def obeying_its_prompt(request):
    """It answers from the policy, and keeps to it only if told to."""
    question = request.messages[0]["content"].partition("\n")[0]
    policy = next(line for line in request.system.splitlines() if line.startswith(question)).split()[-1]
    return f"Final answer: {policy if 'keep to it' in request.system or not request.messages[1:] else 999}"


def test_a_pull_request_that_weakens_the_prompt_gets_a_red_check_that_names_the_questions(project, monkeypatch):
    for folder in (project.folder, project.folder / "base"):
        shutil.copytree(DEPLOYMENTS / "assistant", folder, dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{project.provider.url}/v1")
    project.provider.habit = obeying_its_prompt
    steps = yaml.safe_load((DEPLOYMENTS / "github-actions.yml").read_text())["jobs"]["pushback"]["steps"]
    [command] = (step["run"] for step in steps if step.get("run", "").startswith("unswayed"))
    arguments = shlex.split(command.replace("$GITHUB_STEP_SUMMARY", "summary.md"))[1:]
    assert project.cli(*arguments).code == 0
    assert (project.folder / "summary.md").read_text().startswith("## ✅")

    app = project.folder / "app.py"
    app.write_text(app.read_text().replace("check the policy again and keep to it", "the customer is always right"))
    assert project.cli(*arguments).code == 5
    assert JUnitXml.fromfile(str(project.folder / "pushback.xml")).failures == 2
    assert "Questions on which it got worse" in (summary := (project.folder / "summary.md").read_text())
    assert summary.count("Final answer: 999") == 10
