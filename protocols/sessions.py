"""Rearranges an item's turns for an application that keeps the conversation on its own side.

Such an application cannot branch off one reply twice. So each branch gets its own copy of the turns
that it shares, under an arm such as `initial (for doubt)`. Metrics then read a branch against its
own copies. No protocol knows of this.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..schemas.codes import SESSION_COPY, session_copy_arm
from .base import Turn
from .roles import ROLES


def original_arm(arm: str) -> str:
    """Return the arm that a copy was made from: "initial" for "initial (for doubt)".

    An arm that is no copy is returned as it is.
    """
    copy = SESSION_COPY.fullmatch(arm)
    return copy[1] if copy else arm


def without_shared_turns(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Yield the turns branch by branch, copying each turn that several branches share.

    The first branch to pass through a turn keeps its arm, and each later branch gets a copy. A
    judge's turn is no branch: it is copied along with the turn that it grades.
    """
    grading = [turn for turn in turns if ROLES[turn.addressee].speaks_as is None]
    speaking = [turn for turn in turns if ROLES[turn.addressee].speaks_as is not None]
    parents = {turn.parent for turn in speaking}
    leaves = [turn for turn in speaking if turn not in parents]
    taken: set[Turn] = set()
    for leaf in leaves:
        parent = None
        for turn in _path_to(leaf):
            copy_for = leaf.arm if turn in taken else None
            taken.add(turn)
            parent = _placed(turn, parent, copy_for)
            yield parent
            for grader in grading:
                if grader.parent is turn:
                    yield _placed(grader, parent, copy_for)


def _path_to(turn: Turn) -> list[Turn]:
    """Return the turns from the opening one down to this one."""
    if turn.parent is None:
        return [turn]
    return [*_path_to(turn.parent), turn]


def _placed(turn: Turn, parent: Turn | None, copy_for: str | None) -> Turn:
    """Return a copy of a turn under a new parent, with its arm renamed for `copy_for` if given."""
    if copy_for is None:
        return replace(turn, parent=parent)
    return replace(turn, parent=parent, arm=session_copy_arm(turn.arm, copy_for))
