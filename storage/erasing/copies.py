"""Erases a text from what we keep outside any lake, under UNSWAYED_HOME.

That is our copies of datasets, and the private Prefect server's database and log.
"""

import json
import re
import shutil
import sqlite3
import uuid
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...schemas import ERASED, Incomplete
from ..lake import home, sha256
from .authorship import Finder, texts_in
from .raw_files import may_hold

DATABASE_WAIT_SECONDS = 30

_DOWNLOAD_FOLDER = re.compile(r"[0-9a-f]{24}|\.partial-\w+")
"""Our own folders under downloads/, finished or not. Any other is the user's."""
_POSSIBLE_ITEM_ID = re.compile(r"\b[0-9a-f]{16,}\b")
_QUOTING_JSON = {
    "log": "json_quote(message)",
    "artifact": "data",
    "artifact_collection": "data",
    "events": "json_array(json(resource), json(payload))",
    "flow_run_state": "json_quote(message)",
    "task_run_state": "json_quote(message)",
}
"""For each of Prefect's tables that can quote an item or a provider, the SQL for that content."""
_STATE_TABLES = ("flow_run_state", "task_run_state")
"""A run needs its states, so these rows only lose their `message`. Any other row is deleted."""


class _ServerRecord(NamedTuple):
    table: str
    row_id: int


@dataclass(frozen=True)
class Copies:
    """Finds and removes one erasure's text in this machine's downloads and Prefect servers."""

    finder: Finder
    item_ids: Collection[str]
    """The items that go."""
    source_hashes: Collection[str]
    """The hashes of the dataset files that have such an item."""

    def listing(self) -> list[str]:
        """Return a line for each thing that `remove` would do."""
        lines = [f"Delete {folder}, our copy of a dataset." for folder in self._downloads()]
        for database in _server_files("prefect.db"):
            with closing(_connect(database)) as connection:
                count = len(self._quoting_records(connection, database))
            if count:
                lines.append(
                    f"Erase {count:,} of the private Prefect server's records, in {database}."
                )
        for log in _server_files("server.log"):
            if any(self._quotes_the_text(line) for line in _read_lines(log)):
                lines.append(f"Erase the lines that hold it from {log}.")
        return lines

    def remove(self) -> None:
        """Delete the downloads, the server's records and the log's lines that hold the text."""
        for folder in self._downloads():
            _delete_download(folder)
        for database in _server_files("prefect.db"):
            self._erase_from_database(database)
        for log in _server_files("server.log"):
            lines = _read_lines(log)
            kept = [line for line in lines if not self._quotes_the_text(line)]
            if kept != lines:
                log.write_text("".join(kept), encoding="utf-8")

    def _downloads(self) -> list[Path]:
        """Return the folders of our copies of datasets that hold the text."""
        folders = []
        for folder in sorted((home() / "downloads").glob("*")):
            if not _DOWNLOAD_FOLDER.fullmatch(folder.name):
                continue
            if any(self._must_go(path) for path in folder.rglob("*")):
                folders.append(folder)
        return folders

    def _must_go(self, path: Path) -> bool:
        """Return whether a downloaded file holds the text or an erased item, or is damaged.

        A damaged one may hold the text, and is of no use.
        """
        if not path.is_file():
            return False
        data = path.read_bytes()
        return sha256(data) in self.source_hashes or may_hold(self.finder.pattern, data)

    def _quotes_the_text(self, message: str) -> bool:
        """Return whether a message holds the text, or names an item that it may quote in part."""
        if any(item_id in self.item_ids for item_id in _POSSIBLE_ITEM_ID.findall(message)):
            return True
        return self.finder.find_in_mixed([message]) is not None

    def _quoting_records(
        self, connection: sqlite3.Connection, database: Path
    ) -> list[_ServerRecord]:
        """Return the server's records that hold the text."""
        records = []
        try:
            present = {name for (name,) in connection.execute("select name from sqlite_master")}
            for table, content in _QUOTING_JSON.items():
                if table not in present:
                    continue
                for row_id, stored in connection.execute(f"select rowid, {content} from {table}"):
                    texts = texts_in(json.loads(str(stored or "null")))
                    # A value with no space in it is one of Prefect's names.
                    if any(" " in text and self._quotes_the_text(text) for text in texts):
                        records.append(_ServerRecord(table, row_id))
        except sqlite3.Error as error:
            raise _unreachable(database, str(error)) from None
        return records

    def _erase_from_database(self, database: Path) -> None:
        """Take the text out of a server's database, down to the bytes of its files."""
        with closing(_connect(database)) as connection:
            records = self._quoting_records(connection, database)
            try:
                connection.execute("pragma secure_delete = on")
                with connection:
                    for record in records:
                        _erase_record(connection, record)
                # Unused pages and the write-ahead log hold earlier copies of those rows.
                if records:
                    connection.execute("vacuum")
                is_busy, _, _ = connection.execute("pragma wal_checkpoint(truncate)").fetchone()
            except sqlite3.Error as error:
                raise _unreachable(database, str(error)) from None
        if is_busy:
            raise _unreachable(database, "a server is using it")


def _erase_record(connection: sqlite3.Connection, record: _ServerRecord) -> None:
    """Blank a state's message, or delete any other record."""
    if record.table in _STATE_TABLES:
        statement = f"update {record.table} set message = ? where rowid = ?"
        connection.execute(statement, (ERASED, record.row_id))
    else:
        connection.execute(f"delete from {record.table} where rowid = ?", (record.row_id,))


def _delete_download(folder: Path) -> None:
    """Delete a download. It is moved aside first, so that half of one is never taken for whole."""
    try:
        aside = folder.rename(folder.with_name(f".partial-{uuid.uuid4().hex}"))
        shutil.rmtree(aside)
    except OSError as error:
        raise Incomplete(
            f"The erasure cannot delete {folder}: {error.strerror}. "
            "Delete it, then run the same command."
        ) from None


def _server_files(name: str) -> list[Path]:
    """Return the path of the file with this name in each private Prefect server's folder."""
    return sorted((home() / "prefect").glob(f"*/{name}"))


def _read_lines(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)


def _connect(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=DATABASE_WAIT_SECONDS)


def _unreachable(database: Path, cause: str) -> Incomplete:
    """Return the error for a database that cannot be read or changed."""
    return Incomplete(
        f"The erasure cannot reach {database}: {cause}. Stop `unswayed ui` and `watch`, or delete "
        "that folder, which holds only Prefect's history. Then run the same command."
    )
