"""What a process's shards share: the event loop, and each participant's client and throttle.

An invocation is one command's work on a run: resuming the run is another invocation.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

from ..schemas import Model, Sweep
from .base import Client
from .limiter import Pacer
from .registry import connect
from .stops import Stops
from .throttle import Throttle

T = TypeVar("T")

_pools: dict[str, "ClientPool"] = {}
"""By the id of the invocation that each serves."""
_lock = threading.RLock()


def on_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on this process's event loop for calls, and wait for its result."""
    with _lock:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Return the event loop for calls, starting it on a thread of its own the first time.

    There is one for the life of the process: LiteLLM ties its connections and its logging to it.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="unswayed-calls", daemon=True).start()
    return loop


class Connection(NamedTuple):
    """A participant's client, and the throttle through which it must be called."""

    client: Client
    throttle: Throttle


class ClientPool:
    """The clients of one invocation in one process, and the state that its shards share there."""

    def __init__(self) -> None:
        self.stops = Stops()
        self.answered: Counter[tuple[str, Hashable]] = Counter()
        """How many prompts are dealt with so far, by model and shard."""
        self.writer = ThreadPoolExecutor(1, "unswayed-writer")
        """Flushes the journals, without holding up the loop.

        It is not the loop's default executor, through which every LiteLLM call passes. Having one
        thread lets a single flush serve all the calls that were waiting for one.
        """
        self.users = 0
        self._connections: dict[str, Connection] = {}
        self._pacers_by_account: dict[str, Pacer] = {}

    def get(self, model: Model, revision: str | None, share: float, sweep: Sweep) -> Connection:
        """Return a participant's connection, making it if need be. Call this on the event loop.

        It connects at the first call, so that a run which the cache can answer needs no key.
        `share` is this process's part of the participant's limits.
        """
        if model.name not in self._connections:
            client = connect(model, revision)
            pacer = self._shared_pacer(model.account, share, sweep)
            throttle = Throttle(model, client.first_slots, share, pacer, self.stops)
            self._connections[model.name] = Connection(client, throttle)
        return self._connections[model.name]

    def close(self) -> None:
        """Close every client, and wait for the journals' pending flushes to finish."""
        for connection in self._connections.values():
            on_loop(connection.client.close())
        self.writer.shutdown()

    def _shared_pacer(self, account: str | None, share: float, sweep: Sweep) -> Pacer | None:
        """Return the pacer that an account's participants share, or None if none is named."""
        if account is None:
            return None
        if account not in self._pacers_by_account:
            entries = [entry for entry in sweep.participants() if entry.account == account]
            self._pacers_by_account[account] = Pacer(entries, share)
        return self._pacers_by_account[account]


@contextmanager
def pool_of(invocation_id: str) -> Iterator[ClientPool]:
    """Use this process's pool for an invocation, making it if need be.

    The pool stays open afterwards, for the next shard. A cluster's worker is never told that an
    invocation has ended, so it closes that pool only when another invocation begins.
    """
    with _lock:
        if invocation_id not in _pools:
            close_idle_pools()
            _pools[invocation_id] = ClientPool()
        pool = _pools[invocation_id]
        pool.users += 1
    try:
        yield pool
    finally:
        with _lock:
            pool.users -= 1


def close_idle_pools() -> None:
    """Close every pool that nobody is using."""
    with _lock:
        idle = [invocation_id for invocation_id, pool in _pools.items() if not pool.users]
        for invocation_id in idle:
            _pools.pop(invocation_id).close()
