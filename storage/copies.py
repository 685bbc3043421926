"""Finds and removes a text in what we keep outside any lake: copies of datasets, and the private server's records."""

import gzip
import io
import json
import re
import shutil
import sqlite3
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..schemas import ERASED, Incomplete, Invalid
from .authorship import Finder, texts_in
from .lake import home, sha256
from .text_pattern import LONGEST, Match, TextPattern

PIECE_LENGTH = 1_000_000
OVERLAP = 10 * LONGEST
"""So that a text is whole in some piece, however it is escaped."""
DATABASE_WAIT_SECONDS = 30
# A locked archive raises RuntimeError.
_UNREADABLE = (
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    RuntimeError,
)
_DOWNLOAD = re.compile(r"[0-9a-f]{24}|\.partial-\w+")
_RECORDS = {
    "log": "json_quote(message)",
    "artifact": "data",
    "artifact_collection": "data",
    "events": "json_array(json(resource), json(payload))",
}
"""Prefect's tables whose rows can quote an item or a provider, with the JSON that would. Such a row is deleted."""
_STATES = ("flow_run_state", "task_run_state")
"""A run needs its states, so these only lose their `message`."""


def find_in_file(pattern: TextPattern, data: bytes) -> Match | None:
    """Return the first match in a file of any format that a dataset may have. Raises Invalid if it is damaged."""
    try:
        for text in _texts_of_file(data):
            for start in range(0, len(text), PIECE_LENGTH):
                match = pattern.find(text[start : start + PIECE_LENGTH + OVERLAP])
                if match:
                    return match
    except _UNREADABLE as error:
        raise Invalid(f"The file cannot be read: {error}") from None
    return None


def _texts_of_file(data: bytes) -> Iterator[str]:
    if data.startswith(b"PAR1"):
        for rows in pl.read_parquet(io.BytesIO(data)).iter_slices():
            yield repr(rows.rows()).replace("\\xa0", " ")
    elif data.startswith(b"PK\x03\x04"):  # a workbook
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from _texts_of_file(archive.read(name))
    elif data.startswith(b"\x1f\x8b"):
        yield from _texts_of_file(gzip.decompress(data))
    else:
        # Nothing records a file's encoding, so it is searched in each usual one.
        is_plain = data.isascii() and b"\0" not in data
        for encoding in ("utf-8",) if is_plain else ("utf-8", "cp1252", "utf-16"):
            yield data.decode(encoding, errors="replace")


@dataclass(frozen=True)
class Copies:
    """What one erasure must take from this machine's UNSWAYED_HOME."""

    finder: Finder
    item_ids: Collection[str]
    source_hashes: Collection[str]

    def listing(self) -> list[str]:
        lines = [f"Delete {folder}, our copy of a dataset." for folder in self._downloads()]
        for database in _server_files("prefect.db"):
            with closing(_connect(database)) as connection:
                count = len(self._rows(connection, database))
            if count:
                lines.append(
                    f"Erase {count:,} of the private Prefect server's records, in {database}."
                )
        for log in _server_files("server.log"):
            if any(map(self._quotes_it, _lines(log))):
                lines.append(f"Erase the lines that hold it from {log}.")
        return lines

    def remove(self) -> None:
        for folder in self._downloads():
            _delete(folder)
        for database in _server_files("prefect.db"):
            self._erase_records(database)
        for log in _server_files("server.log"):
            lines = _lines(log)
            kept = [line for line in lines if not self._quotes_it(line)]
            if kept != lines:
                log.write_text("".join(kept), encoding="utf-8")

    def _downloads(self) -> list[Path]:
        found = []
        for folder in sorted((home() / "downloads").glob("*")):
            files = (file for file in folder.rglob("*") if file.is_file())
            if _DOWNLOAD.fullmatch(folder.name) and any(
                self._is_held_by(file.read_bytes()) for file in files
            ):
                found.append(folder)
        return found

    def _is_held_by(self, data: bytes) -> bool:
        try:
            return (
                sha256(data) in self.source_hashes
                or find_in_file(self.finder.pattern, data) is not None
            )
        except Invalid:  # it may hold the text, and is of no use as it is
            return True

    def _quotes_it(self, message: str) -> bool:
        """A message may cut an item's text short, so it is also known by the item's id."""
        if any(item_id in self.item_ids for item_id in re.findall(r"\b[0-9a-f]{16,}\b", message)):
            return True
        return self.finder.find_in_mixed([message]) is not None

    def _rows(self, connection: sqlite3.Connection, database: Path) -> list[tuple[str, int]]:
        """Return the table and the row id of each record that holds the text."""
        found = []
        try:
            present = {name for (name,) in connection.execute("select name from sqlite_master")}
            for table, columns in (
                _RECORDS | dict.fromkeys(_STATES, "json_quote(message)")
            ).items():
                if table not in present:
                    continue
                for row_id, stored in connection.execute(f"select rowid, {columns} from {table}"):
                    # A value with no space in it is one of Prefect's names.
                    sentences = [
                        text for text in texts_in(json.loads(str(stored or "null"))) if " " in text
                    ]
                    if any(map(self._quotes_it, sentences)):
                        found.append((table, row_id))
        except sqlite3.Error as error:
            raise _unusable(database, str(error)) from None
        return found

    def _erase_records(self, database: Path) -> None:
        with closing(_connect(database)) as connection:
            rows = self._rows(connection, database)
            try:
                connection.execute("pragma secure_delete = on")
                with connection:
                    for table, row_id in rows:
                        if table in _STATES:
                            connection.execute(
                                f"update {table} set message = ? where rowid = ?", (ERASED, row_id)
                            )
                        else:
                            connection.execute(f"delete from {table} where rowid = ?", (row_id,))
                # Unused pages and the write-ahead log hold earlier copies of those rows.
                if rows:
                    connection.execute("vacuum")
                is_busy, _, _ = connection.execute("pragma wal_checkpoint(truncate)").fetchone()
            except sqlite3.Error as error:
                raise _unusable(database, str(error)) from None
        if is_busy:
            raise _unusable(database, "a server is using it")


def _delete(download: Path) -> None:
    try:
        # It is moved aside first, since half a download must never be taken for a whole one.
        shutil.rmtree(download.rename(download.with_name(f".partial-{uuid.uuid4().hex}")))
    except OSError as error:
        raise Incomplete(
            f"The erasure cannot delete {download}: {error.strerror}. Delete it, then run the same command."
        ) from None


def _server_files(name: str) -> list[Path]:
    return sorted((home() / "prefect").glob(f"*/{name}"))


def _lines(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)


def _connect(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=DATABASE_WAIT_SECONDS)


def _unusable(database: Path, cause: str) -> Incomplete:
    return Incomplete(
        f"The erasure cannot reach {database}: {cause}. Stop `unswayed ui` and `watch`, or delete that folder, "
        "which holds only Prefect's history. Then run the same command."
    )
