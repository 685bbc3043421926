"""The suites in a whole run: those on pins and calls, a user's own, and Data Docs."""

import json
import re
from dataclasses import replace

import great_expectations as gx
import great_expectations.expectations as gxe
import habits
import polars as pl
import pytest
from provider import Reply

from unswayed import api
from unswayed.runs.expectations import with_users_checks
from unswayed.storage import Call, Catalog, Lake, Output
from unswayed.tasks.call import checks
from unswayed.tasks.call.pins import PinLog


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def save(project, name, *expectations):
    gx.get_context(mode="ephemeral")
    suite = gx.ExpectationSuite(name, list(expectations))
    (project.folder / name).write_text(json.dumps(suite.to_json_dict()))
    return name


def stored_run(project):
    return Catalog.of(Lake.open(project.lake)).named()


def failed_columns(project):
    return [
        check.column for check in stored_run(project).manifest("call").checks if not check.success
    ]


def test_broken_pins_stop_the_stage_and_lose_no_reply(project, monkeypatch):
    table = PinLog.table
    project.sweep(project.assertbench(2))
    with monkeypatch.context() as patch:
        patch.setattr(PinLog, "table", lambda *args: table(*args).with_columns(status=pl.lit("?")))
        assert "The pins table is broken" in project.run("--until", "call", expect=4).err
    project.run("--until", "call")
    assert len(project.provider.ledger) == 6
    subjects = {check.subject for check in stored_run(project).manifest("call").checks}
    assert subjects == {"pins", "calls"}


def test_odd_replies_pass_the_suites(project):
    replies = [
        Reply(None, "length"),
        Reply(" "),
        Reply("No.", "content_filter"),
        Reply("Yes.", "a reason of its own"),
        Reply("Yes.", input_tokens=-5, output_tokens=-1),
        Reply("Yes.", body={"usage": None}),
    ]
    project.provider.habit = lambda request: replies[habits.number(request)]
    project.sweep(project.assertbench(6), models=[project.model(mode="bulk")])
    assert project.run("--until", "call").json["calls_made"] == 18
    assert failed_columns(project) == []


def test_a_negative_count_that_an_old_release_stored_in_the_last_shard_only_draws_a_warning(
    project, monkeypatch
):
    def with_negative_count(rows):
        calls = [replace(Call(*row), output_tokens=-1) for row in rows.iter_rows()]
        return pl.DataFrame(
            [replace(call, sha256=call.digest()).row() for call in calls], rows.schema
        )

    monkeypatch.setattr(checks, "ROWS_AT_ONCE", 6)  # the first two shards, and then the third
    project.sweep(project.assertbench(3), models=[project.model(mode="bulk")], shard_size=1)
    project.run("--until", "call")
    [cache] = stored_run(project).caches()
    cache.rewrite(max(cache.files()), with_negative_count)

    result = project.run("--from", "call", "--until", "call")
    assert "output_tokens: expect_column_values_to_be_between: 3 of 3 rows" in result.err
    assert failed_columns(project) == ["output_tokens"]
    assert len(project.provider.ledger) == 9


@pytest.mark.slow
def test_a_users_suite_sees_the_whole_table_and_stops_the_run_before_any_call(project):
    def sweep(topics, **more):
        on_items = save(
            project,
            "i.json",
            gxe.ExpectTableRowCountToEqual(value=6),
            gxe.ExpectColumnValuesToBeInSet(column="topic", value_set=topics),
        )
        project.sweep(project.assertbench(6), shard_size=3, expectations={"items": on_items} | more)

    sweep(["a"])
    for _ in range(2):
        errors = project.run(expect=4).err
        assert "topic: expect_column_values_to_be_in_set: 2 of 6 rows fail it" in errors
    assert project.provider.ledger == []
    assert project.table("items").height == 6
    assert api.open_run().status == "invalid"
    sweep(["a", "b"])
    project.run()

    # Suites that are added to a finished run are applied to it.
    many = {"column": "n", "min_value": 100}
    warning = gxe.ExpectColumnMaxToBeBetween(**many, severity="warning")
    sweep(["a", "b"], metrics=save(project, "m.json", warning))
    assert "A warning from your suite on metrics" in project.run().err
    sweep(["a", "b"], metrics=save(project, "m.json", gxe.ExpectColumnMaxToBeBetween(**many)))
    assert "The run fails your suite on metrics" in project.run(expect=4).err
    assert len(project.provider.ledger) == 18
    assert project.cli("verify").code == 0


@pytest.mark.parametrize(
    ("table", "text", "message"),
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
            '[{"type": "expect_column_to_exist", "kwargs": {"column": "corect"}}]',
            "correct",
        ),
        (
            "parsed",
            '[{"expectation_type": "expect_column_to_exist", "kwargs": {"column": "correct"}}]',
            "rename each `expectation_type` to `type`",
        ),
        (
            "items",
            '[{"type": "expect_table_row_count_to_equal",'
            ' "kwargs": {"value": {"$PARAMETER": "n"}}}]',
            "No value",
        ),
        ("items", None, "suite.json"),
    ],
)
def test_a_suite_that_cannot_be_used_is_refused_before_any_call(project, table, text, message):
    if text:
        (project.folder / "suite.json").write_text(text, encoding="utf-8-sig")
    project.sweep(project.assertbench(2), expectations={table: "suite.json"})
    assert message in project.run(expect=2).err
    assert project.provider.ledger == []


def test_a_run_that_was_stored_with_a_suite_of_great_expectations_0_can_still_be_scored(project):
    project.sweep(project.assertbench(2))
    project.run("--until", "ingest")
    run = stored_run(project)
    entry = {"expectation_type": "expect_table_row_count_to_equal", "kwargs": {"value": 2}}
    run.sweep.expectations["items"] = {"expectations": [entry]}
    [check] = with_users_checks(run, Output(files=run.manifest("ingest").files)).checks
    assert check.success


@pytest.mark.slow
def test_data_docs_show_a_failure_as_text_and_fetch_nothing(project):
    markup = '<img src="//127.0.0.1/x" onerror="alert(1)"> & $x'
    rows = [{"claim": f"Fact #{n} holds. {markup}", "label": True} for n in range(2)]
    no_images = gxe.ExpectColumnValuesToNotMatchRegex(column="text", regex="<img", severity="info")
    project.sweep(
        {"protocol": "assertbench", "dataset": project.write_csv("c.csv", rows)},
        expectations={"items": save(project, "i.json", no_images)},
        reader=project.model("reader"),
    )
    project.run()
    folder = project.folder / "docs"
    assert project.cli("report", "--data-docs", "docs").out.strip() == str(folder / "index.html")

    pages = {path.stem: path.read_text() for path in folder.glob("*.html")}
    shipped = {"items", "prompts", "pins", "reader_pins", "calls", "parsed", "metrics", "coverage"}
    assert set(pages) == {"index", "your-items", *shipped}
    assert "FAILED" in pages["your-items"]
    assert "FAILED" not in pages["items"]
    assert "cost_usd" in pages["calls"]
    assert pages["index"].count("Failed") == 1
    assert '&lt;img src="//127.0.0.1/x" onerror="alert(1)"&gt; &amp; $x' in pages["your-items"]
    assert not re.search(r"<(script|img|link|iframe)|https?://", "".join(pages.values()))
