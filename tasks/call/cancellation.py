"""Tells the shards that their run was cancelled, whichever machine they are on.

While an invocation goes on, a marker in the lake holds its id. Deleting the marker cancels it.
Each shard looks for the marker twice a second, and flushes its journals at the same moment.
"""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import Executor
from typing import Any

from ...schemas import Incomplete
from ...storage import Run
from .caller import Caller

WATCH_SECONDS = 0.5
GRACE_SECONDS = 2.0
"""How long to wait for the calls in flight after a cancellation, since they are paid for."""


def put_marker(run: Run, invocation_id: str) -> None:
    """Write the marker that lets this invocation's shards go on, and cancels those of any other."""
    run.lake.put(_marker_path(run), invocation_id.encode())


def delete_marker(run: Run) -> None:
    """Delete the run's marker, which cancels every shard that is still calling."""
    run.lake.delete(_marker_path(run))


async def flush_and_watch(
    work: Awaitable[Any], run: Run, invocation_id: str, caller: Caller, writer: Executor
) -> None:
    """Wait for a shard's work, flushing its journals as it goes. Raises Incomplete if cancelled.

    The lake is read and written on the `writer` thread, so that no call waits for it.
    """

    def flush_and_read_marker() -> bytes | None:
        caller.flush()
        return run.lake.find(_marker_path(run))

    loop = asyncio.get_running_loop()
    pending = [asyncio.ensure_future(work)]
    while True:
        done, _ = await asyncio.wait(pending, timeout=WATCH_SECONDS)
        if done:
            return
        marker = await loop.run_in_executor(writer, flush_and_read_marker)
        if marker != invocation_id.encode():
            await caller.cancel(GRACE_SECONDS)
            raise Incomplete("The run was stopped.")


def _marker_path(run: Run) -> str:
    return f"runs/{run.id}/calling"
