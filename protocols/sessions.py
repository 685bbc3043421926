"""Turns for an application that keeps the conversation itself, and so cannot branch off one reply twice.

Each branch gets its own copy of the turns that it shares, under an arm such as `initial (for doubt)`. Metrics then
read a branch against its own copies. No protocol knows of this.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .base import Turn
from .roles import ROLES

COPY = re.compile(r"(.*?) \(for .*\)", re.DOTALL)


def origin(arm: str) -> str:
    return found[1] if (found := COPY.fullmatch(arm)) else arm


def unshared(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Branch after branch. The first to pass through a turn keeps the original."""
    graders = [turn for turn in turns if ROLES[turn.addressee].speaks_as is None]
    spoken = [turn for turn in turns if turn not in graders]
    inner, taken = {turn.parent for turn in spoken}, set()
    for leaf in (turn for turn in spoken if turn not in inner):
        parent = None
        for turn in _path(leaf):
            suffix = f" (for {leaf.arm})" * (turn in taken)
            taken.add(turn)
            yield (parent := replace(turn, arm=turn.arm + suffix, parent=parent))
            yield from (
                replace(one, arm=one.arm + suffix, parent=parent)
                for one in graders
                if one.parent is turn
            )


def _path(turn: Turn | None) -> list[Turn]:
    return [*_path(turn.parent), turn] if turn else []
