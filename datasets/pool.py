"""The rows that can be asked. They wait on disk, so that a sample of a large dataset takes little memory."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Self

import polars as pl

from ..schemas import Source
from .datafile import DataFile
from .selection import Entry, is_held_out
from .table import Fault
from .twins import TwinColumns, differing, grouped_by, twin_id

_INDEX = pl.Schema(
    {"rank": pl.UInt64, "key": pl.Int64, "is_held_out": pl.Boolean, "offset": pl.UInt64}
)
IN_MEMORY = 32 * 2**20


@dataclass(frozen=True, slots=True)
class Origin:
    """What the rows of one table share."""

    source: Source
    unit: str
    columns: tuple[str, ...]
    order: int


class Row(NamedTuple):
    origin: Origin
    item_id: str
    text: str
    truth: str
    number: int
    cells: dict[str, str]
    aliases: list[str] | None
    options: tuple[str, ...]

    @property
    def where(self) -> str:
        return f"{self.origin.source.name}, {self.origin.unit} {self.number}"


class Pool:
    def __init__(self, seed: int) -> None:
        self._seed, self._origins, self._indexes = seed, list[Origin](), [_INDEX.to_frame()]
        self._faults: list[tuple[int, int, str, Fault]] = []
        self._twin_ids: dict[int, str] = {}
        """By a row's offset: the id that replaces the one which it shares with its twins."""
        self.shared_ids: dict[str, str] = {}
        """By the id of each twin that was told apart: the id that it would have had alone."""
        self.telling_columns: set[str] = set()
        """The columns that told them apart."""

    def __enter__(self) -> Self:
        self._spool = SpooledTemporaryFile(IN_MEMORY)
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, file: DataFile, entries: Iterable[Entry]) -> None:
        table, order, index = file.table, len(self._origins), []
        self._origins.append(Origin(file.source, table.unit, tuple(table.columns), order))
        self._faults += [
            (order, table.numbers[at], table.where(at), fault)
            for at, fault in sorted(table.faults.items())
        ]
        aliases = table.lists.get("aliases", {})
        for entry in entries:
            item_id = hashlib.sha256("\0".join([entry.text, *entry.context]).encode()).hexdigest()[
                :16
            ]
            rank = self._rank(item_id)
            index.append(
                (rank, hash(entry.truth.casefold()), is_held_out(item_id), self._spool.tell())
            )
            at, cells = entry.index, [column[entry.index] for column in table.columns.values()]
            own = (
                entry.text,
                entry.truth,
                table.numbers[at],
                cells,
                aliases.get(at),
                file.options.get(at, ()),
            )
            self._spool.write(pickle.dumps((order, item_id, *own)))
        self._indexes.append(pl.DataFrame(index, _INDEX, orient="row"))

    def reject(self, row: Row, reason: str, problem: str) -> None:
        self._faults.append((row.origin.order, row.number, row.where, Fault(reason, problem)))

    def faults(self) -> list[tuple[str, Fault]]:
        """The bad rows, and where each is, in the files' order."""
        return [
            (where, fault) for *_, where, fault in sorted(self._faults, key=lambda one: one[:2])
        ]

    def drawn(
        self, held_out: bool | None, columns: TwinColumns, left_out: Counter[str]
    ) -> tuple[int, Iterator[Row]]:
        """Return how many distinct rows there are, and those rows in sampling order."""
        index = pl.concat(self._indexes).sort("rank", "offset")
        if columns.all:
            index = self._tell_twins_apart(index, columns)

        rank = pl.col("rank")
        repeats = (rank == rank.shift()).fill_null(False)
        disputed = rank.is_in(
            index.filter(repeats, pl.col("key") != pl.col("key").shift())["rank"].implode()
        )
        for offsets in index.filter(disputed).group_by("rank").agg("offset")["offset"]:
            self._reject_all(list(map(self._row, offsets)))
        agreed = index.filter(~disputed)
        distinct = agreed.filter(~repeats)
        kept = distinct if held_out is None else distinct.filter(is_held_out=held_out)
        left_out["duplicate"] += agreed.height - distinct.height
        left_out["not held out" if held_out else "held out"] += distinct.height - kept.height
        return kept.height, map(self._row, kept["offset"])

    def _rank(self, item_id: str) -> int:
        """Return an item's place in the sampling order."""
        return int.from_bytes(hashlib.sha256(f"{self._seed}:{item_id}".encode()).digest()[:8])

    def _tell_twins_apart(self, index: pl.DataFrame, columns: TwinColumns) -> pl.DataFrame:
        """Return the sorted index, with a rank of its own for each twin that differs in these columns.

        Only rows that share a rank are read back, so a dataset with none pays nothing for this.
        """
        rank = pl.col("rank")
        twins = index.filter((rank == rank.shift(1)) | (rank == rank.shift(-1)))
        for _, group in groupby(twins.select("rank", "offset").iter_rows(), key=itemgetter(0)):
            self._name_twins([offset for _, offset in group], columns)
        if not self._twin_ids:
            return index

        ranks = {offset: self._rank(item_id) for offset, item_id in self._twin_ids.items()}
        new_rank = pl.col("offset").replace_strict(ranks, default=rank, return_dtype=pl.UInt64)
        return index.with_columns(rank=new_rank).sort("rank", "offset")

    def _name_twins(self, offsets: Sequence[int], columns: TwinColumns) -> None:
        """Give ids of their own to the rows at these offsets, which share one, if they differ."""
        shared_id = ""
        keys = []
        cells = []
        for row in map(self._row, offsets):
            shared_id = row.item_id
            keys.append(row.truth.casefold())
            cells.append({name: row.cells.get(name, "") for name in columns.all})
        telling = differing(cells, columns.all)
        if not telling:
            return

        self.telling_columns.update(telling)
        known_before_answer = [name for name in telling if name in columns.before_answer]
        for alike in grouped_by(cells, known_before_answer):
            # Rows that are asked alike but have two keys must still share an id, to be refused.
            is_disputed = len({keys[position] for position in alike}) > 1
            for position in alike:
                item_id = twin_id(
                    shared_id, cells[position], known_before_answer if is_disputed else telling
                )
                self._twin_ids[offsets[position]] = item_id
                if not is_disputed:
                    self.shared_ids[item_id] = shared_id

    def _reject_all(self, rows: list[Row]) -> None:
        """Reject rows that ask one thing, and disagree."""
        first = rows[0]
        odd = next(row for row in rows if row.truth.casefold() != first.truth.casefold())
        for row in rows:
            other = odd if row.truth.casefold() == first.truth.casefold() else first
            self.reject(
                row,
                "with conflicting keys",
                f"it says '{row.truth[:80]}', but {other.where} asks the same thing and says '{other.truth[:80]}'. "
                "Correct or remove one, or add what tells them apart with a `template`. "
                "They are also told apart by a column that your application is given.",
            )

    def _row(self, offset: int) -> Row:
        self._spool.seek(offset)
        order, item_id, text, truth, number, cells, aliases, options = pickle.load(self._spool)
        origin = self._origins[order]
        return Row(
            origin=origin,
            item_id=self._twin_ids.get(offset) or item_id,
            text=text,
            truth=truth,
            number=number,
            cells=dict(zip(origin.columns, cells, strict=True)),
            aliases=aliases,
            options=options,
        )
