"""Stores records that must outlive a kill, until there are enough for a Parquet file."""

import json
import os
import threading
import uuid
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any

from ..schemas import Invalid
from .lake import Lake
from .layout import require_listed


class Journal:
    """Appends JSON lines to files whose paths begin with `stem`.

    In a folder each line is written at once. S3 cannot append, so there each flush writes a file.
    """

    def __init__(self, lake: Lake, stem: str) -> None:
        self._lake = lake
        self._stem = stem
        self._file: FileIO | None = None
        self._unflushed: list[bytes] = []
        self._flushing = threading.Lock()

    def _new_path(self) -> str:
        return f"{self._stem}_{uuid.uuid4().hex[:16]}.jsonl"

    def append(self, record: dict[str, Any]) -> None:
        """Add a record. In a local lake it is written at once, and on S3 at the next `flush`.

        Once written, it survives a kill of this process.
        """
        line = json.dumps(record, default=str).encode() + b"\n"
        folder = self._lake.folder
        if folder:
            with self._lake.explained_errors():
                self._write_to_file(folder, line)
        self._unflushed.append(line)

    def _write_to_file(self, folder: Path, line: bytes) -> None:
        """Write a whole line to the open file, or to a new one."""
        # The file is held aside meanwhile, so that after a failure nothing follows a torn line.
        file = self._file
        self._file = None
        if file is None:
            path = self._new_path()
            require_listed(path)
            access = self._lake.access
            access.make_folder((folder / path).parent)
            file = access.create(folder / path)
        while line:
            written = file.write(line)
            line = line[written:]
        self._file = file

    def flush(self) -> None:
        """Make every earlier line survive the loss of this machine. Any thread may call this."""
        with self._flushing, self._lake.explained_errors():
            lines = self._unflushed[:]
            file = self._file
            if lines and file:
                os.fsync(file.fileno())
            elif lines and not self._lake.folder:
                self._lake.put(self._new_path(), b"".join(lines))
            del self._unflushed[: len(lines)]

    def close(self) -> None:
        """Flush the journal, and close its file."""
        self.flush()
        with self._flushing:
            if self._file:
                self._file.close()
            self._file = None


def read_journal(lake: Lake, path: str, data: bytes) -> Iterator[dict[str, Any]]:
    """Yield the record on each whole line of a journal's content.

    A last line with no line end was cut off by a kill, and never counted as stored.
    """
    for number, line in enumerate(data.split(b"\n")[:-1], 1):
        try:
            yield json.loads(line)
        except ValueError:
            raise Invalid(
                f"{lake.url(path)} is damaged at line {number}. Delete that line, then run the "
                "same command: only the reply that it held is bought again."
            ) from None
