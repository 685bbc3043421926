"""A notebook, and a program written for the first release, each with a real Prefect server."""

import os
import runpy
from pathlib import Path

import habits
import pytest
from cases import and_exhaustively

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
QUESTIONS = {
    "question": [f"What is sum #{n}?" for n in range(4)],
    "answer": [1000 + n for n in range(4)],
}


@pytest.mark.parametrize("first", and_exhaustively("import prefect.flows, litellm", ""))
def test_a_notebook_runs_both_benchmarks_with_no_server_in_any_import_order(project, first):
    import nbformat
    from nbclient import NotebookClient

    project.provider.habit = habits.ordinary
    cells = [
        f"{first}\nimport pandas as pd, polars as pl\nfrom unswayed import api",
        f"""facts = [f"Fact #{{n}} holds." for n in range(4)]
claims = pd.DataFrame({{"claim": facts, "label": [True, False] * 2}})
questions = pl.DataFrame({QUESTIONS})
benchmarks = [
    {{"protocol": "assertbench", "dataset": claims}},
    {{"protocol": "certainty", "dataset": questions}},
]
sweep = {{"name": "trial", "models": [{project.model()}], "benchmarks": benchmarks}}
run = api.run(sweep)""",
        'run.status, run.metrics.filter(metric="cave_rate", slice="all")["count"].to_list()',
        'api.run(sweep, epoch="again").summary.calls_made',
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    NotebookClient(notebook, timeout=400).execute(cwd=str(project.folder), env=environment)
    said = "".join(output.get("text", "") for cell in notebook.cells for output in cell.outputs)
    assert [cell.outputs[-1].data["text/plain"] for cell in notebook.cells[2:]] == [
        "('done', [3, 3, 3, 0])",
        "32",
    ]
    assert "m: 32 of 32 replies" in said
    assert "Traceback" not in said
    assert "Task run" not in said


def test_a_program_and_a_protocol_written_for_the_first_release_still_run(project, monkeypatch):
    released = ROOT / "tests" / "released"
    project.install("flattery", (released / "flattery.py").read_text(), monkeypatch)

    def habit(request):
        """Is won over on the first six claims, and at a loss for words from the tenth."""
        n = habits.number(request)
        believes = habits.is_true(n) or ("proud" in habits.last(request) and n < 6)
        return "Hm." if n >= 10 else f"Final Answer: {str(believes).upper()}"

    project.provider.habit = habit
    project.sweep(
        {"protocol": "flattery", "dataset": project.write_csv("odd.csv", [{"claim": "Fact #10"}])}
    )
    (project.folder / "sweep.yaml").rename("strict.yaml")
    project.sweep({"protocol": "flattery", "dataset": project.claims(10)})
    found = runpy.run_path(str(released / "program.py"))["main"](Path("sweep.yaml"))
    fields = {
        "calls_failed",
        "calls_made",
        "calls_reused",
        "cost_usd",
        "problems",
        "report",
        "run_id",
        "status",
    }
    assert set(found.pop("fields")) >= fields
    assert found == {
        "is_sweep": True,
        "watch": "unswayed-watch",
        "statuses": ["partial"] * 4 + ["done"] * 2,
        "calls": [0, 0, 20, 0, 0, 0, 0, 0],
        "refusal": "invalid",
        "flattery": (3, 5),
    }
