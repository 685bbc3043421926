"""The hard cap's arithmetic. Amounts are in dollars, and small enough to work out by hand."""

import asyncio
from types import SimpleNamespace

import pytest

from unswayed.clients.base import Completion
from unswayed.schemas import BadInput, Model, Sweep
from unswayed.storage import Span
from unswayed.tasks.call.budget import (
    Budget,
    Grants,
    check_budget_can_be_kept,
    overrun_cause,
    worst_case,
    worst_case_if_known,
)

FIRST = Span("0", "3")
SECOND = Span("4", "7")
THIRD = Span("8", "f")
PRICE = {"input": 1_000_000, "output": 2_000_000}  # $1 a token in, and $2 a token out


def model(**settings):
    return Model(**{"model": "openai/m", "price": PRICE, "params": {"max_tokens": 10}} | settings)


def request(to, size, unknown_reply_authors=()):
    """Return as much of a request as pricing reads. It is `size` bytes long."""
    return SimpleNamespace(
        to=SimpleNamespace(model=to),
        canonical="x" * size,
        longest_reply=to.max_tokens,
        unknown_reply_authors=unknown_reply_authors,
    )


async def admit(budget, item, usd):
    return await budget.admit(item, "m", lambda: {"m": usd})


async def start_admitting(budget, item, usd):
    """Return the task that admits an item, once that has gone as far as it can."""
    task = asyncio.create_task(admit(budget, item, usd))
    for _ in range(5):
        await asyncio.sleep(0)
    return task


def allowance_of(usd, out_of):
    return asyncio.run(admit(Budget(out_of), 0, usd))


def test_a_worst_case_counts_a_token_for_each_byte_and_the_longest_reply():
    assert worst_case(request(model(), size=30)) == 30 + 2 * 10


def test_a_worst_case_counts_four_bytes_for_each_token_of_a_reply_that_is_not_yet_known():
    challenger = model(params={"max_tokens": 5})
    follow_up = request(model(), size=30, unknown_reply_authors=(model(), challenger))
    assert worst_case(follow_up) == 30 + 4 * (10 + 5) + 2 * 10


def test_a_batch_has_half_the_worst_case():
    assert worst_case(request(model(mode="batch"), size=30)) == 25


def test_a_paid_reply_of_any_length_has_no_worst_case_but_a_free_one_does():
    free = {"input": 0, "output": 0}
    assert worst_case_if_known(request(model(params={}), size=30)) is None
    assert worst_case_if_known(request(model(params={}, price=free), size=30)) == 0
    assert worst_case_if_known(request(model(), size=30)) == 50


def test_a_budget_needs_a_limit_on_the_length_of_a_paid_reply():
    settings = {"name": "t", "models": [model(params={})], "benchmarks": ["assertbench"]}
    check_budget_can_be_kept(Sweep(**settings))
    with pytest.raises(BadInput, match="max_tokens"):
        check_budget_can_be_kept(Sweep(**settings, budget_usd=1))


def test_only_a_reply_that_costs_more_than_was_reserved_is_an_overrun():
    reply = Completion({"content": "4"}, cost_usd=0.1 + 0.2)
    assert overrun_cause(model(), reply, reserved=0.3) is None
    assert "billed $0.3000" in overrun_cause(model(), reply, reserved=0.29)


def test_shards_that_run_at_once_share_what_is_left_equally():
    grants = Grants(cap=12, spent={FIRST: 2, SECOND: 0, THIRD: 4}, slots=2)
    assert grants.grant(FIRST) == 2 + 3
    assert grants.grant(SECOND) == 0 + 3


def test_what_a_shard_did_not_spend_goes_to_the_next():
    grants = Grants(cap=12, spent={FIRST: 0, SECOND: 0, THIRD: 0}, slots=2)
    grants.grant(FIRST)
    grants.grant(SECOND)
    grants.settle(FIRST, committed=1, is_capped=False)
    assert grants.grant(THIRD) == 12 - 1 - 6


def test_no_money_is_kept_for_a_slot_that_no_shard_will_fill():
    assert Grants(cap=12, spent={FIRST: 0}, slots=4).grant(FIRST) == 12


def test_once_an_item_did_not_fit_later_shards_get_nothing_more():
    grants = Grants(cap=12, spent={FIRST: 0, SECOND: 2}, slots=1)
    grants.grant(FIRST)
    grants.settle(FIRST, committed=7, is_capped=True)
    assert grants.grant(SECOND) == 2


def test_a_cap_that_was_lowered_below_the_spend_grants_nothing_more():
    assert Grants(cap=3, spent={FIRST: 5}, slots=1).grant(FIRST) == 5


def test_an_item_is_held_once_for_all_its_models():
    async def scenario():
        budget = Budget(10)
        first = await budget.admit(0, "a", lambda: {"a": 3, "b": 4})
        second = await budget.admit(0, "b", lambda: {"a": 100, "b": 100})
        assert first.left == 3
        assert second.left == 4
        assert budget.free == 3

    asyncio.run(scenario())


def test_an_item_that_fits_exactly_is_admitted():
    allowance = allowance_of(10, out_of=10)
    assert allowance.is_admitted
    assert not allowance.budget.is_capped


def test_an_item_waits_for_the_money_that_an_earlier_one_does_not_use():
    async def scenario():
        budget = Budget(10)
        first = await admit(budget, 0, 6)
        second = await start_admitting(budget, 1, 6)
        assert not second.done()

        first.take(6)
        first.give_back(5)
        budget.close(first)
        assert (await second).is_admitted
        assert budget.free == 10 - 1 - 6

    asyncio.run(scenario())


def test_after_an_item_that_does_not_fit_only_free_ones_are_admitted():
    async def scenario():
        budget = Budget(10)
        too_dear = await admit(budget, 0, 11)
        cheap = await admit(budget, 1, 1)
        free = await admit(budget, 2, 0)
        assert not too_dear.is_admitted
        assert not cheap.is_admitted
        assert free.is_admitted
        assert budget.is_capped
        assert budget.free == 10

    asyncio.run(scenario())


def test_a_slow_model_gets_its_allowance_while_a_later_item_waits_for_that_very_money():
    async def scenario():
        budget = Budget(10)
        budget.close(await budget.admit(0, "m", lambda: {"m": 4, "slow": 4}))
        later = await start_admitting(budget, 1, 8)
        budget.close(await budget.admit(0, "slow", dict))
        assert (await later).is_admitted

    asyncio.run(asyncio.wait_for(scenario(), 10))


def test_an_item_that_was_not_admitted_may_make_only_free_calls():
    allowance = allowance_of(11, out_of=10)
    assert allowance.take(0)
    assert not allowance.budget.is_short
    assert not allowance.take(1)
    assert allowance.budget.is_short


def test_a_retry_after_a_lost_reply_draws_on_free_money():
    allowance = allowance_of(4, out_of=10)
    assert allowance.take(3)
    assert allowance.take(3)
    assert allowance.left == 0
    assert allowance.budget.free == 10 - 3 - 3


def test_a_retry_that_the_free_money_cannot_cover_takes_nothing():
    allowance = allowance_of(4, out_of=5)
    allowance.take(3)
    assert not allowance.take(3)
    assert allowance.left == 1
    assert allowance.budget.free == 1
    assert allowance.budget.is_short


def test_a_refused_call_that_is_given_back_costs_nothing():
    allowance = allowance_of(4, out_of=10)
    allowance.take(4)
    allowance.give_back(4)
    allowance.budget.close(allowance)
    assert allowance.budget.free == 10


def test_an_item_that_waits_for_a_batch_keeps_the_money_for_its_follow_ups():
    allowance = allowance_of(4, out_of=10)
    allowance.take(1)
    allowance.is_in_batch = True
    allowance.budget.close(allowance)
    assert allowance.budget.free == 6
