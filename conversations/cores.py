"""Reading is plain Python, so only other processes can use the other cores."""

from collections import deque
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from math import ceil
from time import thread_time

import polars as pl
from loky import (  # unlike multiprocessing, it never runs the user's script again
    cpu_count,
    get_reusable_executor,
)

from .replies import Replies

WORTH_PROCESSES = 4.0
"""Seconds of reading in the whole stage. Starting the processes takes about half of that."""
ITEMS_A_PIECE = 200
MOST_PROCESSES = 8
_owner = ThreadPoolExecutor(1)


def processes(count: int) -> Executor:
    """loky keeps a set of them for each thread that asks, so one thread asks for every shard."""
    return _owner.submit(get_reusable_executor, count, timeout=5).result()


def read_on_every_core(replies: Replies, among: int) -> pl.DataFrame:
    """Starts here, and hands over what is left once that proves slow. The stage has `among` such sets of replies."""
    cores = min(cpu_count(), MOST_PROCESSES)
    rows = replies.rows.with_row_index().with_columns(
        piece=(pl.col("item_id").rank("dense") - 1) // ITEMS_A_PIECE
    )
    pieces = rows.partition_by("piece")
    if min(cores, len(pieces)) < 2:
        return replies.read()
    left, read, started = deque(replace(replies, rows=piece) for piece in pieces), [], thread_time()
    while left and among * (thread_time() - started) < WORTH_PROCESSES:
        read.append(left.popleft().read())
    if left:
        read += processes(cores).map(Replies.read, left, chunksize=ceil(len(left) / cores))
    return pl.concat(read)[pl.concat(piece["index"] for piece in pieces).arg_sort()]
