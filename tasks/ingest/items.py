"""From a dataset's files to each benchmark's sampled items, cut into shards."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from ...protocols.registry import protocol_of
from ...schemas import BadInput, Benchmark, Kind, Source
from ...schemas.tables import FRAMES, conform
from ...storage import Run, Span
from ...storage.erasures import erased_for, with_erased
from .builder import ItemBuilder, counted
from .checks import check_keys
from .datafile import DataFile, open_file
from .limits import MAX_ASKINGS
from .preparation import prepare
from .selection import Entry, distinct, is_held_out, select
from .sources import possible_kinds
from .table import Fault

SCHEMA = pl.Schema({name: dtype for name, dtype in FRAMES["items"].items() if name != "run_id"})
BATCH_ROWS = 10_000
UNGRADABLE = "whose key cannot be graded"


@dataclass(frozen=True, slots=True)
class Ingested:
    items: pl.DataFrame
    """The `items` table without run_id, in sampling order."""
    notes: list[str]
    """What became of the rows, in sentences for the user."""
    faults: list[tuple[str, Fault]]
    """The bad rows, and where each is."""

    def refusal(self) -> str:
        lines = [f"{where}: {fault.problem}" for where, fault in self.faults[:3]]
        lines += [f"… and {len(self.faults) - 3:,} more bad rows."] if self.faults[3:] else []
        remedy = "To leave bad rows out and count them, set the dataset's `skip_bad_rows: true`."
        return "\n".join([*lines, remedy] if self.items.height else lines)


def read_items(
    benchmark: Benchmark,
    sources: list[Source],
    *,
    kinds: tuple[Kind, ...],
    seed: int,
    has_judge: bool,
    every_row: bool = False,
) -> Ingested:
    """Keys are tried on the grader in the sample alone, unless `every_row`, or bad rows are to be counted."""
    benchmark = benchmark.with_published_settings()
    skips = bool(benchmark.dataset.skip_bad_rows)
    found = examine(benchmark, sources, kinds, seed, has_judge, every_row or skips)
    if found.faults and not (skips and found.items.height):
        raise BadInput(found.refusal())
    return found


def examine(
    benchmark: Benchmark, sources: list[Source], kinds: tuple[Kind, ...], seed: int, has_judge: bool, every_row: bool
) -> Ingested:
    first = open_file(sources[0], benchmark.dataset, possible_kinds(benchmark, kinds))
    files = [first, *(open_file(source, benchmark.dataset, (first.kind,)) for source in sources[1:])]
    remarks = [remark for file in files for remark in prepare(file, benchmark)]
    builder, left_out = ItemBuilder(benchmark, files, seed, has_judge), Counter[str]()
    selected = zip(files, select(benchmark, files, left_out), strict=True)
    checked = (entry for file, found in selected for entry in check_keys(file, found, benchmark, has_judge))
    entries = distinct(checked, left_out)
    if (held_out := benchmark.dataset.held_out) is not None:
        kept = {item_id: entry for item_id, entry in entries.items() if is_held_out(item_id) == held_out}
        left_out["not held out" if held_out else "held out"] += len(entries) - len(kept)
        entries = kept

    wanted = min(benchmark.sample or len(entries), len(entries))
    if wanted * benchmark.repeats > MAX_ASKINGS:
        raise BadInput(f"items times repeats are over the limit of {MAX_ASKINGS:,}. Lower `sample` or `repeats`.")
    ranked = sorted(entries, key=lambda item_id: _rank(seed, item_id))
    rows = _rows(builder, entries, ranked if every_row else ranked[:wanted], wanted)
    batches = [pl.DataFrame(batch, SCHEMA) for batch in iter(lambda: list(islice(rows, BATCH_ROWS)), [])]

    faults = [(file.table.where(index), fault) for file in files for index, fault in sorted(file.table.faults.items())]
    notes = [_account(files, len(entries), left_out + Counter(fault.reason for _, fault in faults))]
    if not entries and not faults:
        raise BadInput(f"no rows are left to ask. {notes[0]}")
    if faults:
        notes.append(f"Bad rows: {'; '.join(where for where, _ in faults[:5])}{'; …' if faults[5:] else '.'}")
    notes += dict.fromkeys(remarks)
    if (benchmark.sample or 0) > len(entries) > 0:
        notes.append(
            f"The sample of {benchmark.sample:,} is larger than the dataset, so all {len(entries):,} are used."
        )
    credit = [f"Data: {benchmark.dataset.published.credit}."] if benchmark.dataset.published else []
    return Ingested(pl.concat(batches or [SCHEMA.to_frame()]), [*notes, *builder.notes(), *credit], faults)


def _rows(builder: ItemBuilder, entries: dict[str, Entry], ids: list[str], wanted: int) -> Iterator[dict[str, Any]]:
    """The first sound ones of these. The unsound are rejected, and taken out of `entries`."""
    for item_id in ids:
        try:
            answer_type = builder.answer_type(entries[item_id])
        except BadInput as error:
            entries.pop(item_id).reject(UNGRADABLE, str(error))
            continue
        if (wanted := wanted - 1) >= 0:
            yield builder.row(item_id, entries[item_id], answer_type)


def _rank(seed: int, item_id: str) -> bytes:
    return hashlib.sha256(f"{seed}:{item_id}".encode()).digest()


def _account(files: list[DataFile], usable: int, left_out: Counter[str]) -> str:
    origin = files[0].source.name if len(files) == 1 else f"{len(files)} files"
    origin += f", sheet {files[0].table.sheet}" if len(files) == 1 and files[0].table.sheet else ""
    read = f"Read {usable + left_out.total():,} rows from {origin}: {usable:,} usable {files[0].kind}."
    return f"{read} Left out: {counted(left_out)}." if left_out else read


def read_shards(run: Run, *, every_row: bool = False) -> tuple[dict[Span, pl.DataFrame], list[str]]:
    """A shard is a range of item ids across all benchmarks, so that two which ask the same thing share the call."""
    frames, notes, sweep = [], [], run.sweep
    for benchmark in sweep.benchmarks:
        sources, kinds = run.record.sources[benchmark.name], protocol_of(benchmark).kinds
        found = read_items(
            benchmark, sources, kinds=kinds, seed=sweep.seed, has_judge=sweep.judge is not None, every_row=every_row
        )
        frames.append(conform(found.items.with_columns(run_id=pl.lit(run.id)), "items"))
        notes += [f"{benchmark.name}: {note}" for note in found.notes]
    fresh, is_erased = pl.concat(frames), pl.col("item_id").is_in(erased_for(run))
    items = with_erased(run, "items", fresh.filter(~is_erased)).sort("item_id", "benchmark")
    for benchmark, rows in fresh.filter(is_erased).group_by("benchmark", maintain_order=True):
        where = "; ".join(f"{name}, row {row}" for name, row in rows["source_file", "source_row"].rows()[:5])
        notes.append(f"{benchmark[0]}: {rows.height:,} items were erased from this lake, and are not asked: {where}.")
        if benchmark[0] not in items["benchmark"]:
            raise BadInput(f"{notes[-1]} That leaves none.")
    shards = items.with_columns(shard=pl.col("item_id").rle_id() // sweep.shard_size).partition_by(
        "shard", include_key=False
    )
    return {Span(shard["item_id"][0], shard["item_id"][-1]): shard for shard in shards}, notes
