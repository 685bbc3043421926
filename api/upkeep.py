"""Keeping a lake for years. Each function only looks; what it returns lists the work, and can `apply` it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..runs.writing import migrate
from ..storage import Lake, Place, locked
from ..storage.cache import UPKEEP
from .notes import showing_notes


@dataclass(frozen=True)
class Upkeep:
    work: list[str]
    """What `apply` would do, in lines for a person. Empty where there is nothing to do."""
    notes: list[str]
    """What it would leave, and why."""
    _lake: Lake = field(repr=False)
    _do: Callable[[], list[str]] = field(repr=False)

    def apply(self) -> list[str]:
        """Returns what was done. If it is cut short, the same call finishes it."""
        with showing_notes():
            migrate(self._lake)
            with locked(self._lake, UPKEEP):
                return self._do()


def prune(
    lake: Place = None,
    *,
    keep: int | None = None,
    older_than: float | None = None,
    sweep: str | None = None,
    runs: Sequence[str] = (),
    keep_metrics: bool = True,
    unused_replies: bool = False,
) -> Upkeep:
    """Remove each sweep's runs beyond the newest `keep`, or `older_than` so many days. Given both, it must be both.

    Their metrics stay, unless `keep_metrics` is False.
    """
    from ..operations.pruning import Pruning

    named = [runs] if isinstance(runs, str) else runs
    pruning = Pruning(
        opened := Lake.open(lake), keep, older_than, sweep, named, keep_metrics, unused_replies
    )
    return Upkeep(*pruning.listing(), opened, pruning.apply)


def erase(matching: str, lake: Place = None) -> Upkeep:
    """Remove every item and reply that holds this text, from every run."""
    from ..operations.erasing import Erasure

    erasure = Erasure(opened := Lake.open(lake), matching)
    return Upkeep(*erasure.listing(), opened, erasure.apply)


def compact(lake: Place = None) -> Upkeep:
    """Merge the cache's small files, whichever runs wrote them, and clear what kills have left."""
    from ..storage.compaction import apply, listing

    opened = Lake.open(lake)
    return Upkeep(*listing(opened), opened, lambda: apply(opened))
