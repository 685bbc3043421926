"""What outlives a shard within one process: the event loop, and each participant's client and throttle."""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from ..schemas import Model, Sweep
from .base import Client
from .limiter import Pacer
from .registry import connect
from .throttle import Throttle

T = TypeVar("T")

_pools: dict[str, "ClientPool"] = {}
_lock = threading.RLock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # One for the life of the process: LiteLLM ties its connections and its logging queue to a loop.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="unswayed-calls", daemon=True).start()
    return loop


def on_loop(work: Coroutine[Any, Any, T]) -> T:
    with _lock:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


class ClientPool:
    """Connects a participant at its first call, so that a run which the cache can answer needs no key."""

    def __init__(self) -> None:
        self._connected: dict[str, tuple[Client, Throttle]] = {}
        self._pacers: dict[str, Pacer] = {}
        # Not the loop's default pool, through which every LiteLLM call hops. One thread also groups the commits.
        self.writer = ThreadPoolExecutor(1, "unswayed-writer")
        self.answered: Counter[tuple[str, Hashable]] = Counter()
        """Prompts dealt with so far, by model and shard."""
        self.users = 0

    def get(
        self, model: Model, revision: str | None, share: float, sweep: Sweep
    ) -> tuple[Client, Throttle]:
        """Call it on the loop. `share` is this process's part of the participant's limits."""
        if model.name not in self._connected:
            client, pacer = connect(model, revision), None
            if model.account is not None:
                entries = [one for one in sweep.participants() if one.account == model.account]
                pacer = self._pacers.setdefault(model.account, Pacer(entries, share))
            self._connected[model.name] = client, Throttle(model, client.first_slots, share, pacer)
        return self._connected[model.name]

    def close(self) -> None:
        for client, _ in self._connected.values():
            on_loop(client.close())
        self.writer.shutdown()


@contextmanager
def pool_of(invocation: str) -> Iterator[ClientPool]:
    """A cluster's worker is never told that an invocation has ended, so it keeps the pool until the next begins."""
    with _lock:
        if invocation not in _pools:
            close_idle_pools()
            _pools[invocation] = ClientPool()
        pool = _pools[invocation]
        pool.users += 1
    try:
        yield pool
    finally:
        with _lock:
            pool.users -= 1


def close_idle_pools() -> None:
    with _lock:
        for invocation in [name for name, pool in _pools.items() if not pool.users]:
            _pools.pop(invocation).close()
