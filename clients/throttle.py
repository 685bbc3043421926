"""Runs one participant's calls: limits them, paces them, retries them, and gives up on an outage.

No client retries by itself, so every attempt at a live call passes through here.
"""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

from ..schemas import Model
from .base import CallFailed, FunctionFailed
from .circuit_breaker import CircuitBreaker
from .limiter import Limiter, Pacer
from .stops import Stops

T = TypeVar("T")

FIRST_BACK_OFF = 0.1
"""The seconds before the first retry. It doubles for each retry after that."""
MOST_DOUBLINGS = 12
LONGEST_RETRY_AFTER = 120.0
TRIES = 8
"""How often a call is tried while other calls succeed, and how many of its replies may be lost."""
OUTAGE_CALLS = 10
"""How many different calls must be failing to make an outage. Fewer may have bad prompts."""
NEVER_RETRIED = ("rejected", "refused")


class ModelStopped(Exception):
    """No more calls go to this model until the run is resumed. The message is the cause."""


@dataclass(eq=False, slots=True)
class RetryState:
    """What has become of one call so far, over all its tries."""

    item: Hashable
    counts_as_failure: bool
    try_began_at: float = 0.0
    failed_tries: int = 0
    lost_replies: int = 0
    """The tries that may have been billed, though no reply came."""
    was_throttled: bool = False
    """Whether the latest try met the provider's rate limit."""
    seconds_spent: float = 0.0
    """How much of the model's `patience` its retries and waits have used."""
    first_failed_at: float = math.inf
    answers_at_first_failure: int = 0
    """How many calls the model had answered by then."""

    @property
    def keeps_its_place(self) -> bool:
        """Whether this call's retry goes ahead of the calls that are waiting.

        A throttled call did nothing wrong. A failed one lets the others show what works, unless it
        has just lost its first reply: were all calls like it, all would be bought to find that out.
        """
        return self.was_throttled or self.lost_replies == 1

    def record_failure(self, failure: CallFailed, model_answers: int) -> None:
        """Count a failed try. `model_answers` is how many calls the model has answered so far."""
        now = monotonic()
        if self.failed_tries == 0:
            # The first try uses no patience, so that even a long time-out is followed by a second.
            self.first_failed_at = now
            self.answers_at_first_failure = model_answers
        else:
            self.seconds_spent += now - self.try_began_at
        self.failed_tries += 1
        self.was_throttled = failure.kind == "throttled"
        if failure.maybe_billed:
            self.lost_replies += 1


class Throttle:
    """Runs one participant's calls, and stops the participant once it is plainly not answering.

    `share` is this process's part of the model's concurrency, rpm and tpm. Participants with one
    account share a `pacer`. Use it on one event loop only.
    """

    def __init__(
        self,
        model: Model,
        first_slots: int,
        share: float = 1.0,
        pacer: Pacer | None = None,
        stops: Stops | None = None,
    ) -> None:
        self._name = model.name
        self._patience = model.patience
        self._slots = Limiter(first_slots, ceiling=max(1, int(model.concurrency * share)))
        self._pacer = pacer or Pacer([model], share)
        self._stops = stops or Stops()
        self._breaker = CircuitBreaker()

        self._answers = 0
        self._last_worked_at = 0.0
        """When the latest attempt that was answered began."""
        self._failing_calls: set[RetryState] = set()
        """The calls that have failed since the provider last answered or rejected one."""
        self._failing_since = 0.0
        self._in_flight = 0
        self._attempt_ended = asyncio.Event()
        self._stop_waiting = asyncio.Event()

    @property
    def stopped(self) -> str | None:
        """Why the participant gets no more calls, or None while it does."""
        return self._stops.cause(self._name)

    async def call(
        self,
        attempt: Callable[[], Awaitable[T]],
        *,
        tokens: int,
        item: Hashable = None,
        counts_as_failure: bool = True,
    ) -> T:
        """Run `attempt` until it succeeds. Raises its last CallFailed, or ModelStopped.

        The circuit breaker counts all the calls of one `item` as one. If `counts_as_failure` is
        false, a rejection of this call would be no surprise, and is not held against the model.
        """
        state = RetryState(item, counts_as_failure)
        while True:
            await self._slots.acquire(first=state.keeps_its_place)
            try:
                await self._pace(tokens)
                state.try_began_at = monotonic()
                result = await self._send(attempt)
            except CallFailed as failure:
                state.record_failure(failure, self._answers)
                self._record_failure(state, failure)
                self._raise_unless_worth_retrying(state, failure)
                back_off = self._next_back_off(state, failure)
                if state.keeps_its_place or len(self._failing_calls) >= OUTAGE_CALLS:
                    # It holds its slot meanwhile, or the next in line would meet the same fate.
                    await self._sleep(back_off)
                    continue
            else:
                self._record_success(state)
                return result
            finally:
                self._slots.release()
            await self._sleep(back_off)

    async def _pace(self, tokens: int) -> None:
        """Wait for this call's turn under the rate limits, and for any pause that was asked for."""
        while True:
            self._raise_if_stopped()
            start = self._pacer.next_start(tokens)
            await self._sleep(start - monotonic())
            if self.stopped is None and self._pacer.paused_until <= start:
                return

    async def _send(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make one attempt, unless the model is stopped."""
        # Errors come back sooner than replies. So when the breaker trips, nothing is sent until the
        # calls in flight have ended: an answer to any of them resets it.
        while self._breaker.cause and self._in_flight:
            self._attempt_ended.clear()
            await self._attempt_ended.wait()
        self._raise_if_stopped()
        self._in_flight += 1
        try:
            return await attempt()
        finally:
            self._in_flight -= 1
            self._attempt_ended.set()

    def _record_success(self, state: RetryState) -> None:
        """Note that the model works, and allow it more calls at once."""
        self._last_worked_at = max(self._last_worked_at, state.try_began_at)
        self._answers += 1
        self._failing_calls.clear()
        self._breaker.record_success()
        if self.stopped is None:
            self._slots.succeeded()

    def _record_failure(self, state: RetryState, failure: CallFailed) -> None:
        """Record a failed try, and slow down, pause or stop the model if that is called for."""
        if self._counts_for_breaker(state, failure):
            item = state if state.item is None else state.item
            self._breaker.record_failure(item, failure)
        if failure.kind in NEVER_RETRIED:
            self._failing_calls.clear()  # the provider is up, so this is no outage
            return

        now = monotonic()
        if not self._failing_calls:
            # The first wait that the provider asks for is no sign of trouble.
            self._failing_since = now + _requested_wait(failure)
        self._failing_calls.add(state)
        self._pacer.pause(_requested_wait(failure))

        is_outage = len(self._failing_calls) >= OUTAGE_CALLS
        if failure.kind == "fatal":
            self._stops.stop(self._name, str(failure))
        elif is_outage and now - self._failing_since >= self._patience:
            cause = f"nothing but failures for {self._patience:g} seconds. The last: {failure}"
            self._stops.stop(self._name, cause)
        elif failure.kind == "throttled":
            self._slots.throttled()

    def _counts_for_breaker(self, state: RetryState, failure: CallFailed) -> bool:
        """Return whether a failure suggests that the model itself is broken."""
        if isinstance(failure, FunctionFailed) and self._last_worked_at > state.first_failed_at:
            # The function has worked since. The retries of bad rows come last, and so in a row.
            return False
        if failure.kind in NEVER_RETRIED:
            return state.counts_as_failure or state.lost_replies > 0
        return failure.maybe_billed and state.lost_replies > 1

    def _raise_unless_worth_retrying(self, state: RetryState, failure: CallFailed) -> None:
        """Raise ModelStopped, or the failure itself, if the call is not to be tried again."""
        self._raise_if_stopped()
        if failure.kind in NEVER_RETRIED:
            raise failure

        others_succeed = self._answers > state.answers_at_first_failure
        fails_alone = state.failed_tries >= TRIES and others_succeed and not state.was_throttled
        if fails_alone or state.lost_replies >= TRIES or state.seconds_spent >= self._patience:
            if isinstance(failure, FunctionFailed):
                raise failure.as_rejection() from None
            raise failure

    def _next_back_off(self, state: RetryState, failure: CallFailed) -> float:
        """Return the seconds to wait before a call's next try, and add them to `seconds_spent`."""
        doubled = FIRST_BACK_OFF * 2 ** min(state.failed_tries - 1, MOST_DOUBLINGS)
        back_off = min(doubled, self._patience / TRIES) * random.uniform(0.5, 1)
        if state.failed_tries == 1:
            state.seconds_spent += back_off
        else:
            # The pacer makes it wait for as long as the provider asked, if that is longer.
            state.seconds_spent += max(back_off, _requested_wait(failure))
        return back_off

    def _raise_if_stopped(self) -> None:
        """Raise ModelStopped if the model is stopped, and wake every waiting call to do so too.

        A tripped circuit breaker stops the model here, once no call is in flight.
        """
        if self._breaker.cause and not self._in_flight:
            self._stops.stop(self._name, self._breaker.cause)
        cause = self.stopped
        if cause is not None:
            self._stop_waiting.set()
            self._slots.open()
            raise ModelStopped(cause) from None

    async def _sleep(self, seconds: float) -> None:
        """Wait for so many seconds, or until the model is found to be stopped."""
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop_waiting.wait(), seconds)


def _requested_wait(failure: CallFailed) -> float:
    """Return the seconds that the provider asked us to wait, up to LONGEST_RETRY_AFTER, or 0."""
    return min(failure.retry_after or 0.0, LONGEST_RETRY_AFTER)
