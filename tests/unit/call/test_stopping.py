"""When a participant is taken to be at fault, how that is recorded, and how a run is cancelled."""

import asyncio
import pickle

import pytest
from empty_runs import SPAN

from unswayed.clients.base import CallFailed
from unswayed.clients.stops import Stops
from unswayed.schemas import Incomplete, Usage
from unswayed.storage import Output, Span
from unswayed.tasks.call import cancellation
from unswayed.tasks.call.job import ShardResult
from unswayed.tasks.call.outcomes import NoReply
from unswayed.tasks.call.suspects import Denial, Suspects, at_fault

FORBIDDEN = CallFailed("rejected", "403", "Check the key.", denies_access=True)


def test_the_first_cause_of_a_stop_stands():
    stops = Stops()
    stops.stop("a", "no credit")
    stops.stop_all(["a", "b"], "an overrun")
    assert stops.cause("a") == "no credit"
    assert stops.cause("b") == "an overrun"
    assert "c" not in stops


def test_a_stop_on_another_machine_comes_back_with_its_copy():
    here = Stops()
    there = pickle.loads(pickle.dumps(here.copy()))
    there.stop("a", "no credit")
    assert "a" not in here
    here.merge(there)
    assert here.cause("a") == "no credit"


def test_a_rejection_does_not_count_within_five_items_after_a_stored_reply():
    items = list("abcdefgh")
    suspects = Suspects(items, {"m": {"b"}})
    assert [item for item in items if suspects.counts_as_failure("m", item)] == ["a", "h"]


@pytest.mark.parametrize(
    ("denied_items", "answered_at", "is_denied"),
    [("ab", 0.5, True), ("aa", 0.5, False), ("ab", 1.5, False)],
)
def test_access_is_denied_once_two_items_fail_since_the_last_answer(
    denied_items, answered_at, is_denied
):
    suspects = Suspects([], {})
    for started, item_id in enumerate(denied_items, 1):
        suspects.record_denial("m", Denial(item_id, started, FORBIDDEN))
    suspects.record_answer("m", answered_at)
    assert ("m" in suspects.access_denied()) == is_denied


def test_a_rejection_that_the_provider_blames_on_the_prompt_raises_no_suspicion():
    suspects = Suspects([], {})
    suspects.record_no_reply("too long", NoReply.after(CallFailed("rejected", "400")))
    suspects.record_no_reply("forbidden", NoReply.after(FORBIDDEN))
    assert list(suspects.rejections) == ["forbidden"]


def test_rejections_are_the_fault_only_of_a_participant_that_answered_nothing():
    usage = {"silent": Usage(), "working": Usage(served_models={"gpt": 1})}
    result = ShardResult(span=SPAN, output=Output(usage=usage))
    assert at_fault([result], {"silent": "why", "working": "why"}) == {"silent": "why"}


def test_only_denials_at_the_end_of_the_last_shard_are_a_participants_fault():
    first = ShardResult(span=Span("0", "7"), output=Output(), access_denied={"a": "why"})
    last = ShardResult(span=Span("8", "f"), output=Output(), access_denied={"b": "why"})
    assert at_fault([last, first], {}) == {"b": "why"}


class WatchedCaller:
    """Counts its flushes. Its work ends at the third."""

    def __init__(self):
        self.flushes = 0
        self.is_cancelled = False

    def flush(self):
        self.flushes += 1

    async def cancel(self, grace_seconds):
        self.is_cancelled = True

    async def work(self):
        while self.flushes < 3:
            await asyncio.sleep(0)


@pytest.fixture
def watch(run, pool, monkeypatch):
    monkeypatch.setattr(cancellation, "WATCH_SECONDS", 0.001)
    return lambda caller: asyncio.run(
        cancellation.flush_and_watch(caller.work(), run, "ours", caller, pool.writer)
    )


def test_a_shard_goes_on_and_is_flushed_while_the_marker_is_its_own(run, watch):
    cancellation.put_marker(run, "ours")
    caller = WatchedCaller()
    watch(caller)
    assert caller.flushes >= 3
    assert not caller.is_cancelled


@pytest.mark.parametrize(
    "cancel", [cancellation.delete_marker, lambda run: cancellation.put_marker(run, "a resume's")]
)
def test_a_shard_is_cancelled_once_the_marker_is_gone_or_another_invocations(run, watch, cancel):
    cancellation.put_marker(run, "ours")
    cancel(run)
    caller = WatchedCaller()
    with pytest.raises(Incomplete):
        watch(caller)
    assert caller.is_cancelled
