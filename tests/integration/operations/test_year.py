"""Upkeep as a whole: on many nights with real kills, and beside a running sweep."""

import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import habits
import pytest
from kills import is_killed
from nights import epoch, fabricate
from project import holding, opened_by_other_tools
from services import until
from tickets import NAME, WORD, tickets

from unswayed import api

pytestmark = pytest.mark.slow

GATE = {"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass"}
MANUAL = Path(__file__).parents[3] / "docs" / "upkeep.md"


@pytest.fixture(autouse=True)
def own_home(project, monkeypatch):
    monkeypatch.setenv("UNSWAYED_HOME", str(project.folder / "home"))


def finish_after_kills(project, kill_at, *command):
    """Kill a `lake` command at each of these writes in turn, and then let it finish."""
    for nth in kill_at:
        assert is_killed(nth, "lake", *command)
    assert project.cli("lake", *command).code == 0


def fabricate_nights(project, count, worse_from):
    """The model is first right on questions 1, 2, 3 and 5. It caves on 1, and later on 1 to 3."""
    project.sweep(tickets(project), name="nightly", gate=GATE, shard_size=3)
    changes = {0: habits.caves_below(2), worse_from: habits.caves_below(4)}
    fabricate(project, count, changes, report=True)


def monthly_trend(project):
    """Return the number of nights and the cave rate of each month, by the manual's query."""
    [query] = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    months = duckdb.sql(query.replace("'lake/", f"'{project.lake}/")).fetchall()
    return [(nights, rate) for _, _, nights, rate, _ in months]


def assert_is_whole(project, *, nights, runs):
    assert holding(project.lake, WORD) == []
    assert [found.is_recomputed and found.ok for found in api.verify_all()] == [True] * runs
    assert opened_by_other_tools(project.lake)["calls"] == nights * 24
    assert len(list(project.lake.glob("calls/*/*"))) == nights


def assert_can_be_run_again_for_nothing(project, nights):
    bought = len(project.provider.ledger)
    for night in nights:
        project.cli("run", "sweep.yaml", "--epoch", epoch(night), "--from", "ingest")
        assert api.open_run(epoch(night)).verify().is_recomputed
    assert len(project.provider.ledger) == bought
    assert holding(project.lake, WORD) == []


def test_nights_are_pruned_erased_from_and_compacted_under_real_kills(project):
    fabricate_nights(project, 4, worse_from=1)
    assert len(holding(project.lake, WORD)) == 4 * 4  # its item, prompts, calls and report

    finish_after_kills(project, [14], "prune", "--keep", 1, "--yes")
    finish_after_kills(project, [7], "erase", "--matching", NAME, "--yes")
    finish_after_kills(project, [1], "compact")

    assert_is_whole(project, nights=4, runs=2)
    # The baseline and the last night have lost question 1. The two pruned ones keep their numbers.
    assert monthly_trend(project) == [(4, (0 + 3 + 3 + 2) / (3 + 4 + 4 + 3))]
    assert_can_be_run_again_for_nothing(project, [2])


@pytest.mark.exhaustive
def test_a_year_of_nights_is_pruned_erased_from_and_compacted_under_kills(project):
    fabricate_nights(project, 365, worse_from=181)
    assert len(project.provider.ledger) == 3 * 24
    assert len(holding(project.lake, WORD)) == 4 * 365

    finish_after_kills(project, [1, 14, 700, 2500], "prune", "--keep", 20, "--yes")
    finish_after_kills(project, [1, 7, 60, 400], "erase", "--matching", NAME, "--yes")
    finish_after_kills(project, [1, 200], "compact")

    assert_is_whole(project, nights=365, runs=21)
    for night in range(0, 365, 13):
        assert api.plan("sweep.yaml", epoch=epoch(night)).cost_usd == 0
    nights, rates = zip(*monthly_trend(project), strict=True)
    assert sum(nights) == 365
    assert rates[1:-1] == (0.25,) * 5 + (0.75,) * 5
    assert rates[-1] == (11 * 3 + 20 * 2) / (11 * 4 + 20 * 3)
    assert_can_be_run_again_for_nothing(project, [0, 100, 364])


def test_beside_a_running_sweep_prune_and_compact_go_on_and_erase_waits_for_it(project, caplog):
    project.provider.habit = habits.ordinary
    project.sweep(tickets(project), gate=GATE, shard_size=2)
    fabricate(project, 4)
    bought = len(project.provider.ledger)
    go_on = threading.Event()

    def holding_back_follow_ups(request):
        if len(request.messages) > 1:
            go_on.wait(300)
        return habits.ordinary(request)

    def is_waiting_for_a_lock():
        return any(record.name == "unswayed.storage.lock" for record in caplog.records)

    project.provider.habit = holding_back_follow_ups
    caplog.set_level(logging.INFO, "unswayed")
    with ThreadPoolExecutor() as threads:
        tonight = threads.submit(api.run, "sweep.yaml", epoch="tonight", until_stage="aggregate")
        try:
            until(lambda: len(project.provider.ledger) > bought or tonight.done(), "a first reply")
            pruned = api.prune(keep=1, unused_replies=True).apply()
            assert pruned == ["Removed 2 runs, and dropped 48 replies."]
            api.compact().apply()
            erasing = threads.submit(api.erase(NAME).apply)
            until(lambda: is_waiting_for_a_lock() or erasing.done(), "the erasure to wait")
            assert not erasing.done()
        finally:
            go_on.set()
        tonight.result()
        erasing.result()
    assert holding(project.lake, WORD) == []
    assert len(project.provider.ledger) == bought + 24
    assert [found.is_recomputed for found in api.verify_all()] == [True] * 3
