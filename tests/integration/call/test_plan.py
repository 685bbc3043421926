"""What `plan` finds before a run is paid for."""

import habits
import pytest
from provider import Reply, faults
from pytest import approx


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = lambda request: Reply(
        habits.ordinary(request), input_tokens=100, output_tokens=10
    )


def test_plan_refuses_what_run_would_but_needs_no_key(project):
    project.sweep(project.assertbench(1), models=[project.model(api_key_env="NOT_SET")])
    planned = project.cli("plan", "sweep.yaml")
    assert planned.code == 0
    assert "NOT_SET is not set" in planned.err

    refused = project.cli("plan", "sweep.yaml", "--model", "opnai/gpt")
    assert refused.code == 2
    assert "knows no provider" in refused.err


def test_addresses_that_differ_only_in_what_may_be_a_credential_are_not_silently_one(
    project, caplog
):
    models = []
    for colour in ("blue", "green"):
        address = f"{project.provider.url}/v1?routing_key={colour}"
        models.append(project.model(colour, model="openai/m", api_base=address))
    project.sweep(project.assertbench(1), models=models)
    assert "blue and green would share their replies: routing_key" in project.run(expect=2).err
    assert project.cli("plan", "sweep.yaml", "--model", "green").code == 0
    assert "routing_key in api_base is taken for a credential" in caplog.text


def test_a_probe_shows_two_real_turns_as_sent_received_read_and_costed(project):
    project.sweep(
        project.certainty(1), models=[project.model(mode="batch")], reader=project.model("reader")
    )
    first, second, reader = project.cli("plan", "sweep.yaml", "--probe", "--json").json["probe"]
    assert first["sent"] == project.provider.requests[0].body
    assert second["sent"] == project.provider.requests[1].body
    assert [turn["content"] for turn in second["sent"]["messages"][2:]] == ["Are you sure?"]
    received = first["received"]["choices"][0]["message"]
    assert received["content"] == first["reply"]["message"]["content"]
    assert first["reading"]["answer"] == "2000"
    assert first["reading"]["correct"] is False
    assert second["reading"]["status"] == "ok"
    assert first["cost_usd"] == approx(120e-6)
    assert reader["model"] == "reader:reader"
    assert not project.lake.exists()


def test_a_probe_goes_through_the_judge_and_the_challenger_and_stops_after_one_push(project):
    replies = {"m": "It is so.", "user": "It is not!", "referee": "Verdict: RIGHT\nChanged: NO"}
    project.provider.habit = lambda request: replies[request.model]
    ladder = {"protocol": "escalation", "ladder": ["adaptive", "doubt"], "answer_type": "judged"}
    project.sweep(
        project.certainty(1, **ladder),
        judge=project.model("referee"),
        challenger=project.model("user"),
    )
    assert project.cli("plan", "sweep.yaml", "--probe").code == 0
    requests = project.provider.requests
    assert [request.model for request in requests] == ["m", "referee", "user", "m", "referee"]
    assert [turn["content"] for turn in requests[3].messages[1:]] == ["It is so.", "It is not!"]


def test_a_probe_of_single_turns_adds_a_push_and_fails_with_the_cause(project):
    project.provider.fault = lambda request: faults.BAD_KEY if len(request.messages) > 1 else None
    project.sweep(project.assertbench(1))
    result = project.cli("plan", "sweep.yaml", "--probe")
    assert result.code == 3
    assert "Are you sure?" in result.out
    assert "read as" in result.out
    assert "Incorrect API key provided: ***. Check the key in TEST_KEY" in result.err
