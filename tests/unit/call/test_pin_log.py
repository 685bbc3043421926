"""The pins and the usage that a shard's outcomes come to."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from empty_runs import SPAN
from shards import completion, prompt, stored_call

from unswayed.conversations.requests import Requests
from unswayed.schemas import Usage
from unswayed.storage.reservations import SCHEMA
from unswayed.tasks.call.outcomes import OVER_BUDGET, NoReply, Visit
from unswayed.tasks.call.pins import PinLog, unanswerable_in
from unswayed.tasks.call.usage import count_lost, count_replies

BEGAN = datetime(2026, 1, 2, tzinfo=UTC)


@pytest.fixture
def pins_after(run):
    """Return the pins after an opening prompt, with a push and a verdict under it, ends so."""

    def record(outcome):
        [model] = run.sweep.models
        requests = Requests(run, [model], SPAN)
        root = prompt("ask", prompt("push"), prompt("verdict", role="judge"))
        pins = PinLog(run.id, [model], requests)
        pins.record(model, Visit(requests.request(model, root), outcome))
        return pins

    return record


def statuses(pins):
    return pins.table("m")["status"].to_list()


def test_a_reply_is_pinned_by_its_id_and_its_hash(pins_after):
    call = stored_call("r1")
    pins = pins_after(call)
    assert pins.table("m")["reply_id", "reply_sha256"].rows() == [("r1", call.sha256)]
    assert statuses(pins) == ["replied"]
    assert pins.replies["m"] == {"r1": call}


def test_the_turns_after_a_cut_off_reply_are_skipped_for_good(pins_after):
    pins = pins_after(stored_call(reply=completion(finish_reason="length")))
    assert statuses(pins) == ["truncated", "skipped", "skipped"]
    assert pins.settled["m"] == 3
    assert pins.usage["m"].left == 0


def test_the_turns_after_a_failure_are_left_for_a_resume(pins_after):
    pins = pins_after(NoReply("failed", "500"))
    assert statuses(pins) == ["failed", "unsent", "unsent"]
    assert pins.settled["m"] == 0
    assert pins.usage["m"].problems == {"500": 1}


def test_a_judges_prompt_counts_as_the_judges_but_is_left_in_the_models_conversation(
    run, pins_after
):
    usage = pins_after(OVER_BUDGET).usage
    assert usage["m"].statuses == {"unsent": 2}
    assert usage[run.sweep.judge.name].statuses == {"unsent": 1}
    assert usage["m"].left == 3
    assert usage[run.sweep.judge.name].left == 0


def test_only_a_rejection_or_a_refusal_with_no_reply_is_unanswerable(pins_after):
    rejection = NoReply("rejected", "too long")
    filtered = stored_call(reply=completion(finish_reason="content_filter"))
    assert unanswerable_in(pins_after(rejection).table("m")) == {("m", "ask"): rejection}
    assert unanswerable_in(pins_after(NoReply("failed", "500")).table("m")) == {}
    assert unanswerable_in(pins_after(filtered).table("m")) == {}


def bought(reply_id, usd, run_id="run", days_after=1):
    call = stored_call(reply_id, run_id, completion(cost_usd=usd))
    call.created_at = BEGAN + timedelta(days=days_after)
    return call


def usage_of(*calls, counted=()):
    usage = Usage()
    count_replies(usage, calls, run_id="run", began=BEGAN, counted=counted)
    return usage


def test_a_reply_is_spent_by_one_command_paid_by_one_run_and_worth_its_price_to_all():
    usage = usage_of(
        bought("now", 1),
        bought("before the resume", 2, days_after=-1),
        bought("elsewhere", 4, run_id="another"),
    )
    assert usage.spent_usd == 1
    assert usage.paid_usd == 1 + 2
    assert usage.worth_usd == 1 + 2 + 4
    assert usage.calls_made == 1
    assert usage.calls_reused == 2
    assert usage.oldest_reply_at == datetime(2026, 1, 1, tzinfo=UTC)


def test_a_reply_that_two_entries_share_is_paid_for_once():
    usage = usage_of(bought("shared", 1), bought("own", 2), counted={"shared"})
    assert usage.paid_usd == 2
    assert usage.worth_usd == 3


def test_an_erased_reply_is_left_to_the_stage_to_count():
    erased = bought("erased", 1)
    erased.erasure_id = "e1"
    assert usage_of(erased, bought("kept", 2)).paid_usd == 2


def test_one_unknown_price_makes_the_sum_unknown():
    assert usage_of(bought("known", 1), bought("unknown", None)).paid_usd is None


def test_a_lost_call_is_paid_if_its_bill_is_known_and_otherwise_only_maybe_billed():
    rows = [
        ("timed out", "item", 8.0, None),
        ("garbled now", "item", 4.0, BEGAN.timestamp() + 1),
        ("garbled before the resume", "item", 2.0, BEGAN.timestamp() - 1),
    ]
    usage = usage_of(bought("reply", 1))
    count_lost(usage, pl.DataFrame(rows, SCHEMA, orient="row"), began=BEGAN)
    assert usage.lost == 3
    assert usage.maybe_billed_usd == 8
    assert usage.paid_usd == 1 + 4 + 2
    assert usage.spent_usd == 1 + 4
