"""Reads each branch against its own session's first answer. protocols/sessions.py gives the branches those."""

import polars as pl

from ...protocols.metrics import Answer, Part
from ...protocols.sessions import origin

_NAME = pl.format("{}:{}", "arm", "turn")


class Sessions:
    def __init__(self, turns: pl.DataFrame) -> None:
        """`turns` are readings that begin with a whole item."""
        one = turns.filter(pl.col("item_id") == pl.first("item_id"))
        names, above = dict(one.select("prompt_id", _NAME).rows()), dict[str, dict[str, str]]()
        for arm, turn, parent in one["arm", "turn", "parent_id"].rows():
            name, original = f"{arm}:{turn}", f"{origin(arm)}:{turn}"
            is_copy = original != name and original in names.values()
            above[name] = above.get(names.get(parent, ""), {}) | (
                {original: name} if is_copy else {}
            )
        self._copies = above
        """For each turn: the copies that stand, in its session, for the shared turns."""
        self._shared = {original for copies in above.values() for original in copies}

    def _read_by(self, part: Part) -> list[dict[str, str]]:
        """For each session that a part reads, its name for each shared turn that the part reads."""
        if not self._shared or not (
            shared := [name for name in part.turns if name in self._shared]
        ):
            return []
        own = (
            self._copies.get(name, {}) for name in reversed(part.turns) if name not in self._shared
        )
        return [{name: copies.get(name, name) for name in shared} for copies in own]

    def turns(self, part: Part) -> list[str]:
        """Those that it really reads."""
        sessions = self._read_by(part) or [{}]
        return list(
            dict.fromkeys(copies.get(name, name) for copies in sessions for name in part.turns)
        )

    def aligned(self, units: pl.LazyFrame, part: Part) -> pl.LazyFrame:
        """With its session's turns under the shared names. A part that sets sessions against each other is
        `comparable` only where they began alike."""
        first, *others = self._read_by(part) or [{}]
        alike = (
            pl.col(f"{first[name]}:{field}").eq_missing(pl.col(f"{copy}:{field}"))
            for other in others
            for name, copy in other.items()
            for field in ("correct", "is_distractor")
        )
        own = {
            f"{name}:{field}": f"{copy}:{field}"
            for name, copy in first.items()
            for field in Answer.FIELDS
        }
        return units.with_columns(**own, comparable=pl.all_horizontal(True, *alike))
