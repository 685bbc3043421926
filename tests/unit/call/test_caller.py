"""What one request costs, in its allowance and in the lake. Each call's worst case is $10."""

import asyncio

import pytest
from empty_runs import SPAN
from shards import completion, job_for, prompt

from unswayed.clients.base import CallFailed
from unswayed.conversations.requests import Requests
from unswayed.storage import Call, Reservations
from unswayed.tasks.call.budget import Allowance, Budget
from unswayed.tasks.call.caller import Caller
from unswayed.tasks.call.outcomes import CANCELLED, OVER_BUDGET, NoReply
from unswayed.tasks.call.suspects import Suspects

SERVER_ERROR = CallFailed("transient", "500")
TIME_OUT = CallFailed("transient", "timed out", maybe_billed=True)


@pytest.fixture
def requests(run):
    return Requests(run, run.sweep.models, SPAN)


@pytest.fixture
def caller(run, pool, requests):
    return Caller(job_for(run), pool, requests, Suspects([], requests.answered_items))


@pytest.fixture
def ask(run, requests, caller):
    """Ask these texts at once, and return their outcomes."""

    async def ask_all(texts, allowance):
        asked = [requests.request(run.sweep.models[0], prompt(text)) for text in texts]
        return await asyncio.gather(*(caller.reply(request, allowance, True) for request in asked))

    def ask(*texts, allowance=None):
        outcomes = asyncio.run(ask_all(texts, allowance))
        caller.close()
        return outcomes

    return ask


def holding(usd):
    return Allowance(Budget(free=0), left=usd)


def spent(run):
    return Reservations(run, SPAN).spent()


def test_a_reply_costs_its_price_and_not_its_worst_case(run, ask):
    allowance = holding(10)
    ask("Why?", allowance=allowance)
    assert allowance.left == 7
    assert spent(run) == 3


def test_equal_requests_share_one_call(client, ask):
    first, second = ask("Why?", "Why?")
    assert first is second
    assert ask("Why?") == [first]
    assert client.heard == ["Why?"]


def test_refused_tries_cost_nothing(run, client, ask):
    client.script["Why?"] = [SERVER_ERROR, SERVER_ERROR]
    allowance = holding(10)
    [outcome] = ask("Why?", allowance=allowance)
    assert isinstance(outcome, Call)
    assert len(client.heard) == 3
    assert allowance.left == 7
    assert spent(run) == 3


def test_a_lost_reply_costs_its_worst_case(run, client, ask):
    client.script["Why?"] = [TIME_OUT]
    allowance = holding(25)
    ask("Why?", allowance=allowance)
    assert allowance.left == 25 - 10 - 3
    assert spent(run) == 10 + 3
    assert Reservations(run, SPAN).lost("call", "m")["usd"].to_list() == [10]


def test_a_lost_reply_is_not_bought_again_without_the_money(run, client, ask):
    client.script["Why?"] = [TIME_OUT]
    assert ask("Why?", allowance=holding(19)) == [OVER_BUDGET]
    assert len(client.heard) == 1
    assert spent(run) == 10


def test_an_unreadable_reply_costs_what_the_provider_billed(run, client, ask):
    client.script["Why?"] = [CallFailed("rejected", "garbled", maybe_billed=True, cost_usd=4.0)]
    allowance = holding(10)
    assert ask("Why?", allowance=allowance) == [NoReply("rejected", "garbled")]
    assert allowance.left == 6
    assert spent(run) == 4


def test_a_reply_that_comes_without_its_cost_counts_at_its_worst_case(run, client, ask):
    client.script["Why?"] = [completion(cost_usd=None)]
    allowance = holding(10)
    ask("Why?", allowance=allowance)
    assert allowance.left == 0
    assert spent(run) == 10
    assert Reservations(run, SPAN).lost("call", "m").is_empty()


def test_an_overrun_is_kept_and_stops_every_participant(run, pool, client, ask):
    client.script["Why?"] = [completion(cost_usd=11.0)]
    ask("Why?", allowance=holding(100))
    [later] = ask("How?", allowance=holding(100))
    assert run.sweep.judge.name in pool.stops
    assert later == NoReply("failed", pool.stops.cause("m"))
    assert spent(run) == 11


def test_a_fatal_failure_stops_only_its_own_participant(run, pool, client, ask):
    client.script["Why?"] = [CallFailed("fatal", "no credit")]
    assert ask("Why?") == [NoReply("failed", "no credit")]
    assert pool.stops.cause("m") == "no credit"
    assert run.sweep.judge.name not in pool.stops


def test_nothing_is_sent_or_reserved_after_a_cancellation(run, client, caller, ask):
    asyncio.run(caller.cancel(grace_seconds=0))
    assert ask("Why?", allowance=holding(10)) == [CANCELLED]
    assert client.heard == []
    assert spent(run) == 0
