"""Reads and writes a lake: a folder or an S3 prefix whose files appear whole or not at all.

This module also has the hashes and the Parquet encoding that every stored file uses, and
UNSWAYED_HOME, the folder for what is kept outside any lake.
"""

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
"""The format of the lakes that this release writes. `migrations/` has a module for each format."""
Place = str | Path | None
"""A folder or an s3:// address. None is UNSWAYED_LAKE, else ./lake."""

_LONGEST_SLUG = 48
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FILE_MANAGER_LITTER = re.compile(r"(^|/)(\.|desktop\.ini$|thumbs\.db$)", re.IGNORECASE)
"""Hidden files, such as .DS_Store, and the two that Windows leaves in a folder that it shows."""


class NoLake(BadInput):
    """There is no lake at the place that was named."""


@dataclass(frozen=True)
class Lake:
    """The files of one lake. Every path that a method takes or returns is relative to the lake."""

    location: str
    """An absolute folder, or s3://bucket/prefix."""

    @classmethod
    def at(cls, location: Place = None) -> "Lake":
        """Return the lake at the place that a user means, whether or not one exists there."""
        lake = cls(_resolve(location))
        if lake.folder and "://" in lake.location:
            raise BadInput(f"{lake.location}: a lake is a folder or an s3:// address.")
        if lake.folder and lake.folder.is_file():
            raise BadInput(f"{lake.location} is a file. A lake is a folder.")
        return lake

    @classmethod
    def open(cls, location: Place = None, *, create: bool = False) -> "Lake":
        """Return an existing lake. With `create`, make it if need be, and make it private."""
        lake = cls.at(location)
        exists = lake.format() is not None
        if not exists and not create:
            raise NoLake(
                f"There is no lake at {lake.location}. "
                f"Start one with `{lake.command('run')}`, or pass --lake."
            )
        if create and lake.folder:
            with lake.explained_errors():
                protect_lake(lake.folder)
        if not exists:
            lake.write_format()
        return lake

    def format(self) -> int | None:
        """Return the number of the lake's format, or None if there is no lake here."""
        if self.folder and not self.folder.exists():
            return None
        marker = self.find("format.json")
        if marker is None:
            return None
        for number in range(1, FORMAT + 1):
            if marker.strip() == _format_marker(number):
                return number
        raise BadInput(
            f"{self.url('format.json')} names no format up to {FORMAT}: a newer unswayed wrote "
            "this lake, or the file is damaged. Nothing was changed. Upgrade unswayed, or restore "
            "the file."
        )

    def write_format(self) -> None:
        """Record that the lake has this release's format."""
        self.put("format.json", _format_marker(FORMAT))

    def command(self, *words: str) -> str:
        """Return a command line to suggest to the user, which finds this lake when pasted."""
        arguments = ["unswayed", *words]
        if self.location != _resolve(None):
            arguments += ["--lake", self.location]
        return shlex.join(arguments)

    @property
    def folder(self) -> Path | None:
        """The lake's folder, or None if it is on S3."""
        if self.location.startswith("s3://"):
            return None
        return Path(self.location)

    @property
    def access(self) -> Access:
        """Who may read the files that we make in the lake's folder."""
        return Access.of(Path(self.location))

    @property
    def store(self) -> ObjectStore:
        return _open_store(self.location)

    def url(self, path: str) -> str:
        return f"{self.location}/{path}"

    @contextmanager
    def explained_errors(self) -> Iterator[None]:
        """Within the block, turn a failure of the disk or S3 into an error that says what to do."""
        try:
            yield
        except FileNotFoundError:
            raise
        except (OSError, BaseError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> Exception:
        """Return the error to show: Incomplete if full or not permitted, else a StorageFault.

        Only a StorageFault is worth retrying.
        """
        is_full = getattr(error, "errno", None) in _DISK_IS_FULL
        if is_full:
            cause = "its disk is full"
            remedy = "Free some space"
        else:
            cause = str(error).split("\n\nDebug source")[0]  # obstore appends a long Rust dump
            remedy = "Restore access to it"
        message = (
            f"The lake at {self.location} cannot be used: {cause}. What was stored before is safe."
            f"\n{remedy}, then run the same command to continue."
        )
        if is_full or isinstance(error, PermissionError):
            return Incomplete(message)
        return StorageFault(message)

    def find(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        with suppress(FileNotFoundError), self.explained_errors():
            return bytes(self.store.get(path).bytes())
        return None

    def entries(self, prefix: str) -> "dict[str, ObjectMeta]":
        """Return by path the metadata of each file under a folder, less hidden and system files.

        That includes its size and its version.
        """
        entries = {}
        with self.explained_errors():
            for chunk in self.store.list(prefix, chunk_size=1000):
                for entry in chunk:
                    if not _FILE_MANAGER_LITTER.search(entry["path"]):
                        entries[entry["path"]] = entry
        return entries

    def folders(self, prefix: str) -> Sequence[str]:
        """Return the names of the folders directly inside a folder, sorted."""
        with self.explained_errors():
            paths = self.store.list_with_delimiter(prefix)["common_prefixes"]
        visible = [path for path in paths if not _FILE_MANAGER_LITTER.search(path)]
        return sorted(path.rpartition("/")[2] for path in visible)

    def list(self, prefix: str, suffix: str = "") -> list[str]:
        """Return the paths of the files under a folder, sorted. Some may be the user's own."""
        return sorted(path for path in self.entries(prefix) if path.endswith(suffix))

    def drafts(self) -> Sequence[str]:
        """Return the half-written files that kills have left."""
        return [path for path in self.list("tmp") if self.is_ours(path)]

    def is_empty(self) -> bool:
        """Return whether the folder or the prefix holds nothing at all."""
        if self.folder:
            return not any(self.folder.glob("*"))
        return not self.list("")

    def is_ours(self, path: str) -> bool:
        """Return whether unswayed wrote a file, going by its name. Any other is the user's."""
        if layout.is_our_file(path):
            return True
        if self.folder and layout.OLD_DRAFT.fullmatch(path):
            return is_marked_as_ours(self.folder) or holds_only_a_lake(self.folder)
        return False

    def put(self, path: str, data: bytes) -> None:
        """Write a whole file, in place of any earlier one. Its name must be in `layout.py`."""
        layout.require_listed(path)
        with self.explained_errors():
            if self.folder is None:
                self.store.put(path, data, use_multipart=False)
                return
            is_written = False
            while not is_written:
                is_written = _write_through_draft(self.folder, path, data, self.access)

    def move(self, path: str, target: str) -> None:
        """Move a file, in place of any at the target. Both names must be in `layout.py`."""
        layout.require_listed(path)
        layout.require_listed(target)
        with self.explained_errors():
            if self.folder:
                self.access.make_folder((self.folder / target).parent)
            self.store.rename(path, target)

    def delete(self, path: str) -> None:
        """Delete a file of ours. A user's file is left, whichever listing or manifest named it.

        This cannot pass over a file of ours, since none can be made under a name that is not ours.
        """
        if self.is_ours(path):
            with suppress(FileNotFoundError), self.explained_errors():
                self.store.delete(path)

    def delete_empty_folders(self, prefix: str) -> None:
        """Remove those of our folders, at or under `prefix`, that hold nothing."""
        if self.folder is None:
            return
        for folder, _, _ in os.walk(self.folder / prefix, topdown=False):
            if layout.is_our_folder(Path(folder).relative_to(self.folder).as_posix()):
                with suppress(OSError):  # it is not empty
                    Path(folder).rmdir()


def _resolve(location: Place) -> str:
    """Return a place as an absolute folder, or as an address with no slash at its end."""
    given = str(location or os.environ.get("UNSWAYED_LAKE") or "lake").removeprefix("file://")
    if "://" in given:
        return given.rstrip("/")
    return str(Path(given).expanduser().resolve())


def _format_marker(number: int) -> bytes:
    return json.dumps({"format": number}).encode()


@cache
def _open_store(location: str) -> ObjectStore:
    """Return the object store of a folder or of an s3:// address."""
    if not location.startswith("s3://"):
        return LocalStore(location)
    from .s3 import bucket_store  # boto3 is slow to load

    return bucket_store(location)


def _write_through_draft(folder: Path, path: str, data: bytes, access: Access) -> bool:
    """Write a file atomically, by renaming a draft in tmp/. Returns False if the draft vanished.

    obstore's own `put` does not sync, and a kill leaves its temporary file among a table's files.
    """
    draft = folder / "tmp" / f"{layout.DRAFT_MARK}{secrets.token_hex(8)}"
    target = folder / path
    access.make_folder(draft.parent)
    access.make_folder(target.parent)
    try:
        access.write(draft, data)
        try:
            draft.replace(target)
        except FileNotFoundError:  # upkeep took the draft for one that a kill had left
            return False
        return True
    finally:
        draft.unlink(missing_ok=True)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), default=str).encode())


def slug(name: str) -> str:
    """Return a name as a safe part of a path. Two names can share a slug, so add a hash to it."""
    hyphenated = re.sub(r"[^a-z0-9]+", "-", name.lower())
    return hyphenated[-_LONGEST_SLUG:].strip("-") or "x"


def to_parquet(rows: pl.DataFrame, table: str | None = None) -> bytes:
    """Return rows as a Parquet file. If a table is named, the file has that table's schema."""
    from pyarrow import parquet  # slow to load, and only writers need it

    if table:
        columns = conform(rows, table).rechunk().to_arrow().cast(TABLES[table])
    else:
        columns = rows.to_arrow()
    buffer = io.BytesIO()
    parquet.write_table(columns, buffer, compression="zstd")
    return buffer.getvalue()


def from_parquet(data: bytes, table: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Return the rows of a table's Parquet file. Columns that an older format lacks are null."""
    rows = pl.scan_parquet(io.BytesIO(data), schema=FRAMES[table], missing_columns="insert")
    return rows.select(columns or pl.all()).collect(engine="in-memory")


def home() -> Path:
    """Return UNSWAYED_HOME, which holds downloads and the private Prefect server's files.

    Everything in it can be fetched or made again.
    """
    return Path(os.environ.get("UNSWAYED_HOME") or "~/.cache/unswayed").expanduser().resolve()


def make_folder_in_home(folder: Path) -> Path:
    """Make a folder under `home()` that only this user can read, if need be, and return it."""
    try:
        protect_under_home(home(), folder)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(
            f"{folder} cannot be written: {error.strerror}. "
            "Set UNSWAYED_HOME to a folder that can. No call was made."
        ) from None
    return folder
