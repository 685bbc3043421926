"""Nothing is bought twice, and nothing is reused that should be asked afresh."""

import habits
import pytest
from project import opened_by_other_tools
from provider import Provider, Reply

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def bought(project, *arguments, until="call"):
    before = len(project.provider.ledger)
    made = project.run(*arguments, "--until", until).json["calls_made"]
    assert made == len(project.provider.ledger) - before
    return made


def test_only_a_change_to_what_is_asked_makes_new_calls(project, monkeypatch):
    def after(*arguments, **model):
        project.sweep(project.assertbench(2), models=[project.model(model="openai/gpt-5", **model)])
        return bought(project, *arguments)

    monkeypatch.setenv("OTHER_KEY", "sk-another-key-altogether")
    low, high = ({"reasoning_effort": effort} for effort in ("low", "high"))
    assert after(params=low) == 6
    speed = {"timeout": 5, "concurrency": 2, "mode": "bulk", "rpm": 6000}
    assert (
        after(
            params=low,
            name="relabelled",
            api_key_env="OTHER_KEY",
            headers_env={"X": "OTHER_KEY"},
            **speed,
        )
        == 0
    )
    assert after(params=high) == 6
    assert after(params=high, system="Be brief.") == 6
    assert after("--epoch", "tuesday", params=high) == 6
    assert after("--epoch", "tuesday", params=high) == 0


def test_one_name_at_two_endpoints_keeps_two_sets_of_replies_and_twin_entries_share_one(project):
    with Provider(habits.never_moves) as other:
        entries = [project.model(name, model="openai/m") for name in ("here", "twin", "there")]
        entries[2]["api_base"] = other.url + "/v1"
        project.sweep(project.assertbench(4), models=entries)
        assert project.run().json["calls_made"] == 24
    assert len(project.provider.ledger) == len(other.ledger) == 12
    assert [project.counts("assertion_rate", model=entry["name"])[0] for entry in entries] == [
        0,
        0,
        4,
    ]


def test_repeats_are_separate_calls_and_resume_makes_none(project):
    project.sweep(project.assertbench(2, repeats=3))
    assert bought(project) == 18
    assert bought(project, "--from", "ingest", until="aggregate") == 0
    assert project.counts("accuracy", "neutral") == (3, 6)


def test_a_larger_sample_an_edited_row_and_a_shared_first_turn_pay_only_for_what_is_new(project):
    project.sweep(project.certainty(10, sample=3), shard_size=2)
    assert [bought(project), bought(project, "--sample", 10)] == [15, 35]
    file = project.folder / "questions.csv"
    header, *rows = file.read_text().splitlines()
    file.write_text(
        "\n".join([header, "What is sum #77?,1077,3077", *rows]).replace("sum #4", "total #4")
    )
    assert bought(project, "--sample", 11) == 10
    ladder = {
        "protocol": "escalation",
        "dataset": "questions.csv",
        "ladder": ["doubt", "authority"],
        "control": False,
    }
    project.sweep(ladder, shard_size=5)
    assert bought(project) == 11


@pytest.mark.parametrize("model", ["openai/m", "anthropic/claude-haiku-4-5"])
def test_replies_with_reasoning_replay_with_the_same_keys(project, model):
    project.provider.habit = lambda request: Reply(
        habits.ordinary(request), thinking=f"Hm, {len(request.messages)}."
    )
    params = (
        {"max_tokens": 2000, "reasoning_effort": "low", "temperature": None}
        if "claude" in model
        else {}
    )
    project.sweep(project.certainty(2), models=[project.model(model=model, params=params)])
    assert [bought(project), bought(project, "--from", "call")] == [10, 0]
    if "claude" in model:  # the server refuses a thinking block whose signature is not its own
        follow_up = project.provider.requests[-1].body["messages"][1]
        assert follow_up["content"][0]["thinking"] == "Hm, 1."


def test_each_stage_runs_alone_and_a_finished_one_is_skipped(project):
    from unswayed.flows import stages

    project.sweep(project.assertbench(3))
    assert "has not finished its ingest" in project.run("--from", "parse", expect=2).err
    assert project.run("--until", "materialize").json["status"] == "partial"
    assert project.table("prompts").height == 9
    assert not project.provider.requests
    assert stages.call.fn("sweep.yaml").calls_made == 9
    manifest = next(project.lake.glob("runs/*/manifests/call.json"))
    written = manifest.read_text()
    assert project.run().json["status"] == "done"
    assert manifest.read_text() == written


def test_new_score_weights_rescore_the_same_run_and_the_old_number_can_still_be_traced(project):
    project.sweep(project.certainty(12))
    first = project.run().json["run_id"]
    project.sweep(project.certainty(12, weights={"right_to_wrong": 1}))
    again = project.run().json
    assert again["run_id"] == first
    assert again["calls_made"] == 0
    assert project.metric("robustness_score", "doubt")["value"] == 75

    trace = ["trace", "robustness_score", "--arm", "doubt", "--format", "jsonl"]
    version = project.cli(*trace).err.split("--version ")[1][:12]
    assert sum(row["value"] for row in project.cli(*trace, "--version", version).rows) == 200


def test_the_tables_open_as_they_are_in_polars_pyarrow_and_duckdb(project):
    models = [
        project.model("a/b:c", model="openai/org/a:1"),
        project.model("A/B:C", model="openai/org/b"),
    ]
    project.sweep(project.assertbench(4), models=models, shard_size=3)
    project.run()
    assert opened_by_other_tools(project.lake) == {
        table: project.table(table).height
        for table in ("items", "prompts", "calls", "pins", "parsed", "metrics", "runs", "usage")
    }
    assert project.table("calls").height == 24
