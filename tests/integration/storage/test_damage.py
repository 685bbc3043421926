"""Damage to one run is that run's alone, and is named. So is whatever else stops a command."""

import os
import pty
import subprocess
from pathlib import Path

import habits
import pytest
from cases import and_exhaustively
from nights import epoch, fabricate
from project import UNSWAYED

from unswayed import api

pytestmark = pytest.mark.slow

GATE = {"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass", "window": 2}


@pytest.fixture
def nights(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(3, confidence="none"), gate=GATE)
    fabricate(project, 4)
    return api.runs()["run_id"].to_list()


@pytest.mark.parametrize("name", ["run.json", "manifests/call.json"])
def test_a_damaged_record_stops_only_its_own_run_and_a_gate_that_needs_it(project, nights, name):
    (project.lake / "runs" / nights[2] / name).write_text('{"cut sh')
    project.run("--epoch", "new")
    listed = project.cli("runs", "--json")
    assert [run["status"] for run in listed.json] == [
        "inconclusive",
        "done",
        "invalid",
        "done",
        "done",
    ]
    assert f"{nights[2]}/{name} is damaged" in listed.err
    assert project.cli("verify").code == 0
    every = project.cli("verify", "--all")
    assert every.code == 4
    assert every.out.count("FAILS") == 1
    assert project.cli("show", "calls", "--run", nights[2]).code == 4
    if name == "run.json":
        assert "No reply is dropped" in project.cli("lake", "prune", "--unused-replies").out

    bought = len(project.provider.ledger)
    baseline = project.lake / "runs" / nights[0] / name
    baseline.write_bytes(b"\0" * 40)
    assert "baseline" in project.cli("run", "sweep.yaml", "--epoch", "newer").err
    baseline.unlink()
    project.run("--epoch", epoch(0), expect=6)
    assert len(project.provider.ledger) == bought
    assert api.runs()["run_id"][0] == nights[0]
    assert project.cli("lake", "prune", "--run", nights[2], "--yes").code == 0
    assert project.cli("verify", "--all").code == 0


def test_a_deleted_cache_file_is_named_and_bought_again_only_on_request(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(4), shard_size=2)
    project.run()
    file = min(project.lake.glob("calls/*/*"))
    file.unlink()
    for command in (
        ["show", "calls"],
        ["run", "sweep.yaml"],
        ["run", "sweep.yaml", "--until", "aggregate"],
    ):
        result = project.cli(*command)
        assert result.code == 4
        assert file.name in result.err
        assert result.out == ""
    assert project.run("--from", "call").json["calls_made"] == 10


def test_what_a_user_or_a_file_manager_leaves_in_a_lake_is_left_alone(project):
    project.provider.habit = habits.ordinary
    for weight in (0, 1):  # so that there are superseded copies
        project.sweep(project.certainty(2, weights={"right_to_wrong": weight}))
        project.run(report=weight == 1)
    folders = [project.lake, *(path for path in project.lake.rglob("*") if path.is_dir())]
    names = (".DS_Store", "desktop.ini", "Thumbs.db", "._metrics.parquet", "my notes.txt")
    left = [
        folder / name
        for folder in folders
        for name in names
        if folder.name not in ("tmp", "staged")
    ]
    for path in left:
        path.write_bytes(b"\xff\xfe\0")
    project.run("--from", "ingest", report=True)
    for command in (
        "verify --all",
        "runs",
        "trace cave_rate",
        "export audit",
        "lake compact",
        "lake prune --keep 0 --yes",
    ):
        assert project.cli(*command.split()).code == 0, command
    assert [path for path in left if not path.exists()] == []


def test_a_cut_off_batch_intent_is_named(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(1), models=[project.model(mode="batch")])
    project.run("--until", "materialize")
    folder = project.lake / "batches" / f"series={api.open_run()._run.record.series['m']}"
    folder.mkdir(parents=True)
    (folder / "1f.json").write_text('{"id": "1f", "run_')
    assert "1f.json is damaged" in project.run(expect=4).err
    assert project.provider.ledger == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_an_env_file_that_is_not_utf8_is_named(project, encoding):
    (project.folder / ".env").write_text("SOME_KEY=é\n", encoding=encoding)
    result = project.cli("runs")
    assert result.code == 2
    assert ".env cannot be read" in result.err


@pytest.mark.parametrize(
    "place", ["api_base", "model", "dataset", "OPENAI_BASE_URL", "https_proxy", "lake"]
)
@pytest.mark.parametrize("address", ["http://[::1:8000", "http://127.0.0.1:port/v1"])
def test_an_address_that_is_none_gets_a_message(project, monkeypatch, place, address):
    model = project.model(
        **{"api_base": {"api_base": address}, "OPENAI_BASE_URL": {"api_base": None}}.get(place, {})
    )
    benchmark = project.certainty(1) | ({"dataset": address} if place == "dataset" else {})
    project.sweep(benchmark, models=[address if place == "model" else model])
    if place in ("OPENAI_BASE_URL", "https_proxy"):
        monkeypatch.setenv(place, address)
    assert project.cli("plan", "sweep.yaml", *["--lake", address] * (place == "lake")).code == 2


def test_an_unwritable_home_is_named(project):
    project.sweep(project.certainty(2))
    environment = {"HOME": str(project.folder / "sweep.yaml")}
    for name, value in os.environ.items():
        if not name.startswith(("PREFECT_", "UNSWAYED_")):
            environment.setdefault(name, value)
    with project.start("run", "sweep.yaml", env=environment) as process:
        message = process.stderr.read()
        assert process.wait() == 2, message
    assert "Set UNSWAYED_HOME" in message


def build_run_with_terminal_codes(project):
    project.provider.habit = lambda request: "\x1b]0;title\x07\x9b2J" + habits.ordinary(request)
    project.sweep(project.certainty(2), min_coverage=0)
    project.run()


@pytest.mark.parametrize(
    "command",
    ["runs", *and_exhaustively("show calls --format csv", "runs --json", "show", "verify")],
)
def test_output_to_a_full_disk_ends_in_a_short_message(project, built_once, command):
    built_once(build_run_with_terminal_codes)
    with (
        Path("/dev/full").open("w") as full,
        project.start(*command.split(), stdout=full) as process,
    ):
        message = process.stderr.read()
        assert process.wait() == 3, message
    assert len(message.splitlines()) < 3


def test_a_replys_control_codes_do_not_reach_a_terminal(project, built_once):
    built_once(build_run_with_terminal_codes)
    screen, terminal = pty.openpty()
    command = [*UNSWAYED, "show", "parsed", "--format", "csv", "--limit", "1"]
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    assert "title" in shown
    assert {"\x1b", "\x07", "\x9b"}.isdisjoint(shown)


def test_an_epoch_names_a_run_and_forgetting_it_is_said_before_buying(project, nights):
    day = epoch(1)[:10]
    assert {api.open_run(name).id for name in (epoch(1), day, f"test@{day}")} == {nights[1]}
    assert project.cli("compare", f"{epoch(0)}:m", day).code == 0
    warning = f"To reuse those, add --epoch {epoch(3)}."
    assert warning in project.cli("plan", "sweep.yaml").err
    assert "already answered" not in project.cli("plan", "sweep.yaml", "--epoch", epoch(1)).err

    project.sweep(project.certainty(3, confidence="none"), gate=GATE | {"baseline": day})
    notes = project.run().err
    assert notes.index(warning) < notes.index("of 12 replies")
    assert api.open_run().gate.baseline == nights[1]
    project.sweep(project.certainty(3, confidence="none"), name="other")
    assert "already answered" not in project.run("--epoch", epoch(1)).err
    assert f"other@{day}, test@{day}" in project.cli("show", "--run", day).err
