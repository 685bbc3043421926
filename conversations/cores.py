"""Spreads the reading of a shard's replies over the machine's cores, where that saves time.

Reading is plain Python, so only other processes can use the other cores. They come from loky,
which, unlike multiprocessing, never runs the user's script again.
"""

from collections import deque
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from math import ceil
from time import thread_time

import polars as pl
from loky import cpu_count, get_reusable_executor

from .replies import Replies

WORTH_PROCESSES = 4.0
"""The seconds of reading, in the whole stage, above which processes pay. They take 2 to start."""
ITEMS_A_PIECE = 200
MOST_PROCESSES = 8
_IDLE_SECONDS = 5
"""How long a process waits for more work before it ends."""

_pool_owner = ThreadPoolExecutor(1)


def processes(count: int) -> Executor:
    """Return the pool of processes that every shard shares.

    loky keeps a pool for each thread that asks for one, so it is always the same thread that asks.
    """
    return _pool_owner.submit(get_reusable_executor, count, timeout=_IDLE_SECONDS).result()


def read_on_every_core(replies: Replies, shard_count: int) -> pl.DataFrame:
    """Return the same rows as `replies.read()`, using other processes if reading proves slow.

    `shard_count` is how many such shards this machine has to read. With 0, no process is started.
    """
    cores = min(cpu_count(), MOST_PROCESSES)
    # A piece holds whole items, since a reply is read in the light of those before it.
    piece_number = (pl.col("item_id").rank("dense") - 1) // ITEMS_A_PIECE
    pieces = replies.rows.with_row_index().with_columns(piece=piece_number).partition_by("piece")
    if cores < 2 or len(pieces) < 2:
        return replies.read()

    unread = deque(replace(replies, rows=piece) for piece in pieces)
    parsed = []
    started = thread_time()
    while unread and shard_count * (thread_time() - started) < WORTH_PROCESSES:
        parsed.append(unread.popleft().read())
    if unread:
        parsed += processes(cores).map(Replies.read, unread, chunksize=ceil(len(unread) / cores))

    original_order = pl.concat(piece["index"] for piece in pieces).arg_sort()
    return pl.concat(parsed)[original_order]
