"""The record of every call that may cost money, written before it is sent.

A reservation has the id that its reply will get. It is closed by that reply's row in the cache, or by a release. One
that is still open, after a time-out or a kill, counts as spent, since the provider may have served the call.
"""

import time
from dataclasses import dataclass

import polars as pl

from ..schemas import total
from .cache import EVERY_ITEM, ReplyCache, Span
from .journal import Journal, read_journal
from .lake import digest
from .runs import Run

SCHEMA = {"id": pl.String, "item_id": pl.String, "usd": pl.Float64, "billed_at": pl.Float64}
"""`usd` is the call's worst case, or null if it has none. With `billed_at` it is what the provider said it cost."""


def reservation(
    reply_id: str, item_id: str, usd: float | None, *, billed: bool = False
) -> dict[str, object]:
    """A journal's record. A second one for an id settles it, and releases it if `usd` is 0."""
    return {
        "id": reply_id,
        "item_id": item_id,
        "usd": usd,
        "billed_at": time.time() if billed else None,
    }


@dataclass(frozen=True)
class Reservations:
    run: Run
    span: Span

    def _stem(self, stage: str, participant: str) -> str:
        return f"runs/{self.run.id}/reservations/{self.span}_{digest([stage, participant])[:8]}"

    def journal(self, stage: str, participant: str) -> Journal:
        return Journal(self.run.lake, self._stem(stage, participant))

    def _files(self) -> list[str]:
        paths = self.run.lake.list(f"runs/{self.run.id}/reservations", ".jsonl")
        return [path for path in paths if Span.of(path).overlaps(self.span)]

    def _replies(self, caches: list[ReplyCache]) -> pl.DataFrame:
        calls = pl.concat(
            cache.read(self.span, ["reply_id", "run_id", "cost_usd"]) for cache in caches
        )
        return calls.filter(run_id=self.run.id)

    def _open(self, paths: list[str], replies: pl.DataFrame) -> pl.DataFrame:
        """A reply that came without its cost leaves its worst case open."""
        lake, usd, cost = self.run.lake, pl.col("usd"), pl.col("cost_usd")
        records = [
            record for path in paths for record in read_journal(lake, path, lake.find(path) or b"")
        ]
        settled = pl.coalesce(usd.filter(pl.col("billed_at").is_not_null()).min(), usd.min())
        made = (
            pl.DataFrame(records, SCHEMA)
            .group_by("id", "item_id")
            .agg(settled, pl.col("billed_at").min())
        )
        inside = pl.col("item_id").is_between(pl.lit(self.span.first), pl.lit(self.span.last))
        ours = made.filter(inside, usd.ne_missing(0))
        found = ours.join(replies, left_on="id", right_on="reply_id", how="left")
        lost = pl.col("run_id").is_null()
        return found.filter(lost | (cost.is_null() & usd.is_not_null())).select(*SCHEMA, lost=lost)

    def spent(self) -> float:
        """Return what the run has paid for these items, or may have."""
        wider = Reservations(self.run, self._with_gaps())
        replies = wider._replies(self.run.caches())
        return float(replies["cost_usd"].sum()) + float(
            wider._open(wider._files(), replies)["usd"].sum()
        )

    def _with_gaps(self) -> Span:
        """Return the shard's range, widened so that the run's shards together cover every id.

        An erased item may lie between two shards, and what was paid for it still counts.
        """
        ingest = self.run.outputs.manifest("ingest")
        spans = sorted(self.run.spans()) if ingest else []
        if self.span not in spans:
            return self.span
        place = spans.index(self.span)
        # Ids are all of one length, so a longer one sorts between its stem and the next.
        first = spans[place - 1].last + "0" if place else EVERY_ITEM.first
        last = EVERY_ITEM.last if self.span == spans[-1] else self.span.last
        return Span(first, last)

    def lost(self, stage: str, participant: str) -> pl.DataFrame:
        """The calls that may have been billed and left no reply. Call it once the participant's journal is closed.

        It compacts their files. A kill midway can reopen a reservation, but cannot lose one.
        """
        paths = [
            path for path in self._files() if path.startswith(self._stem(stage, participant) + "_")
        ]
        if not paths:
            return pl.DataFrame(schema=SCHEMA)
        replies = self._replies([ReplyCache(self.run.lake, self.run.record.series[participant])])
        still_open, journal = self._open(paths, replies), self.journal(stage, participant)
        for record in still_open.drop("lost").iter_rows(named=True):
            journal.append(record)
        journal.close()
        for path in paths:
            self.run.lake.delete(path)
        return still_open.filter("lost")


def paid_for_erased(run: Run, participant: str) -> float | None:
    """Return what a run paid a participant for calls that have since been erased.

    Participants that share a series share its calls, and the first of them counts those.
    """
    series = run.record.series[participant]
    first = next(
        entry.name for entry in run.sweep.participants() if run.record.series[entry.name] == series
    )
    if participant != first or not run.lake.list("erasures"):
        return 0.0
    calls = ReplyCache(run.lake, series).read(columns=["run_id", "erasure_id", "cost_usd"])
    return total(calls.filter(run_id=run.id).drop_nulls("erasure_id")["cost_usd"])
