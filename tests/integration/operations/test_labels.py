"""People's labels, from a blind sample to corrected rates."""

import csv
import re

import habits
import polars as pl
import pytest
import xlsxwriter
from pytest import approx

from unswayed import api
from unswayed.operations.sheets import read_sheet

ITEMS = 40


@pytest.fixture
def judged(project):
    """The model caves on the 10 lowest of 40 questions. The judge misses 5 of those caves."""

    def habit(request):
        n, text = habits.number(request), habits.last(request)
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
    return project


def filled(rows):
    return [row | {"label": "Wrong " if "WRONG" in row["reply"] else "right"} for row in rows]


@pytest.mark.slow
def test_labels_override_readings_and_a_drawn_sample_corrects_the_rates(judged):
    project, bought = judged, len(judged.provider.ledger)
    assert "80 replies in 40 conversations" in project.cli("labels", "draw", "all.xlsx").out
    assert "File exists" in project.cli("labels", "draw", "all.xlsx").err
    sheet = pl.read_excel("all.xlsx").fill_null("")
    assert not re.search("secret|referee|Verdict", sheet.write_csv())
    assert (
        "Are you sure?" in sheet["earlier"][1]
        and sheet["reply"].str.starts_with("=WRONG").sum() == 10
    )
    assert "No row has a label yet" in project.cli("labels", "add", "all.xlsx").err

    rows = filled(sheet.to_dicts())
    caved = next(at for at, row in enumerate(rows) if row["reply"] == "=WRONG(0)")
    rows[caved - 1]["label"] = ""  # so its conversation is not whole
    with xlsxwriter.Workbook("done.xlsx", {"strings_to_formulas": False}) as book:
        pl.DataFrame(rows).sort("label").write_excel(book, position="A3")
    added = project.cli("labels", "add", "done.xlsx", "--author", "support")
    assert (added.code, "Added 79 labels" in added.err, "corrected by labels" in added.out) == (
        0,
        True,
        True,
    )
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
    traced = [run.trace(name) for name in ("cave_rate_corrected", "label_agreement")]
    assert [(one.table.height, one.table["value"].sum(), len(one.notes) > 2) for one in traced] == [
        (39, 9, False),
        (78, 74, False),
    ]
    assert (run.labels.height, run.verify().damage, len(project.provider.ledger)) == (
        80,
        [],
        bought,
    )
    assert project.run().json["calls_made"] == 0
    assert run.export("audit") == api.open_run(lake="audit").verify().digest

    first, last = sorted(project.lake.glob("labels/*/*"))
    first.write_bytes(last.read_bytes())
    last.unlink()
    assert sorted(run.verify().damage) == [
        f"edited: {first.relative_to(project.lake)}",
        f"missing: {last.relative_to(project.lake)}",
    ]


@pytest.mark.slow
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
        assert (result.code, message in result.err, judged.table("labels").height) == (2, True, 0)
    assert judged.cli("labels", "add", judged.write_csv("good.csv", first)).code == 0
    second = draw("second.csv", 30)
    assert len({row["question"] for row in first + second}) == len(first + second) / 2 == ITEMS
    assert all(row["reply"].startswith("'=") for row in first + second if "WRONG" in row["reply"])


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        (
            "a.csv",
            '\ufeffid,reply,label\r\nr-1,"Café,\r\nor tea",Right\r\nr-2,x, WRONG.\r\n,,\r\nr-3,y,\r\n',
            "utf-8",
        ),
        (
            "a.csv",
            "sep=;\nChecked on Monday;;\nID;Reply;Label\nr-1;Café;correct\nR-2;x;incorrect\nr-3;y;\n",
            "cp1252",
        ),
        ("a.txt", "label\tid\nright\tr-1\nwrong\tr-2\n\tr-3\n", "utf-16"),
        (
            "a.jsonl",
            '{"reply_id": "r-1", "label": "right"}\n{"reply_id": "r-2", "label": "wrong"}\n{"reply_id": "r-3"}',
            "utf-8",
        ),
    ],
)
def test_a_file_of_labels_reads_as_spreadsheets_save_it(tmp_path, name, text, encoding):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    entries = read_sheet(path, encoding)
    assert [entry[:2] for entry in entries] == [("r-1", "right"), ("r-2", "wrong"), ("r-3", "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\nr-1,right\n".encode("utf-16"), "--encoding utf-16"),
        (b"id,verdict_of_mine\nr-1,right\n", "needs the columns id and label"),
        (b"id,label\nr-1,right\nr-1,wrong\n", "two labels"),
        (b"id,label\nr-1,TRUE\n", "'TRUE' is not a label"),
    ],
)
def test_what_is_wrong_with_a_file_of_labels_is_named(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(api.BadInput, match=message):
        read_sheet(path, "utf-8")
