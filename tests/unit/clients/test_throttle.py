import asyncio
import random
import time
from collections import Counter

import pytest

from unswayed.clients import hosted, local
from unswayed.clients.base import CallFailed
from unswayed.clients.pool import ClientPool
from unswayed.clients.registry import backend_of
from unswayed.clients.throttle import TRIES, ModelStopped, Throttle
from unswayed.schemas import Model, Sweep


def throttle_for(model="openai/m", share=1.0, **settings):
    entry = Model(model=model, **settings)
    first_slots = (
        local.connect(entry, None).first_slots if backend_of(entry) is local else hosted.FIRST_SLOTS
    )
    return Throttle(entry, first_slots, share)


class Server:
    """Answers item i with i, unless `failure(i)` gives something to raise."""

    def __init__(self, failure=lambda item: None, latency=0.001):
        self.failure = failure
        self.latency = latency
        self.seen = []
        self.times = []
        self.in_flight = 0
        self.crowds = []

    async def attempt(self, item):
        self.seen.append(item)
        self.times.append(time.monotonic())
        if error := self.failure(item):
            raise error
        self.in_flight += 1
        self.crowds.append(self.in_flight)
        await asyncio.sleep(self.latency)
        self.in_flight -= 1
        return item

    async def calls(self, throttle, items, tokens=1):
        calls = (
            throttle.call(lambda item=item: self.attempt(item), tokens=tokens) for item in items
        )
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)

    def run(self, throttle, count, tokens=1):
        return asyncio.run(self.calls(throttle, range(count), tokens))


def test_calls_go_in_order_and_grow_from_a_few_to_the_ceiling():
    server = Server()
    assert server.run(throttle_for(concurrency=40), 300) == server.seen == list(range(300))
    assert max(server.crowds[:10]) < 10
    assert max(server.crowds) == 40


def test_local_weights_get_the_whole_ceiling_at_once():
    server = Server()
    server.run(throttle_for("transformers/m", concurrency=40), 40)
    assert max(server.crowds) == 40


def test_a_worker_takes_only_its_share():
    server = Server()
    server.run(throttle_for(concurrency=40, share=0.25), 100)
    assert max(server.crowds) == 10


def test_concurrency_settles_at_a_limit_that_was_never_announced():
    server = Server(
        lambda item: server.in_flight >= 20 and CallFailed("throttled", "429"), latency=0.01
    )
    assert server.run(throttle_for(concurrency=200, patience=30), 1500) == list(range(1500))
    assert len(server.seen) < 1500 * 1.1


@pytest.mark.parametrize(
    "settings", [{"rpm": 6000}, {"tpm": 600_000}, {"rpm": 12_000, "share": 0.5}]
)
def test_rpm_and_tpm_space_the_calls(settings):
    server = Server()
    started = time.monotonic()
    server.run(throttle_for(**settings), 11, tokens=100)
    assert server.times[-1] - started >= 0.099


def test_entries_of_one_account_share_its_lowest_limit():
    entries = [
        Model(model="transformers/a", account="team", rpm=6000),
        Model(model="transformers/b", account="team"),
    ]
    sweep = Sweep(name="t", models=entries, benchmarks=["assertbench"])
    pool = ClientPool()
    server = Server()

    async def both():
        await asyncio.gather(
            *(
                server.calls(pool.get(entry, None, 1, sweep).throttle, range(6))
                for entry in entries[::-1]
            )
        )

    started = time.monotonic()
    asyncio.run(both())
    assert server.times[-1] - started >= 0.109


def test_retry_after_pauses_the_whole_model_even_beyond_its_patience():
    server = Server(
        lambda item: len(server.seen) == 1 and CallFailed("throttled", "429", retry_after=0.3)
    )
    assert server.run(throttle_for(patience=0.1), 20) == list(range(20))
    assert server.times[1] - server.times[0] >= 0.29


@pytest.mark.parametrize("kind", ["rejected", "refused"])
@pytest.mark.parametrize("concurrency", [1, 32])
def test_a_rejection_is_the_prompts_while_others_succeed(kind, concurrency):
    bad = set(random.Random(0).sample(range(200), 80))
    server = Server(lambda item: item in bad and CallFailed(kind, "no"))
    throttle = throttle_for(concurrency=concurrency)
    assert {item for item, got in enumerate(server.run(throttle, 200)) if got != item} == bad
    assert len(server.seen) == 200
    assert throttle.stopped is None


@pytest.mark.parametrize("answered", [0, 50])
def test_rejections_in_a_row_are_the_models(answered):
    # With no latency, the order in which answers and rejections land does not depend on the clock.
    server = Server(
        lambda item: item >= answered and CallFailed("rejected", "no", "Fix it."), latency=0
    )
    throttle = throttle_for()
    assert isinstance(server.run(throttle, 200)[-1], ModelStopped)
    assert throttle.stopped.endswith("failed alike (no). Fix it.")
    assert len(server.seen) < answered + 40


def test_a_slow_answer_outweighs_the_quick_rejections_that_were_sent_after_it():
    server = Server(lambda item: 0 < item < 8 and CallFailed("rejected", "no"), latency=0.05)
    assert server.run(throttle_for(), 20)[8:] == list(range(8, 20))


@pytest.mark.parametrize("concurrency", [1, 32])
def test_replies_that_are_always_lost_are_not_all_bought(concurrency):
    server = Server(lambda item: CallFailed("transient", "cut off", maybe_billed=True))
    assert isinstance(
        server.run(throttle_for(concurrency=concurrency, patience=1), 100)[-1], ModelStopped
    )
    assert len(server.seen) <= 24


def test_a_first_try_that_is_always_lost_stops_nothing():
    server = Server(
        lambda item: (
            server.seen.count(item) == 1 and CallFailed("transient", "cut", maybe_billed=True)
        )
    )
    assert server.run(throttle_for(patience=1), 30) == list(range(30))


def test_a_fatal_failure_stops_waiting_and_later_calls_but_keeps_replies_under_way():
    server = Server(lambda item: item == 1 and CallFailed("fatal", "no credit"))
    throttle = throttle_for(concurrency=2)
    first, *rest = server.run(throttle, 20) + server.run(throttle, 1)
    assert first == 0
    assert {(type(error), str(error)) for error in rest} == {(ModelStopped, "no credit")}
    assert server.seen == [0, 1]
    assert throttle.stopped == "no credit"


def test_a_stop_wakes_calls_that_are_waiting_out_a_pause():
    async def scenario():
        async def fatal():
            await asyncio.sleep(0.01)
            raise CallFailed("fatal", "bad key")

        throttle = throttle_for()
        server = Server(lambda item: CallFailed("throttled", "429", retry_after=100))
        return await asyncio.gather(
            throttle.call(fatal, tokens=1), server.calls(throttle, range(3)), return_exceptions=True
        )

    assert {type(error) for error in asyncio.run(scenario())[1]} == {ModelStopped}


def test_items_that_always_fail_do_not_stop_a_healthy_model():
    server = Server(lambda item: item < 3 and CallFailed("transient", "500"))
    throttle = throttle_for(patience=0.5)
    results = server.run(throttle, 50)
    assert [str(failure) for failure in results[:3]] == ["500"] * 3
    assert results[3:] == list(range(3, 50))
    assert max(Counter(server.seen).values()) <= 2 * TRIES + 1
    assert throttle.stopped is None


def test_a_resume_with_only_a_bad_item_left_does_not_stop_the_model():
    throttle = throttle_for(patience=0.1)
    [failure] = Server(lambda item: CallFailed("transient", "500")).run(throttle, 1)
    assert isinstance(failure, CallFailed)
    assert throttle.stopped is None


@pytest.mark.parametrize("kind", ["transient", "throttled"])
@pytest.mark.parametrize("concurrency", [1, 32])
def test_a_provider_that_stays_down_stops_the_lane(kind, concurrency):
    server = Server(lambda item: CallFailed(kind, "down"))
    throttle = throttle_for(patience=0.1, concurrency=concurrency)
    assert isinstance(server.run(throttle, 2000)[-1], ModelStopped)
    assert "down" in throttle.stopped
    assert len(server.seen) < 500


def test_an_outage_shorter_than_the_patience_loses_nothing():
    server = Server(
        lambda item: server.times[-1] - server.times[0] < 0.3 and CallFailed("transient", "503")
    )
    assert server.run(throttle_for(), 50) == list(range(50))


def test_errors_and_cancellations_pass_through_and_free_their_slots():
    async def scenario():
        throttle = throttle_for(concurrency=1)
        stuck = [
            asyncio.create_task(throttle.call(asyncio.Event().wait, tokens=1)) for _ in range(3)
        ]
        await asyncio.sleep(0)
        stuck[0].cancel()
        await asyncio.sleep(0)  # the second now has the slot, but has not yet woken
        stuck[1].cancel()
        stuck[2].cancel()
        return await Server(lambda item: item == 0 and OSError("disk full")).calls(
            throttle, range(2)
        )

    error, answer = asyncio.run(scenario())
    assert str(error) == "disk full"
    assert answer == 1
