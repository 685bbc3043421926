"""Opens, lists, verifies and compares the runs in a lake."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from ..runs.writing import runs_row
from ..schemas import Invalid
from ..schemas.tables import FRAMES
from ..storage import Catalog, Lake, Place
from ..storage.catalog import stored_row
from .notes import showing_notes
from .stored import Run

if TYPE_CHECKING:
    from ..operations.verifying import Verification
    from ..report.comparing import Comparison

log = logging.getLogger(__name__)


def open_run(name: str | None = None, lake: Place = None) -> Run:
    """Return the run with this id; or the latest of this sweep, epoch or SWEEP@EPOCH, or of all."""
    with showing_notes():
        return Run(Catalog.of(Lake.open(lake)).named(name))


def open_runs(lake: Place = None) -> list[Run]:
    """Return every run whose record can be read, oldest first."""
    catalog = Catalog.of(Lake.open(lake))
    _warn_of_damage(catalog.damaged)
    return [Run(run) for run in catalog.runs]


def runs(lake: Place = None) -> pl.DataFrame:
    """Return the `runs` table, oldest first."""
    catalog = Catalog.of(Lake.open(lake))
    frames = [FRAMES["runs"].to_frame()]
    damaged = dict(catalog.damaged)
    for run in catalog.runs:
        try:
            frames.append(runs_row(run))
        except Invalid as error:
            damaged[run.id] = str(error)

    # A run that cannot be read still has the row that was last written for it.
    statuses = dict.fromkeys(damaged, "invalid") | dict.fromkeys(catalog.pruned, "pruned")
    for run_id, status in statuses.items():
        row = stored_row(catalog.lake, run_id)
        if row:
            frames.append(pl.DataFrame([row | {"status": status}], FRAMES["runs"]))
    _warn_of_damage(damaged)
    return pl.concat(frames).sort("created_at", maintain_order=True)


def _warn_of_damage(causes: dict[str, str]) -> None:
    with showing_notes():
        for run_id, cause in causes.items():
            log.warning("Run %s cannot be read. %s", run_id, cause)


def verify_all(lake: Place = None) -> Iterator["Verification"]:
    """Verify each run in turn, damaged ones too."""
    from ..operations.verifying import verify_lake  # slow to import

    return verify_lake(Lake.open(lake))


def compare(
    a: str, b: str, *metrics: str, run: str | None = None, lake: Place = None, **choice: Any
) -> "Comparison":
    """Compare `b` with `a`. Each is a model of `run`, a whole run, or RUN:MODEL."""
    from ..analysis.comparison.selection import Choice
    from ..report.comparing import compare_named  # slow to import

    return compare_named(open_run(run, lake)._run, a, b, Choice(metrics, **choice))
