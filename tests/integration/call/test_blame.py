"""Whose fault a failure is, and what it cost."""

import json

import habits
import pytest
from provider import Fault, Reply, faults
from pytest import approx

from unswayed.storage import Call

pytestmark = pytest.mark.slow

LIMITED = {"max_tokens": 100}
WRONG_VERSION = Fault(400, "This deployment needs a later API revision.")
GUIDELINES = Fault(403, "Against our guidelines. API key ID: 12, failed check: BIO")


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def billed(project):
    """Return the cost by the provider's own count, at the price that project.model gives."""
    ledger = project.provider.ledger
    return sum(entry.input_tokens + 2 * entry.output_tokens for entry in ledger) / 1e6


@pytest.mark.parametrize(
    ("mode", "items", "most"), [("bulk", 40, 25), ("bulk", 1, 3), ("batch", 2, 6)]
)
def test_the_same_400_for_every_prompt_stops_the_model_and_a_resume_asks_again(
    project, mode, items, most
):
    project.provider.fault = lambda request: WRONG_VERSION
    project.sweep(project.assertbench(items), models=[project.model(mode=mode)])
    told = project.run("--until", "call", expect=3).err
    assert "later API revision" in told
    assert f"0 of {3 * items} replies are stored" in told
    assert len(project.provider.requests) <= most
    project.provider.fault = None
    assert project.run("--until", "call").json["calls_made"] == 3 * items


def test_a_403_for_some_prompts_refuses_only_those_even_when_they_alone_are_left_to_ask(project):
    project.provider.fault = lambda request: GUIDELINES if habits.number(request) % 4 == 0 else None
    project.sweep(project.assertbench(60), models=[project.model(mode="bulk")], min_coverage=0.5)
    project.run("--until", "call")
    models = [project.model(mode="bulk"), project.model("same", model="openai/m", mode="bulk")]
    project.sweep(project.assertbench(60), models=models, min_coverage=0.5)
    assert project.run("--until", "parse").json["calls_made"] == 0
    statuses = project.table("parsed").filter(model="m")["status"]
    assert dict(statuses.value_counts().rows()) == {"ok": 135, "refused": 45}


def test_a_key_that_is_disabled_near_the_end_leaves_the_rest_for_a_resume(project):
    project.provider.fault = lambda request: (
        Fault(403, "Disabled.") if len(project.provider.requests) > 22 else None
    )
    project.sweep(project.assertbench(10), models=[project.model(mode="bulk", concurrency=1)])
    assert "Disabled). Check the key" in project.run("--until", "call", expect=3).err
    project.provider.fault = None
    assert project.run("--until", "call").json["calls_made"] == 8


def test_billed_replies_that_cannot_be_read_stop_the_model_early_and_are_in_its_cost(project):
    project.provider.habit = lambda request: Reply("", message={"content": 7})
    project.sweep(project.assertbench(40), models=[project.model(mode="bulk")])
    result = project.run("--until", "call", expect=3)
    assert "cannot be read" in result.err
    assert result.json["calls_lost"] == len(project.provider.ledger) <= 25
    assert result.json["cost_usd"] == approx(billed(project))
    assert result.json["maybe_billed_usd"] == 0


@pytest.mark.parametrize("params", [LIMITED, {}])
def test_lost_replies_are_counted_and_shown_without_a_budget(project, params):
    project.provider.fault = lambda request: (
        faults.DROPPED if len(project.provider.requests) in (2, 5) else None
    )
    project.sweep(project.assertbench(3), models=[project.model(mode="bulk", params=params)])
    summary = project.run("--until", "call").json
    assert summary["calls_made"] == 9
    assert summary["calls_lost"] == 2
    if params:
        assert (
            summary["cost_usd"]
            < billed(project)
            < summary["cost_usd"] + summary["maybe_billed_usd"]
        )
    else:
        assert summary["maybe_billed_usd"] is None
    assert (
        "2 calls were sent and left no reply"
        in project.cli("run", "sweep.yaml", "--until", "call").out
    )


def test_a_provider_that_bills_past_max_tokens_stops_the_run_and_a_resume_allows_for_it(project):
    project.provider.habit = lambda request: Reply(habits.ordinary(request), output_tokens=4000)
    models = [project.model(mode="bulk", params={"max_tokens": 10}, concurrency=1)]
    project.sweep(project.assertbench(30), models=models, budget_usd=0.1)
    assert "4000 out, with max_tokens 10" in project.run("--until", "call", expect=3).err
    assert len(project.provider.ledger) == 1
    assert "Raise budget_usd" in project.run("--until", "call", expect=3).err
    assert 0.05 < billed(project) <= 0.1


def test_a_journal_that_the_first_release_filled_with_odd_values_is_read(project):
    project.sweep(project.assertbench(1), models=[project.model(mode="bulk")])
    project.run("--until", "call")
    [file] = (project.lake / "calls").rglob("*.parquet")
    rows = project.table("calls").to_dicts()
    journal = project.lake / "journal" / file.parent.name / file.with_suffix(".jsonl").name
    calls = [
        Call(**row | {"served_model": 7, "native_finish_reason": 1, "output_tokens": 2**70})
        for row in rows
    ]
    journal.parent.mkdir(parents=True, exist_ok=True)
    journal.write_text(
        "".join(json.dumps(c.row() | {"sha256": c.digest()}, default=str) + "\n" for c in calls)
    )
    file.unlink()
    assert project.run("--from", "call").json["calls_made"] == 0
    assert set(project.table("calls")["served_model"]) == {"7"}


def test_a_batch_too_large_for_the_queue_is_sent_as_smaller_ones_one_at_a_time(project):
    def queue_of_three(batch):
        waiting = [other for other in project.provider.batches if other.outcomes is None]
        if sum(len(other.lines) for other in waiting) > 3:
            batch.ending = "failed"
            batch.error = Fault(400, "Enqueued token limit reached.", "token_limit_exceeded")

    project.provider.on_batch = queue_of_three
    project.sweep(project.assertbench(4), models=[project.model(mode="batch")])
    project.run("--until", "call")
    assert [len(batch.lines) for batch in project.provider.batches] == [12, 6, 3, 3, 3, 3]
