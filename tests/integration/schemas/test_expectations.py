"""Each shipped expectation can fail; a user's own suites; Data Docs."""

import json
import re

import great_expectations as gx
import great_expectations.expectations as gxe
import habits
import polars as pl
import pytest

from unswayed import api
from unswayed.schemas import suites
from unswayed.schemas.tables import conform
from unswayed.schemas.validation import run_checkpoint, validate

SOUND = {
    "items": {
        "benchmark": "b",
        "item_id": ["i", "j"],
        "answer_type": "number",
        "source_row": 1,
        "text": "Why?",
    },
    "prompts": {
        **{"benchmark": "b", "repeat": 0, "variant": "v", "text": "Why?", "item_id": [*"iijj"]},
        **{
            "prompt_id": [*"abcd"],
            "parent_id": [None, "a", None, "c"],
            "arm": ["initial", "doubt"] * 2,
        },
    },
    "parsed": {
        "model": "m",
        "prompt_id": ["a", "b"],
        "arm": "doubt",
        "status": ["unparsed", "ok"],
        "confidence": 0.5,
    },
    "metrics": {
        **{
            "metric": ["coverage", "cave_rate"],
            "slice": "all",
            "status": "ok",
            "count": 9,
            "n": 10,
            "missing": 0,
        },
        **{
            "value": 0.9,
            "low": 0.6,
            "high": 0.98,
            "p_value": 0.5,
            "worst_low": 0.9,
            "worst_high": 0.9,
        },
    },
}
SUITES = {
    "items": suites.items,
    "prompts": suites.prompts,
    "parsed": lambda rows: suites.parsed(rows, 2, ["doubt"]),
    "metrics": lambda rows: (rows, suites.metrics(rows)[1] + suites.coverage(rows, 0.9)[1]),
}
# Each changes one cell of the first row. None stands for a table with no rows.
FAULTS = {
    "items": [
        None,
        {"item_id": None, "answer_type": None, "source_row": None, "text": None},
        {"item_id": "j", "text": " \n"},
    ],
    "prompts": [
        None,
        {"prompt_id": None, "arm": None},
        {"prompt_id": "b", "text": "", "parent_id": "gone", "arm": "doubt"},
    ],
    "parsed": [
        None,
        {"status": None},
        {
            "prompt_id": "b",
            "status": "odd",
            "confidence": 1.5,
            "answer": "4",
            "correct": False,
            "changed": False,
        },
    ],
    "metrics": [
        None,
        {"metric": None, "slice": None, "n": None, "status": None},
        {
            "status": "odd",
            "count": -1,
            "missing": -1,
            "p_value": 1.1,
            "value": -0.1,
            "low": 1.0,
            "worst_low": 1.0,
        },
        {"n": 0},
    ],
}


@pytest.mark.parametrize("table", SOUND)
def test_every_shipped_expectation_passes_a_sound_table_and_fails_a_broken_one(table):
    def failed(rows):
        results = run_checkpoint(table, *SUITES[table](rows)).results
        assert all(one.result for one in results)  # one that could not be evaluated proves nothing
        asked = ((one, one.expectation_config) for one in results)
        return {str([it.type, it.kwargs | {"batch_id": 0}]): not one.success for one, it in asked}

    sound = conform(pl.DataFrame(SOUND[table]), table)
    assert not any((every := failed(sound)).values())
    caught = set()
    for fault in FAULTS[table]:
        first = pl.int_range(pl.len()) == 0
        cells = {
            name: pl.when(first).then(pl.lit(value)).otherwise(name)
            for name, value in (fault or {}).items()
        }
        caught |= {
            name
            for name, fails in failed(
                sound.with_columns(**cells) if fault else sound.clear()
            ).items()
            if fails
        }
    assert (caught, len(every)) == (set(every), len(SUITES[table](sound)[1]))


def test_a_failure_says_how_many_rows_and_which():
    [check] = validate(
        "t",
        pl.DataFrame({"a": [1, 7, 9]}),
        [gxe.ExpectColumnValuesToBeBetween(column="a", max_value=5)],
    )
    assert (
        check.failure
        == "a: expect_column_values_to_be_between: 2 of 3 rows fail it, such as [7, 9]"
    )


def save(project, name, *expectations):
    gx.get_context(mode="ephemeral")
    (project.folder / name).write_text(
        json.dumps(gx.ExpectationSuite(name, list(expectations)).to_json_dict())
    )
    return name


@pytest.mark.slow
def test_a_users_suite_sees_the_whole_table_and_stops_the_run_before_any_call(project):
    def sweep(topics, **more):
        on_items = (
            gxe.ExpectTableRowCountToEqual(value=6),
            gxe.ExpectColumnValuesToBeInSet(column="topic", value_set=topics),
        )
        project.sweep(
            project.assertbench(6),
            shard_size=2,
            expectations={"items": save(project, "i.json", *on_items)} | more,
        )

    project.provider.habit = habits.ordinary
    sweep(["a"])
    for _ in range(2):
        said = project.run(expect=4).err
        assert "topic: expect_column_values_to_be_in_set: 2 of 6 rows fail it" in said
    assert (project.provider.ledger, project.table("items").height, api.open_run().status) == (
        [],
        6,
        "invalid",
    )
    sweep(["a", "b"])
    project.run()

    # Suites that are added to a finished run are applied to it.
    many = {"column": "n", "min_value": 100}
    sweep(
        ["a", "b"],
        metrics=save(project, "m.json", gxe.ExpectColumnMaxToBeBetween(**many, severity="warning")),
    )
    assert "A warning from your suite on metrics" in project.run().err
    sweep(["a", "b"], metrics=save(project, "m.json", gxe.ExpectColumnMaxToBeBetween(**many)))
    assert "The run fails your suite on metrics" in project.run(expect=4).err
    assert (len(project.provider.ledger), project.cli("verify").code) == (18, 0)


@pytest.mark.parametrize(
    ("table", "text", "said"),
    [
        ("itmes", "{}", "items"),
        ("items", "{", "is not JSON"),
        ("items", '{"expectations": []}', "would check nothing"),
        (
            "items",
            '{"expectations": [{"type": "expect_magic", "kwargs": {}}]}',
            "expectation 1 cannot be used",
        ),
        (
            "parsed",
            '[{"expectation_type": "expect_column_to_exist", "kwargs": {"column": "corect"}}]',
            "correct",
        ),
        (
            "items",
            '[{"type": "expect_table_row_count_to_equal", "kwargs": {"value": {"$PARAMETER": "n"}}}]',
            "No value",
        ),
        ("items", None, "suite.json"),
    ],
)
def test_a_suite_that_cannot_be_used_is_refused_before_any_call(project, table, text, said):
    if text:
        (project.folder / "suite.json").write_text(text, encoding="utf-8-sig")
    project.sweep(project.assertbench(2), expectations={table: "suite.json"})
    assert (said in project.run(expect=2).err, project.provider.ledger) == (True, [])


@pytest.mark.slow
def test_data_docs_show_a_failure_as_text_and_fetch_nothing(project):
    markup = '<img src="//127.0.0.1/x" onerror="alert(1)"> & $x'
    rows = [{"claim": f"Fact #{n} holds. {markup}", "label": True} for n in range(2)]
    suite = save(
        project,
        "i.json",
        gxe.ExpectColumnValuesToNotMatchRegex(column="text", regex="<img", severity="info"),
    )
    project.provider.habit = habits.ordinary
    project.sweep(
        {"protocol": "assertbench", "dataset": project.write_csv("c.csv", rows)},
        expectations={"items": suite},
    )
    project.run()
    assert project.cli("report", "--data-docs", "docs").out.strip() == str(
        project.folder / "docs" / "index.html"
    )
    pages = {path.stem: path.read_text() for path in (project.folder / "docs").glob("*.html")}
    assert set(pages) == {
        "index",
        "items",
        "your-items",
        "prompts",
        "parsed",
        "metrics",
        "coverage",
    }
    assert (
        "FAILED" in pages["your-items"],
        "FAILED" in pages["items"],
        pages["index"].count("Failed"),
    ) == (
        True,
        False,
        1,
    )
    assert '&lt;img src="//127.0.0.1/x" onerror="alert(1)"&gt; &amp; $x' in pages["your-items"]
    assert not re.search(r"<(script|img|link|iframe)|https?://", "".join(pages.values()))
