"""The `erasures` table. It holds ids, and never the text."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from ..schemas import Invalid
from ..schemas.tables import FRAMES
from .lake import Lake, digest, from_parquet, to_parquet
from .runs import Run

UNFINISHED = "erasing"
"""The folder with a file for each erasure under way. The file holds a hash by which its command finds it again."""

Scope = tuple[str, str | None]
"""An item's id. With a series, only some of its calls there were erased, and not the item itself."""


def erasures(lake: Lake) -> pl.DataFrame:
    """Return the whole table: a row for each erasure and scope."""
    frames = [FRAMES["erasures"].to_frame()]
    for path in lake.list("erasures", ".parquet"):
        try:
            frames.append(from_parquet(lake.find(path) or b"", "erasures"))
        except pl.exceptions.PolarsError:
            raise Invalid(
                f"{lake.url(path)} is damaged, so erased items could be asked and stored again. Restore it. "
                "Or delete it, once those items are gone from your datasets."
            ) from None
    return pl.concat(frames)


def erased_for(run: Run) -> list[str]:
    """Return the items that this run must not take from its dataset, whether it had them or is new."""
    return erasures(run.lake).filter(pl.col("series").is_null())["item_id"].drop_nulls().to_list()


def unfinished(lake: Lake) -> list[str]:
    """Return the ids of the erasures that were begun and have not ended."""
    return (
        erasures(lake)
        .filter(pl.col("finished_at").is_null())["erasure_id"]
        .unique(maintain_order=True)
        .to_list()
    )


@dataclass
class ErasureRecord:
    """One erasure's rows. They are stored before anything is erased, so a kill loses nothing that is still needed."""

    lake: Lake
    id: str
    words: list[str]
    created_at: datetime
    scopes: set[Scope]
    is_begun: bool

    @classmethod
    def of(cls, lake: Lake, words: list[str]) -> "ErasureRecord":
        """Return the unfinished erasure of these words, or else a new one."""
        hashes = {path.rpartition("/")[2]: lake.find(path) for path in lake.list(UNFINISHED)}
        erasure_ids = [known for known, stored in hashes.items() if stored == _hash(known, words)]
        # An earlier release kept no hash, and let any erasure finish an unfinished one.
        erasure_ids += [known for known in unfinished(lake) if known not in hashes]
        if not erasure_ids:
            return cls(
                lake, uuid.uuid4().hex[:12], words, datetime.now(UTC), scopes=set(), is_begun=False
            )
        rows = erasures(lake).filter(erasure_id=erasure_ids[0])
        created_at = rows["created_at"][0] if rows.height else datetime.now(UTC)
        scopes = set(rows.drop_nulls("item_id").select("item_id", "series").rows())
        return cls(lake, erasure_ids[0], words, created_at, scopes=scopes, is_begun=True)

    @property
    def items(self) -> set[str]:
        """The items that go whole."""
        return {item for item, series in self.scopes if series is None}

    def add(self, scopes: set[Scope]) -> None:
        self.scopes |= scopes
        whole = self.items
        self.scopes = {
            (item, series) for item, series in self.scopes if series is None or item not in whole
        }

    def save(self) -> None:
        self.lake.put(f"{UNFINISHED}/{self.id}", _hash(self.id, self.words))
        self._write(finished_at=None)
        self.is_begun = True

    def finish(self) -> None:
        self._write(finished_at=datetime.now(UTC))
        self.lake.delete(f"{UNFINISHED}/{self.id}")
        self.lake.drop_empty(UNFINISHED)

    def _write(self, finished_at: datetime | None) -> None:
        scopes = list(self.scopes) or [(None, None)]
        rows = [(self.id, self.created_at, finished_at, item, series) for item, series in scopes]
        table = pl.DataFrame(rows, FRAMES["erasures"], orient="row").sort("item_id", "series")
        self.lake.put(f"erasures/{self.id}.parquet", to_parquet(table, "erasures"))


def _hash(erasure_id: str, words: list[str]) -> bytes:
    return digest([erasure_id, words]).encode()
