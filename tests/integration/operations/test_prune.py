"""lake prune and lake compact."""

import shutil

import habits
import pytest
from kills import is_cut_short
from nights import fabricate
from project import opened_by_other_tools, snapshot

from unswayed import api
from unswayed.storage import Lake, locked

pytestmark = pytest.mark.slow

GATE = {"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass"}


def days():
    return [
        int(epoch[8:10]) for epoch in api.runs().filter(api.runs()["status"] != "pruned")["epoch"]
    ]


def is_sound():
    return all(found.ok for found in api.verify_all())


@pytest.fixture
def week(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(4, confidence="none"), gate=GATE)
    fabricate(project, 7)
    return project


def test_prune_lists_first_and_keeps_the_baseline_the_unfinished_and_the_paid_replies(week):
    week.run("--epoch", "2020-01-31", "--until", "materialize")
    (notes := week.lake / "metrics" / f"run={api.runs()['run_id'][2]}" / "notes.txt").write_text(
        "Mine."
    )
    before, bought = snapshot(week.lake), len(week.provider.ledger)
    listed = week.cli("lake", "prune", "--keep", 2).out
    assert (listed.count("Remove run"), snapshot(week.lake)) == (4, before)
    assert ("it is unfinished" in listed, "it is a baseline" in listed) == (True, True)
    assert "Removed 4 runs" in week.cli("lake", "prune", "--keep", 2, "--yes").out
    assert (days(), notes.read_text(), is_sound()) == ([1, 6, 7, 31], "Mine.", True)
    notes.unlink()
    assert opened_by_other_tools(week.lake)["calls"] == 7 * 16
    week.run("--epoch", "2025-01-03T03:00:00Z")
    assert (len(week.provider.ledger), is_sound()) == (bought, True)


def test_age_and_count_must_both_allow_it_and_a_window_is_spared(week):
    assert api.prune(older_than=100_000).work == api.prune(keep=7, older_than=1).work == []
    assert len(api.prune(older_than=1).work) == 6  # tonight's run will need the baseline
    week.sweep(week.certainty(4, confidence="none"), gate=GATE | {"window": 2})
    week.run("--epoch", "2025-01-07T03:00:00Z")
    api.prune(keep=1).apply()
    assert days() == [1, 2, 6, 7]
    for options in (["--sweep", "tset", "--keep", 1], [], ["--run", "test"]):
        assert week.cli("lake", "prune", *options, "--yes").code == 2


def test_unused_replies_go_only_when_asked_and_kept_metrics_still_scan(week):
    week.sweep(week.certainty(4, confidence="none"), name="other")
    week.run("--epoch", "2025-01-02T03:00:00Z", "--sample", 1)
    said = week.cli("lake", "prune", "--keep", 1, "--unused-replies", "--keep-metrics", "--yes").out
    assert (
        "Removed 5 runs, and dropped 76 replies" in said
    )  # all of four nights', and 12 of the 16 of the second
    heights = opened_by_other_tools(week.lake)
    assert (heights["calls"], heights["runs"], heights["items"], is_sound()) == (
        2 * 16 + 4,
        8,
        2 * 4 + 1,
        True,
    )
    assert api.runs()["status"].to_list() == ["inconclusive", *["pruned"] * 5, "done", "done"]
    assert "Nothing to do" in week.cli("lake", "prune", "--keep", 1, "--unused-replies").out


def test_metrics_are_kept_until_their_removal_is_asked_for(week):
    def scored_runs():
        return {
            path.parent.name.removeprefix("run=")
            for path in week.lake.glob("metrics/*/metrics.parquet")
        }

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
        said = week.cli("lake", "prune", "--keep", 1, "--unused-replies", "--yes").out
    assert ("is in use" in said, "people's labels" in said, days(), is_sound()) == (
        True,
        True,
        [1, 2, 3, 7],
        True,
    )


def test_a_prune_that_is_cut_short_at_any_write_leaves_whole_runs(week):
    api.prune(keep=2, keep_metrics=False).apply()
    shutil.copytree(week.lake, "whole")
    nth, bought = 0, len(week.provider.ledger)
    while is_cut_short(nth := nth + 1, api.prune(keep=1, keep_metrics=False)):
        assert (days(), is_sound()) == ([1, 7], True)
        if nth % 4 == 0:  # its sweep is run again on what is left of it
            week.run("--epoch", "2025-01-06T03:00:00Z")
            assert (sorted(days()), is_sound(), len(week.provider.ledger)) == (
                [1, 6, 7],
                True,
                bought,
            )
        api.prune(keep=1, keep_metrics=False).apply()
        assert len(list(week.lake.glob("*/run=*"))) == 2 * 6
        shutil.rmtree(week.lake)
        shutil.copytree("whole", week.lake)
    assert nth > 12


def test_compaction_merges_several_runs_files_and_survives_being_cut_short(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(6), shard_size=2)
    for sample in (3, 6):
        project.run("--sample", sample)
    files, digests = (
        lambda: len(list(project.lake.glob("calls/*/*"))),
        [one.digest for one in api.verify_all()],
    )
    count = files()
    assert f"Merge {count} files" in project.cli("lake", "compact", "--dry-run").out
    with locked(Lake.open(), api.open_run().id):
        assert "which a run is writing to" in project.cli("lake", "compact").out
    assert (count > 3, files()) == (True, count)
    assert is_cut_short(2, api.compact())
    assert is_sound()
    assert project.cli("lake", "compact").code == 0
    assert (files(), opened_by_other_tools(project.lake)["calls"], api.compact().work) == (
        1,
        30,
        [],
    )
    assert [one.digest for one in api.verify_all() if one.is_recomputed] == digests
    assert project.run("--sample", 6, "--from", "call").json["calls_made"] == 0
