"""Puts the outcomes of one model's batches where those of its live calls go."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from ...clients.base import CallFailed, Completion
from ...schemas import Model, Record
from ...storage import Journal, Reservations, Run, Span, digest, reservation
from ...storage.cache import TOMBSTONE
from .budget import overrun
from .job import UNANSWERABLE, NoReply, paid_call

Outcomes = Iterable[tuple[str, Completion | CallFailed]]


class Intent(Record):
    id: str
    run_id: str
    """The run that pays."""
    count: int
    worst_usd: float
    sent_params: dict[str, Any]
    created_at: datetime
    batch_id: str | None = None


class BatchResults:
    def __init__(self, run: Run, stage: str, model: Model) -> None:
        self._run, self._stage, self._model, self._cache = run, stage, model, run.cache(model)
        self._ledgers: dict[Span, Journal] = {}
        self.refusals: dict[str, NoReply] = {}
        self.last_failure = "its batches came back empty"
        self.overrun: str | None = None

    def store(
        self, intent: Intent, batch_id: str, requests: pl.DataFrame, outcomes: Outcomes
    ) -> int:
        """Returns how many requests that settled. Repeatable, since a reply's id comes from its batch and its key."""
        asked = {row["call_key"]: row for row in requests.iter_rows(named=True)}
        journals: dict[Span, Journal] = {}
        settled = 0
        try:
            for key, outcome in outcomes:
                if key not in asked:  # a candidate that turns out to be somebody else's
                    continue
                row, span, reply_id = (
                    asked[key],
                    Span.of(asked[key]["span"]),
                    digest([batch_id, key])[:32],
                )
                if isinstance(outcome, CallFailed):
                    settled += self._failed(reply_id, row, outcome)
                    continue
                call = paid_call(
                    outcome,
                    reply_id=reply_id,
                    call_key=key,
                    item_id=row["item_id"],
                    run_id=intent.run_id,
                    model=self._model.model,
                    request=row["request"],
                    sent_params=json.dumps(intent.sent_params),
                    mode="batch",
                    seconds=None,
                )
                if erasure_id := row.get("erasure_id"):  # while the batch was at the provider
                    call = replace(call, **TOMBSTONE, erasure_id=erasure_id)
                journals.setdefault(span, self._cache.journal(span, intent.run_id)).append(
                    call.row()
                )
                if row["worst_usd"] and call.cost_usd is None:
                    self._reserve(reply_id, row, None)
                if row["worst_usd"] and self._run.sweep.budget_usd:
                    self.overrun = self.overrun or overrun(self._model, outcome, row["worst_usd"])
                settled += 1
        finally:
            for journal in (*journals.values(), *self._ledgers.values()):
                journal.close()
            for span in journals:
                self._cache.compact(span, intent.run_id)
        return settled

    def _failed(self, reply_id: str, row: dict[str, Any], failure: CallFailed) -> bool:
        if failure.maybe_billed:
            self._reserve(reply_id, row, failure.cost_usd)
        if failure.kind in UNANSWERABLE:
            self.refusals[row["call_key"]] = NoReply.after(failure)
        else:
            self.last_failure = str(failure)
        return failure.kind in UNANSWERABLE

    def _reserve(self, reply_id: str, row: dict[str, Any], cost: float | None) -> None:
        """Until now the intent has stood for this call's worst case."""
        span, usd = Span.of(row["span"]), row["worst_usd"] if cost is None else cost
        ledger = self._ledgers.setdefault(
            span, Reservations(self._run, span).journal(self._stage, self._model.name)
        )
        ledger.append(reservation(reply_id, row["item_id"], usd, billed=cost is not None))
