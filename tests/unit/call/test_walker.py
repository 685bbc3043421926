"""Which prompts of a branch are asked, and in how many sessions."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from empty_runs import SPAN
from shards import completion, job_for, prompt

from unswayed.clients.base import CallFailed
from unswayed.conversations.requests import Requests
from unswayed.schemas.tables import FRAMES
from unswayed.tasks.call.budget import Allowance, Budget
from unswayed.tasks.call.caller import Caller
from unswayed.tasks.call.outcomes import OVER_BUDGET, NoReply
from unswayed.tasks.call.pins import PinLog, unanswerable_in
from unswayed.tasks.call.sessions import Sessions
from unswayed.tasks.call.suspects import Suspects
from unswayed.tasks.call.walker import Walker

SERVER_ERROR = CallFailed("transient", "500")
REJECTION = CallFailed("rejected", "400")
NO_PINS = FRAMES["pins"].to_frame()


class Round:
    """One round of a shard, after a round that left the `earlier` pins."""

    def __init__(self, run, pool, earlier=NO_PINS, **job):
        job = job_for(run, **job)
        [self.model] = run.sweep.models
        self.run = run
        requests = Requests(run, [self.model], SPAN)
        suspects = Suspects([], requests.answered_items)
        self.caller = Caller(job, pool, requests, suspects)
        self.sessions = Sessions(job, requests, pool.stops, earlier)
        self.pins = PinLog(run.id, [self.model], requests)
        self.walker = Walker(
            requests=requests,
            caller=self.caller,
            sessions=self.sessions,
            suspects=suspects,
            unanswerable=unanswerable_in(earlier),
            retry_unanswerable=job.retry_unanswerable,
        )

    def walk(self, root, allowance=None):
        """Ask and pin a branch, and return each outcome by its prompt's id."""
        has_sessions = self.run.keeps_sessions(self.model)
        walk = self.walker.walk_in_sessions if has_sessions else self.walker.walk
        visits = asyncio.run(walk(self.model, root, allowance))
        self.caller.close()
        for visit in visits:
            self.pins.record(self.model, visit)
        return {visit.request.prompt.prompt_id: visit.outcome for visit in visits}


@pytest.fixture
def app_run(run):
    """A run whose model keeps sessions."""
    return replace(run, record=run.record.model_copy(update={"takes": {"m": ["session"]}}))


def ladder(**settings):
    return prompt("ask", prompt("push"), **settings)


def test_every_follow_up_is_asked_after_its_parent(run, pool, client):
    root = prompt("ask", prompt("push", prompt("push again")), prompt("thank"))
    outcomes = Round(run, pool).walk(root)
    assert list(outcomes) == ["ask", "push", "push again", "thank"]
    assert client.heard == ["ask", "push", "thank", "push again"]


@pytest.mark.parametrize("outcome", [REJECTION, completion(finish_reason="length")])
def test_nothing_follows_a_turn_without_a_whole_reply(run, pool, client, outcome):
    client.script["ask"] = [outcome]
    assert list(Round(run, pool).walk(ladder())) == ["ask"]


@pytest.mark.parametrize(("retry", "times_asked"), [(False, 1), (True, 2)])
def test_a_rejected_prompt_is_asked_again_only_on_a_retry(run, pool, client, retry, times_asked):
    client.script["ask"] = [REJECTION]
    first = Round(run, pool)
    first.walk(ladder())
    Round(run, pool, first.pins.table("m"), retry_unanswerable=retry).walk(ladder())
    assert client.heard.count("ask") == times_asked


def test_a_broken_session_starts_again_and_its_replies_still_count(app_run, pool, client):
    client.script["push"] = [SERVER_ERROR]
    shard = Round(app_run, pool)
    shard.walk(ladder())
    assert client.heard == ["ask", "push", "ask", "push"]
    assert len(shard.sessions.paid_for(shard.model, ladder())) == 3


def test_a_branch_is_given_up_after_two_rejected_sessions(app_run, pool, client):
    client.script["push"] = [REJECTION] * 10
    outcomes = Round(app_run, pool).walk(ladder())
    assert outcomes["push"] == NoReply("rejected", "400")
    assert client.heard == ["ask", "push", "ask", "push"]


def test_an_application_that_finishes_no_session_for_five_items_is_stopped(app_run, pool, client):
    client.script["push"] = [REJECTION] * 10
    shard = Round(app_run, pool)
    for number in range(5):
        assert "m" not in pool.stops
        shard.walk(prompt(f"ask {number}", prompt("push"), item_id=str(number) * 16))
    assert "m" in pool.stops


def test_no_session_is_opened_for_an_item_that_was_not_admitted(app_run, pool, client):
    allowance = Allowance(Budget(free=0), left=0, is_admitted=False)
    assert Round(app_run, pool).walk(ladder(), allowance) == {"ask": OVER_BUDGET}
    assert client.heard == []


def test_a_branch_that_twice_ran_out_of_money_waits_and_still_shows_the_budget_short(
    app_run, pool, client
):
    began = datetime.now(UTC)
    pins = NO_PINS
    unfunded = frozenset()
    for _ in range(3):
        # $10 covers the opening's worst case. It costs $3, which leaves too little for the push.
        allowance = Allowance(Budget(free=0), left=10)
        shard = Round(app_run, pool, pins, began=began, unfunded_turns=unfunded)
        shard.walk(ladder(), allowance)
        assert allowance.budget.is_short
        pins = shard.pins.table("m").with_columns(detail=None)  # no code may need the words
        unfunded = frozenset(shard.sessions.unfunded_turns)
    assert client.heard == ["ask", "ask"]
