"""Which runs a gate compares, among runs that have only a record and manifests."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from made_up import ONE_PUSH, sweep_of

from unswayed.runs.baseline import baseline_of, runs_read_by_gate, windows
from unswayed.runs.trials import is_trial
from unswayed.schemas import BadInput, Invalid
from unswayed.storage import Catalog, Lake


class Outputs:
    """The few facts about a run's stages that the choice of a baseline rests on."""

    def __init__(self, items, state, regressed_against):
        self.is_damaged = state == "damaged"
        self.regressed_against = regressed_against
        self.stages = {
            "ingest": SimpleNamespace(files=[SimpleNamespace(rows=items)]),
            "call": SimpleNamespace(complete=state != "incomplete"),
            "aggregate": SimpleNamespace(low_coverage=["m"] if state == "invalid" else []),
        }
        if state == "unasked":
            del self.stages["call"]
        if regressed_against:
            self.stages["gate"] = SimpleNamespace(files=["gate.json"])

    def manifest(self, stage):
        if self.is_damaged:
            raise Invalid("A manifest is damaged.")
        return self.stages.get(stage)

    def manifests(self):
        return [self.manifest(stage) for stage in self.stages]

    def content(self, file):
        return json.dumps(
            {"outcome": "regression", "baseline": self.regressed_against, "lines": []}
        )


class History:
    """A lake's runs, in the order in which they were made."""

    def __init__(self, folder):
        self.catalog = Catalog(Lake.open(folder, create=True))

    def add(
        self, epoch, state="ok", items=100, sample=None, name="test", regressed_against=None, **gate
    ):
        """Add a run, whose gate has a tolerance and these further settings."""
        number = len(self.catalog.runs)
        benchmark = {"protocol": "certainty", "sample": sample, **ONE_PUSH}
        gate = {"tolerances": {"cave_rate": 0.1}, **gate}
        sweep = sweep_of("m", benchmark=benchmark, gate=gate).model_copy(update={"name": name})
        created_at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        run = SimpleNamespace(
            id=f"{name}-{number:012}",
            lake=self.catalog.lake,
            sweep=sweep,
            record=SimpleNamespace(epoch=epoch, created_at=created_at),
            outputs=Outputs(items, state, regressed_against),
        )
        self.catalog.runs.append(run)
        return run

    def baseline_of(self, run):
        return baseline_of(run, self.catalog)

    def epochs_pooled(self, run):
        """Return the epochs on the baseline's side and on the run's, each as one string."""
        before, after = windows(run, self.catalog)
        return (
            " ".join(other.record.epoch for other in before),
            " ".join(other.record.epoch for other in after),
        )


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "lake")


def test_the_first_run_is_its_own_baseline_and_that_of_every_later_one(history):
    runs = [history.add(epoch) for epoch in "123"]
    assert [history.baseline_of(run) for run in runs] == [runs[0]] * 3


@pytest.mark.parametrize(
    "earlier",
    [
        {"state": "incomplete"},
        {"state": "invalid"},
        {"items": 90, "sample": 90},
        {"name": "another"},
    ],
)
def test_an_unsound_run_a_trial_or_another_sweeps_run_is_never_first(history, earlier):
    history.add("1", **earlier)
    first = history.add("2")
    assert history.baseline_of(history.add("3")) is first


@pytest.mark.parametrize(
    ("items", "sample", "expected"),
    [(99, 99, True), (99, None, False), (50, None, False), (49, None, True), (200, 200, False)],
)
def test_a_trial_was_sampled_smaller_or_had_under_half_the_items(history, items, sample, expected):
    earlier = history.add("1", items=items, sample=sample)
    assert is_trial(earlier, history.add("2", items=100)) is expected


def test_a_backfilled_night_does_not_become_the_baseline(history):
    first = history.add("2026-03-25")
    history.add("2026-03-24")
    assert history.baseline_of(history.add("2026-03-26")) is first


def test_a_damaged_first_run_stops_the_gate_and_does_not_move_the_baseline(history):
    history.add("1", state="damaged")
    history.add("2")
    with pytest.raises(Invalid):
        history.baseline_of(history.add("3"))


def test_a_run_whose_record_is_lost_may_be_the_baseline_only_of_its_own_sweep(history):
    first = history.add("1")
    run = history.add("2")
    history.catalog.damaged["another-aaaaaaaaaaaa"] = "Its record is missing."
    assert history.baseline_of(run) is first
    history.catalog.damaged["test-aaaaaaaaaaaa"] = "Its record is missing."
    with pytest.raises(Invalid, match="test-aaaaaaaaaaaa"):
        history.baseline_of(run)


def test_a_named_epoch_means_the_sweeps_own_earliest_whole_run_with_replies(history):
    history.add("release", name="another")
    history.add("release", state="unasked")
    history.add("release", items=5, sample=5)
    earliest = history.add("release")
    history.add("release")
    assert history.baseline_of(history.add("today", baseline="release")) is earliest


def test_another_sweeps_epoch_is_taken_only_if_no_third_sweep_has_it(history):
    theirs = history.add("release", name="another")
    run = history.add("today", baseline="release")
    assert history.baseline_of(run) is theirs
    history.add("release", name="third")
    with pytest.raises(BadInput):
        history.baseline_of(run)


def test_a_named_run_is_the_baseline_even_if_it_is_invalid(history):
    history.add("1")
    named = history.add("2", state="invalid")
    assert history.baseline_of(history.add("3", baseline=named.id)) is named


def test_a_gate_with_only_limits_reads_no_other_run(history):
    history.add("1")
    run = history.add("2", tolerances={}, limits={"cave_rate": 0.1})
    assert runs_read_by_gate(run, history.catalog) == []


@pytest.mark.parametrize(
    ("nights", "pooled"),
    [
        ("1", ("1", "1")),
        ("12", ("1", "2")),
        ("1234", ("1 2 3", "4")),
        ("12345", ("1 2 3", "5 4")),
        ("12345678", ("1 2 3", "8 7 6")),
    ],
)
def test_a_window_fills_the_baselines_side_first_and_then_follows_the_run(history, nights, pooled):
    runs = [history.add(epoch, window=3) for epoch in nights]
    assert history.epochs_pooled(runs[-1]) == pooled


@pytest.mark.parametrize("state", ["incomplete", "invalid", "damaged"])
def test_a_window_leaves_out_a_night_that_is_unsound(history, state):
    history.add("1")
    history.add("2", state=state)
    history.add("3")
    assert history.epochs_pooled(history.add("4", window=2)) == ("1 3", "4")


def test_a_night_that_regressed_never_joins_the_baselines_side(history):
    first = history.add("1")
    history.add("2", regressed_against=first.id)
    history.add("3", regressed_against="an earlier baseline")
    assert history.epochs_pooled(history.add("4", window=2)) == ("1 3", "4 2")


def test_a_window_takes_the_latest_run_of_an_epoch_and_none_from_before_its_baseline(history):
    history.add("0")
    baseline = history.add("1")
    history.add("2")
    latest = history.add("2")
    run = history.add("3", baseline=baseline.id, window=3)
    assert runs_read_by_gate(run, history.catalog) == [latest, baseline]


def test_against_a_base_both_sides_are_the_latest_epochs(history):
    for epoch in "123":
        history.add(epoch)
    assert history.epochs_pooled(history.add("4", baseline="base", window=2)) == ("4 3", "4 3")
