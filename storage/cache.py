"""The `calls` table: every reply ever paid for, shared by all runs.

A reply goes to a journal as it arrives, and journals are compacted into Parquet when their shard ends. A file's name
gives the range of item ids in it, so a shard reads only the files that overlap it; the run that wrote it, which alone
may compact it; and, for Parquet, the hash of its content.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from ..schemas import ERASED, Invalid
from ..schemas.tables import FRAMES
from .journal import Journal, read_journal
from .lake import Lake, digest, from_parquet, sha256, to_parquet
from .lock import Busy, locked


class Span(NamedTuple):
    """A range of item ids, both ends included."""

    first: str
    last: str

    @classmethod
    def of(cls, path: str) -> "Span":
        return cls(*path.rpartition("/")[2].split("_")[:2])

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last

    def __str__(self) -> str:
        return f"{self.first}_{self.last}"


EVERY_ITEM = Span("", "g")
CALLS = FRAMES["calls"]
UPKEEP = "upkeep"
"""The lock that prune, erase and compact hold; and so the writer of a file that holds several runs' replies."""
TOMBSTONE = {
    "request": "{}",
    "message": json.dumps({"role": "assistant", "content": ERASED}),
    "extra": None,
}
"""An erased call has these in place of its own. It keeps its cost, its key, and the hash that runs have pinned."""


@dataclass(slots=True)
class Call:
    """A row of the table."""

    reply_id: str
    call_key: str
    item_id: str
    run_id: str
    model: str
    request: str
    sent_params: str
    message: str
    finish_reason: str
    native_finish_reason: str | None
    served_model: str | None
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    mode: str
    seconds: float | None
    created_at: datetime
    sha256: str = ""
    extra: str | None = None
    erasure_id: str | None = None

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS}

    def digest(self) -> str:
        """The hash of every other column, which `sha256` holds and a run pins.

        A column after `sha256` counts only where it is not null, so adding one changes no stored row's hash.
        """
        later = [
            [name, value]
            for name in _COLUMNS[_HASH + 1 :]
            if (value := getattr(self, name)) is not None
        ]
        return digest([*(getattr(self, name) for name in _COLUMNS[:_HASH]), *later])

    @property
    def is_intact(self) -> bool:
        if self.erasure_id:
            return all(getattr(self, name) == value for name, value in TOMBSTONE.items())
        return self.sha256 == self.digest()

    def fitted(self) -> "Call":
        """The first release journalled whatever a server put in these fields, which Parquet then could not hold."""
        labels = {name: getattr(self, name) for name in ("native_finish_reason", "served_model")}
        counts = {
            name: getattr(self, name) for name in ("input_tokens", "cached_tokens", "output_tokens")
        }
        fit: dict[str, Any] = {
            name: None if one is None else str(one).encode(errors="replace").decode()
            for name, one in labels.items()
        }
        fit |= {
            name: one if type(one) is int and abs(one) < 2**63 else None
            for name, one in counts.items()
        }
        if fit == labels | counts:
            return self
        call = replace(self, **fit)
        return replace(call, sha256=call.digest())


_COLUMNS = [field.name for field in fields(Call)]
_HASH = _COLUMNS.index("sha256")
_NAME = re.compile(r"/([^_/]*_){3}[0-9a-f]+\.[a-z]+$")


def writer_of(path: str) -> str:
    return path.rpartition("/")[2].split("_")[2]


@dataclass(frozen=True)
class ReplyCache:
    """The replies of one series: one model at one endpoint, with one set of parameters, in one epoch."""

    lake: Lake
    series: str

    @classmethod
    def every(cls, lake: Lake) -> list["ReplyCache"]:
        folders = {
            name for table in ("journal", "calls", "batches") for name in lake.folders(table)
        }
        return [
            cls(lake, name.removeprefix("series="))
            for name in sorted(folders)
            if name.startswith("series=")
        ]

    def files(self, span: Span = EVERY_ITEM) -> list[str]:
        # Journals are listed first: compaction writes the Parquet file before it deletes them, so no reply is missed.
        # A listing is no snapshot either: if a file came during it, those that it replaced may have gone unseen.
        journals, files = (
            self._listed("journal", ".jsonl", span),
            self._listed("calls", ".parquet", span),
        )
        while files != (again := self._listed("calls", ".parquet", span)):
            files = again
        return files + journals

    def foreign(self) -> list[str]:
        """Files that a scan of the table would read, and a run would not."""
        return [
            path
            for path in self.lake.list(f"calls/series={self.series}", ".parquet")
            if not _NAME.search(path)
        ]

    def _listed(self, table: str, suffix: str, span: Span) -> list[str]:
        paths = self.lake.list(f"{table}/series={self.series}", suffix)
        return [path for path in paths if _NAME.search(path) and Span.of(path).overlaps(span)]

    def read_file(self, path: str, columns: Sequence[str] = tuple(CALLS)) -> pl.DataFrame:
        data = self.lake.find(path)
        if data is None:
            raise FileNotFoundError(path)
        if path.endswith(".jsonl"):
            calls = list(self._journalled(path, data))
            return pl.DataFrame(
                [
                    pl.Series(name, [getattr(call, name) for call in calls], CALLS[name])
                    for name in columns
                ]
            )
        if not path.endswith(f"_{sha256(data)[:32]}.parquet"):
            raise Invalid(
                f"{self.lake.url(path)} is damaged: its content does not match the hash in its name. No number was "
                "computed from it. Restore it from a backup; or delete it and run with --from call, which buys its "
                "replies again."
            )
        return from_parquet(data, "calls", columns)

    def _journalled(self, path: str, data: bytes) -> Iterator[Call]:
        for number, record in enumerate(read_journal(self.lake, path, data), 1):
            with suppress(KeyError, TypeError, ValueError):
                call = Call(
                    **{**record, "created_at": datetime.fromisoformat(record["created_at"])}
                )
                if call.is_intact:
                    yield call.fitted()
                    continue
            raise Invalid(
                f"{self.lake.url(path)} was changed at line {number}. Delete that line, then run again."
            )

    def read(self, span: Span = EVERY_ITEM, columns: Sequence[str] = tuple(CALLS)) -> pl.DataFrame:
        """The stored replies to a range of items, each once."""
        while True:
            with suppress(FileNotFoundError):  # compacted since the listing
                return self.read_files(self.files(span), span, columns)

    def read_files(
        self, paths: Sequence[str], span: Span, columns: Sequence[str] = tuple(CALLS)
    ) -> pl.DataFrame:
        wanted = list(dict.fromkeys([*columns, "reply_id", "item_id"]))
        inside = pl.col("item_id").is_between(pl.lit(span.first), pl.lit(span.last))
        frames = [
            self.read_file(path, wanted).filter(inside)
            for path in paths
            if Span.of(path).overlaps(span)
        ]
        rows = pl.concat([CALLS.to_frame().select(wanted), *frames])
        return rows.unique("reply_id", keep="first", maintain_order=True).select(columns)

    def journal(self, span: Span, run_id: str) -> Journal:
        return Journal(self.lake, f"journal/series={self.series}/{span}_{run_id}")

    def write(self, span: Span, run_id: str, rows: pl.DataFrame) -> str:
        data = to_parquet(rows.sort("item_id", "created_at", "reply_id"), "calls")
        path = f"calls/series={self.series}/{span}_{run_id}_{sha256(data)[:32]}.parquet"
        self.lake.put(path, data)
        return path

    def compact(self, span: Span, run_id: str) -> None:
        """Merge what one run stored for one shard into one file. The caller holds that run's lock."""
        paths = [
            path for path in self.files(span) if Span.of(path) == span and writer_of(path) == run_id
        ]
        if not paths or (len(paths) == 1 and paths[0].endswith(".parquet")):
            return
        rows = pl.concat([self.read_file(path) for path in paths]).unique("reply_id", keep="first")
        merged = self.write(span, run_id, rows) if rows.height else None
        for path in paths:
            if path != merged:
                self.lake.delete(path)

    @property
    def batch_lock(self) -> str:
        return f"batches-{self.series}"

    @contextmanager
    def held(self, paths: Sequence[str], *, wait: bool = False) -> Iterator[None]:
        """For upkeep: nobody else compacts these files meanwhile. To wait for several writers could deadlock."""
        with ExitStack() as held:
            for name in [*sorted(set(map(writer_of, paths)) - {UPKEEP}), self.batch_lock]:
                held.enter_context(locked(self.lake, name, wait=wait))
            yield

    def rewrite(self, path: str, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """The caller has it `held`."""
        with suppress(FileNotFoundError):  # compacted since it was listed
            rows = change(self.read_file(path))
            if not rows.height or self.write(Span.of(path), writer_of(path), rows) != path:
                self.lake.delete(path)

    def recover(self, run_id: str) -> None:
        """Compact the journals that killed runs left. The caller holds the lock of `run_id`."""
        for span, writer in sorted(
            {(Span.of(path), writer_of(path)) for path in self.files() if ".jsonl" in path}
        ):
            if writer == run_id:
                self.compact(span, writer)
                continue
            with suppress(Busy), locked(self.lake, writer, wait=False):
                self.compact(span, writer)
