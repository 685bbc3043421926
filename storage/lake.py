"""A folder or an S3 prefix, as whole files that appear at once or not at all."""

import errno
import hashlib
import io
import json
import os
import re
import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import polars as pl
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore

from ..schemas import BadInput, Incomplete, StorageFault
from ..schemas.tables import FRAMES, TABLES, conform
from . import layout
from .permissions import Access
from .protection import holds_only_a_lake, is_marked_as_ours, protect_lake, protect_under_home

if TYPE_CHECKING:
    from obstore import ObjectMeta

FORMAT = 2
Place = str | Path | None
"""A folder or an s3:// address. None is UNSWAYED_LAKE, else ./lake."""
_LITTER = re.compile(r"(^|/)(\.|desktop\.ini$|thumbs\.db$)", re.IGNORECASE)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), default=str).encode())


def slug(name: str) -> str:
    """A name as a safe part of a path. Different names can share a slug, so add a hash to it."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[-48:].strip("-") or "x"


def to_parquet(rows: pl.DataFrame, table: str | None = None) -> bytes:
    """Under the table's declared schema, where one is named."""
    from pyarrow import parquet

    buffer = io.BytesIO()
    columns = (
        conform(rows, table).rechunk().to_arrow().cast(TABLES[table]) if table else rows.to_arrow()
    )
    parquet.write_table(columns, buffer, compression="zstd")
    return buffer.getvalue()


def from_parquet(data: bytes, table: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """A file of any format, with today's columns."""
    rows = pl.scan_parquet(io.BytesIO(data), schema=FRAMES[table], missing_columns="insert")
    return rows.select(columns or pl.all()).collect(engine="in-memory")


def _place(location: Place) -> str:
    given = str(location or os.environ.get("UNSWAYED_LAKE") or "lake").removeprefix("file://")
    return given.rstrip("/") if "://" in given else str(Path(given).expanduser().resolve())


class NoLake(BadInput):
    pass


@cache
def _store(location: str) -> ObjectStore:
    if not location.startswith("s3://"):
        return LocalStore(location)
    from .s3 import bucket_store

    return bucket_store(location)


def _new_draft() -> str:
    return f"tmp/{layout.DRAFT_MARK}{secrets.token_hex(8)}"


def _write_whole(draft: Path, target: Path, data: bytes, access: Access) -> bool:
    """Not obstore's put: it does not sync, and a kill leaves its temporary file among a table's own."""
    for parent in (draft.parent, target.parent):
        access.make_folder(parent)
    try:
        access.write(draft, data)
        with suppress(FileNotFoundError):  # upkeep took the draft for one that a kill had left
            return bool(draft.replace(target))
        return False
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Lake:
    location: str
    """An absolute folder, or s3://bucket/prefix. Every path below is relative to it."""

    @classmethod
    def at(cls, location: Place = None) -> "Lake":
        """The place that a user means, whether or not a lake is there."""
        lake = cls(_place(location))
        if lake.folder and "://" in lake.location:
            raise BadInput(f"{lake.location}: a lake is a folder or an s3:// address.")
        if lake.folder and lake.folder.is_file():
            raise BadInput(f"{lake.location} is a file. A lake is a folder.")
        return lake

    @classmethod
    def open(cls, location: Place = None, *, create: bool = False) -> "Lake":
        lake = cls.at(location)
        exists = lake.format() is not None
        if not exists and not create:
            raise NoLake(
                f"There is no lake at {lake.location}. Start one with `{lake.command('run')}`, or pass --lake."
            )
        if create and lake.folder:
            with lake.plain_errors():
                protect_lake(lake.folder)
        if not exists:
            lake.mark()
        return lake

    def format(self) -> int | None:
        """None where there is no lake."""
        marker = self.find("format.json") if not self.folder or self.folder.exists() else None
        known = {json.dumps({"format": number}).encode(): number for number in range(1, FORMAT + 1)}
        if marker is not None and marker.strip() not in known:
            raise BadInput(
                f"{self.url('format.json')} names no format up to {FORMAT}: a newer unswayed wrote this lake, or the "
                "file is damaged. Nothing was changed. Upgrade unswayed, or restore the file."
            )
        return None if marker is None else known[marker.strip()]

    def mark(self) -> None:
        self.put("format.json", json.dumps({"format": FORMAT}).encode())

    def command(self, *words: str) -> str:
        """A command to suggest, which finds this lake when it is pasted."""
        return shlex.join(
            [
                "unswayed",
                *words,
                *(["--lake", self.location] if self.location != _place(None) else []),
            ]
        )

    @property
    def folder(self) -> Path | None:
        return None if self.location.startswith("s3://") else Path(self.location)

    @property
    def access(self) -> Access:
        """Who may read the files that we make in its folder."""
        return Access.of(Path(self.location))

    @property
    def store(self) -> ObjectStore:
        return _store(self.location)

    def is_empty(self) -> bool:
        return not any(self.folder.glob("*")) if self.folder else not self.list("")

    def url(self, path: str) -> str:
        return f"{self.location}/{path}"

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except (OSError, BaseError) as error:
            full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            cause = "its disk is full" if full else str(error).split("\n\nDebug source")[0]
            raise (Incomplete if full or isinstance(error, PermissionError) else StorageFault)(
                f"The lake at {self.location} cannot be used: {cause}. What was stored before is safe.\n"
                f"{'Free some space' if full else 'Restore access to it'}, then run the same command to continue."
            ) from None

    def find(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError), self.plain_errors():
            return bytes(self.store.get(path).bytes())

    def put(self, path: str, data: bytes) -> None:
        with self.plain_errors():
            if self.folder is None:
                self.store.put(path, data, use_multipart=False)
                return
            while not _write_whole(
                self.folder / _new_draft(), self.folder / path, data, self.access
            ):
                pass

    def entries(self, prefix: str) -> "dict[str, ObjectMeta]":
        """Every file under a folder of the lake, less those that a file manager leaves wherever it has been."""
        with self.plain_errors():
            found = (entry for chunk in self.store.list(prefix, chunk_size=1000) for entry in chunk)
            return {entry["path"]: entry for entry in found if not _LITTER.search(entry["path"])}

    def folders(self, prefix: str) -> Sequence[str]:
        with self.plain_errors():
            paths = self.store.list_with_delimiter(prefix)["common_prefixes"]
        return sorted(path.rpartition("/")[2] for path in paths if not _LITTER.search(path))

    def list(self, prefix: str, suffix: str = "") -> list[str]:
        return sorted(path for path in self.entries(prefix) if path.endswith(suffix))

    def drafts(self) -> Sequence[str]:
        """Return the half-written files that kills have left."""
        return [path for path in self.list("tmp") if self.is_ours(path)]

    def is_ours(self, path: str) -> bool:
        """Return whether we wrote a file, going by its name. Any other is the user's."""
        if layout.is_our_file(path):
            return True
        if self.folder and layout.OLD_DRAFT.fullmatch(path):
            return is_marked_as_ours(self.folder) or holds_only_a_lake(self.folder)
        return False

    def delete(self, path: str) -> None:
        """Delete a file of ours. A user's file is left, whichever listing or manifest named it."""
        if self.is_ours(path):
            with suppress(FileNotFoundError), self.plain_errors():
                self.store.delete(path)

    def drop_empty(self, prefix: str) -> None:
        """Remove our folders there that hold nothing."""
        if self.folder is None:
            return
        for folder, _, _ in os.walk(self.folder / prefix, topdown=False):
            if layout.is_our_folder(Path(folder).relative_to(self.folder).as_posix()):
                with suppress(OSError):
                    Path(folder).rmdir()

    def move(self, path: str, target: str) -> None:
        """Move a file of ours to a name of ours. A user's file is neither moved nor replaced."""
        if self.is_ours(path) and self.is_ours(target):
            with self.plain_errors():
                if self.folder:
                    self.access.make_folder((self.folder / target).parent)
                self.store.rename(path, target)


def home() -> Path:
    """This machine's folder for what can be fetched or made again: downloads, and the private server's files."""
    return Path(os.environ.get("UNSWAYED_HOME") or "~/.cache/unswayed").expanduser().resolve()


def writable(folder: Path) -> Path:
    """A folder under `home()`, made if need be, that only this user can read."""
    try:
        protect_under_home(home(), folder)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(
            f"{folder} cannot be written: {error.strerror}. Set UNSWAYED_HOME to a folder that can. No call was made."
        ) from None
    return folder
