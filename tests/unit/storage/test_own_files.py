"""We delete only files that we wrote."""

import uuid

import pytest
from handmade_lakes import RELEASED, unpack

from unswayed import api
from unswayed.storage import Journal, Lake, layout
from unswayed.storage.outputs import Outputs

NAMES = (
    "thesis.docx",
    "my_analysis.parquet",
    "a_b_c_2024.jsonl",
    "metrics (copy).parquet",
    "beef",
    "results.json",
)


@pytest.mark.parametrize("name", [archive.stem for archive in sorted(RELEASED.glob("*.zip"))])
def test_every_file_of_a_released_lake_is_known_as_ours(tmp_path, name):
    lake = Lake.open(unpack(name, tmp_path))
    assert [path for path in lake.list("") if not lake.is_ours(path)] == []


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_migrating_compacting_and_pruning_leave_a_users_files_in_every_folder(tmp_path, name):
    lake = unpack(name, tmp_path)
    run_ids = api.runs(lake)["run_id"].to_list()
    for run_id in run_ids:
        for folder in ("staged", "queue", "reservations", "my empty folder"):
            (lake / "runs" / run_id / folder).mkdir(exist_ok=True)
    empty = list(lake.glob("runs/*/my empty folder"))
    folders = [lake, *(path for path in lake.rglob("*") if path.is_dir() and path not in empty)]
    mine = [folder / file for folder in folders for file in NAMES]
    mine += [lake / "tmp" / uuid.uuid4().hex, lake / "runs" / "experiment-1" / "run.json"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("Mine.")

    api.compact(lake).apply()
    api.prune(lake, runs=run_ids, keep_metrics=False, unused_replies=True).apply()
    assert api.runs(lake).height < len(run_ids)
    assert [path for path in mine if not path.is_file() or path.read_text() != "Mine."] == []
    assert [folder for folder in empty if not folder.is_dir()] == []


def test_a_users_run_folder_cannot_be_named_for_pruning(tmp_path):
    Lake.open(tmp_path, create=True)
    (tmp_path / "runs" / "experiment-1").mkdir(parents=True)
    (tmp_path / "runs" / "experiment-1" / "run.json").write_text("{}")
    with pytest.raises(api.BadInput):
        api.prune(tmp_path, runs=["experiment-1"])


@pytest.mark.parametrize("is_a_project_folder", [False, True])
def test_compact_clears_our_drafts_and_an_earlier_releases_only_in_a_folder_of_our_own(
    tmp_path, is_a_project_folder
):
    if is_a_project_folder:
        (tmp_path / "sweep.yaml").touch()
    Lake.open(tmp_path, create=True)
    ours = tmp_path / "tmp" / f"{layout.DRAFT_MARK}{'0' * 16}"
    unmarked = tmp_path / "tmp" / uuid.uuid4().hex
    ours.touch()
    unmarked.touch()
    api.compact(tmp_path).apply()
    assert not ours.exists()
    assert unmarked.exists() == is_a_project_folder


def test_a_users_file_is_not_deleted_moved_or_replaced_whatever_names_it(tmp_path):
    lake = Lake.open(tmp_path, create=True)
    staged = f"runs/test-0123456789ab/staged/{'0' * 32}"
    lake.put(staged, b"rows")
    (tmp_path / "thesis.docx").write_text("Mine.")
    lake.delete("thesis.docx")
    with pytest.raises(ValueError):
        lake.move("thesis.docx", staged)
    with pytest.raises(ValueError):
        lake.move(staged, "thesis.docx")
    with pytest.raises(ValueError):
        lake.put("thesis.docx", b"rows")
    assert (tmp_path / "thesis.docx").read_text() == "Mine."


def test_a_new_kind_of_file_cannot_be_written_until_the_layout_names_it(tmp_path):
    lake = Lake.open(tmp_path, create=True)
    run_id = "test-0123456789ab"
    with pytest.raises(ValueError, match="layout"):
        lake.put(f"runs/{run_id}/summary.json", b"{}")
    with pytest.raises(ValueError, match="layout"):
        Outputs(lake, run_id).write(f"reports/run={run_id}/report.pdf", b"%PDF")
    with pytest.raises(ValueError, match="layout"):
        Journal(lake, f"runs/{run_id}/events").append({})
    assert lake.list("") == ["format.json"]
