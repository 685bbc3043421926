"""Erases whatever holds a text, from every run and from the cache.

The ids of what must go are recorded first. From then on no new run takes those items in, and a kill loses nothing that
the next attempt needs. Passes over the lake are repeated until one finds nothing, so a running sweep cannot outlast it.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from ..analysis.stages import seal
from ..protocols.templates import field_name
from ..schemas import Incomplete, Invalid
from ..schemas.tables import FRAMES
from ..storage import Catalog, Lake, ReplyCache, Run, locked, to_parquet
from ..storage.compaction import clear_drafts
from ..storage.erasures import erasures, touching
from ..storage.needle import Needle
from ..storage.outputs import Outputs
from ..storage.redaction import Redaction, RunFiles, apply
from ..storage.removal import kept_metrics, remove
from ..storage.search import Search, batch_files, calls_in
from ..storage.tombstones import bury_batch, bury_calls, goes

ELSEWHERE = (
    "Only this lake is searched. Remove the text from your dataset too, and from any export, backup, older version of "
    "an S3 object, download under UNSWAYED_HOME, and Prefect's logs."
)


class Erasure:
    def __init__(self, lake: Lake, text: str) -> None:
        self._lake, self._needle = lake, Needle.of(text)
        self._id, self._began, self._scopes = uuid.uuid4().hex[:12], datetime.now(UTC), FRAMES["erasures"].to_frame()

    def _look(self) -> Search:
        """An erasure that was cut short is taken up, since the text may be gone from where it was first found."""
        search = Search.of(self._lake, self._needle)
        if (unfinished := erasures(self._lake).filter(pl.col("finished_at").is_null())).height:
            self._id, self._began = unfinished["erasure_id", "created_at"].row(0)
        scopes = pl.concat([unfinished.filter(erasure_id=self._id).select("item_id", "series"), search.scopes])
        whole = pl.col("series").is_null()
        self._scopes = scopes.drop_nulls("item_id").unique().filter(whole | ~whole.any().over("item_id"))
        return search

    def listing(self) -> tuple[list[str], list[str]]:
        search = self._look()
        work = [
            f"Erase the replies to item {item} in {series}."
            if series
            else f"Erase item {item}{search.origins.get(item, '')}, and every reply to it."
            for item, series in self._scopes.sort("item_id", "series").rows()
        ]
        calls = [
            rows.filter(goes(self._scopes, cache))
            for cache in ReplyCache.every(self._lake)
            for _, rows in calls_in(cache)
        ]
        changed = [self._work_in(search.catalog, one) for one in self._run_ids(search.catalog)]
        files = sum(len(changes) for _, changes, _ in changed)
        pages = sum(path.endswith(".html") for *_, doomed in changed for path in doomed)
        if work or files or any(doomed for *_, doomed in changed) or search.scratch:
            replies, runs = sum(rows.height for rows in calls), sum(bool(any(one)) for one in changed)
            work.append(f"In all: {replies:,} replies, {files:,} other files and {pages:,} reports, of {runs:,} runs.")
        elif erasures(self._lake)["finished_at"].has_nulls():
            work.append(f"Finish the erasure {self._id}.")
        return work or ["Nothing that can be erased holds the text."] * bool(search.beyond), [*search.beyond, ELSEWHERE]

    def apply(self) -> list[str]:
        while True:
            search = self._look()
            self._save(None)
            clear_drafts(self._lake)
            # Runs come before the cache, so that none meets an erased reply without knowing.
            done = [self._erase_run(search.catalog, run_id) for run_id in self._run_ids(search.catalog)]
            for cache in ReplyCache.every(self._lake):
                done += bury_calls(cache, self._scopes, self._needle, self._id)
                done += (bury_batch(cache, path, self._scopes, self._id) for path in batch_files(cache))
            if not any(done):
                break
        if beyond := [*search.beyond, *self._damaged(search.catalog)]:
            raise Incomplete("\n".join([f"The erasure {self._id} is not finished. The rest is erased.", *beyond]))
        self._save(datetime.now(UTC))
        return [f"Erased. The table `erasures` records it as {self._id}. `report` writes a deleted report again."]

    def _save(self, finished_at: datetime | None) -> None:
        rows = self._scopes if self._scopes.height else self._scopes.clear(1)
        rows = rows.with_columns(erasure_id=pl.lit(self._id), created_at=self._began, finished_at=finished_at)
        self._lake.put(f"erasures/{self._id}.parquet", to_parquet(rows.sort("item_id", "series"), "erasures"))

    def _run_ids(self, catalog: Catalog) -> list[str]:
        return [*(run.id for run in catalog.runs), *catalog.pruned]

    def _items_of(self, files: RunFiles, among: pl.DataFrame) -> list[str]:
        wanted = pl.col("item_id").is_in(among["item_id"].implode())
        return sorted({item for *_, rows in files.frames("items") for item in rows.filter(wanted)["item_id"]})

    def _damaged(self, catalog: Catalog) -> Iterator[str]:
        for run_id, why in catalog.damaged.items():
            if self._items_of(RunFiles(self._lake, run_id), self._scopes):
                yield f"Not erased from run {run_id}: {why} Then erase again."

    def _work_in(self, catalog: Catalog, run_id: str) -> tuple[list[str], dict[str, tuple[str, bytes]], list[str]]:
        """The run's items that are not yet marked as erased, its files to replace, and those to delete."""
        lake, files = self._lake, RunFiles(self._lake, run_id)
        run = next((run for run in catalog.runs if run.id == run_id), None)
        items = self._items_of(files, self._scopes.filter(touching(run))) if run else []
        texts = [item for item in self._scopes.filter(pl.col("series").is_null())["item_id"] if item in items]
        slices = [field_name(name) for one in run.sweep.benchmarks for name in one.slices] if run else []
        changes = Redaction(files, self._needle, items, texts, slices).changes()
        is_shown = any(
            self._shows(lake.find(path) or b"", catalog) for path in files.report if "/manifests/" not in path
        )
        scratch = files.under("staged", "queue")
        is_dirty = items or any(self._needle.is_in_file(lake.find(path) or b"") for path in scratch)
        is_dirty = is_dirty or any(self._shows(lake.find(path) or b"", catalog) for path in scratch)
        with suppress(Invalid):
            items = sorted({*items} - {*Outputs(lake, run_id).erased().items})
        return items, changes, files.report * is_shown + scratch * bool(is_dirty)

    def _shows(self, page: bytes, catalog: Catalog) -> bool:
        """A report can clip a text in two, and holds other epochs' conversations. So it is known by its ids too."""
        for item, series in self._scopes.rows():
            runs = (run.id for run in catalog.runs if series in run.record.series.values())
            if item.encode() in page and (series is None or any(run_id.encode() in page for run_id in runs)):
                return True
        return self._needle.is_in(page)

    def _erase_run(self, catalog: Catalog, run_id: str) -> bool:
        """Returns whether anything changed. It waits for a running sweep only if that may have the text in memory."""
        lake, files, outputs = self._lake, RunFiles(self._lake, run_id), Outputs(self._lake, run_id)
        may_hold = outputs.path("ingest") not in files.paths or self._items_of(files, self._scopes)
        if not may_hold and not any(self._work_in(catalog, run_id)):
            return False
        with locked(lake, run_id), suppress(Invalid):  # the search names what is damaged
            if run_id in catalog.pruned and lake.find(f"runs/{run_id}/run.json") and not Run.load(lake, run_id):
                remove(lake, run_id, keeps_metrics=kept_metrics(lake, run_id))
            outputs.recover()
            items, changes, doomed = self._work_in(catalog, run_id)
            run = Run.load(lake, run_id)
            if items and lake.list(f"runs/{run_id}/manifests") == [outputs.path("ingest")]:
                remove(lake, run_id)  # it has asked nothing yet, and will begin again without them
            elif run and (items or changes or doomed):
                apply(outputs, changes, self._id, items, seal(run))
            for path, (_, data) in () if run else changes.items():
                lake.put(path, data)
            for path in doomed:
                lake.delete(path)
            return bool(items or changes or doomed)
        return False
