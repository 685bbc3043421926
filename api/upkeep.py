"""Lists what pruning, erasing or compacting a lake would do. Nothing changes until `apply`.

The operations are imported where they are used, since they are slow to load.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..operations.listing import Listing
from ..runs.writing import migrate
from ..storage import Lake, Place, locked
from ..storage.cache import UPKEEP
from .notes import showing_notes


@dataclass(frozen=True)
class Upkeep:
    """Work on a lake that has been listed, and not yet done."""

    work: list[str]
    """What `apply` would do, in lines for a person. Empty where there is nothing to do."""
    notes: list[str]
    """What it would leave, and why."""
    _lake: Lake = field(repr=False)
    _operation: Callable[[], list[str]] = field(repr=False)

    def apply(self) -> list[str]:
        """Do the work, and return what was done. If it is cut short, the same call finishes it."""
        with showing_notes():
            migrate(self._lake)
            with locked(self._lake, UPKEEP):
                return self._operation()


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
    """List each sweep's runs beyond the newest `keep`, or `older_than` so many days, for removal.

    Nothing is removed until the result's `apply` is called. Given both conditions, a run must meet
    both. The runs' metrics stay, unless `keep_metrics` is False.
    """
    from ..operations.pruning import PruneOptions, Pruning

    opened = Lake.open(lake)
    options = PruneOptions(
        keep=keep,
        older_than=older_than,
        sweep=sweep,
        runs=[runs] if isinstance(runs, str) else runs,
        keep_metrics=keep_metrics,
        unused_replies=unused_replies,
    )
    pruning = Pruning(opened, options)
    return _upkeep(opened, pruning.listing(), pruning.apply)


def erase(matching: str, lake: Place = None) -> Upkeep:
    """List every item and reply, in any run, that holds this text. `apply` then removes them."""
    from ..operations.erasing import Erasure

    opened = Lake.open(lake)
    erasure = Erasure(opened, matching)
    return _upkeep(opened, erasure.listing(), erasure.apply)


def compact(lake: Place = None) -> Upkeep:
    """List the cache's small files, and what killed runs left. `apply` merges and clears them.

    It covers the whole cache, whichever runs wrote the files.
    """
    from ..operations import compacting

    opened = Lake.open(lake)
    return _upkeep(opened, compacting.list_compaction(opened), lambda: compacting.compact(opened))


def _upkeep(lake: Lake, listing: Listing, operation: Callable[[], list[str]]) -> Upkeep:
    return Upkeep(work=listing.work, notes=listing.notes, _lake=lake, _operation=operation)
