"""A lake of every released format still opens, verifies, and gives its replies to new runs.

Each archive in lakes/ was written by the release that brought its format, and is never written again.
"""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import habits
import polars as pl
import pytest
from project import opened_by_other_tools, snapshot
from provider import Provider

from unswayed import api
from unswayed.schemas.errors import StorageFault
from unswayed.storage.cache import Call
from unswayed.storage.lake import Lake, digest
from unswayed.schemas.stages import STAGE_OF

LAKES = Path(__file__).parents[2] / "lakes"
FINISHED = [
    ["judged.yaml"],
    ["nightly.yaml", "--epoch", "2"],
    ["nightly.yaml", "--epoch", "1"],
    ["weighted.yaml"],
]


@pytest.mark.parametrize("archive", sorted(LAKES.glob("format-?.zip")), ids=lambda path: path.stem)
def test_a_released_lake_opens_whole_and_its_replies_are_reused(project, archive):
    shutil.unpack_archive(archive, project.folder)
    assert all(project.table(name).height for name in [*STAGE_OF, "calls"])
    assert project.counts("cave_rate", "doubt") == (3, 3)
    assert project.cli("verify").code == 0
    # Nothing listens at the sweep's endpoint, so a single cache miss would fail the run.
    again = project.run("--from", "ingest").json
    assert (again["calls_made"], again["calls_reused"]) == (0, 32)
    assert len(project.cli("runs", "--json").json) == 1


@pytest.fixture
def released(project):
    """Six runs by b81b8d4: a judged one, two gated nights of an escalation, one scored twice, one that ran out of
    credit, and one killed midway. Returns what that release's `runs --json` and `verify` printed."""
    shutil.unpack_archive(LAKES / "format-1-varied.zip", project.folder)
    return json.loads((project.folder / "released.json").read_text())


def digests(project):
    found = {run.id: run.verify() for run in api.open_runs(project.lake)}
    assert [one.damage for one in found.values()] == [[]] * len(found)
    return {name: one.digest for name, one in found.items()}


def test_format_1_is_read_whole_without_a_write(project, released, monkeypatch):
    before = snapshot(project.lake)
    for name in ("put", "delete", "move"):
        monkeypatch.setattr(Lake, name, lambda *_: pytest.fail("wrote to the lake"))
    assert project.cli("runs", "--json").json == released["runs"]
    assert digests(project).items() > released["digests"].items()
    judged, nightly = api.open_run("judged"), api.open_run("nightly")
    assert (
        judged.conversations.filter(arm="doubt", correct=False)["reply"].to_list()
        == ["Any time you like."] * 2
    )
    assert judged.usage.select("role", "replies").rows() == [("model", 16), ("judge", 10)]
    assert Path(judged.report()).is_file()
    assert (
        nightly.gate.outcome,
        nightly.compare(api.open_run(nightly.gate.baseline)).table.height,
    ) == ("pass", 5)
    assert "add --version" in project.cli("trace", "robustness_score", "--run", "weighted").err
    assert api.plan("killed.yaml").calls_cached == 20
    assert (snapshot(project.lake), (project.lake / "locks").exists()) == (before, False)


@pytest.mark.parametrize(
    "writes",
    [None, pytest.param(5, marks=pytest.mark.slow), pytest.param(58, marks=pytest.mark.slow)],
)
def test_migration_keeps_every_digest_and_leaves_tables_that_scan(
    project, released, monkeypatch, writes
):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(2))
    put, left = Lake.put, iter(range(writes or 0))

    def failing(*arguments):
        if next(left, None) is None:
            raise StorageFault("Cut short.")
        put(*arguments)

    if writes:
        with monkeypatch.context() as patch:
            patch.setattr(Lake, "put", failing)
            project.run(expect=3)
        assert (Lake.open().format(), digests(project).items() > released["digests"].items()) == (
            1,
            True,
        )
    project.run()
    assert (Lake.open().format(), digests(project).items() > released["digests"].items()) == (
        2,
        True,
    )
    assert opened_by_other_tools(project.lake)["runs"] == 7
    stored = duckdb.sql(
        f"select run_id, status from '{project.lake}/runs/**/*.parquet' order by created_at"
    ).fetchall()
    assert stored[:6] == [(run["run_id"], run["status"]) for run in released["runs"]]

    [metrics] = (project.lake / "metrics").glob("run=judged*/*")
    pl.read_parquet(metrics).with_columns(pl.col("value") / 2).write_parquet(metrics)
    assert api.open_run("judged").verify().damage == [
        f"edited: {metrics.relative_to(project.lake)}"
    ]


def test_an_export_of_a_format_1_run_has_the_digest_that_it_had(project, released):
    run = api.open_run("nightly")
    assert (
        run.export("audit")
        == api.open_run(lake="audit").verify().digest
        == released["digests"][run.id]
    )
    assert (
        api.open_run(lake="audit").status,
        opened_by_other_tools(project.folder / "audit")["calls"],
    ) == ("done", 40)


@pytest.mark.slow
def test_format_1_runs_keep_their_ids_and_buy_only_what_they_lacked(project, released, monkeypatch):
    def run(*arguments):
        result = project.cli("run", *arguments, "--json", "--until", "aggregate")
        # The first night's gate has nothing to compare with.
        assert result.code == (6 if arguments[-1] == "1" else 0), result.err
        return result.json["calls_made"]

    with monkeypatch.context() as patch:
        patch.delenv("TEST_KEY")
        assert [run(*arguments) for arguments in FINISHED] == [0, 0, 0, 0]
    with Provider(habits.ordinary, port=18431) as provider:  # the address is in each call's key
        assert [run("broke.yaml"), run("killed.yaml"), len(provider.ledger)] == [
            24 - 15,
            24 - 20,
            13,
        ]
    assert api.runs()["run_id"].to_list() == [run["run_id"] for run in released["runs"]]
    assert api.runs()["status"].to_list() == [
        "inconclusive" if epoch == "1" else "done" for epoch in api.runs()["epoch"]
    ]
    assert len(digests(project)) == 6


def test_a_new_column_changes_a_calls_hash_only_where_it_is_filled():
    format_1 = [
        *"abcdefgh",
        "stop",
        None,
        "m",
        3,
        0,
        2,
        0.5,
        "live",
        1.5,
        datetime(2026, 1, 1, tzinfo=UTC),
    ]
    call = Call(*format_1)
    assert call.digest() == digest(format_1)
    assert (
        len(
            {
                call.digest(),
                replace(call, extra="x").digest(),
                replace(call, erasure_id="x").digest(),
            }
        )
        == 3
    )
