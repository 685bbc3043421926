"""Validates a stage's pins, and the calls that they name, once every reply is safely stored."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from ...schemas import Check, suites
from ...schemas.validation import require
from ...storage import File, Output, ReplyCache, Run
from .workload import Workload

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 50_000
"""Each validation has a fixed cost, so shards are joined until they have this many pins."""


class PinsAndCalls(NamedTuple):
    """Some pins and the calls that they name, each with only the columns that are validated."""

    pins: pl.DataFrame
    calls: pl.DataFrame

    @classmethod
    def concat(cls, parts: Sequence["PinsAndCalls"]) -> "PinsAndCalls":
        """Return several shards' rows as one."""
        pins = pl.concat(part.pins for part in parts)
        calls = pl.concat(part.calls for part in parts)
        return cls(pins, calls)


def check_pins_and_calls(run: Run, workload: Workload, pin_files: Iterable[File]) -> list[Check]:
    """Validate a stage's pins and calls, and return the checks. Raises Invalid if one is broken."""
    series = {run.record.series[entry.name] for entry in workload.participants(run.sweep)}
    caches = [cache for cache in run.caches() if cache.series in series]
    parts = []
    for rows in _joined(read_by_shard(run, pin_files, caches)):
        if rows.pins.height:
            parts.append(Output(checks=require(workload.table, *suites.pins(rows.pins))))
        if rows.calls.height:
            parts.append(Output(checks=require("calls", *suites.calls(rows.calls))))

    checks = Output.of(parts).checks
    for check in checks:
        if not check.success:
            log.warning("Some replies have odd values, and are used as they are. %s", check.failure)
    return checks


def read_by_shard(
    run: Run, pin_files: Iterable[File], caches: Sequence[ReplyCache]
) -> Iterator[PinsAndCalls]:
    """Yield the pins of each shard, with those of their calls that are in these caches."""
    files_by_span = defaultdict(list)
    for file in pin_files:
        files_by_span[file.span].append(file)
    for span in sorted(files_by_span):
        files = files_by_span[span]
        pins = pl.concat(run.outputs.read(file, list(suites.PIN_COLUMNS)) for file in files)
        stored = pl.concat(cache.read(span, suites.CALL_COLUMNS) for cache in caches)
        calls = stored.join(pins, on="reply_id", how="semi", maintain_order="left")
        yield PinsAndCalls(pins, calls)


def _joined(shards: Iterable[PinsAndCalls]) -> Iterator[PinsAndCalls]:
    """Yield whole shards, joined into pieces of about `ROWS_AT_ONCE` pins."""
    waiting = []
    rows = 0
    for shard in shards:
        waiting.append(shard)
        rows += shard.pins.height
        if rows >= ROWS_AT_ONCE:
            yield PinsAndCalls.concat(waiting)
            waiting = []
            rows = 0
    if waiting:
        yield PinsAndCalls.concat(waiting)
