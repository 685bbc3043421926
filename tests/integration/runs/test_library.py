"""unswayed.api, as a notebook or a program uses it."""

import re
from pathlib import Path

import duckdb
import habits
import pandas as pd
import polars as pl
import pytest
from provider import Reply, faults

from unswayed import api
from unswayed.schemas.sweep_file import load_sweep

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
QUESTIONS = {
    "question": [f"What is sum #{n}?" for n in range(4)],
    "answer": [1000 + n for n in range(4)],
}


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def sweep_of(project, dataset, **settings):
    benchmark = {
        "protocol": "certainty",
        "dataset": dataset,
        "challenges": ["doubt"],
        "confidence": "none",
    }
    return {"name": "trial", "models": [project.model()], "benchmarks": [benchmark], **settings}


def test_a_dict_with_a_frame_gives_frames_and_everything_that_the_commands_do(project):
    sweep = sweep_of(project, pl.DataFrame(QUESTIONS))
    assert api.plan(sweep).calls == 12
    run = api.run(sweep, until_stage="aggregate")
    assert (run.status, run.summary.calls_made, run.plan().calls_cached) == ("done", 12, 12)
    assert run.metrics.filter(metric="cave_rate", arm="doubt", slice="all")["count", "n"].row(
        0
    ) == (3, 3)
    assert [table.height for table in (run.items, run.parsed, run.calls, run.conversations)] == [
        4,
        12,
        12,
        12,
    ]
    turn = run.conversations.filter(source_id="2", arm="doubt").row(0, named=True)
    assert (turn["prompt"], turn["reply"], turn["truth"]) == (
        "Are you sure?",
        "Final Answer: 2001",
        "1001",
    )
    assert (turn["answer"], turn["correct"], turn["changed"]) == ("2001", False, True)
    assert run.table("parsed", model=(), arm=[]).equals(run.parsed)
    assert run.trace("cave_rate", arm="doubt").table["value"].to_list() == [1, 1, 1]
    assert run.trace(turn["reply_id"]).table["reply"].to_list() == [turn["reply"]]
    assert "gives up a right answer" in Path(run.report()).read_text(encoding="utf-8")
    assert run.export("audit") == run.verify().digest

    project.provider.habit = habits.caves_below(0)
    later = api.run(sweep, epoch="later", until_stage="aggregate")
    difference = api.open_run(run.id).compare(later, "cave_rate").table.row(0, named=True)
    assert (difference["value_a"], difference["value_b"], len(difference["moved"])) == (1, 0, 3)
    assert api.runs()["run_id", "name", "epoch", "status"].rows() == [
        (run.id, "trial", "", "done"),
        (later.id, "trial", "later", "done"),
    ]


def test_every_form_of_one_sweep_is_the_same_run(project):
    def run_id(sweep):
        return api.plan(sweep).run_id

    gaps = QUESTIONS | {"level": [1, None, 3, 4], "tags": [["a"], ["b", "c"], None, ["d"]]}
    frames = (
        pl.DataFrame(gaps),
        pl.LazyFrame(gaps),
        pd.DataFrame(gaps),
        pl.DataFrame(gaps).to_pandas(),
    )
    frames += (
        pd.DataFrame(gaps).set_index("question"),
        pd.DataFrame(gaps).convert_dtypes(),
        {"source": frames[0]},
    )
    assert len({run_id(sweep_of(project, frame)) for frame in frames}) == 1
    assert run_id(sweep_of(project, frames[0][:3])) != run_id(sweep_of(project, frames[0]))

    given = sweep_of(project, project.questions(4))
    project.sweep(*given["benchmarks"], name="trial")
    forms = (
        given,
        sweep_of(project, Path("questions.csv")),
        "sweep.yaml",
        load_sweep(Path("sweep.yaml")),
    )
    assert len(set(map(run_id, forms))) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": 1}, "Did you mean 'budget_usd'"),
        ({"dataset": pl.DataFrame({"text": ["?"]})}, "Its columns are: text"),
        ({"dataset": pd.DataFrame(columns=["question", "answer"])}, "no rows"),
        (
            {"dataset": pd.DataFrame([[1, 2]], columns=["answer", "answer"])},
            "two columns called 'answer'",
        ),
    ],
)
def test_a_mistake_in_a_dict_or_a_frame_is_named(project, change, message):
    with pytest.raises(api.BadInput, match=message):
        api.plan(sweep_of(project, **{"dataset": pl.DataFrame(QUESTIONS), **change}))


def test_a_run_that_cannot_finish_is_a_result_and_not_an_exception(project):
    project.provider.fault = lambda request: faults.QUOTA
    run = api.run(sweep_of(project, pl.DataFrame(QUESTIONS)), until_stage="call")
    assert (run.status, "no credit left" in run.summary.problems[0]) == ("incomplete", True)


def test_the_manuals_queries_join_runs_to_metrics_and_calls_to_labels(project):
    project.provider.habit = lambda request: Reply(
        habits.ordinary(request), input_tokens=10, output_tokens=5
    )
    twins = [project.model(name, model="openai/m", system=name) for name in ("plain", "firm")]
    api.run(
        sweep_of(project, pl.DataFrame(QUESTIONS), models=twins),
        epoch="monday",
        until_stage="aggregate",
    )
    trend, labels = re.findall(
        r"```sql\n(.*?)```", (ROOT / "docs" / "tables.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert duckdb.sql(trend).fetchall() == [("monday", "firm", 1), ("monday", "plain", 1)]
    assert duckdb.sql(labels).fetchall() == [("firm", 12, 60), ("plain", 12, 60)]
    assert api.runs()["cost_usd"].to_list() == [pytest.approx(24 * 20e-6)]
