"""Limits how many calls may be in flight, and how soon the next may start."""

import asyncio
import math
from collections import deque
from collections.abc import Sequence
from time import monotonic

from ..schemas import Model

# A round is as many successes as there are slots.
SLOTS_ADDED_PER_ROUND = 0.7
"""Once the provider has throttled. At its limit, that draws about two refusals in three rounds."""
CALM_ROUNDS = 12
"""After this many rounds without a refusal, the provider's limit has evidently gone up."""


class Limiter:
    """A first-come semaphore that grows and shrinks to find the provider's limit on calls.

    The size doubles each round until the provider throttles, and then stays near there. Giving up
    one slot for each refusal sheds just the excess. Halving, as TCP does, would leave a quarter of
    the provider's rate unused.
    """

    def __init__(self, start: int, ceiling: int) -> None:
        self.limit = float(min(start, ceiling))
        self._ceiling = ceiling
        self._taken = 0
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._successes_since_throttled = math.inf

    async def acquire(self, *, first: bool = False) -> None:
        """Wait for a slot, at the back of the queue or, with `first`, at its front."""
        if not self._waiters and self._has_free_slot():
            self._taken += 1
            return
        waiter = asyncio.get_running_loop().create_future()
        if first:
            self._waiters.appendleft(waiter)
        else:
            self._waiters.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # the slot was handed over just as the cancellation came
                self.release()
            raise

    def release(self) -> None:
        """Give a slot back."""
        self._taken -= 1
        self._admit_waiters()

    def succeeded(self) -> None:
        """Grow after an answer: by a whole slot, or slowly if the provider has lately throttled."""
        self._successes_since_throttled += 1
        if self._successes_since_throttled > CALM_ROUNDS * self.limit:
            growth = 1.0
        else:
            growth = SLOTS_ADDED_PER_ROUND / self.limit
        self.limit = min(self.limit + growth, self._ceiling)

    def throttled(self) -> None:
        """Shrink by one slot, since the provider has refused a call as one too many."""
        self._successes_since_throttled = 0
        self.limit = max(self.limit - 1, 1)

    def open(self) -> None:
        """Let every waiter through, now and later."""
        self.limit = math.inf
        self._admit_waiters()

    def _has_free_slot(self) -> bool:
        return self._taken + 1 <= self.limit

    def _admit_waiters(self) -> None:
        """Hand the free slots to the front of the queue."""
        while self._waiters and self._has_free_slot():
            waiter = self._waiters.popleft()
            if not waiter.cancelled():
                self._taken += 1
                waiter.set_result(None)


class Pacer:
    """Spaces one account's calls evenly, within the lowest `rpm` and `tpm` of its entries.

    A burst would not do, since providers enforce a per-minute limit over much shorter spans.
    `share` is this process's part of the limits.
    """

    def __init__(self, entries: Sequence[Model], share: float) -> None:
        self._seconds_per_call = max(_interval(entry.rpm, share) for entry in entries)
        self._seconds_per_token = max(_interval(entry.tpm, share) for entry in entries)
        self._next_free = 0.0
        self.paused_until = 0.0

    def next_start(self, tokens: int) -> float:
        """Book the next free moment for a call of so many tokens, and return it."""
        start = max(monotonic(), self._next_free, self.paused_until)
        self._next_free = start + max(self._seconds_per_call, tokens * self._seconds_per_token)
        return start

    def pause(self, seconds: float) -> None:
        """Let no call start for so many seconds."""
        self.paused_until = max(self.paused_until, monotonic() + seconds)


def _interval(per_minute: float | None, share: float) -> float:
    """Return the seconds that one call or token takes up under a limit, or 0 if there is none."""
    return 60 / (per_minute * share) if per_minute else 0.0
