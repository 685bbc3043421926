"""What a prune takes and spares, and which replies it counts as unused."""

import shutil

import polars as pl
import pytest
from empty_runs import perform
from handmade_lakes import add_run, new_call, store_calls, unpack
from kills import is_cut_short

from unswayed import api
from unswayed.operations.pruning import PruneOptions, Spared, choose_runs, unused_replies
from unswayed.runs.stages import STAGES
from unswayed.schemas import BadInput
from unswayed.schemas.tables import FRAMES
from unswayed.storage import Catalog, Lake, Output, locked
from unswayed.storage.labels import append_rows
from unswayed.storage.removal import files_of_run

GONE = "gone-0123456789ab"
"""The id of a run that paid for some replies, and was pruned."""


@pytest.fixture
def lake(tmp_path):
    return Lake.open(tmp_path / "lake", create=True)


def choose(lake, **options):
    return choose_runs(Catalog.of(lake), PruneOptions(**options))


def damage(lake, run, name):
    (lake.folder / "runs" / run.id / name).write_text('{"cut sh')


def add_label(run):
    append_rows(run, "labels", pl.DataFrame([{"label": "right"}], FRAMES["labels"]))
    STAGES["review"].perform(run, Output)
    perform(run, "aggregate")


@pytest.mark.parametrize(
    ("options", "ages_removed"),
    [
        ({"keep": 1}, [30, 20, 10]),
        ({"keep": 0}, [30, 20, 10, 1]),
        ({"keep": 4}, []),
        ({"older_than": 15}, [30, 20]),
        ({"keep": 3, "older_than": 15}, [30]),
        ({"keep": 1, "older_than": 25}, [30]),
        ({"unused_replies": True}, []),
    ],
)
def test_a_run_goes_only_if_both_its_place_and_its_age_allow_it(lake, options, ages_removed):
    ids = {age: add_run(lake, age).id for age in (30, 20, 10, 1)}
    assert list(choose(lake, **options).to_remove) == [ids[age] for age in ages_removed]


@pytest.mark.parametrize("options", [{}, {"sweep": "test"}, {"keep": -1}, {"older_than": -0.5}])
def test_options_that_choose_nothing_or_are_negative_are_refused(options):
    with pytest.raises(BadInput):
        PruneOptions(**options)


def test_each_sweep_keeps_its_own_newest_and_one_can_be_pruned_alone(lake):
    old_a = add_run(lake, 4, sweep="a")
    add_run(lake, 3, sweep="a")
    old_b = add_run(lake, 2, sweep="b")
    add_run(lake, 1, sweep="b")
    assert set(choose(lake, keep=1).to_remove) == {old_a.id, old_b.id}
    assert set(choose(lake, keep=1, sweep="b").to_remove) == {old_b.id}


def test_unfinished_and_damaged_runs_are_spared_and_do_not_push_out_a_good_one(lake):
    old = add_run(lake, 5)
    add_run(lake, 4)
    unfinished = add_run(lake, 3, is_finished=False)
    bad_manifest = add_run(lake, 2)
    bad_record = add_run(lake, 1)
    damage(lake, bad_manifest, "manifests/call.json")
    damage(lake, bad_record, "run.json")

    choice = choose(lake, keep=1)
    assert choice.to_remove == {old.id: True}
    assert choice.spared == {
        unfinished.id: Spared("unfinished"),
        bad_manifest.id: Spared("damaged"),
        bad_record.id: Spared("damaged"),
    }


def test_a_labelled_run_is_spared_until_it_is_named(lake):
    labelled = add_run(lake, 2)
    add_label(labelled)
    assert choose(lake, keep=0) == ({}, {labelled.id: Spared("labelled")})
    assert choose(lake, keep=0, runs=[labelled.id]) == ({labelled.id: True}, {})


def test_metrics_are_kept_only_of_a_finished_run_and_only_if_wanted(lake):
    finished = add_run(lake, 2)
    unfinished = add_run(lake, 1, is_finished=False)
    both = [finished.id, unfinished.id]
    assert choose(lake, runs=both).to_remove == {finished.id: True, unfinished.id: False}
    assert choose(lake, runs=both, keep_metrics=False).to_remove == dict.fromkeys(both, False)


def test_a_pruned_runs_metrics_go_only_when_that_is_asked_for(lake):
    run = add_run(lake, 1)
    api.prune(lake.location, runs=[run.id]).apply()
    assert set(files_of_run(lake, run.id)) == {run.path("metrics"), f"runs/{run.id}/run.json"}
    assert choose(lake, keep=0, keep_metrics=False).to_remove == {}
    assert choose(lake, runs=[run.id]) == ({}, {run.id: Spared("only_metrics_left")})
    assert choose(lake, runs=[run.id], keep_metrics=False).to_remove == {run.id: False}


def test_a_gates_baseline_is_spared_even_if_it_is_named(tmp_path):
    lake = Lake.open(unpack("format-1-varied", tmp_path))
    first, second = Catalog.of(lake).matching("nightly")
    choice = choose(lake, runs=[first.id])
    assert choice.to_remove == {}
    assert choice.spared == {first.id: Spared("baseline", needed_by=second.id)}
    assert set(choose(lake, runs=[first.id, second.id]).to_remove) == {first.id, second.id}


def test_a_run_that_the_listing_did_not_show_stays(lake):
    shown = add_run(lake, 3)
    newest_then = add_run(lake, 2)
    upkeep = api.prune(lake.location, keep=1)
    newest_now = add_run(lake, 1)
    upkeep.apply()
    assert Catalog.of(lake).pruned == [shown.id]
    assert [run.id for run in Catalog.of(lake).runs] == [newest_then.id, newest_now.id]


def test_a_run_in_use_stays(lake):
    run = add_run(lake, 1)
    with locked(lake, run.id):
        api.prune(lake.location, keep=0).apply()
    assert Catalog.of(lake).runs == [run]


@pytest.mark.parametrize("keep_metrics", [False, True])
def test_a_removal_that_is_cut_short_at_any_write_ends_as_it_began(lake, tmp_path, keep_metrics):
    old = add_run(lake, 2)
    new = add_run(lake, 1)
    files_of_new = files_of_run(lake, new.id)
    expected = {old.path("metrics"), f"runs/{old.id}/run.json"} if keep_metrics else set()
    shutil.copytree(lake.folder, tmp_path / "whole")

    nth = 1
    while is_cut_short(nth, api.prune(lake.location, keep=1, keep_metrics=keep_metrics)):
        assert Catalog.of(lake).runs == [new]
        api.prune(lake.location, keep=1, keep_metrics=not keep_metrics).apply()
        assert set(files_of_run(lake, old.id)) == expected
        assert files_of_run(lake, new.id) == files_of_new
        shutil.copytree(tmp_path / "whole", lake.folder, dirs_exist_ok=True)
        nth += 1
    assert nth > 9  # the record, five manifests and four tables at the least


@pytest.fixture
def run(lake):
    """A finished run, whose cache has a reply that it pinned, one it paid for, and one unused."""
    run = add_run(lake, 1, epoch="e", pins=["pinned"])
    [cache] = run.caches()
    store_calls(cache, new_call("pinned", run_id=GONE), new_call("unused", run_id=GONE))
    store_calls(cache, new_call("paid", run_id=run.id))
    return run


def unused_ids(run):
    [cache] = run.caches()
    return unused_replies(cache, Catalog.of(run.lake).runs)["reply_id"].to_list()


def stored_ids(run):
    [cache] = run.caches()
    return set(cache.read()["reply_id"])


def test_a_reply_is_unused_if_no_run_pinned_it_or_paid_for_it(lake, run):
    assert unused_ids(run) == ["unused"]
    api.prune(lake.location, unused_replies=True).apply()
    assert stored_ids(run) == {"pinned", "paid"}


def test_another_sweeps_pin_keeps_a_reply(lake, run):
    add_run(lake, 0, sweep="other", epoch="e", pins=["unused"])
    assert unused_ids(run) == []


def test_an_unfinished_run_keeps_every_reply_of_its_own_series_only(lake, run):
    add_run(lake, 0, epoch="another", is_finished=False)
    assert unused_ids(run) == ["unused"]
    add_run(lake, 0, sweep="other", epoch="e", is_finished=False)
    assert unused_ids(run) == []


def test_an_open_batch_keeps_every_reply_of_its_series(lake, run):
    [cache] = run.caches()
    lake.put(f"batches/series={cache.series}/{'0' * 32}.json", b"{}")
    assert unused_ids(run) == []


def test_no_reply_is_dropped_while_a_record_is_damaged(lake, run):
    damage(lake, add_run(lake, 0, sweep="other"), "run.json")
    upkeep = api.prune(lake.location, unused_replies=True)
    assert upkeep.work == []
    upkeep.apply()
    assert stored_ids(run) == {"pinned", "paid", "unused"}


def test_no_reply_is_dropped_from_a_series_whose_finished_run_is_asking_again(lake, run):
    reuser = add_run(lake, 0, sweep="other", epoch="e")  # it has written no file of the cache
    with locked(lake, reuser.id):
        api.prune(lake.location, unused_replies=True).apply()
    assert stored_ids(run) == {"pinned", "paid", "unused"}


def test_a_pruned_runs_replies_stay_unless_their_removal_is_asked_for(lake, run):
    api.prune(lake.location, keep=0).apply()
    assert stored_ids(run) == {"pinned", "paid", "unused"}
    api.prune(lake.location, unused_replies=True).apply()
    assert stored_ids(run) == set()
