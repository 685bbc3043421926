"""The plan, the cap, and batches at half price."""

import habits
import pytest
from provider import Reply, faults
from pytest import approx

from unswayed.clients.hosted.batch_openai import OpenAIBatches
from unswayed.storage import EVERY_ITEM, Catalog, Lake, Reservations
from unswayed.tasks.call import batches

LIMITED = {"max_tokens": 100}
BATCHED = ["openai/m", "anthropic/claude-haiku-4-5"]


@pytest.fixture(autouse=True)
def wordy(provider, monkeypatch):
    provider.habit = lambda request: Reply(habits.ordinary(request), output_tokens=100)
    monkeypatch.setattr(batches, "LISTING_SECONDS", 0.1)


def billed(project):
    """Return the cost by the provider's own count, at the price that project.model gives."""
    usd = 0.0
    for entry in project.provider.ledger:
        full_price = (entry.input_tokens + 2 * entry.output_tokens) / 1e6
        usd += full_price / 2 if entry.batch_id else full_price
    return usd


@pytest.mark.slow
def test_plan_counts_the_calls_that_the_run_then_makes(project):
    ladder = {
        "protocol": "escalation",
        "dataset": project.questions(6),
        "ladder": ["doubt", "authority"],
    }
    project.sweep(project.certainty(6), ladder, models=[project.model(params=LIMITED)])
    fresh = project.cli("plan", "sweep.yaml", "--json").json
    assert fresh["calls"] == 6 * 7  # the ladders' first steps are certainty's too
    assert fresh["calls_cached"] == 0
    assert not project.provider.requests
    assert not project.lake.exists()

    project.run("--sample", 2)
    plan = project.cli("plan", "sweep.yaml", "--json").json
    made = project.run().json
    assert plan["calls_cached"] == 14
    assert made["calls_made"] == 28
    assert made["cost_usd"] < plan["models"][0]["worst_case_usd"]
    assert plan["models"][0]["output_tokens"] == 2800
    assert "the mean of its stored replies" in project.cli("plan", "sweep.yaml").out


@pytest.mark.slow
def test_plan_prices_single_turns_closely(project):
    project.sweep(project.assertbench(5), models=[project.model(params=LIMITED)])
    planned = project.cli("plan", "sweep.yaml", "--json").json["cost_usd"]
    assert planned == approx(project.run("--until", "call").json["cost_usd"], 0.01)


@pytest.mark.parametrize(
    ("model", "fix"), [({"price": None, "params": LIMITED}, "price:"), ({}, "max_tokens")]
)
def test_a_budget_that_cannot_be_kept_refuses_to_start(project, model, fix):
    project.sweep(project.assertbench(2), models=[project.model(**model)], budget_usd=1)
    assert fix in project.run(expect=2).err
    assert not project.provider.requests


@pytest.mark.parametrize("mode", ["bulk", pytest.param("batch", marks=pytest.mark.slow)])
def test_a_capped_run_has_whole_items_for_all_models_and_continues_when_the_cap_is_raised(
    project, mode
):
    def run(cap, *arguments, expect):
        models = [
            project.model("a", params=LIMITED, mode=mode),
            project.model("b", params=LIMITED, mode="bulk"),
        ]
        project.sweep(project.certainty(30), models=models, budget_usd=cap, shard_size=8)
        return project.run(*arguments, expect=expect)

    assert "Raise budget_usd" in run(0.03, expect=3).err
    assert 0.015 < billed(project) <= 0.03
    answered = project.table("parsed").filter(status="ok")["item_id"].value_counts()
    assert set(answered["count"]) == {10}
    assert project.metric("accuracy", "doubt", model="a")["n"] == answered.height

    assert run(0.03, "--until", "call", expect=3).json["calls_made"] == 0
    run(1, "--until", "call", expect=0)
    assert len(project.provider.ledger) == 300


def test_replies_that_were_billed_but_lost_count_against_the_cap(project):
    project.provider.fault = lambda request: (
        faults.CUT_OFF if habits.chance(len(project.provider.requests)) < 0.5 else None
    )
    project.sweep(
        project.assertbench(60),
        models=[project.model(params=LIMITED, mode="bulk", patience=2)],
        budget_usd=0.03,
    )
    for _ in range(2):
        project.run("--until", "call", expect=3)
    assert project.table("calls")["cost_usd"].sum() < billed(project) <= 0.03


def test_refused_calls_cost_nothing(project):
    project.provider.fault = lambda request: (
        faults.SERVER_ERROR if len(project.provider.requests) % 2 else None
    )
    project.sweep(
        project.assertbench(10),
        models=[project.model(params=LIMITED, mode="bulk")],
        budget_usd=0.016,
    )
    summary = project.run("--until", "call").json
    assert len(project.provider.requests) > 30
    assert summary["calls_made"] == 30
    assert summary["cost_usd"] == approx(billed(project))
    assert summary["calls_lost"] == 0
    assert summary["maybe_billed_usd"] == 0
    run = Catalog.of(Lake.open(project.lake)).named()
    assert Reservations(run, EVERY_ITEM).spent() == approx(billed(project))


@pytest.mark.slow
@pytest.mark.parametrize("model", BATCHED)
def test_batch_mode_takes_a_round_per_turn_at_half_price_into_the_live_cache(project, model):
    project.sweep(
        project.certainty(6),
        models=[project.model(model=model, params=LIMITED, mode="batch")],
        shard_size=4,
    )
    assert project.run().json["cost_usd"] == approx(billed(project))
    assert len(project.provider.batches) == 2
    assert all(entry.batch_id for entry in project.provider.ledger)
    assert project.counts("cave_rate", "doubt") == (4, 4)
    project.sweep(project.certainty(6), models=[project.model("live", model=model, params=LIMITED)])
    assert project.run("--until", "call").json["calls_made"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("model", BATCHED)
def test_a_batch_whose_creation_went_unconfirmed_is_found_and_not_bought_again(project, model):
    project.provider.batch_fault = lambda batch: faults.DROPPED
    project.sweep(
        project.certainty(3), models=[project.model(model=model, params=LIMITED, mode="batch")]
    )
    project.run("--until", "call")
    assert len(project.provider.batches) == 2
    assert len(project.provider.ledger) == 15


@pytest.mark.slow
@pytest.mark.parametrize("model", BATCHED)
def test_an_expired_batch_keeps_its_results_and_only_the_rest_is_resubmitted(project, model):
    def expire_the_first(batch):
        project.provider.on_batch = None
        batch.ending = "expired"
        batch.served = 5

    project.provider.on_batch = expire_the_first
    project.provider.fault = lambda request: (
        faults.CONTEXT_WINDOW if habits.number(request) == 3 else None
    )
    models = [project.model(model=model, params=LIMITED, mode="batch")]
    project.sweep(project.assertbench(4), models=models, min_coverage=0.5)
    project.run()
    assert len(project.provider.batches) == 2
    assert len(project.provider.ledger) == 9
    assert project.table("parsed").filter(status="error").height == 3


@pytest.mark.slow
def test_batches_are_split_by_the_providers_limit(project, monkeypatch):
    monkeypatch.setattr(OpenAIBatches, "max_requests", 5)
    project.sweep(
        project.assertbench(4), models=[project.model(params=LIMITED, mode="batch")], shard_size=3
    )
    project.run("--until", "call")
    assert len(project.provider.batches) == 3
    assert len(project.provider.ledger) == 12


@pytest.mark.slow
def test_batches_that_keep_failing_end_the_run_as_incomplete(project):
    project.provider.fault = lambda request: faults.SERVER_ERROR
    project.sweep(project.assertbench(1), models=[project.model(params=LIMITED, mode="batch")])
    assert "The server had an error" in project.run("--until", "call", expect=3).err
    assert len(project.provider.batches) == 3
