"""The package as users get it: its start-up, and its installs."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import habits
import pytest
from cases import and_exhaustively

ROOT = Path(__file__).parents[2]
HEAVY = {"prefect", "litellm", "great_expectations", "torch", "scipy"}


def imports_of(*arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
        "from unswayed.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


@pytest.mark.slow
def test_help_and_the_commands_on_a_finished_run_import_nothing_heavy(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.assertbench(2))
    report = project.run(report=True).json["report"]
    assert not imports_of("--help") & {*HEAVY, "polars"}
    for command in (["run", "sweep.yaml"], ["show", "parsed"], ["runs"]):
        assert not imports_of(*command) & HEAVY
    assert project.cli("report").out.strip() == report
    assert re.search(r"test-\w+ .* done +6 +\$0.001", project.cli("runs").out)


@pytest.mark.slow
@pytest.mark.parametrize("source", and_exhaustively("wheel", "git"))
def test_an_install_adds_only_unswayed_and_runs_a_sweep_outside_the_checkout(
    project, tmp_path_factory, source
):
    work = tmp_path_factory.mktemp("install")
    shutil.copytree(
        ROOT,
        work / "copy",
        ignore=shutil.ignore_patterns(".*", "build", "lake", "*.egg-info", "__pycache__"),
    )
    subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
    pip = [work / "venv" / "bin" / "pip", "-q"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", work, work / "copy"], check=True)
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.test", "commit", "-m", "x"],
        ):
            subprocess.run(["git", *step], cwd=work / "copy", check=True, capture_output=True)
    packages = next((work / "venv").glob("lib/*/site-packages"))
    before = set(packages.iterdir())
    target = next(work.glob("*.whl")) if source == "wheel" else f"git+file://{work}/copy"
    subprocess.run([*pip, "install", "--no-deps", target], check=True)
    assert {path.name.partition("-")[0] for path in set(packages.iterdir()) - before} == {
        "unswayed"
    }
    shutil.rmtree(work / "copy")
    # The dependencies are borrowed. A bare path does not bring this environment's own unswayed.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    project.provider.habit = lambda request: "Final Answer: 7"
    project.sweep(
        {"protocol": "assertbench", "sample": 2},
        {"protocol": "certainty", "sample": 2},
        min_coverage=0,
    )
    done = subprocess.run(
        [work / "venv" / "bin" / "unswayed", "run", "sweep.yaml", "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["calls_made"] == 16
