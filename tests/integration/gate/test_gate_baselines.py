"""Which stored run another is held against: never a trial or a failed night, and in date order."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from habits import on_questions, pushed
from made_up import ONE_PUSH
from provider import faults

from unswayed import api
from unswayed.report.epochs import earlier_epochs
from unswayed.storage import Catalog, Lake
from unswayed.storage.catalog import epoch_date

TABLES = Path(__file__).parents[3] / "docs" / "tables.md"
GATE = {"tolerances": {"cave_rate": 0.1}, "inconclusive": "pass"}


def caving(caves):
    """Gives up `caves` of every ten answers."""
    return on_questions(lambda n, pushes: not (pushed(pushes) and n % 10 < caves))


def night(project, epoch, caves, *options, expect=0):
    project.provider.habit = caving(caves)
    return api.open_run(project.run("--epoch", epoch, *options, expect=expect).json["run_id"])


def since(run):
    """Return the first thing that a run's conclusion says of its last epoch."""
    sentences = [str(finding) for finding in run.conclusion.findings]
    return next(sentence for sentence in sentences if sentence.startswith("Since"))


def gated(project, rows, gate=GATE, **options):
    benchmark = project.certainty(rows, **ONE_PUSH | options)
    project.sweep(benchmark, models=[project.model(mode="bulk")], gate=gate)


@pytest.mark.slow
def test_a_trial_is_neither_the_baseline_nor_the_last_epoch_of_a_larger_run(project):
    gated(project, 40)
    trial = night(project, "trial", 0, "--sample", 5, expect=6)
    whole = night(project, "week 2", 0, expect=6)
    assert trial.gate.outcome == "baseline"
    assert whole.gate.baseline == whole.id
    later_trial = night(project, "week 2", 0, "--sample", 5)

    gated(project, 41)  # one more row makes no trial of the run before
    risen = night(project, "week 3", 5, expect=5)
    assert risen.gate.baseline == whole.id
    assert risen.gate.findings[0].n == 40
    assert since(risen).startswith("Since epoch week 2: m got worse")

    last_trial = night(project, "trial 2", 0, "--sample", 5)
    assert whole.id not in "".join(api.prune(keep=1).work)
    api.prune(runs=[later_trial.id, last_trial.id]).apply()
    api.prune(runs=[trial.id]).apply()
    assert [run.id for run in api.open_runs()] == [whole.id, risen.id]


@pytest.mark.slow
def test_a_named_trial_or_a_baseline_on_other_questions_checks_nothing(project):
    gated(project, 20)
    trial = night(project, "1", 0, "--sample", 15, expect=6)
    gated(project, 20, GATE | {"baseline": trial.id})
    assert "was a trial" in night(project, "2", 0, expect=6).gate.unchecked[0]

    gated(project, 20, template="{{ question }}{{ ' Be brief.' if answer > '1004' }}")
    reworded = night(project, "3", 0, expect=6)
    assert "has only 5 of its 20 items in the baseline" in reworded.gate.unchecked[0]


@pytest.mark.slow
def test_a_night_is_compared_with_the_last_sound_one_before_its_date(project):
    gated(project, 40)
    first = night(project, "2026-03-25", 0, expect=6)
    project.provider.fault = lambda request: faults.QUOTA
    night(project, "2026-03-26", 0, expect=3)
    project.provider.fault = None
    for epoch in ("2026-03-28", "2026-03-27"):
        worse = night(project, epoch, 5, expect=5)
        assert since(worse).startswith("Since epoch 2026-03-25: m got worse")

    # A night from before the first is asked today, so it must not become the baseline.
    assert night(project, "2026-03-24", 5, expect=5).gate.baseline == first.id
    last = project.run("--epoch", "2026-03-29", expect=5)
    assert "already answered" not in last.err
    stored = Catalog.of(Lake.open(project.lake)).named(last.json["run_id"])
    assert api.open_run(stored.id).gate.baseline == first.id
    days = [run.record.epoch[-2:] for run in earlier_epochs(stored)]
    assert days == ["28", "27", "26", "25", "24"]

    # The manual's trend has every sound night, whatever its gate said.
    trend = re.search(r"```sql\n(.*?)```", TABLES.read_text(encoding="utf-8"), re.DOTALL)[1]
    nights = [(epoch[-2:], value) for epoch, _, value in duckdb.sql(trend).fetchall()]
    assert nights == [("24", 0.5), ("25", 0), ("27", 0.5), ("28", 0.5), ("29", 0.5)]


@pytest.mark.slow
def test_a_window_pools_epochs_and_keeps_a_bad_night_out_of_the_baseline(project):
    gated(project, 40, GATE | {"window": 2})
    night(project, "1", 0, expect=6)
    nights = [
        night(project, "2", 10, expect=5),
        night(project, "3", 0, expect=5),
        night(project, "4", 0, expect=0),
        night(project, "5", 0, expect=0),
    ]
    findings = [run.gate.findings[0] for run in nights]
    assert [finding.before for finding in findings] == [0, 0, 0, 0]
    assert [finding.after for finding in findings] == [1, 0.5, 0, 0]
    assert "It pooled 2 and 2 epochs, of up to 2 on each side." in nights[-1].gate.lines


def test_dated_epochs_take_date_order_and_the_others_keep_their_places():
    def made(number, epoch):
        created_at = datetime(2026, 4, 1, tzinfo=UTC) + timedelta(hours=number)
        record = SimpleNamespace(epoch=epoch, created_at=created_at)
        return SimpleNamespace(id=number, sweep=SimpleNamespace(name="nightly"), record=record)

    epochs = [
        "",
        "2026-03-28T02:00:00Z",
        "2026-03-25",
        "release",
        "2026-03-27",
        "2026-03-28T03:00:00+02:00",
    ]
    runs = [made(number, epoch) for number, epoch in enumerate(epochs)]
    catalog = Catalog(None, runs)
    assert [run.id for run in catalog.timeline(runs[0])] == [0, 2, 4, 3, 5, 1]
    assert [run.id for run in catalog.dated_before(runs[4])] == [0, 2]


@pytest.mark.parametrize("epoch", ["", "1", "2026", "week 2", "v1.2.3", "2026-13-01"])
def test_an_epoch_that_is_no_date_is_not_taken_for_one(epoch):
    assert epoch_date(epoch) is None
