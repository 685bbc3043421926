"""Draws one benchmark's sample of items from its files, and accounts for every other row.

Each file is opened (datafile.py), prepared (preparation.py), sifted (selection.py), checked
(key_checks.py) and added to a pool (pool.py). The pool's first rows in sampling order become the
items (item_builder.py).
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from ..schemas import BadInput, Benchmark, Kind, Source
from ..schemas.tables import FRAMES
from .datafile import DataFile, open_files
from .item_builder import ColumnCounts, ItemBuilder, ItemRow, format_counts
from .key_checks import check_keys
from .limits import MAX_ASKINGS
from .pool import BadRow, Pool, Row
from .preparation import Findings, prepare, require_varied_keys
from .selection import check_filter, filters_of, select_rows
from .sources import possible_kinds
from .table import FaultReason
from .twins import NO_COLUMNS, ColumnsRead, twin_columns

PIECE_ROWS = 50_000
"""How many rows are held at a time to draw a sample."""
ITEMS_A_BATCH = 10_000
"""How many items are held as Python objects before they become a frame."""
BAD_ROWS_EXPLAINED = 3
BAD_ROWS_NAMED = 5

_SCHEMA = pl.Schema({name: dtype for name, dtype in FRAMES["items"].items() if name != "run_id"})


@dataclass(frozen=True, slots=True)
class Sample:
    """A benchmark's items, and what became of its dataset's other rows."""

    items: pl.DataFrame
    """The `items` table without run_id, in sampling order."""
    notes: list[str]
    """What became of the rows, in sentences for the user."""
    faults: list[BadRow]
    bad_share: float
    """The share of bad rows among those that were not left out for another reason.

    It is an estimate if only the sample's keys were tried on the grader.
    """
    shared_ids: dict[str, str]
    """By the id of each item that was told from its twins: the id that it would have had alone."""

    def refusal(self) -> str:
        """Return the message with which the bad rows stop a run."""
        explained = self.faults[:BAD_ROWS_EXPLAINED]
        lines = [f"{row.where}: {row.fault.problem}" for row in explained]
        if len(self.faults) > len(explained):
            lines.append(f"… and {len(self.faults) - len(explained):,} more bad rows.")
        if self.items.height:
            lines.append(
                "To leave bad rows out and count them, set the dataset's `skip_bad_rows: true`."
            )
        return "\n".join(lines)


def draw_sample(
    benchmark: Benchmark,
    sources: list[Source],
    *,
    kinds: tuple[Kind, ...],
    seed: int,
    has_judge: bool,
    every_row: bool,
    columns_read: ColumnsRead = NO_COLUMNS,
) -> Sample:
    """Read a benchmark's files and return its sample. Bad rows are listed in it, not raised.

    Only the sample's keys are tried on the grader, unless `every_row` is set.
    """
    is_read_whole = not benchmark.sample
    with Pool(seed, benchmark.dataset.held_out, stays_in_memory=is_read_whole) as pool:
        sampler = _Sampler(benchmark, sources, pool, has_judge, columns_read)
        kind = sampler.read_files(kinds)
        return sampler.draw(kind, seed, every_row=every_row)


class _Sampler:
    """Reads a benchmark's files into a pool and draws its sample, counting the rows left out."""

    def __init__(
        self,
        benchmark: Benchmark,
        sources: list[Source],
        pool: Pool,
        has_judge: bool,
        columns_read: ColumnsRead,
    ) -> None:
        self._benchmark = benchmark
        self._dataset = benchmark.dataset
        self._sources = sources
        self._pool = pool
        self._has_judge = has_judge
        self._columns_read = columns_read
        self._counts = ColumnCounts(benchmark)
        self._findings = Findings()
        self._left_out = Counter[str]()
        """How many rows were left out, by the words that follow the count."""
        self._sheet: str | None = None

    def read_files(self, kinds: tuple[Kind, ...]) -> Kind:
        """Put every row that can be asked in the pool, and return "claims" or "questions"."""
        benchmark = self._benchmark
        piece_rows = PIECE_ROWS if benchmark.sample else None
        kind = kinds[0]
        kinds = possible_kinds(benchmark, kinds)
        files = open_files(self._sources, self._dataset, kinds, piece_rows)
        for group in _in_groups(files, piece_rows):
            for file in group:
                prepare(file, benchmark, self._columns_read, self._findings)
                self._counts.add(file)
                kind = file.kind
                self._sheet = file.table.sheet
            for file in group:
                self._add_to_pool(file)

        require_varied_keys(self._dataset, self._findings)
        for column, wanted in filters_of(self._dataset).items():
            check_filter(column, wanted, self._counts.values[column])
        return kind

    def _add_to_pool(self, file: DataFile) -> None:
        """Add the rows of a prepared file that are wanted and pass the checks."""
        selected = select_rows(self._benchmark, file, self._counts.columns, self._left_out)
        self._pool.add(file, check_keys(file, selected, self._benchmark, self._has_judge))

    def draw(self, kind: Kind, seed: int, *, every_row: bool) -> Sample:
        """Return the sample of the rows in the pool."""
        builder = ItemBuilder(self._benchmark, self._counts, kind, seed, self._has_judge)
        kept_columns = self._counts.columns & {"id", "task", *builder.attribute_names}
        telling_columns = twin_columns(self._columns_read, self._dataset, kept_columns)
        order = self._pool.sampling_order(telling_columns, self._left_out)
        items = self._build_items(builder, order, every_row=every_row)

        bad_rows = self._pool.bad_rows()
        self._left_out.update(row.fault.reason for row in bad_rows)
        ungradable = self._left_out[FaultReason.UNGRADABLE]
        distinct = len(order)
        tried = distinct if every_row else items.height + ungradable
        usable = distinct - ungradable

        summary = self._summarise(kind, usable)
        if not usable and not bad_rows:
            raise BadInput(f"no rows are left to ask. {summary}")
        notes = [summary, *self._notes(bad_rows, usable, untried=distinct - tried)]
        notes += builder.notes()
        if self._dataset.published:
            notes.append(f"Data: {self._dataset.published.credit}.")

        # The untried rows are taken to have bad keys as often as the tried ones.
        bad_keys = distinct * ungradable / max(tried, 1)
        other_bad_rows = len(bad_rows) - ungradable
        return Sample(
            items=items,
            notes=notes,
            faults=bad_rows,
            bad_share=(other_bad_rows + bad_keys) / max(distinct + other_bad_rows, 1),
            shared_ids=self._pool.shared_ids,
        )

    def _build_items(
        self, builder: ItemBuilder, order: pl.Series, *, every_row: bool
    ) -> pl.DataFrame:
        """Return the items of the first rows in the sampling order."""
        wanted = min(self._benchmark.sample or len(order), len(order))
        if wanted * self._benchmark.repeats > MAX_ASKINGS:
            raise BadInput(
                f"items times repeats are over the limit of {MAX_ASKINGS:,}. "
                "Lower `sample` or `repeats`."
            )
        if not every_row and not self._dataset.skip_bad_rows:
            order = order.head(wanted)  # otherwise the next row takes a bad one's place

        gradable = self._gradable(builder, self._pool.rows_at(order, expected=wanted))
        items = (builder.item(row, answer_type) for row, answer_type in islice(gradable, wanted))
        frame = _as_frame(items)
        if every_row and builder.kind == "questions":  # a claim's label can always be graded
            for _ in gradable:  # tries the keys outside the sample
                pass
        return frame

    def _gradable(self, builder: ItemBuilder, rows: Iterable[Row]) -> Iterator[tuple[Row, str]]:
        """Yield each row whose key can be graded, with its answer type. Record others as bad."""
        for row in rows:
            try:
                answer_type = builder.answer_type(row)
            except BadInput as error:
                self._pool.reject(row, FaultReason.UNGRADABLE, str(error))
            else:
                yield row, answer_type

    def _summarise(self, kind: Kind, usable: int) -> str:
        """Return the note that says how many rows were read, and why some were left out."""
        origin = self._sources[0].name
        if len(self._sources) > 1:
            origin = f"{len(self._sources)} files"
        elif self._sheet:
            origin += f", sheet {self._sheet}"
        left_out = self._left_out.total()
        summary = f"Read {usable + left_out:,} rows from {origin}: {usable:,} usable {kind}."
        if left_out:
            summary += f" Left out: {format_counts(self._left_out)}."
        return summary

    def _notes(self, bad_rows: list[BadRow], usable: int, untried: int) -> list[str]:
        """Return the notes on bad rows, unchecked keys, repeated questions and sample size."""
        notes = []
        if bad_rows:
            places = "; ".join(row.where for row in bad_rows[:BAD_ROWS_NAMED])
            ending = "; …" if len(bad_rows) > BAD_ROWS_NAMED else "."
            notes.append(f"Bad rows: {places}{ending}")
        if untried and self._dataset.skip_bad_rows:
            notes.append(
                f"The keys of the {untried:,} rows outside the sample were not tried on the grader."
            )
        if self._pool.shared_ids:
            columns = ", ".join(sorted(self._pool.telling_columns))
            notes.append(
                f"{len(self._pool.shared_ids):,} rows ask the same as another, "
                f"and are items of their own since they differ in: {columns}."
            )
        notes += self._findings.notes()
        sample = self._benchmark.sample
        if sample and sample > usable > 0:
            notes.append(
                f"The sample of {sample:,} is larger than the dataset, so all {usable:,} are used."
            )
        return notes


def _in_groups(files: Iterable[DataFile], most_rows: int | None) -> Iterator[list[DataFile]]:
    """Yield files in groups of about `most_rows` rows, or all in one group if that is None.

    A group's columns are pooled, so that a template may name one that only some files have.
    """
    group = []
    rows = 0
    for file in files:
        group.append(file)
        rows += file.table.height
        if most_rows and rows >= most_rows:
            yield group
            group.clear()  # frees these rows before more are read
            rows = 0
    yield group


def _as_frame(items: Iterator[ItemRow]) -> pl.DataFrame:
    """Return items as a frame, holding only a batch of them as Python objects at a time."""
    frames = []
    while batch := list(islice(items, ITEMS_A_BATCH)):
        frames.append(pl.DataFrame(batch, _SCHEMA))
    return pl.concat(frames) if frames else _SCHEMA.to_frame()
