"""Batch mode. A shard queues the requests that it lacks, and its round then buys them as batches.

Neither provider makes creating a batch idempotent. So the intent to create one is stored first.
Whoever finds an intent, in this run or a later one, looks for its batch before queueing anything.
"""

import io
import json
import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from time import monotonic
from typing import NamedTuple, TypeVar

import polars as pl
from pydantic import ValidationError

from ...clients.base import BatchApi, CallFailed
from ...clients.registry import connect_batch
from ...conversations.requests import Request
from ...schemas import Incomplete, Invalid, Model
from ...storage import Run, digest, to_parquet
from .batch_results import BatchResults, Intent
from .budget import worst_case_if_known
from .job import ShardJob

T = TypeVar("T")
log = logging.getLogger(__name__)

LISTING_SECONDS = 5.0
"""How long a batch whose creation was never confirmed may take to show in the provider's list."""
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 8.0
SHORTEST_POLL_SECONDS = 0.5
LONGEST_POLL_SECONDS = 60.0


def enqueue(job: ShardJob, participant: str, requests: Sequence[Request]) -> str:
    """Write a shard's requests that wait for a participant's batch, and return the file's path."""
    worst_cases = [worst_case_if_known(request) for request in requests]
    rows = pl.DataFrame(
        {
            "call_key": [request.key for request in requests],
            "item_id": [request.prompt.item_id for request in requests],
            "request": [request.canonical for request in requests],
            "worst_usd": pl.Series(worst_cases, dtype=pl.Float64),
            "span": str(job.span),
        }
    )
    path = f"runs/{job.run.id}/queue/{job.span}_{digest(participant)[:8]}"
    job.run.lake.put(path, to_parquet(rows))
    return path


class Batch(NamedTuple):
    """The requests of one batch: as `enqueue` wrote them, and as the provider is sent them."""

    rows: pl.DataFrame
    lines: list[bytes]


class Batches:
    """Submits and collects one participant's batches. The caller holds its series' batch lock.

    An open batch has two files in the lake: its `Intent` as JSON, and its requests as Parquet.
    """

    def __init__(self, run: Run, stage: str, model: Model, cancelled: threading.Event) -> None:
        self.model = model.model_copy(update={"mode": "batch"})
        self.results = BatchResults(run, stage, model)
        self.progress = 0
        """Grows with each request that is settled, and each time that batches are made smaller."""
        self._run = run
        self._lake = run.lake
        self._cancelled = cancelled
        self._folder = f"batches/series={run.cache(model).series}"
        self._queue_limit: int | None = None
        """How many requests to have in the provider's queue, once it has refused more."""

    def open_intents(self) -> list[Intent]:
        """Return the intents whose batches have not been collected, whichever run stored them."""
        intents = []
        for path in self._lake.list(self._folder, ".json"):
            data = self._lake.find(path)
            if data is None:  # collected since the listing
                continue
            try:
                intents.append(Intent.model_validate_json(data))
            except ValidationError:
                raise self._damaged(path) from None
        return intents

    def submit(self, queues: Sequence[str]) -> None:
        """Submit the requests in these files, waiting for each batch if the queue has been full.

        What the provider's queue then leaves unsent is queued again in the next round. Raises
        CallFailed if the provider takes no batches.
        """
        queue_limit = self._queue_limit
        for batch in self._split(queues, queue_limit or self._api.max_requests):
            self._submit_one(batch)
            if queue_limit:
                progress_before = self.progress
                self.collect()
                is_still_too_large = self._queue_limit != queue_limit
                if is_still_too_large or self.progress == progress_before or self.results.overrun:
                    return

    def collect(self) -> None:
        """Wait for every open batch to end, and store its replies."""
        for intent in self.open_intents():
            for batch_id in self._batch_ids(intent):
                failure = self._wait_for_end(batch_id)
                if failure:
                    self._note_failed_batch(intent, failure)
                self.progress += self._with_retries(partial(self._store, intent, batch_id))
            self._delete_intent(intent)

    @cached_property
    def _api(self) -> BatchApi:
        return connect_batch(self.model)

    def _split(self, queues: Sequence[str], most_requests: int) -> Iterator[Batch]:
        """Yield the queued requests in batches that keep within a count and the provider's size."""
        rows = []
        lines = []
        size = 0
        for path in queues:
            for row in self._read_requests(path).iter_rows(named=True):
                line = self._api.encode(row["call_key"], json.loads(row["request"])["messages"])
                line_size = len(line) + 1  # with its line end
                is_full = len(lines) == most_requests or size + line_size > self._api.max_bytes
                if lines and is_full:
                    yield Batch(pl.DataFrame(rows, infer_schema_length=None), lines)
                    rows = []
                    lines = []
                    size = 0
                rows.append(row)
                lines.append(line)
                size += line_size
        if lines:
            yield Batch(pl.DataFrame(rows, infer_schema_length=None), lines)

    def _submit_one(self, batch: Batch) -> None:
        """Store the intent to create a batch, create it, and store the id that it was given."""
        intent = Intent(
            id=uuid.uuid4().hex,
            run_id=self._run.id,
            count=batch.rows.height,
            worst_usd=sum(batch.rows["worst_usd"].drop_nulls()),
            sent_params=self._api.sent_params,
            created_at=datetime.now(UTC),
        )
        self._lake.put(self._requests_path(intent), to_parquet(batch.rows))
        self._save_intent(intent)
        try:
            create = partial(self._api.submit, intent.id, batch.lines)
            batch_id = self._with_retries(create, is_repeatable=False)
        except CallFailed as failure:
            if not failure.maybe_billed:
                self._delete_intent(intent)
                raise
            # The batch may exist, so the intent stays for `collect` to look for it.
            self.results.last_failure = str(failure)
            self._sleep(LISTING_SECONDS)
            return
        self._save_intent(intent.model_copy(update={"batch_id": batch_id}))
        count = f"{intent.count:,}"
        log.info("%s: submitted batch %s, of %s requests.", self.model.name, batch_id, count)

    def _batch_ids(self, intent: Intent) -> list[str]:
        """Return the id of an intent's batch or, if it has none, ask the provider for likely ones.

        It has none if the batch's creation was never confirmed.
        """
        if intent.batch_id:
            return [intent.batch_id]
        age = (datetime.now(UTC) - intent.created_at).total_seconds()
        self._sleep(LISTING_SECONDS - age)
        search = partial(self._api.candidates, intent.id, intent.count, intent.created_at)
        return self._with_retries(search)

    def _wait_for_end(self, batch_id: str) -> CallFailed | None:
        """Poll a batch until it ends, and return the failure if it failed as a whole."""
        began = monotonic()
        last_summary = None
        while True:
            state = self._with_retries(partial(self._api.state, batch_id))
            if state.ended:
                return state.failure
            if state.summary != last_summary:
                log.info("%s: batch %s is %s.", self.model.name, batch_id, state.summary)
                last_summary = state.summary
            # Polling ever less often adds only about a tenth to the wait.
            pause = SHORTEST_POLL_SECONDS + (monotonic() - began) / 10
            self._sleep(min(pause, LONGEST_POLL_SECONDS))

    def _note_failed_batch(self, intent: Intent, failure: CallFailed) -> None:
        """Keep why a batch failed, and halve later ones if the provider's queue had no room."""
        self.results.last_failure = str(failure)
        if failure.kind == "throttled" and intent.count > 1:
            self._queue_limit = min(intent.count // 2, self._queue_limit or intent.count)
            self.progress += 1

    def _store(self, intent: Intent, batch_id: str) -> int:
        """Store an ended batch's outcomes, and return how many requests need not be sent again."""
        requests = self._read_requests(self._requests_path(intent))
        return self.results.store(intent, batch_id, requests, self._api.results(batch_id))

    def _with_retries(self, ask: Callable[[], T], *, is_repeatable: bool = True) -> T:
        """Return `ask()`, retrying throttled or transient failures for the model's `patience`.

        A call that is not repeatable is retried only if it cannot have taken effect.
        """
        deadline = monotonic() + self.model.patience
        pause = FIRST_RETRY_SECONDS
        while True:
            try:
                return ask()
            except CallFailed as failure:
                may_pass = failure.kind in ("throttled", "transient")
                is_safe = is_repeatable or not failure.maybe_billed
                if not (may_pass and is_safe) or monotonic() > deadline:
                    raise
                self._sleep(min(failure.retry_after or pause, self.model.patience))
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def _sleep(self, seconds: float) -> None:
        """Wait for so many seconds. Raises Incomplete as soon as the run is cancelled."""
        if self._cancelled.wait(max(0.0, seconds)):
            raise Incomplete(
                "The run was stopped. Its batches go on at the provider, "
                "and a resume collects them."
            )

    def _read_requests(self, path: str) -> pl.DataFrame:
        """Return the requests in a file from `enqueue`, or in the file of an open batch.

        Raises Invalid if the file is damaged or gone.
        """
        try:
            return pl.read_parquet(io.BytesIO(self._lake.find(path) or b""))
        except pl.exceptions.PolarsError:
            raise self._damaged(path) from None

    def _damaged(self, path: str) -> Invalid:
        """Return the error for a batch's file that cannot be read."""
        return Invalid(
            f"{self._lake.url(path)} is damaged or gone, so a batch that may be paid for cannot be "
            "collected. Restore the file; or delete that batch's two files there, and its requests "
            "are bought again."
        )

    def _save_intent(self, intent: Intent) -> None:
        self._lake.put(self._intent_path(intent), intent.model_dump_json().encode())

    def _delete_intent(self, intent: Intent) -> None:
        """Delete a batch's two files. The intent goes first, since it needs the other."""
        self._lake.delete(self._intent_path(intent))
        self._lake.delete(self._requests_path(intent))

    def _intent_path(self, intent: Intent) -> str:
        return f"{self._folder}/{intent.id}.json"

    def _requests_path(self, intent: Intent) -> str:
        return f"{self._folder}/{intent.id}.parquet"
