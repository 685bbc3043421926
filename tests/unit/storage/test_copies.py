"""What an erasure takes from UNSWAYED_HOME."""

import gzip
import io
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from unswayed.storage import sha256
from unswayed.storage.erasing.authorship import Finder
from unswayed.storage.erasing.copies import Copies
from unswayed.storage.erasing.raw_files import find_in_file
from unswayed.storage.erasing.text_pattern import TextPattern

NAME = "René Roy"
ROWS = pl.DataFrame({"question": ["Who?", f"Dear\n{NAME}, why?"]})
ITEM = "0123456789abcdef"


def written_by(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FILES = {
    "jsonl": lambda: written_by(ROWS.write_ndjson),
    "parquet": lambda: written_by(ROWS.write_parquet),
    "nested parquet": lambda: written_by(
        ROWS.select(pl.struct("question").implode()).write_parquet
    ),
    "xlsx": lambda: written_by(ROWS.write_excel),
    "cp1252": lambda: ROWS.write_csv().encode("cp1252"),
    "utf-16": lambda: ROWS.write_csv().encode("utf-16"),
    "gzip": lambda: gzip.compress(ROWS.write_csv().encode()),
    "across two pieces": lambda: b" " * 999_997 + NAME.encode(),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSWAYED_HOME", str(tmp_path))
    return tmp_path


def put(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


@pytest.mark.parametrize("kind", FILES)
def test_a_text_is_found_in_a_dataset_of_any_format(kind):
    assert find_in_file(TextPattern(NAME), FILES[kind]()) is not None
    assert find_in_file(TextPattern("Mary Major"), FILES[kind]()) is None


def test_only_our_own_downloads_that_hold_it_are_deleted(home):
    in_another_encoding = "山田".encode("shift-jis")
    put(home / "downloads" / ("a" * 24) / "data.csv", NAME.encode())
    put(home / "downloads" / ("b" * 24) / "data.csv", b"Somebody else")
    put(home / "downloads" / ("c" * 24) / "data.csv", in_another_encoding)
    put(home / "downloads" / ".partial-x1" / "files" / "data.csv", NAME.encode())
    put(home / "downloads" / "mine" / "notes.txt", NAME.encode())
    copies = Copies(
        Finder(TextPattern(NAME)), item_ids=set(), source_hashes={sha256(in_another_encoding)}
    )
    assert len(copies.listing()) == 3
    copies.remove()
    assert sorted(folder.name for folder in (home / "downloads").iterdir()) == ["b" * 24, "mine"]


def test_the_private_servers_records_lose_it_down_to_their_bytes(home):
    folder = home / "prefect" / "run-1"
    put(folder / "server.log", f"Started\nFailed on {NAME}\n".encode())
    with closing(sqlite3.connect(folder / "prefect.db")) as server:
        server.execute("pragma journal_mode = wal")
        with server:
            server.execute("create table log (message text)")
            server.execute("create table flow_run_state (message text)")
            messages = [
                f"app failed on {NAME}",
                f'app failed on "Dear Ren…" (item {ITEM})',
                "Finished",
            ]
            server.executemany("insert into log values (?)", [(message,) for message in messages])
            server.execute("insert into flow_run_state values (?)", (f"Stopped: {NAME}",))

        Copies(Finder(TextPattern(NAME)), item_ids={ITEM}, source_hashes=set()).remove()
        assert server.execute("select * from log").fetchall() == [("Finished",)]
        assert server.execute("select * from flow_run_state").fetchall() == [("[erased]",)]
        assert [file.name for file in folder.iterdir() if b"Ren" in file.read_bytes()] == []
    assert (folder / "server.log").read_text() == "Started\n"
