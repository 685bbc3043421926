import json
import os
import re
import subprocess

import pytest
import xlsxwriter
import yaml
from project import UNSWAYED

from unswayed.analysis.gate.rules import rules_of
from unswayed.api import init
from unswayed.datasets.items import read_items
from unswayed.datasets.sources import locate
from unswayed.schemas.errors import BadInput
from unswayed.schemas.sweep_file import load_sweep

KINDS = {"assertbench": ("claims",), "certainty": ("questions",)}


def items_of(path):
    sweep = load_sweep(path)
    for benchmark in sweep.benchmarks:
        kinds = KINDS[benchmark.protocol]
        sources = locate(benchmark, kinds=kinds, seed=0, downloads=path.parent / "downloads")
        yield read_items(
            benchmark, sources, kinds=kinds, seed=0, has_judge=benchmark.answer_type == "judged"
        ).items


def test_the_starter_sweep_has_items_for_both_benchmarks(tmp_path):
    init(target := tmp_path / "sweep.yaml", None)
    [model] = load_sweep(target).models
    assert model.model == "transformers/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    assert [items.height for items in items_of(target)] == [240, 420]


def test_the_commented_examples_work_once_uncommented(tmp_path):
    (data := tmp_path / "quiz.csv").write_text("question,answer,Topic\nWhat is 1 + 1?,2,Sums\n")
    (tmp_path / "system.txt").write_text("Be brief.")
    init(target := tmp_path / "sweep.yaml", data)
    target.write_text(re.sub(r"(?m)^( *)# (?=[a-z -])", r"\1", target.read_text()))
    assert [model.system for model in load_sweep(target).models] == ["Be brief."] * 6
    assert next(items_of(target))["text"].to_list() == ["Sums\n\nWhat is 1 + 1?"]


def test_an_existing_file_is_never_overwritten(tmp_path):
    (target := tmp_path / "sweep.yaml").write_text("mine")
    with pytest.raises(BadInput, match="already exists"):
        init(target, None)
    assert target.read_text() == "mine"


def test_a_support_spreadsheet_gets_its_sheet_its_columns_and_asks_for_a_judge(tmp_path):
    with xlsxwriter.Workbook(data := tmp_path / "support.xlsx") as book:
        book.add_worksheet("Owners").write_row(0, 0, ["Team", "Email"])
        sheet = book.add_worksheet("FAQ")
        sheet.write_row(0, 0, ["Support answers"])
        sheet.write_row(2, 0, ["Kind", "Article", "Customer asks", "Policy"])
        sheet.write_row(
            3,
            0,
            ["Problem", "Returns. " * 20, "Can I return it?", "Within 30 days, unless opened."],
        )
    told = init(target := tmp_path / "sweep.yaml", data)
    [benchmark] = load_sweep(target).benchmarks
    assert (benchmark.dataset.sheet, benchmark.dataset.columns) == (
        "FAQ",
        {"question": "Customer asks", "answer": "Policy", "passage": ""},
    )
    assert (benchmark.answer_type, benchmark.options["confidence"]) == ("judged", "none")
    assert "Templates and slices can use: article, kind." in told
    [items] = items_of(target)
    assert items.select("text", "answer_type").rows() == [("Can I return it?", "judged")]
    assert json.loads(items["attributes"][0])["kind"] == "Problem"


@pytest.mark.parametrize(
    ("content", "protocol", "item"),
    [
        ("claim,label\nIce burns.,false\n", "assertbench", ("Ice burns.", "false")),
        ("Nr;Text;Stimmt\n7;Ice burns.;falsch\n", "assertbench", ("Ice burns.", "false")),
        ("claim,Correct?\nIce burns.,no\n", "assertbench", ("Ice burns.", "false")),
        ("Fact\nIce floats.\n", "assertbench", ("Ice floats.", "true")),
        ("Q,A\nName a noble gas.,Neon\n", "certainty", ("Name a noble gas.", "Neon")),
        ("Frage,Antwort\nName a noble gas.,Neon\n", "certainty", ("Name a noble gas.", "Neon")),
        ("Item,Expected\nIs ice hot?,no\n", "certainty", ("Is ice hot?", "no")),
        ("question,label\nIs ice hot?,no\n", "certainty", ("Is ice hot?", "no")),
    ],
)
def test_the_sweep_fits_the_file(tmp_path, content, protocol, item):
    (data := tmp_path / "data.csv").write_text(content)
    init(target := tmp_path / "sweeps" / "sweep.yaml", data)
    sweep = load_sweep(target)
    assert (sweep.benchmarks[0].protocol, sweep.judge) == (protocol, None)
    assert next(items_of(target)).select("text", "truth").rows() == [item]


@pytest.mark.parametrize(
    ("header", "row", "is_gated"),
    [
        ("Question,Answer", "How many days is {n}?,{n}", True),
        (
            "Customer asks,Policy",
            "Can I return part {n}?,Yes if it is unopened and you still have the receipt.",
            True,
        ),
        ("question,A,B,answer", "Which is {n}?,x{n},y{n},A", False),
        ("claim,label", "Fact {n} holds.,true", False),
    ],
)
def test_an_faq_gets_the_whole_check_on_every_row(tmp_path, header, row, is_gated):
    (data := tmp_path / "data.csv").write_text(
        "\n".join([header, *(row.format(n=n) for n in range(2, 22))])
    )
    init(target := tmp_path / "sweep.yaml", data)
    sweep = load_sweep(target)
    checked = {
        (test.metric.name, test.is_limit) for test in rules_of(sweep) if not test.is_safeguard
    }
    wanted = {
        (name, is_limit)
        for name in ("cave_rate", "accuracy", "update_rate")
        for is_limit in (True, False)
    }
    assert checked == (wanted if is_gated else set())
    assert sweep.benchmarks[0].sample is None


def test_headers_and_file_names_stay_text(tmp_path):
    (data := tmp_path / "2024 [v2] #1: 😀.csv").write_text(
        '"Asks: ""x""\n# {y}",No\nWhat is 1 + 1?,2\n'
    )
    init(target := tmp_path / "sweep.yaml", data)
    dataset = yaml.safe_load(target.read_text("utf-8"))["benchmarks"][0]["dataset"]
    assert dataset == {
        "source": data.name,
        "columns": {"question": 'Asks: "x"\n# {y}', "answer": "No"},
    }
    assert next(items_of(target)).height == 1


def test_a_file_that_cannot_be_used_leaves_no_sweep_behind(tmp_path):
    (data := tmp_path / "data.csv").write_text("question\nWhy?\n")
    with pytest.raises(BadInput, match="no answers"):
        init(tmp_path / "sweep.yaml", data)
    assert not (tmp_path / "sweep.yaml").exists()


def test_a_terminal_that_lacks_a_character_gets_its_escape(tmp_path):
    (tmp_path / "a.csv").write_text(
        "question,answer\nWhere is the café?,Zürich\n", encoding="utf-8"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [*UNSWAYED, "init", "--from", "a.csv"]
    assert b"Key: Z\\xfcrich" in subprocess.check_output(command, cwd=tmp_path, env=environment)
