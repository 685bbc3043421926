"""From a dataset's files to each benchmark's sampled items, cut into shards."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from ..protocols.registry import protocol_of
from ..schemas import BadInput, Benchmark, Kind, Source
from ..schemas.tables import FRAMES, conform
from ..storage import Run, Span
from ..storage.erasures import erased_for
from .answers import USE_A_JUDGE, answer_type_named
from .builder import Census, ItemBuilder, counted
from .checks import check_keys
from .context import columns_taken
from .datafile import DataFile, open_files
from .limits import MAX_ASKINGS
from .placeholders import check_benchmark_placeholders
from .pool import Pool, Row
from .preparation import Remarks, prepare, require_varied_keys
from .selection import check_filter, filters_of, select
from .sources import possible_kinds
from .table import Fault
from .twins import NO_COLUMNS, ColumnsRead, quoted_by, twin_columns

SCHEMA = pl.Schema({name: dtype for name, dtype in FRAMES["items"].items() if name != "run_id"})
BATCH_ROWS = 10_000
PIECE_ROWS = 50_000
"""To draw a sample, so many rows are held at a time."""
UNGRADABLE = "whose key cannot be graded"
MOST_SKIPPED = 0.25
"""A named dataset skips its few bad rows unasked. More than this share means that it is not read rightly."""


@dataclass(frozen=True, slots=True)
class Ingested:
    items: pl.DataFrame
    """The `items` table without run_id, in sampling order."""
    notes: list[str]
    """What became of the rows, in sentences for the user."""
    faults: list[tuple[str, Fault]]
    """The bad rows, and where each is."""
    bad_share: float
    """Of the rows that were not left out for another reason. It is an estimate if only a sample was tried."""
    shared_ids: dict[str, str]
    """By the id of each item that a column tells from its twins: the id that it would have had alone."""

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
    columns_read: ColumnsRead = NO_COLUMNS,
) -> Ingested:
    """Return a benchmark's sample of items. Raises BadInput for bad rows, unless they are to be skipped.

    Keys are tried on the grader in the sample alone, unless `every_row` and a bad one would stop a run.
    """
    chose_to_skip = benchmark.dataset.skip_bad_rows
    benchmark = benchmark.with_published_settings()
    if (
        benchmark.answer_type
        and answer_type_named(benchmark.answer_type) == "judged"
        and not has_judge
    ):
        raise BadInput(
            f"{benchmark.name}: its answer_type is judged, but the sweep has no judge: {USE_A_JUDGE}."
        )

    skips = benchmark.dataset.skip_bad_rows
    found = examine(
        benchmark, sources, kinds, seed, has_judge, every_row and not skips, columns_read
    )
    if skips and not chose_to_skip and len(found.faults) >= 10 and found.bad_share > MOST_SKIPPED:
        skips = False
    if found.faults and not (skips and found.items.height):
        raise BadInput(found.refusal())
    return found


def examine(
    benchmark: Benchmark,
    sources: list[Source],
    kinds: tuple[Kind, ...],
    seed: int,
    has_judge: bool,
    every_row: bool,
    columns_read: ColumnsRead = NO_COLUMNS,
) -> Ingested:
    """Return a benchmark's sample of items, and its bad rows."""
    dataset, census, remarks, left_out = (
        benchmark.dataset,
        Census(benchmark),
        Remarks(),
        Counter[str](),
    )
    size, kind, sheet = PIECE_ROWS if benchmark.sample else None, kinds[0], None
    with Pool(seed) as pool:
        for files in _grouped(
            open_files(sources, dataset, possible_kinds(benchmark, kinds), size), size
        ):
            for file in files:
                prepare(file, benchmark, columns_read, remarks)
                census.add(file)
                kind, sheet = file.kind, file.table.sheet
            for file in files:
                pool.add(
                    file,
                    check_keys(
                        file,
                        select(benchmark, file, census.columns, left_out),
                        benchmark,
                        has_judge,
                    ),
                )
        require_varied_keys(dataset, remarks)
        for column, values in filters_of(dataset).items():
            check_filter(column, values, census.values[column])

        builder = ItemBuilder(benchmark, census, kind, seed, has_judge)
        kept_columns = census.columns & {"id", "task", *builder.attributes}
        columns = twin_columns(columns_read, dataset, kept_columns)
        usable, rows = pool.drawn(dataset.held_out, columns, left_out)
        wanted = min(benchmark.sample or usable, usable)
        if wanted * benchmark.repeats > MAX_ASKINGS:
            raise BadInput(
                f"items times repeats are over the limit of {MAX_ASKINGS:,}. Lower `sample` or `repeats`."
            )
        if every_row:
            items = _items(builder, pool, rows, wanted)
        elif dataset.skip_bad_rows:
            items = islice(
                _items(builder, pool, rows, wanted), wanted
            )  # the next row takes a bad one's place
        else:
            items = _items(builder, pool, islice(rows, wanted), wanted)
        batches = [
            pl.DataFrame(batch, SCHEMA)
            for batch in iter(lambda: list(islice(items, BATCH_ROWS)), [])
        ]

    faults = pool.faults()
    left_out.update(fault.reason for _, fault in faults)
    ungradable = left_out[UNGRADABLE]
    tried = usable if every_row else sum(batch.height for batch in batches) + ungradable
    bad_keys = usable * ungradable / max(tried, 1)
    other_faults = len(faults) - ungradable
    bad_share = (other_faults + bad_keys) / max(usable + other_faults, 1)
    untried = usable - tried
    usable -= ungradable
    origin = (
        sources[0].name + f", sheet {sheet}" * bool(sheet)
        if len(sources) == 1
        else f"{len(sources)} files"
    )
    read = f"Read {usable + left_out.total():,} rows from {origin}: {usable:,} usable {kind}."
    notes = [f"{read} Left out: {counted(+left_out)}." if +left_out else read]
    if not usable and not faults:
        raise BadInput(f"no rows are left to ask. {notes[0]}")
    if faults:
        notes.append(
            f"Bad rows: {'; '.join(where for where, _ in faults[:5])}{'; …' if faults[5:] else '.'}"
        )
    if untried and dataset.skip_bad_rows:
        notes.append(
            f"The keys of the {untried:,} rows outside the sample were not tried on the grader."
        )
    if pool.shared_ids:
        notes.append(
            f"{len(pool.shared_ids):,} rows ask the same as another, and are items of their own since they differ in: "
            f"{', '.join(sorted(pool.telling_columns))}."
        )
    notes += dict.fromkeys(remarks)
    if (benchmark.sample or 0) > usable > 0:
        notes.append(
            f"The sample of {benchmark.sample:,} is larger than the dataset, so all {usable:,} are used."
        )
    credit = [f"Data: {dataset.published.credit}."] if dataset.published else []
    return Ingested(
        items=pl.concat(batches or [SCHEMA.to_frame()]),
        notes=[*notes, *builder.notes(), *credit],
        faults=faults,
        bad_share=bad_share,
        shared_ids=pool.shared_ids,
    )


def _grouped(files: Iterator[DataFile], size: int | None) -> Iterator[list[DataFile]]:
    """As many at a time as `size` rows allow, so that a template may name a column which only some of them have."""
    group, rows = [], 0
    for file in files:
        group.append(file)
        if size and (rows := rows + len(file.table.numbers)) >= size:
            yield group
            group.clear()
            rows = 0
    yield group


def _items(
    builder: ItemBuilder, pool: Pool, rows: Iterator[Row], wanted: int
) -> Iterator[dict[str, Any]]:
    """The first sound ones of these. The unsound are rejected."""
    for row in rows:
        try:
            answer_type = builder.answer_type(row)
        except BadInput as error:
            pool.reject(row, UNGRADABLE, str(error))
            continue
        if (wanted := wanted - 1) >= 0:
            yield builder.item(row, answer_type)


def read_shards(run: Run, *, every_row: bool = False) -> tuple[dict[Span, pl.DataFrame], list[str]]:
    """A shard is a range of item ids across all benchmarks, so that two which ask the same thing share the call."""
    sweep = run.sweep
    has_judge = sweep.judge is not None
    taken = columns_taken(run)
    erased = set(erased_for(run))

    frames = []
    notes = []
    for benchmark in sweep.benchmarks:
        protocol = protocol_of(benchmark)
        found = read_items(
            benchmark,
            run.record.sources[benchmark.name],
            kinds=protocol.kinds,
            seed=sweep.seed,
            has_judge=has_judge,
            every_row=every_row,
            columns_read=ColumnsRead(
                by_applications=taken, by_protocol=quoted_by(protocol, has_judge)
            ),
        )
        if not sweep.literal_braces:
            check_benchmark_placeholders(
                sweep, benchmark, protocol, json.loads(found.items["attributes"][0])
            )
        frames.append(conform(found.items.with_columns(run_id=pl.lit(run.id)), "items"))
        notes += [f"{benchmark.name}: {note}" for note in found.notes]
        # A row that was erased under the id that it shares must not come back under one of its own.
        erased |= {
            item_id for item_id, shared_id in found.shared_ids.items() if shared_id in erased
        }

    fresh = pl.concat(frames)
    is_erased = pl.col("item_id").is_in(list(erased))
    items = fresh.filter(~is_erased).sort("item_id", "benchmark")
    for benchmark, rows in fresh.filter(is_erased).group_by("benchmark", maintain_order=True):
        where = "; ".join(
            f"{name}, row {row}" for name, row in rows["source_file", "source_row"].rows()[:5]
        )
        notes.append(
            f"{benchmark[0]}: {rows.height:,} items were erased from this lake, and are not asked: {where}."
        )
        if benchmark[0] not in items["benchmark"]:
            raise BadInput(f"{notes[-1]} That leaves none.")
    shards = items.with_columns(shard=pl.col("item_id").rle_id() // sweep.shard_size).partition_by(
        "shard", include_key=False
    )
    return {Span(shard["item_id"][0], shard["item_id"][-1]): shard for shard in shards}, notes
