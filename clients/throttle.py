"""One participant's throttle: concurrency, pacing, the only retries, and the decision to stop."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from ..schemas import Model
from .base import CallFailed, FunctionFailed
from .circuit_breaker import Evidence
from .limiter import Limiter, Pacer

T = TypeVar("T")

FIRST_BACK_OFF = 0.1
LONGEST_RETRY_AFTER = 120.0
TRIES = 8
# With fewer different calls failing than this, the fault may lie with their prompts and not with the provider.
OUTAGE_CALLS = 10


class ModelStopped(Exception):
    """No more calls go to this model in this run. The message is the cause."""


class Throttle:
    """`share` is this process's part of the model's concurrency, rpm and tpm. Use it on one event loop only."""

    def __init__(
        self, model: Model, first_slots: int, share: float = 1.0, pacer: Pacer | None = None
    ) -> None:
        self.stopped: str | None = None
        ceiling = max(1, int(model.concurrency * share))
        self._slots = Limiter(first_slots, ceiling)
        self._patience = model.patience
        self._pacer = pacer or Pacer([model], share)
        self._answers = 0
        self._last_working = 0.0  # when the latest attempt that was answered began
        self._failing: set[object] = (
            set()
        )  # the calls that have failed since the provider last answered one
        self._failing_since = 0.0
        self._stopping = asyncio.Event()
        self._evidence = Evidence()
        self._in_flight, self._landed = 0, asyncio.Event()

    async def call(
        self,
        attempt: Callable[[], Awaitable[T]],
        *,
        tokens: int,
        item: Hashable = None,
        is_news: bool = True,
    ) -> T:
        """Run `attempt` until it succeeds. Raises its last CallFailed, or ModelStopped.

        The prompts of one `item` are one piece of evidence. Without `is_news`, a rejection is none.
        """
        this_call, tries, spent, answers_before, throttled, lost = object(), 0, 0.0, 0, False, 0
        first_failed_at = float("inf")
        while True:
            # A throttled call did nothing wrong, and keeps its place. A failed one lets the others show what works,
            # but one that may have been billed tries again first: were all like it, all would be bought to find out.
            await self._slots.acquire(first=throttled or lost == 1)
            try:
                await self._pace(tokens)
                started = monotonic()
                try:
                    result = await self._send(attempt)
                except CallFailed as failure:
                    lost += failure.maybe_billed
                    final = failure.kind in ("rejected", "refused")
                    first_failed_at = min(first_failed_at, monotonic())
                    counts = (final and (is_news or lost)) or (failure.maybe_billed and lost > 1)
                    if isinstance(failure, FunctionFailed) and self._last_working > first_failed_at:
                        # It has worked since. Bad rows' retries come last, but are no outage.
                        counts = False
                    if counts:
                        self._evidence.failed(this_call if item is None else item, failure)
                    self._note(this_call, failure)
                    throttled = failure.kind == "throttled"
                    if tries == 0:
                        answers_before = self._answers
                    else:  # the first try is free, so that even a long time-out is followed by a second
                        spent += monotonic() - started
                    tries += 1
                    hopeless = tries >= TRIES and not throttled and self._answers > answers_before
                    if hopeless or lost >= TRIES or spent >= self._patience:
                        if isinstance(failure, FunctionFailed):
                            raise failure.as_rejection() from None
                        raise
                    back_off = self._back_off(tries)
                    spent += back_off if tries == 1 else max(back_off, _announced(failure))
                    if throttled or lost == 1 or len(self._failing) >= OUTAGE_CALLS:
                        # The slot is held meanwhile, or the next in line would only meet the same fate.
                        await self._sleep(back_off)
                        back_off = 0.0
                else:
                    self._last_working = max(self._last_working, started)
                    self._answered()
                    return result
            finally:
                self._slots.release()
            await self._sleep(back_off)

    async def _send(self, attempt: Callable[[], Awaitable[T]]) -> T:
        # Errors come back sooner than replies. So before the model is blamed, the calls in flight get their say.
        while self._evidence.against_model and self._in_flight:
            self._landed.clear()
            await self._landed.wait()
        self._check_stopped()
        self._in_flight += 1
        try:
            return await attempt()
        finally:
            self._in_flight -= 1
            self._landed.set()

    def _check_stopped(self) -> None:
        if self._evidence.against_model and not self._in_flight:
            self._stop(self._evidence.against_model)
        if self.stopped is not None:
            raise ModelStopped(self.stopped) from None

    def _answered(self) -> None:
        self._answers += 1
        self._failing.clear()
        self._evidence.answered()
        if self.stopped is None:
            self._slots.succeeded()

    def _note(self, call: object, failure: CallFailed) -> None:
        """Learn from a failure, and raise if it is not one to try again."""
        if failure.kind in ("rejected", "refused"):
            self._failing.clear()
            self._check_stopped()
            raise failure
        now = monotonic()
        if not self._failing:
            # A wait that the provider asks for is no sign of trouble, the first time.
            self._failing_since = now + _announced(failure)
        self._failing.add(call)
        self._pacer.pause(_announced(failure))
        if failure.kind == "fatal":
            self._stop(str(failure))
        elif len(self._failing) >= OUTAGE_CALLS and now - self._failing_since >= self._patience:
            self._stop(f"nothing but failures for {self._patience:g} seconds. The last: {failure}")
        elif failure.kind == "throttled":
            self._slots.throttled()
        self._check_stopped()

    def _stop(self, cause: str) -> None:
        self.stopped = self.stopped or cause
        self._stopping.set()
        self._slots.open()

    def _back_off(self, tries: int) -> float:
        return min(
            FIRST_BACK_OFF * 2 ** min(tries - 1, 12), self._patience / TRIES
        ) * random.uniform(0.5, 1)

    async def _pace(self, tokens: int) -> None:
        while True:
            self._check_stopped()
            start = self._pacer.next_start(tokens)
            await self._sleep(start - monotonic())
            if self.stopped is None and self._pacer.paused_until <= start:
                return

    async def _sleep(self, seconds: float) -> None:
        """Ends early if the model is stopped."""
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)


def _announced(failure: CallFailed) -> float:
    return min(failure.retry_after or 0.0, LONGEST_RETRY_AFTER)
