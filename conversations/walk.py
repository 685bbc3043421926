"""Follows the conversations in a table of turns, for code that needs what came before each turn.

That is the walk over replies that are stored. The walk that makes the calls goes down a tree of
prompts instead: see `Requests.follow_ups`.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl


def walk_turns(turns: pl.DataFrame) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """Yield each turn's row, with the history of its conversation up to that turn.

    The history is a list of whatever the caller appended to it at the earlier turns. Each turn gets
    its own copy, so a branch never sees what was appended in another:

        for turn, replies in walk_turns(turns):
            print(turn["reply"], "came after", replies)
            replies.append(turn["reply"])

    `turns` are one model's, with `prompt_id` and `parent_id`, and parents before their children.
    A turn whose parent is not among them starts with an empty history.
    """
    parent_ids = set(turns["parent_id"].unique())
    histories: dict[str, list[Any]] = {}
    for turn in turns.iter_rows(named=True):
        history = list(histories.get(turn["parent_id"], ()))
        if turn["prompt_id"] in parent_ids:
            histories[turn["prompt_id"]] = history
        yield turn, history
