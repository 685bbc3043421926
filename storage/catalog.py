"""Lists the runs in a lake, and finds the one that a name means.

A damaged record affects only its own run.
"""

import logging
import re
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any

import polars as pl

from ..schemas import BadInput, Invalid, unknown
from .lake import Lake, from_parquet, slug
from .layout import is_our_file
from .runs import RECORD_PATHS, Run, record_path

log = logging.getLogger(__name__)

_RECORD_OR_MANIFEST = re.compile(r"runs/(?P<run_id>[^/]+)/(run|manifests/[a-z]+)\.json")
_DAY_OF_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)T")
"""The 2026-03-01 of 2026-03-01T02:00:00Z."""
_RECENT_RUNS_SUGGESTED = 5


@dataclass(frozen=True)
class Catalog:
    """The runs that a lake held when it was listed."""

    lake: Lake
    runs: list[Run] = field(default_factory=list)
    """Oldest first."""
    damaged: dict[str, str] = field(default_factory=dict)
    """By id, what is wrong with each run whose record cannot be read."""
    pruned: list[str] = field(default_factory=list)
    """The ids of the pruned runs that left their metrics, or whose removal was cut short."""

    @classmethod
    def of(cls, lake: Lake, sweep: str | None = None) -> "Catalog":
        """List a lake's runs. With `sweep`, list only those of the sweep with that name."""
        catalog = cls(lake)
        files = lake.entries("runs")
        run_ids = set()
        for path in files:
            match = _RECORD_OR_MANIFEST.fullmatch(path)
            if (
                match
                and is_our_file(path)
                and (sweep is None or is_of_sweep(match["run_id"], sweep))
            ):
                run_ids.add(match["run_id"])

        for run_id in sorted(run_ids):
            path = record_path(run_id)
            if path not in files:
                problem = f"{lake.url(path)} is missing. Run its sweep again to write it."
                catalog.damaged[run_id] = problem
                continue
            try:
                # A record whose store gives no version must not be served from the cache.
                run = _load_cached(lake, run_id, files[path]["e_tag"] or uuid.uuid4().hex)
            except Invalid as error:
                catalog.damaged[run_id] = str(error)
                continue
            if run is None:
                catalog.pruned.append(run_id)
            elif sweep in (None, run.sweep.name):
                catalog.runs.append(run)
        catalog.runs.sort(key=_created_at)
        return catalog

    def before(self, run: Run) -> list[Run]:
        """Return the runs of the same sweep that were made before a run, oldest first."""
        return [other for other in self._siblings(run) if _created_at(other) < _created_at(run)]

    def timeline(self, run: Run) -> list[Run]:
        """Return the runs of a run's sweep, itself included, in the order in which they were made.

        Those whose epochs are dates stand in date order among themselves, so that a backfilled
        night takes its place between its neighbours.
        """
        timeline = sorted([*self._siblings(run), run], key=_created_at)
        dates = {}
        for position, other in enumerate(timeline):
            date = epoch_date(other.record.epoch)
            if date:
                dates[position] = date
        in_date_order = [timeline[position] for position in sorted(dates, key=dates.__getitem__)]
        for position, other in zip(dates, in_date_order, strict=True):
            timeline[position] = other
        return timeline

    def dated_before(self, run: Run) -> list[Run]:
        """Return the runs that come before a run in its sweep's timeline, oldest first."""
        return list(takewhile(lambda other: other.id != run.id, self.timeline(run)))

    def _siblings(self, run: Run) -> list[Run]:
        """Return the other runs of a run's sweep."""
        of_sweep = [other for other in self.runs if other.sweep.name == run.sweep.name]
        return [other for other in of_sweep if other.id != run.id]

    def named(self, name: str | None = None) -> Run:
        """Return the run that a name means: an id, a sweep, an epoch or SWEEP@EPOCH.

        Of several that match, return the one last started; with no name, that of all runs. Raises
        BadInput if none matches, or Invalid if only a damaged one does.
        """
        if name in self.damaged:
            raise Invalid(self.damaged[name])
        for run in self.runs:
            if run.id == name:
                return run

        if name is None:
            matches = self.runs
        else:
            matches = self.matching(name)
            _require_one_sweep(name, matches)
        damaged_matches = {}
        for run_id, problem in self.damaged.items():
            if self._could_be_meant(run_id, name, matches):
                damaged_matches[run_id] = problem

        if matches:
            for run_id, problem in damaged_matches.items():
                log.warning("Run %s was passed over. %s", run_id, problem)
            return max(matches, key=lambda run: run.record.started_at)
        if damaged_matches:
            lines = ["No run that can be read has that name.", *damaged_matches.values()]
            raise Invalid("\n".join(lines))
        raise self._no_such_run(name)

    def matching(self, name: str) -> list[Run]:
        """Return the runs of the sweep with this name or, if there are none, of the epoch."""
        of_sweep = [run for run in self.runs if run.sweep.name == name]
        if of_sweep:
            return of_sweep
        return [run for run in self.runs if name in _epoch_names(run.sweep.name, run.record.epoch)]

    def _could_be_meant(self, run_id: str, name: str | None, matches: list[Run]) -> bool:
        """Return whether a damaged run might answer to a name, and be newer than its `matches`."""
        row = stored_row(self.lake, run_id)
        if matches and row and row["created_at"] < _created_at(matches[-1]):
            return False
        if name is None or is_of_sweep(run_id, name):
            return True
        return row is not None and name in _epoch_names(row["name"], row["epoch"])

    def _no_such_run(self, name: str | None) -> BadInput:
        """Return the error for a name that matches nothing, with some names that would."""
        lake = self.lake
        if not name or not self.runs:
            return BadInput(
                f"The lake at {lake.location} holds no run yet. "
                f"Start one with `{lake.command('run')}`."
            )
        known = [run.sweep.name for run in self.runs]
        for run in self.runs[-_RECENT_RUNS_SUGGESTED:]:
            known.append(run.id)
            if run.record.epoch:
                known.append(run.record.epoch)
        problem = unknown("run", name, list(dict.fromkeys(known)))
        return BadInput(f"{problem} `{lake.command('runs')}` lists them all.")


def runs_before(run: Run) -> list[Run]:
    """Return the stored runs that come before a run in its sweep's timeline, oldest first."""
    return Catalog.of(run.lake, run.sweep.name).dated_before(run)


def is_of_sweep(run_id: str, sweep: str) -> bool:
    """Return whether a run's id begins as those of a sweep do. Two sweeps can share a beginning."""
    return run_id.rpartition("-")[0] == slug(sweep)


def epoch_date(epoch: str) -> datetime | None:
    """Return the date or time that an epoch names, such as 2026-03-01 or 2026-03-01T02:00:00Z."""
    try:
        date = datetime.fromisoformat(epoch)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def stored_row(lake: Lake, run_id: str) -> dict[str, Any] | None:
    """Return a run's row of the `runs` table, which can be read even if its record cannot."""
    data = lake.find(RECORD_PATHS["runs"].format(run_id))
    if not data:
        return None
    try:
        return from_parquet(data, "runs").row(0, named=True)
    except pl.exceptions.PolarsError:
        return None


@lru_cache(maxsize=10_000)
def _load_cached(lake: Lake, run_id: str, e_tag: str) -> Run | None:
    """Load a run once for each version of its record.

    A gated run looks at every earlier one many times, and on S3 each read is a round trip.
    """
    return Run.load(lake, run_id)


def _created_at(run: Run) -> datetime:
    return run.record.created_at


def _require_one_sweep(epoch: str, matches: list[Run]) -> None:
    """Raise BadInput if the runs that an epoch's name matches are of several sweeps."""
    sweeps = sorted({run.sweep.name for run in matches})
    if len(sweeps) > 1:
        choices = ", ".join(f"{sweep}@{epoch}" for sweep in sweeps)
        raise BadInput(f"Several sweeps have the epoch {epoch}. Name one: {choices}.")


def _epoch_names(sweep: str, epoch: str) -> set[str]:
    """Return the names that a run has through its epoch: EPOCH and SWEEP@EPOCH.

    A scheduled run's epoch is a time, and its day will do as well.
    """
    names = set()
    for spelling in [epoch, *_DAY_OF_TIME.findall(epoch)]:
        names.add(f"{sweep}@{spelling}")
        if spelling:
            names.add(spelling)
    return names
