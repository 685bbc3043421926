"""Erases whatever holds a text, from every run and from the cache.

The ids of what must go are recorded first. From then on no new run takes those items in, and a kill loses nothing that
the next attempt needs. Passes over the lake are repeated until one finds nothing, so a running sweep cannot outlast it.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from ..analysis.stages import seal
from ..protocols.templates import field_name
from ..schemas import Incomplete, Invalid
from ..storage import Lake, ReplyCache, Run, locked, to_parquet
from ..storage.compaction import clear_drafts
from ..storage.erasures import erasures, touching
from ..storage.needle import Needle
from ..storage.outputs import Outputs
from ..storage.redaction import Changes, Redaction, apply
from ..storage.removal import kept_metrics, remove
from ..storage.run_files import RunFiles
from ..storage.search import Search, batch_files, calls_in
from ..storage.tombstones import bury_batch, bury_calls, goes

ELSEWHERE = (
    "Only this lake is searched. Remove the text from your dataset too, and from any export, backup, older version of "
    "an S3 object, download under UNSWAYED_HOME, and Prefect's logs."
)
_WHOLE = pl.col("series").is_null()


class _Work(NamedTuple):
    """What is left to do in one run."""

    items: list[str]
    """To mark as erased."""
    changes: Changes
    deletions: list[str]


class Erasure:
    def __init__(self, lake: Lake, text: str) -> None:
        self._lake, self._needle = lake, Needle.of(text)
        self._id, self._began = uuid.uuid4().hex[:12], datetime.now(UTC)
        self._look()

    def _look(self) -> None:
        """An erasure that was cut short is taken up, since the text may be gone from where it was first found."""
        self._search = Search.of(self._lake, self._needle)
        if (unfinished := erasures(self._lake).filter(pl.col("finished_at").is_null())).height:
            self._id, self._began = unfinished["erasure_id", "created_at"].row(0)
        self._is_begun = bool(unfinished.height)
        scopes = pl.concat([unfinished.filter(erasure_id=self._id)["item_id", "series"], self._search.scopes])
        scopes = scopes.drop_nulls("item_id").unique().filter(_WHOLE | ~_WHOLE.any().over("item_id"))
        self._scopes, catalog = scopes.sort("item_id", "series"), self._search.catalog
        self._runs: dict[str, Run | None] = {run.id: run for run in catalog.runs} | dict.fromkeys(catalog.pruned)

    def listing(self) -> tuple[list[str], list[str]]:
        work = [
            f"Erase the replies to item {item} in {series}."
            if series
            else f"Erase item {item}{self._search.origins.get(item, '')}, and every reply to it."
            for item, series in self._scopes.rows()
        ]
        replies = runs = files = pages = 0
        for cache in ReplyCache.every(self._lake):
            replies += sum(rows.filter(goes(self._scopes, cache)).height for _, rows in calls_in(cache))
        for one in filter(any, map(self._work_in, self._runs)):
            runs, files = runs + 1, files + len(one.changes)
            pages += sum(path.endswith(".html") for path in one.deletions)
        if work or runs or self._search.scratch or self._search.beyond or self._is_begun:
            work.append(f"In all: {replies:,} replies, {files:,} other files and {pages:,} reports, of {runs:,} runs.")
        return work, [*self._beyond(), ELSEWHERE]

    def apply(self) -> list[str]:
        while True:
            self._look()
            self._save(finished_at=None)
            clear_drafts(self._lake)
            # Runs come before the cache, so that none meets an erased reply without knowing.
            changed = list(map(self._erase_run, self._runs))
            for cache in ReplyCache.every(self._lake):
                changed += bury_calls(cache, self._scopes, self._needle, self._id)
                changed += (bury_batch(cache, path, self._scopes, self._id) for path in batch_files(cache))
            if not any(changed):
                break
        if beyond := list(self._beyond()):
            raise Incomplete("\n".join([f"The erasure {self._id} is not finished. All else is erased.", *beyond]))
        self._save(finished_at=datetime.now(UTC))
        return [f"Erased. The table `erasures` records it as {self._id}. `report` writes a deleted report again."]

    def _save(self, finished_at: datetime | None) -> None:
        rows = self._scopes if self._scopes.height else self._scopes.clear(1)
        rows = rows.with_columns(erasure_id=pl.lit(self._id), created_at=self._began, finished_at=finished_at)
        self._lake.put(f"erasures/{self._id}.parquet", to_parquet(rows, "erasures"))

    def _beyond(self) -> Iterator[str]:
        yield from self._search.beyond
        for run_id, why in self._search.catalog.damaged.items():
            if RunFiles(self._lake, run_id).items_among(self._scopes["item_id"]):
                yield f"Not erased from run {run_id}: {why} Then erase again."

    def _work_in(self, run_id: str) -> _Work:
        lake, files, run = self._lake, RunFiles(self._lake, run_id), self._runs[run_id]
        items = files.items_among(self._scopes.filter(touching(run))["item_id"]) if run else []
        texts = [item for item in self._scopes.filter(_WHOLE)["item_id"] if item in items]
        slices = [field_name(name) for one in run.sweep.benchmarks for name in one.slices] if run else []
        changes, deletions = Redaction(files, self._needle, items, texts, slices).changes(), []
        if any(self._shows(lake.find(path) or b"") for path in files.report if "/manifests/" not in path):
            deletions += files.report
        scratch = files.under("staged", "queue")
        if items or any(self._shows(lake.find(path) or b"") for path in scratch):
            deletions += scratch
        try:
            return _Work(sorted({*items} - {*Outputs(lake, run_id).erased().items}), changes, deletions)
        except Invalid:  # the search has named it
            return _Work([], {}, [])

    def _shows(self, page: bytes) -> bool:
        """A report can clip a text in two, and holds other epochs' conversations. So it is known by its ids too."""
        for item, series in self._scopes.rows():
            runs = (run.id for run in self._search.catalog.runs if series in run.record.series.values())
            if item.encode() in page and (series is None or any(run_id.encode() in page for run_id in runs)):
                return True
        return self._needle.may_be_in(page)

    def _erase_run(self, run_id: str) -> bool:
        """Returns whether anything changed. It waits for a running sweep only if that may have the text in memory."""
        lake, files, outputs = self._lake, RunFiles(self._lake, run_id), Outputs(self._lake, run_id)
        may_hold = outputs.path("ingest") not in files.paths or files.items_among(self._scopes["item_id"])
        if not may_hold and not any(self._work_in(run_id)):
            return False
        with locked(lake, run_id):
            run = self._runs[run_id] = Run.load(lake, run_id)
            if run is None:  # a prune may have been cut short
                remove(lake, run_id, keeps_metrics=kept_metrics(lake, run_id))
            with suppress(Invalid):  # the search has named it
                outputs.recover()
            work = self._work_in(run_id)
            if run is None:
                for path, (_, data) in work.changes.items():
                    lake.put(path, data)
            elif work.items and lake.list(f"runs/{run_id}/manifests") == [outputs.path("ingest")]:
                remove(lake, run_id)  # it has asked nothing yet, and will begin again without them
            elif any(work):
                apply(outputs, work.changes, self._id, work.items, seal(run))
            for path in work.deletions:
                lake.delete(path)
        return any(work)
