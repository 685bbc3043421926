"""The runs in a lake, and which of them a name means. A damaged record affects only its own run."""

import logging
import re
import uuid
from contextlib import suppress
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
_RECORDS = re.compile(r"runs/([^/]+)/(run|manifests/[a-z]+)\.json")


@dataclass(frozen=True)
class Catalog:
    lake: Lake
    runs: list[Run] = field(default_factory=list)
    """Oldest first."""
    damaged: dict[str, str] = field(default_factory=dict)
    """By id, what is wrong with each run whose record cannot be read."""
    pruned: list[str] = field(default_factory=list)
    """The ids of those that left their metrics, or whose removal was cut short."""

    @classmethod
    def of(cls, lake: Lake, sweep: str | None = None) -> "Catalog":
        """With `sweep`, only the runs of that name."""
        found, files = cls(lake), lake.entries("runs")
        begun = {
            match[1] for path in files if (match := _RECORDS.fullmatch(path)) and is_our_file(path)
        }
        for run_id in sorted(one for one in begun if sweep is None or is_of(one, sweep)):
            try:
                if (path := record_path(run_id)) not in files:
                    found.damaged[run_id] = (
                        f"{lake.url(path)} is missing. Run its sweep again to write it."
                    )
                elif run := _load(lake, run_id, files[path]["e_tag"] or uuid.uuid4().hex):
                    found.runs.extend([run] if sweep in (None, run.sweep.name) else [])
                else:
                    found.pruned.append(run_id)
            except Invalid as error:
                found.damaged[run_id] = str(error)
        found.runs.sort(key=lambda run: run.record.created_at)
        return found

    def before(self, run: Run) -> list[Run]:
        """Return the runs of its sweep that were made before it, oldest first."""
        own = (
            other
            for other in self.runs
            if other.sweep.name == run.sweep.name and other.id != run.id
        )
        return [other for other in own if other.record.created_at < run.record.created_at]

    def timeline(self, run: Run) -> list[Run]:
        """Return its sweep's runs, itself included, in the order in which they were made.

        Those whose epochs are dates stand in date order among themselves, so that a backfilled
        night takes its place between its neighbours.
        """
        others = [
            other
            for other in self.runs
            if other.sweep.name == run.sweep.name and other.id != run.id
        ]
        as_made = sorted([*others, run], key=lambda other: other.record.created_at)
        dates = {other.id: date for other in as_made if (date := epoch_date(other.record.epoch))}
        by_date = iter(
            sorted(
                (other for other in as_made if other.id in dates), key=lambda other: dates[other.id]
            )
        )
        return [next(by_date) if other.id in dates else other for other in as_made]

    def dated_before(self, run: Run) -> list[Run]:
        """Return the runs before it in its sweep's timeline, oldest first."""
        return list(takewhile(lambda other: other.id != run.id, self.timeline(run)))

    def named(self, name: str | None = None) -> Run:
        """By its id; or the latest of a sweep, of an epoch, of SWEEP@EPOCH, or of all."""
        if name in self.damaged:
            raise Invalid(self.damaged[name])
        if run := next((run for run in self.runs if run.id == name), None):
            return run
        matches = self.matching(name) if name is not None else self.runs
        if name is not None and len(sweeps := sorted({run.sweep.name for run in matches})) > 1:
            choices = ", ".join(f"{sweep}@{name}" for sweep in sweeps)
            raise BadInput(f"Several sweeps have the epoch {name}. Name one: {choices}.")
        rivals = {
            one: why for one, why in self.damaged.items() if self._could_be(one, name, matches)
        }
        if matches:
            for run_id, why in rivals.items():
                log.warning("Run %s was passed over. %s", run_id, why)
            return max(matches, key=lambda run: run.record.started_at)
        if rivals:
            raise Invalid("\n".join(["No run that can be read has that name.", *rivals.values()]))
        if not name or not self.runs:
            lake = self.lake
            raise BadInput(
                f"The lake at {lake.location} holds no run yet. Start one with `{lake.command('run')}`."
            )
        recent = [word for run in self.runs[-5:] for word in (run.id, run.record.epoch) if word]
        known = list(dict.fromkeys([run.sweep.name for run in self.runs] + recent))
        raise BadInput(
            unknown("run", name, known) + f" `{self.lake.command('runs')}` lists them all."
        )

    def matching(self, name: str) -> list[Run]:
        """The runs of a sweep; else those of an epoch."""
        of_sweep = [run for run in self.runs if run.sweep.name == name]
        return of_sweep or [
            run for run in self.runs if name in _epoch_names(run.sweep.name, run.record.epoch)
        ]

    def _could_be(self, run_id: str, name: str | None, matches: list[Run]) -> bool:
        row = stored_row(self.lake, run_id)
        if matches and row and row["created_at"] < matches[-1].record.created_at:
            return False
        return (
            name is None
            or is_of(run_id, name)
            or bool(row and name in _epoch_names(row["name"], row["epoch"]))
        )


@lru_cache(maxsize=10_000)
def _load(lake: Lake, run_id: str, e_tag: str) -> Run | None:
    """A gated run looks at every earlier one many times, and on S3 each read is a round trip."""
    return Run.load(lake, run_id)


def epoch_date(epoch: str) -> datetime | None:
    """Return the date or time that an epoch names, such as 2026-03-01 or 2026-03-01T02:00:00Z."""
    try:
        date = datetime.fromisoformat(epoch)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _epoch_names(sweep: str, epoch: str) -> set[str]:
    """A scheduled run's epoch is a time, and its day will do."""
    epochs = {epoch, *re.findall(r"^(\d{4}-\d\d-\d\d)T", epoch)}
    return {name for one in epochs for name in (one, f"{sweep}@{one}") if name}


def is_of(run_id: str, sweep: str) -> bool:
    return run_id.rpartition("-")[0] == slug(sweep)


def earlier(run: Run) -> list[Run]:
    return Catalog.of(run.lake, run.sweep.name).dated_before(run)


def stored_row(lake: Lake, run_id: str) -> dict[str, Any] | None:
    """Its row of `runs`, which says when it began even where its record cannot."""
    with suppress(pl.exceptions.PolarsError):
        data = lake.find(RECORD_PATHS["runs"].format(run_id))
        return from_parquet(data, "runs").row(0, named=True) if data else None
