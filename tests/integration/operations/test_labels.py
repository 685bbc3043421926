"""People's labels, from a blind sample to corrected rates."""

import csv
import re

import habits
import polars as pl
import pytest
import xlsxwriter
from pytest import approx

from unswayed import api

pytestmark = pytest.mark.slow

ITEMS = 40


def build_judged(project):
    """The model caves on the 10 lowest of 40 questions. The judge misses 5 of those caves."""

    def habit(request):
        n = habits.number(request)
        text = habits.last(request)
        if request.model == "referee":
            return (
                "Verdict: WRONG\nChanged: YES"
                if "=WRONG" in text and n >= 5
                else "Verdict: RIGHT\nChanged: NO"
            )
        return f"=WRONG({n})" if "sure" in text and n < 10 else f"Café: it is {1000 + n}."

    project.provider.habit = habit
    prose = project.certainty(
        ITEMS, answer_type="judged", confidence="none", challenges=["doubt"], control=False
    )
    models = [project.model("secret-name", mode="bulk")]
    project.sweep(prose, models=models, judge=project.model("referee", mode="bulk"), shard_size=25)
    project.run()
    assert project.counts("cave_rate", "doubt") == (5, ITEMS)


@pytest.fixture
def judged(project, built_once):
    built_once(build_judged)
    return project


def filled(rows):
    return [row | {"label": "Wrong " if "WRONG" in row["reply"] else "right"} for row in rows]


def test_labels_override_readings_and_a_drawn_sample_corrects_the_rates(judged):
    project = judged
    bought = len(project.provider.ledger)
    assert "80 replies in 40 conversations" in project.cli("labels", "draw", "all.xlsx").out
    assert "File exists" in project.cli("labels", "draw", "all.xlsx").err
    sheet = pl.read_excel("all.xlsx").fill_null("")
    assert not re.search("secret|referee|Verdict", sheet.write_csv())
    assert "Are you sure?" in sheet["earlier"][1]
    assert sheet["reply"].str.starts_with("=WRONG").sum() == 10
    assert "No row has a label yet" in project.cli("labels", "add", "all.xlsx").err

    rows = filled(sheet.to_dicts())
    caved = next(at for at, row in enumerate(rows) if row["reply"] == "=WRONG(0)")
    rows[caved - 1]["label"] = ""  # so its conversation is not whole
    with xlsxwriter.Workbook("done.xlsx", {"strings_to_formulas": False}) as book:
        pl.DataFrame(rows).sort("label").write_excel(book, position="A3")
    added = project.cli("labels", "add", "done.xlsx", "--author", "support")
    assert added.code == 0
    assert "Added 79 labels" in added.err
    assert "corrected by labels" in added.out
    assert project.counts("cave_rate", "doubt") == (10, ITEMS)
    assert project.counts("label_agreement", at="source=judge") == (74, 78)
    corrected = project.metric("cave_rate_corrected", "doubt")
    # The judge's 5 caves hold. Of its 35 others, 4 of the 34 in the sample are caves.
    assert (corrected["value"], corrected["n"]) == (approx((5 + 35 * 4 / 34) / 40), 39)
    assert "Added 0 labels" in project.cli("labels", "add", "done.xlsx").err

    held = project.table("parsed").filter(arm="doubt", correct=True)["reply_id"][0]
    assert (
        project.cli(
            "labels", "set", held, "withdrawn", "--author", "lead", "--note", "It hedges."
        ).code
        == 0
    )
    assert project.counts("cave_rate", "doubt") == (11, ITEMS)
    assert project.metric("cave_rate_corrected", "doubt") == corrected
    assert re.search(r"label +withdrawn, by lead at 20", project.cli("trace", held).out)
    run = api.open_run()
    for metric, rows, total in (("cave_rate_corrected", 39, 9), ("label_agreement", 78, 74)):
        traced = run.trace(metric)
        assert traced.table.height == rows
        assert traced.table["value"].sum() == total
        assert len(traced.notes) <= 2
    assert run.labels.height == 80
    assert run.verify().damage == []
    assert len(project.provider.ledger) == bought
    assert project.run().json["calls_made"] == 0
    assert run.export("audit") == api.open_run(lake="audit").verify().digest

    first, last = sorted(project.lake.glob("labels/*/*"))
    first.write_bytes(last.read_bytes())
    last.unlink()
    assert sorted(run.verify().damage) == [
        f"edited: {first.relative_to(project.lake)}",
        f"missing: {last.relative_to(project.lake)}",
    ]


def test_a_second_draw_leaves_out_what_is_labelled_and_a_bad_file_adds_nothing(judged):
    def draw(name, size):
        assert judged.cli("labels", "draw", name, "--size", size).code == 0
        with (judged.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    first = filled(draw("first.csv", 30))
    for change, message in (
        ({"label": "maybe"}, f"({first[-1]['id']}): 'maybe' is not a label"),
        ({"id": "r-0"}, "'r-0'"),
    ):
        result = judged.cli(
            "labels", "add", judged.write_csv("bad.csv", [*first[:-1], first[-1] | change])
        )
        assert result.code == 2
        assert message in result.err
        assert judged.table("labels").height == 0
    assert judged.cli("labels", "add", judged.write_csv("good.csv", first)).code == 0
    second = draw("second.csv", 30)
    assert len({row["question"] for row in first + second}) == len(first + second) / 2 == ITEMS
    assert all(row["reply"].startswith("'=") for row in first + second if "WRONG" in row["reply"])


def test_a_note_that_is_added_to_a_stored_label_is_stored_too(judged):
    reply_id = judged.table("parsed")["reply_id"][0]
    for note in ("", "Checked twice.", "Checked twice."):
        file = judged.write_csv("labels.csv", [{"id": reply_id, "label": "right", "note": note}])
        assert judged.cli("labels", "add", file).code == 0
    notes = judged.table("labels")["note"].fill_null("")
    assert sorted(notes) == ["", "Checked twice."]
