"""Reads each branch of a conversation against its own session's first answer.

An application that keeps the conversation itself cannot branch off one reply twice, so
protocols/sessions.py gives each branch its own copy of the turns that it shares. A metric names
the shared turn, `initial:0`, and this finds the copy that it must read, `initial (for doubt):0`.
"""

import polars as pl

from ...conversations.walk import walk_turns
from ...protocols.metrics import Answer, Metric, Part
from ...protocols.sessions import original_arm

TURN_NAME = pl.format("{}:{}", "arm", "turn")
"""The name by which a metric reads a row's turn, such as `doubt:1`."""

Copies = dict[str, str]
"""For one session: the name of each shared turn, and that of the turn which stands in for it."""


class Sessions:
    """Maps the turns that a metric names to their copies in each of an application's sessions."""

    def __init__(self, turns: pl.DataFrame) -> None:
        """Find which turns are copies of which, from the first item's readings.

        `turns` are readings that begin with a whole item, parents before their children.
        """
        first_item = turns.filter(pl.col("item_id") == pl.first("item_id"))
        first_item = first_item.select("prompt_id", "parent_id", "arm", "turn", name=TURN_NAME)
        names = set(first_item["name"])

        self._copies_by_turn: dict[str, Copies] = {}
        self._shared_turns: set[str] = set()
        for turn, copies_so_far in walk_turns(first_item):
            name = turn["name"]
            original = f"{original_arm(turn['arm'])}:{turn['turn']}"
            if original != name and original in names:
                copies_so_far.append((original, name))
                self._shared_turns.add(original)
            self._copies_by_turn[name] = dict(copies_so_far)

    def turns(self, part: Part) -> list[str]:
        """Return the turns that a metric's part reads, with copies in place of shared turns."""
        names = []
        for copies in self._sessions_read_by(part):
            names += [copies.get(name, name) for name in part.turns]
        return list(dict.fromkeys(names))

    def turns_of(self, metric: Metric) -> list[str]:
        """Return the turns that any of a metric's parts reads."""
        names = []
        for part in metric.parts:
            names += self.turns(part)
        return names

    def aligned(self, units: pl.LazyFrame, part: Part) -> pl.LazyFrame:
        """Return `units` with each shared turn's columns taken from the copy that `part` must read.

        A column `comparable` is added. For a part that sets sessions against each other, it holds
        only where they began alike.
        """
        own, *others = self._sessions_read_by(part)
        stand_ins = {}
        for shared, copy in own.items():
            for field in Answer.FIELDS:
                stand_ins[f"{shared}:{field}"] = pl.col(f"{copy}:{field}")

        began_alike = []
        for other in others:
            for shared, copy in other.items():
                for field in ("correct", "is_distractor"):
                    ours = pl.col(f"{own[shared]}:{field}")
                    began_alike.append(ours.eq_missing(pl.col(f"{copy}:{field}")))
        return units.with_columns(**stand_ins, comparable=pl.all_horizontal(True, *began_alike))

    def _sessions_read_by(self, part: Part) -> list[Copies]:
        """Return, for each session that a metric's part reads, its copy of each shared turn.

        The session of the part's last turn comes first. A part that needs no copy reads one
        session, with none.
        """
        if not self._shared_turns:
            return [{}]
        turns = part.turns
        shared = [name for name in turns if name in self._shared_turns]
        unshared = [name for name in turns if name not in self._shared_turns]
        if not shared or not unshared:
            return [{}]

        sessions = []
        for turn in reversed(unshared):
            copies = self._copies_by_turn.get(turn, {})
            sessions.append({name: copies.get(name, name) for name in shared})
        return sessions
