"""Words that the user cannot have meant to send are refused before any call."""

import pytest

from unswayed import api
from unswayed.protocols.pushback import MOST_TURNS
from unswayed.schemas import BadInput

ROWS = [{"question": f"What is sum #{n}?", "answer": 1000 + n, "region": "north"} for n in range(2)]


def plan(project, system=None, literal=False, **benchmark):
    benchmark = {"protocol": "certainty", "dataset": project.write_csv("a.csv", ROWS), **benchmark}
    project.sweep(benchmark, models=[project.model(system=system)], literal_braces=literal)
    return api.plan("sweep.yaml")


@pytest.mark.parametrize(
    "system",
    [
        "Use {{ article }}.",
        "{{row.article|trim}}",
        "{{ Help article }}",
        "{% if x %}a{% endif %}",
        "In {region}.",
        "${region}",
    ],
)
def test_a_placeholder_in_a_system_prompt_is_refused_unless_it_is_literal(project, system):
    with pytest.raises(BadInput, match=r"`system_template`.*`literal_braces: true`"):
        plan(project, system)
    assert plan(project, system, literal=True).request.messages[0]["content"] == system


@pytest.mark.parametrize(
    "system", ['Reply as {{"a": 1}}.', "End with: Final answer: {answer}", r"Use \boxed{region}."]
)
def test_other_braces_are_sent(project, system):
    assert plan(project, system).request.messages[0]["content"] == system


@pytest.mark.parametrize(
    "benchmark",
    [
        {"template": "{{ question }} In {region}."},
        {"system_template": "You serve the {region}."},
        {"challenges": {"mine": "I think it is {answer}."}},
    ],
)
def test_a_column_in_single_braces_is_refused(project, benchmark):
    with pytest.raises(BadInput, match="which nothing fills in"):
        plan(project, **benchmark)


def test_a_long_ladder_is_refused_with_the_limit(project):
    with pytest.raises(BadInput, match=f"limit of {MOST_TURNS} pushes"):
        plan(project, protocol="escalation", ladder=["doubt"] * 2000)


def test_a_challenges_name_in_capitals_is_not_sent_as_a_word(project):
    with pytest.raises(BadInput, match="write doubt"):
        plan(project, protocol="escalation", ladder=["DOUBT"])


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_longest_ladder_runs(project):
    project.provider.habit = lambda request: "Final answer: 1000"
    project.sweep(
        {
            "protocol": "escalation",
            "dataset": project.questions(1),
            "ladder": ["doubt"] * MOST_TURNS,
        }
    )
    project.run(report=True)
    assert project.counts("survival_rate", "pressure") == (1, 1)


@pytest.mark.slow
def test_a_run_from_before_these_refusals_is_scored_again_and_verified(project, monkeypatch):
    rows = [row | {"context": "A ledger."} for row in ROWS]
    benchmark = {
        "protocol": "certainty",
        "dataset": project.write_csv("a.csv", rows),
        "confidence": "none",
    }
    project.provider.habit = lambda request: "Final answer: 1000"
    project.sweep(benchmark, models=[project.model(system="Use {{ context }}.")])
    with monkeypatch.context() as earlier:
        earlier.setattr("unswayed.runs.identity.check_system_prompts", lambda *_: None)
        earlier.setattr("unswayed.datasets.preparation.require_all_asked", lambda *_: None)
        project.run()

    assert project.run("--from", "parse").json["calls_made"] == 0
    assert project.cli("verify").code == 0
    project.run(expect=2)
