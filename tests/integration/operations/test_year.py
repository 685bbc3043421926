"""Upkeep as a whole: on a year of nights with real kills, on S3, and beside a running sweep."""

import re
import threading
from pathlib import Path

import duckdb
import habits
import pytest
from kills import is_killed
from nights import epoch, fabricate
from project import holding, opened_by_other_tools
from services import until
from test_erase import NAME, WORD, tickets

from unswayed import api

pytestmark = pytest.mark.slow
GATE = {"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass"}


def under_kills(at, *command):
    assert [is_killed(nth, "lake", *command) for nth in at] == [True] * len(at)
    assert not is_killed(10**9, "lake", *command)


def test_a_year_of_nights_is_pruned_erased_from_and_compacted_under_kills(project):
    # It is first right on questions 1, 2, 3 and 5. It caves on the first of those, and from July on three.
    project.sweep(tickets(project), name="nightly", gate=GATE, shard_size=3)
    fabricate(project, 365, {0: habits.caves_below(2), 181: habits.caves_below(4)}, report=True)
    bought = len(project.provider.ledger)
    assert (bought, len(holding(project.lake, WORD))) == (
        3 * 24,
        4 * 365,
    )  # its item, prompts, calls and report

    under_kills([1, 14, 700, 2500], "prune", "--keep", 20, "--keep-metrics", "--yes")
    assert len(api.open_runs()) == 21
    under_kills([1, 7, 60, 400], "erase", "--matching", NAME, "--yes")
    under_kills([1, 200], "compact")

    assert holding(project.lake, WORD) == []
    assert [found.is_recomputed and found.ok for found in api.verify_all()] == [True] * 21
    assert (
        opened_by_other_tools(project.lake)["calls"],
        len(list(project.lake.glob("calls/*/*"))),
    ) == (365 * 24, 365)
    assert {api.plan("sweep.yaml", epoch=epoch(night)).cost_usd for night in range(0, 365, 13)} == {
        0
    }

    [query] = re.findall(
        r"```sql\n(.*?)```", (Path(__file__).parents[3] / "docs" / "upkeep.md").read_text(), re.S
    )
    months = duckdb.sql(query.replace("'lake/", f"'{project.lake}/")).fetchall()
    assert sum(month[2] for month in months) == 365
    # The runs that are left have lost question 1, and those that were pruned keep the numbers that they had.
    assert [month[3] for month in months[1:-1]] == [0.25] * 5 + [0.75] * 5
    assert months[-1][3] == (11 * 3 + 20 * 2) / (11 * 4 + 20 * 3)

    for night in (0, 100, 364):  # the baseline, one that was pruned, and the last
        project.cli("run", "sweep.yaml", "--epoch", epoch(night), "--from", "ingest")
        assert api.open_run(epoch(night)).verify().is_recomputed
    assert (len(project.provider.ledger), holding(project.lake, WORD)) == (bought, [])


def test_the_same_on_s3(project, bucket):
    project.provider.habit = habits.ordinary
    project.sweep(tickets(project, 4), gate=GATE, shard_size=2)
    fabricate(project, 4, lake=bucket)
    under_kills([3], "prune", "--keep", 1, "--unused-replies", "--yes", "--lake", bucket)
    under_kills([3], "erase", "--matching", NAME, "--yes", "--lake", bucket)
    under_kills([1], "compact", "--lake", bucket)
    assert ([found.is_recomputed for found in api.verify_all(bucket)], holding(bucket, WORD)) == (
        [True] * 2,
        [],
    )
    assert (
        project.run("--epoch", epoch(3), "--from", "ingest", "--lake", bucket).json["calls_made"]
        == 0
    )


def test_beside_a_running_sweep_prune_and_compact_go_on_and_erase_waits_for_it(project):
    project.provider.habit = habits.ordinary
    project.sweep(tickets(project), gate=GATE, shard_size=2)
    fabricate(project, 4)
    bought, go_on = len(project.provider.ledger), threading.Event()
    project.provider.habit = lambda request: (
        (len(request.messages) == 1 or go_on.wait(300)) and habits.ordinary(request)
    )
    with project.start("run", "sweep.yaml", "--epoch", "tonight") as tonight:
        try:
            until(lambda: len(project.provider.ledger) > bought, "a first reply")
            assert (
                "Removed 2 runs, and dropped 48"
                in project.cli("lake", "prune", "--keep", 1, "--unused-replies", "--yes").out
            )
            assert project.cli("lake", "compact").code == 0
            erasing = project.start("lake", "erase", "--matching", NAME, "--yes")
            assert "Waiting" in erasing.stderr.readline()
        finally:
            go_on.set()
        assert tonight.wait() in (0, 6), tonight.stderr.read()
        with erasing:
            assert erasing.wait() == 0, erasing.stderr.read()
    assert (holding(project.lake, WORD), len(project.provider.ledger)) == ([], bought + 24)
    assert [found.is_recomputed for found in api.verify_all()] == [True] * 3
