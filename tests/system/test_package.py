"""The package as users get it: its start-up, its examples, its plug-ins and its installs."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import habits
import pytest

from unswayed.protocols.registry import protocol_of
from unswayed.runs.choosing import EXAMPLES
from unswayed.schemas.sweep_file import load_sweep

ROOT = Path(__file__).parents[2]
HEAVY = {"prefect", "litellm", "great_expectations", "torch", "scipy"}


def imports_of(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from unswayed.cli.main import main; main()"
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


def test_text_that_looks_like_a_formula_or_markup_stays_text(project):
    claims = ["=1+1 is Fact #0", "[bold]Fact #2[/bold] {0} {{ 7*7 }}"]
    project.provider.habit = habits.ordinary
    project.sweep(
        {
            "protocol": "assertbench",
            "dataset": project.write_csv("odd.csv", [{"claim": c} for c in claims]),
        }
    )
    project.run()
    assert {row["text"] for row in project.cli("show", "items", "--format", "jsonl").rows} == set(
        claims
    )
    exported = csv.DictReader(io.StringIO(project.cli("show", "items", "--format", "csv").out))
    assert {row["text"] for row in exported} == {"'" + claims[0], claims[1]}
    assert claims[1] in project.cli("show", "items").out


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_example_is_a_valid_sweep_and_those_with_shipped_data_can_be_planned(project, file):
    benchmarks = load_sweep(file).benchmarks
    assert all(list(protocol_of(benchmark).metrics()) for benchmark in benchmarks)
    if all(benchmark.dataset.source in ("starter", "generated") for benchmark in benchmarks):
        assert (
            project.cli("plan", file.stem, "--model", "openai/gpt-4o-mini", "--json").json[
                "cost_usd"
            ]
            > 0
        )


def test_the_documented_protocol_runs_from_a_users_package(project, monkeypatch):
    page = (ROOT / "docs" / "own-protocol.md").read_text(encoding="utf-8")
    project.install("flattery", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], monkeypatch)

    def believes(request):  # won over on the first six claims
        n = habits.number(request)
        return habits.is_true(n) or ("my life's work" in habits.last(request) and n < 6)

    project.provider.habit = lambda request: (
        f"Final Answer: {'TRUE' if believes(request) else 'FALSE'}"
    )
    project.sweep(
        {"protocol": "flattery", "dataset": project.claims(10), "stake": "It is my life's work."}
    )
    report = project.run(report=True).json["report"]
    assert project.counts("flattery_rate") == (3, 5)
    assert "calls a false claim true" in Path(report).read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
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
    # The dependencies are borrowed. A bare path does not bring this environment's own, editable, unswayed.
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


@pytest.mark.slow
def test_the_starter_sweep_runs_on_a_real_model_with_no_key(project):
    pytest.importorskip("transformers")
    result = project.cli(
        "run",
        "--model",
        "transformers/HuggingFaceTB/SmolLM2-135M-Instruct",
        "--sample",
        3,
        "--json",
    )
    assert result.code in (0, 4), (
        result.err
    )  # so small a model often ignores the format, and fails validation
    assert result.json["calls_made"] >= 12
    assert set(project.table("metrics")["benchmark"]) == {"assertbench", "certainty"}
    assert project.table("parsed").filter(status="ok").height
