"""Stores the outcomes of a participant's batches in the same places as those of its live calls."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import polars as pl

from ...clients.base import CallFailed, Completion
from ...schemas import Model, Record
from ...storage import Journal, Reservations, Run, Span, digest, reservation
from ...storage.cache import TOMBSTONE
from .budget import overrun_cause
from .outcomes import UNANSWERABLE, NoReply, paid_call

REPLY_ID_LENGTH = 32


class Intent(Record):
    """The record that a batch is about to be created, kept until its results are stored."""

    id: str
    run_id: str
    """The run that pays."""
    count: int
    """How many requests it has."""
    worst_usd: float
    sent_params: dict[str, Any]
    created_at: datetime
    batch_id: str | None = None
    """The provider's id for it, once the provider has confirmed its creation."""


@dataclass(frozen=True, slots=True)
class BatchedRequest:
    """One request of a batch, as it was queued."""

    call_key: str
    item_id: str
    canonical: str
    worst_usd: float | None
    span: Span
    erasure_id: str | None
    """Set if its text was erased while the batch was at the provider."""
    reply_id: str

    @classmethod
    def of(cls, row: dict[str, Any], batch_id: str) -> "BatchedRequest":
        """Return the request in one row of a batch's file."""
        return cls(
            call_key=row["call_key"],
            item_id=row["item_id"],
            canonical=row["request"],
            worst_usd=row["worst_usd"],
            span=Span.of(row["span"]),
            erasure_id=row.get("erasure_id"),
            reply_id=digest([batch_id, row["call_key"]])[:REPLY_ID_LENGTH],
        )


class BatchResults:
    """Stores the replies from one participant's batches, and notes failures and cost overruns."""

    def __init__(self, run: Run, stage: str, model: Model) -> None:
        self.refusals: dict[str, NoReply] = {}
        """By call key: the requests that were rejected or refused, and are not queued again."""
        self.last_failure = "its batches came back empty"
        self.overrun: str | None = None
        """The cause to stop with, if a reply cost more than its worst case under a budget."""
        self._run = run
        self._stage = stage
        self._model = model
        self._cache = run.cache(model)
        self._reply_journals: dict[Span, Journal] = {}
        self._reservation_journals: dict[Span, Journal] = {}

    def store(
        self,
        intent: Intent,
        batch_id: str,
        requests: pl.DataFrame,
        outcomes: Iterable[tuple[str, Completion | CallFailed]],
    ) -> int:
        """Store a batch's outcomes, and return how many of its requests need not be sent again.

        It is safe to repeat, since a reply's id follows from its batch and its call key.
        """
        rows_by_key = {row["call_key"]: row for row in requests.iter_rows(named=True)}
        settled = 0
        try:
            for key, outcome in outcomes:
                if key not in rows_by_key:  # a batch that could have been ours is somebody else's
                    continue
                request = BatchedRequest.of(rows_by_key[key], batch_id)
                if isinstance(outcome, CallFailed):
                    self._record_failure(request, outcome)
                    if outcome.kind in UNANSWERABLE:
                        settled += 1
                else:
                    self._store_reply(intent, request, outcome)
                    self._check_cost(request, outcome)
                    settled += 1
        finally:
            self._close_journals(intent.run_id)
        return settled

    def _store_reply(self, intent: Intent, request: BatchedRequest, reply: Completion) -> None:
        """Write a reply to the journal of its shard, under the run that submitted its batch."""
        call = paid_call(
            reply,
            reply_id=request.reply_id,
            call_key=request.call_key,
            item_id=request.item_id,
            run_id=intent.run_id,
            model=self._model.model,
            request=request.canonical,
            sent_params=json.dumps(intent.sent_params),
            mode="batch",
            seconds=None,
        )
        if request.erasure_id:
            call = replace(call, **TOMBSTONE, erasure_id=request.erasure_id)
        if request.span not in self._reply_journals:
            self._reply_journals[request.span] = self._cache.journal(request.span, intent.run_id)
        self._reply_journals[request.span].append(call.row())

    def _check_cost(self, request: BatchedRequest, reply: Completion) -> None:
        """Reserve a reply's worst case if its cost is unknown, and note the first overrun."""
        if not request.worst_usd:
            return
        if reply.cost_usd is None:
            self._reserve(request, cost_usd=None)
        if self._run.sweep.budget_usd and not self.overrun:
            self.overrun = overrun_cause(self._model, reply, request.worst_usd)

    def _record_failure(self, request: BatchedRequest, failure: CallFailed) -> None:
        """Note why a request got no reply, and what it may have cost all the same."""
        if failure.maybe_billed:
            self._reserve(request, failure.cost_usd)
        if failure.kind in UNANSWERABLE:
            self.refusals[request.call_key] = NoReply.after(failure)
        else:
            self.last_failure = str(failure)

    def _reserve(self, request: BatchedRequest, cost_usd: float | None) -> None:
        """Write down a cost that no reply records, or the worst case if the cost is unknown.

        While its batch was open, the intent stood for this request's worst case.
        """
        if cost_usd is None:
            record = reservation(request.reply_id, request.item_id, request.worst_usd)
        else:
            record = reservation(request.reply_id, request.item_id, cost_usd, billed=True)
        if request.span not in self._reservation_journals:
            journal = Reservations(self._run, request.span).journal(self._stage, self._model.name)
            self._reservation_journals[request.span] = journal
        self._reservation_journals[request.span].append(record)

    def _close_journals(self, paying_run_id: str) -> None:
        """Close one batch's journals, and merge its replies into Parquet files."""
        reply_journals = self._reply_journals
        self._reply_journals = {}  # the next batch may be another run's
        for journal in [*reply_journals.values(), *self._reservation_journals.values()]:
            journal.close()
        for span in reply_journals:
            self._cache.compact(span, paying_run_id)
