"""Batch mode. A shard job queues the requests that it lacks; a round buys them as batches and puts them in the cache.

Neither provider makes creating a batch idempotent. So the intent is stored first, and whoever finds an intent, in this
run or a later one, looks for its batch before anything is queued again.
"""

import io
import json
import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from time import monotonic
from typing import TypeVar

import polars as pl
from pydantic import ValidationError

from ...clients.base import BatchApi, CallFailed
from ...clients.registry import connect_batch
from ...conversations.requests import Request
from ...schemas import Incomplete, Invalid, Model
from ...storage import Run, digest, to_parquet
from .batch_results import BatchResults, Intent
from .budget import bound
from .job import ShardJob

T = TypeVar("T")
log = logging.getLogger(__name__)

# A batch whose creation was never confirmed may take a moment to be listed.
LISTING_SECONDS = 5.0


def enqueue(job: ShardJob, name: str, requests: Sequence[Request]) -> str:
    rows = pl.DataFrame(
        {
            "call_key": [request.key for request in requests],
            "item_id": [request.prompt.item_id for request in requests],
            "request": [request.canonical for request in requests],
            "worst_usd": pl.Series([bound(request) for request in requests], dtype=pl.Float64),
            "span": str(job.span),
        }
    )
    path = f"runs/{job.run.id}/queue/{job.span}_{digest(name)[:8]}"
    job.run.lake.put(path, to_parquet(rows))
    return path


class Batches:
    """One model's batches. The caller holds the lock of its series."""

    def __init__(self, run: Run, stage: str, model: Model, stop: threading.Event) -> None:
        self._run, self._lake, self._stop = run, run.lake, stop
        self.wanted = model.mode == "batch"
        self.model = model.model_copy(update={"mode": "batch"})
        self.results = BatchResults(run, stage, model)
        self._folder = f"batches/series={run.cache(model).series}"
        self._room: int | None = None
        """How many requests to have in the provider's queue, once it has refused more."""
        self.progress = 0
        """Grows with each request that is settled, and each time that the batches are made smaller."""

    @cached_property
    def _api(self) -> BatchApi:
        return connect_batch(self.model)

    def open_intents(self) -> list[Intent]:
        found = ((path, self._lake.find(path)) for path in self._lake.list(self._folder, ".json"))
        return [
            self._parsed(path, Intent.model_validate_json, data)
            for path, data in found
            if data is not None
        ]

    def _parsed(self, path: str, parse: Callable[[bytes], T], data: bytes) -> T:
        try:
            return parse(data)
        except (ValidationError, pl.exceptions.PolarsError):
            raise Invalid(
                f"{self._lake.url(path)} is damaged or gone, so a batch that may be paid for cannot be collected. "
                "Restore the file; or delete that batch's two files there, and its requests are bought again."
            ) from None

    def submit(self, queues: Sequence[str]) -> None:
        """Raises CallFailed where the provider cannot take batches now."""
        room = self._room
        for rows, lines in self._split(queues, room or self._api.max_requests):
            intent = Intent(
                id=uuid.uuid4().hex,
                run_id=self._run.id,
                count=rows.height,
                worst_usd=sum(filter(None, rows["worst_usd"])),
                sent_params=self._api.sent_params,
                created_at=datetime.now(UTC),
            )
            self._lake.put(f"{self._folder}/{intent.id}.parquet", to_parquet(rows))
            self._save(intent)
            try:
                batch_id = self._patiently(
                    lambda i=intent, ls=lines: self._api.submit(i.id, ls), repeatable=False
                )
            except CallFailed as failure:
                if not failure.maybe_billed:
                    self._forget(intent)
                    raise
                self.results.last_failure = str(failure)
                self._wait(LISTING_SECONDS)
            else:
                self._save(intent.model_copy(update={"batch_id": batch_id}))
                log.info(
                    "%s: submitted batch %s, of %s requests.",
                    self.model.name,
                    batch_id,
                    f"{rows.height:,}",
                )
            if room:
                before = self.progress
                self.collect()
                if self._room != room or self.progress == before or self.results.overrun:
                    return

    def collect(self) -> None:
        """Wait for every open batch and store its replies."""
        for intent in self.open_intents():
            found = [intent.batch_id] if intent.batch_id else self._candidates(intent)
            for batch_id in found:
                if failure := self._await_end(batch_id):
                    self.results.last_failure = str(failure)
                if failure and failure.kind == "throttled" and intent.count > 1:
                    self._room = min(intent.count // 2, self._room or intent.count)
                    self.progress += 1
                self.progress += self._patiently(lambda i=intent, b=batch_id: self._store(i, b))
            self._forget(intent)

    def _split(
        self, queues: Sequence[str], most: int
    ) -> Iterator[tuple[pl.DataFrame, list[bytes]]]:
        rows, lines, size = [], [], 0
        for path in queues:
            for row in self._read(path).iter_rows(named=True):
                line = self._api.encode(row["call_key"], json.loads(row["request"])["messages"])
                if lines and (len(lines) == most or size + len(line) + 1 > self._api.max_bytes):
                    yield pl.DataFrame(rows, infer_schema_length=None), lines
                    rows, lines, size = [], [], 0
                rows.append(row)
                lines.append(line)
                size += len(line) + 1
        if lines:
            yield pl.DataFrame(rows, infer_schema_length=None), lines

    def _candidates(self, intent: Intent) -> list[str]:
        self._wait(LISTING_SECONDS - (datetime.now(UTC) - intent.created_at).total_seconds())
        return self._patiently(
            lambda: self._api.candidates(intent.id, intent.count, intent.created_at)
        )

    def _await_end(self, batch_id: str) -> CallFailed | None:
        began, said = monotonic(), None
        while not (state := self._patiently(lambda: self._api.state(batch_id))).ended:
            if state.summary != said:
                log.info("%s: batch %s is %s.", self.model.name, batch_id, said := state.summary)
            self._wait(min(60.0, 0.5 + (monotonic() - began) / 10))
        return state.failure

    def _store(self, intent: Intent, batch_id: str) -> int:
        requests = self._read(f"{self._folder}/{intent.id}.parquet")
        return self.results.store(intent, batch_id, requests, self._api.results(batch_id))

    def _patiently(self, ask: Callable[[], T], *, repeatable: bool = True) -> T:
        deadline, pause = monotonic() + self.model.patience, 0.25
        while True:
            try:
                return ask()
            except CallFailed as failure:
                passing = failure.kind in ("throttled", "transient") and (
                    repeatable or not failure.maybe_billed
                )
                if not passing or monotonic() > deadline:
                    raise
                self._wait(min(failure.retry_after or pause, self.model.patience))
                pause = min(2 * pause, 8)

    def _wait(self, seconds: float) -> None:
        if self._stop.wait(max(0.0, seconds)):
            raise Incomplete(
                "The run was stopped. Its batches go on at the provider, and a resume collects them."
            )

    def _read(self, path: str) -> pl.DataFrame:
        return self._parsed(
            path, lambda data: pl.read_parquet(io.BytesIO(data)), self._lake.find(path) or b""
        )

    def _save(self, intent: Intent) -> None:
        self._lake.put(f"{self._folder}/{intent.id}.json", intent.model_dump_json().encode())

    def _forget(self, intent: Intent) -> None:
        for suffix in ("json", "parquet"):
            self._lake.delete(f"{self._folder}/{intent.id}.{suffix}")
