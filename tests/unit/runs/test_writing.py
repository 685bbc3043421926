"""What `with writing(run)` does around a change."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from empty_runs import new_run, path_of, perform

from unswayed.runs.writing import writing
from unswayed.storage import FORMAT, Busy, Catalog, Lake

LAKES = Path(__file__).parents[2] / "lakes"


def recorded_status(run):
    return pl.read_parquet(run.lake.folder / "runs" / run.id / "run.parquet")["status"].item()


def test_a_run_has_one_writer_at_a_time(tmp_path):
    run = new_run(tmp_path)
    with writing(run), pytest.raises(Busy), writing(run, wait=False):
        pass


def test_the_runs_table_follows_what_the_block_wrote(tmp_path):
    run = new_run(tmp_path)
    with writing(run):
        perform(run, "ingest")
    assert recorded_status(run) == "partial"
    with writing(run):
        perform(run, "materialize", "call", "parse", "aggregate")
    assert recorded_status(run) == "done"


def test_a_run_that_was_never_saved_gets_no_row(tmp_path):
    run = new_run(tmp_path)
    run.lake.delete(f"runs/{run.id}/run.json")
    with writing(run):
        pass
    assert run.lake.list("runs") == []


def test_a_commit_that_a_kill_cut_short_is_finished_first(tmp_path):
    run = new_run(tmp_path)
    perform(run, "ingest")
    path = path_of(run, "items")
    run.lake.move(path, run.outputs.staged_path(path))
    with writing(run):
        assert run.lake.find(path) == b"rows"


def test_an_older_lake_is_migrated_first(tmp_path):
    shutil.unpack_archive(LAKES / "format-1.zip", tmp_path)
    lake = Lake.open(tmp_path / "lake")
    assert lake.format() == 1
    with writing(Catalog.of(lake).named()):
        assert lake.format() == FORMAT
