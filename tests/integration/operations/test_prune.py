"""lake prune and lake compact, on real runs. tests/unit/operations has the rules of a prune."""

import shutil
from pathlib import Path

import habits
import pytest
import yaml
from cases import and_exhaustively
from kills import is_cut_short
from nights import fabricate
from project import opened_by_other_tools, snapshot

from unswayed import api
from unswayed.storage import Lake, locked

pytestmark = pytest.mark.slow

GATE = {"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass"}


def days():
    """Return the day of the month of each run that has not been pruned."""
    runs = api.runs()
    return [int(epoch[8:10]) for epoch in runs.filter(runs["status"] != "pruned")["epoch"]]


def is_sound():
    return all(verification.ok for verification in api.verify_all())


def change_sweep(**settings):
    """Change the sweep file, and keep its endpoint, on which its replies' keys depend."""
    file = Path("sweep.yaml")
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | settings))


def build_week(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(4, confidence="none"), gate=GATE)
    fabricate(project, 7)


@pytest.fixture
def week(project, built_once):
    """Seven gated nights, of 16 replies each."""
    built_once(build_week)
    return project


def test_prune_lists_first_and_keeps_the_baseline_the_unfinished_and_the_paid_replies(week):
    week.run("--epoch", "2020-01-31", "--until", "materialize")
    notes = week.lake / "metrics" / f"run={api.runs()['run_id'][2]}" / "notes.txt"
    notes.write_text("Mine.")
    before = snapshot(week.lake)
    listed = week.cli("lake", "prune", "--keep", 2).out
    assert listed.count("Remove run") == 4
    assert "it is unfinished" in listed
    assert "it is a baseline" in listed
    assert snapshot(week.lake) == before

    assert "Removed 4 runs" in week.cli("lake", "prune", "--keep", 2, "--yes").out
    assert days() == [1, 6, 7, 31]
    assert notes.read_text() == "Mine."
    assert is_sound()
    notes.unlink()
    assert opened_by_other_tools(week.lake)["calls"] == 7 * 16
    assert week.run("--epoch", "2025-01-03T03:00:00Z").json["calls_made"] == 0
    assert is_sound()


def test_age_and_count_must_both_allow_it_and_a_window_is_spared(week):
    assert api.prune(older_than=100_000).work == []
    assert api.prune(keep=7, older_than=1).work == []
    assert len(api.prune(older_than=1).work) == 6  # tonight's run will need the baseline
    change_sweep(gate=GATE | {"window": 2})
    week.run("--epoch", "2025-01-07T03:00:00Z")
    api.prune(keep=1).apply()
    assert days() == [1, 2, 6, 7]
    for options in (["--sweep", "tset", "--keep", 1], [], ["--run", "test"]):
        assert week.cli("lake", "prune", *options, "--yes").code == 2


def test_unused_replies_go_only_when_asked_and_kept_metrics_still_scan(week):
    change_sweep(name="other", gate=None)
    week.run("--epoch", "2025-01-02T03:00:00Z", "--sample", 1)
    pruned = week.cli("lake", "prune", "--keep", 1, "--unused-replies", "--keep-metrics", "--yes")
    # Those are all of four nights' replies, and 12 of the 16 of the second night.
    assert "Removed 5 runs, and dropped 76 replies" in pruned.out
    heights = opened_by_other_tools(week.lake)
    assert heights["calls"] == 2 * 16 + 4
    assert heights["runs"] == 8
    assert heights["items"] == 2 * 4 + 1
    assert is_sound()
    assert api.runs()["status"].to_list() == ["inconclusive", *["pruned"] * 5, "done", "done"]
    assert "Nothing to do" in week.cli("lake", "prune", "--keep", 1, "--unused-replies").out


def test_metrics_are_kept_until_their_removal_is_asked_for(week):
    def scored_runs():
        files = week.lake.glob("metrics/*/metrics.parquet")
        return {path.parent.name.removeprefix("run=") for path in files}

    every_run = scored_runs()
    second = api.runs()["run_id"][1]
    assert week.cli("lake", "prune", "--keep", 1, "--yes").code == 0
    assert days() == [1, 7]
    assert scored_runs() == every_run
    assert api.prune(runs=[second]).work == []
    assert week.cli("lake", "prune", "--run", second, "--no-keep-metrics", "--yes").code == 0
    assert scored_runs() == every_run - {second}


def test_a_run_in_use_and_one_with_labels_are_kept(week):
    labelled, busy = api.open_runs()[1:3]
    labelled.set_label(labelled.parsed["reply_id"][0], "right")
    with locked(Lake.open(), busy.id):
        printed = week.cli("lake", "prune", "--keep", 1, "--unused-replies", "--yes").out
    assert "is in use" in printed
    assert "people's labels" in printed
    assert days() == [1, 2, 3, 7]
    assert is_sound()


@pytest.mark.parametrize("step", and_exhaustively(8, 1))
def test_a_run_whose_removal_was_cut_short_can_be_run_again_for_nothing(week, step):
    api.prune(keep=2, keep_metrics=False).apply()
    shutil.copytree(week.lake, "whole")
    nth = 1
    while is_cut_short(nth, api.prune(keep=1, keep_metrics=False)):
        assert days() == [1, 7]
        assert is_sound()
        assert week.run("--epoch", "2025-01-06T03:00:00Z").json["calls_made"] == 0
        assert sorted(days()) == [1, 6, 7]
        assert is_sound()
        api.prune(keep=1, keep_metrics=False).apply()
        assert len(list(week.lake.glob("*/run=*"))) == 2 * 6
        shutil.rmtree(week.lake)
        shutil.copytree("whole", week.lake)
        nth += step
    assert nth > 12


def test_compaction_merges_several_runs_files_and_survives_being_cut_short(project):
    def cache_files():
        return len(list(project.lake.glob("calls/*/*")))

    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(6), shard_size=2)
    for sample in (3, 6):
        project.run("--sample", sample)
    digests = [verification.digest for verification in api.verify_all()]
    count = cache_files()
    assert count > 3
    assert f"Merge {count} files" in project.cli("lake", "compact", "--dry-run").out
    with locked(Lake.open(), api.open_run().id):
        assert "which a run is writing to" in project.cli("lake", "compact").out
    assert cache_files() == count

    assert is_cut_short(2, api.compact())
    assert is_sound()
    assert project.cli("lake", "compact").code == 0
    assert cache_files() == 1
    assert opened_by_other_tools(project.lake)["calls"] == 30
    assert api.compact().work == []
    assert [found.digest for found in api.verify_all() if found.is_recomputed] == digests
    assert project.run("--sample", 6, "--from", "call").json["calls_made"] == 0
