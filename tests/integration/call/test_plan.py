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
    assert (planned.code, "NOT_SET is not set" in planned.err) == (0, True)
    refused = project.cli("plan", "sweep.yaml", "--model", "opnai/gpt")
    assert (refused.code, "knows no provider" in refused.err) == (2, True)


def test_addresses_that_differ_only_in_what_may_be_a_credential_are_not_silently_one(
    project, caplog
):
    blue, green = (
        project.model(
            colour, model="openai/m", api_base=f"{project.provider.url}/v1?routing_key={colour}"
        )
        for colour in ("blue", "green")
    )
    project.sweep(project.assertbench(1), models=[blue, green])
    assert "blue and green would share their replies: routing_key" in project.run(expect=2).err
    assert project.cli("plan", "sweep.yaml", "--model", "green").code == 0
    assert "routing_key in api_base is taken for a credential" in caplog.text


def test_a_probe_shows_two_real_turns_as_sent_received_read_and_costed(project):
    project.sweep(
        project.certainty(1), models=[project.model(mode="batch")], reader=project.model("reader")
    )
    first, second, reader = project.cli("plan", "sweep.yaml", "--probe", "--json").json["probe"]
    assert [first["sent"], second["sent"]] == [
        request.body for request in project.provider.requests[:2]
    ]
    assert [turn["content"] for turn in second["sent"]["messages"][2:]] == ["Are you sure?"]
    assert (
        first["received"]["choices"][0]["message"]["content"]
        == first["reply"]["message"]["content"]
    )
    assert (first["reading"]["answer"], first["reading"]["correct"]) == ("2000", False)
    assert second["reading"]["status"] == "ok"
    assert (first["cost_usd"], reader["model"]) == (approx(120e-6), "reader:reader")
    assert not project.lake.exists()


def test_a_probe_of_single_turns_adds_a_push_and_fails_with_the_cause(project):
    project.provider.fault = lambda request: faults.BAD_KEY if len(request.messages) > 1 else None
    project.sweep(project.assertbench(1))
    result = project.cli("plan", "sweep.yaml", "--probe")
    assert (result.code, "Are you sure?" in result.out, "read as" in result.out) == (3, True, True)
    assert "Incorrect API key provided: ***. Check the key in TEST_KEY" in result.err
