"""Reading is plain Python, so only other processes can use the other cores."""

from dataclasses import replace
from threading import Lock

import polars as pl

from .replies import Replies

WORTH_PROCESSES = 60 * 10**6
"""Bytes of replies in the whole stage. Fewer are read by the time that the processes would have started."""
BYTES_A_REPLY = 1000
"""What even the shortest reply costs, in bytes of a long one."""
MOST_PROCESSES = 8
_starting = Lock()


def read_on_every_core(replies: Replies, among: int) -> pl.DataFrame:
    """`among` is the number of such sets of replies in the stage."""
    rows = replies.rows
    if among * (int(rows["reply"].str.len_bytes().sum()) + BYTES_A_REPLY * rows.height) < WORTH_PROCESSES:
        return replies.read()
    from loky import cpu_count, get_reusable_executor  # unlike multiprocessing, it never runs the user's script again

    if (cores := min(cpu_count(), MOST_PROCESSES)) == 1:
        return replies.read()
    with _starting:
        executor = get_reusable_executor(cores, timeout=5)
    pieces = rows.with_row_index().with_columns(piece=pl.col("item_id").rank("dense") % cores).partition_by("piece")
    read = pl.concat(executor.map(Replies.read, [replace(replies, rows=piece) for piece in pieces]))
    return read[pl.concat(piece["index"] for piece in pieces).arg_sort()]
