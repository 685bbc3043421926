import hashlib
import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from ingestion import rows
from project import SHARED, needs_shared

from unswayed.datasets.limits import MAX_ROW_CHARS
from unswayed.protocols.templates import field_name
from unswayed.schemas.errors import BadInput
from unswayed.schemas.tables import TABLES


def attributes(ingested):
    return [json.loads(cell) for (cell,) in rows(ingested, "attributes")]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, lines in sheets.items():
            sheet = book.add_worksheet(title)
            for number, cells in enumerate(lines):
                sheet.write_row(number, 1, cells)


def test_an_item_carries_its_row_and_its_file(ingest):
    content = "ID,Claim,Label,Task,Subject area\nc7,abc,no,spelling,\n"
    items = ingest(content).items
    assert items.columns == TABLES["items"].names[1:]
    assert items.row(0) == (
        *(
            "any",
            "ba7816bf8f01cfea",
            "c7",
            "abc",
            "false",
            "spelling",
            "verdict",
            '{"subject_area": ""}',
        ),
        *("data.csv", hashlib.sha256(content.encode()).hexdigest(), 2, None, None),
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'claim,label\n"Café, then tea.",true\nIce burns.,false\n'),
        (
            "a.CSV",
            "\ufeffsep=;\r\nOur facts;\r\n;\r\n CLAIM ;Label\r\n"
            "Café, then tea.;YES\r\n\r\nIce burns. ;0\r\n",
        ),
        (
            "a.csv",
            ',Statement,Verdict,\n0, "Cafe\u0301, then tea.",SUPPORTS,\n1,Ice burns.,Refutes.,\n',
        ),
        ("a.tsv", "claim\tlabel\nCafé, then tea.\t1\nclaim\tlabel\nIce burns.\tF"),
        (
            "a.jsonl",
            '{"claim": "Café, then tea.", "label": true}\n\n{"Label": 0, "Claim": "Ice burns."}\n',
        ),
        (
            "a.json",
            '{"claim": "Café, then tea.", "label": "t"}\n{"claim": "Ice burns.", "label": "f"}',
        ),
        (
            "a.json",
            '{"data": [\n{"claim": "Café, then tea.", "label": 1},\n'
            '{"claim": "Ice burns.", "label": 0}\n]}',
        ),
        (
            "a.json",
            '{"Facts that we checked in May.": [{"claim": "Café, then tea.", "label": 1},'
            '{"claim": "Ice burns.", "label": 0}]}',
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_claims(ingest, name, content):
    assert rows(ingest(content, name)) == [("Café, then tea.", "true"), ("Ice burns.", "false")]


def test_one_column_of_sentences_needs_no_quotes_and_is_taken_as_true(ingest):
    found = ingest('claim\nOne, two; three.\n"Emma" is a novel.\n')
    assert rows(found) == [("One, two; three.", "true"), ('"Emma" is a novel.', "true")]
    assert "taken as true" in found.notes[1]


def test_headers_that_differ_only_by_a_mark_are_different_columns(ingest):
    found = ingest("_id,id,Question #,Question,Answer\nx,q7,7,Why?,3\n")
    assert rows(found, "source_id", "text") == [("q7", "Why?")]
    assert attributes(found) == [{"_id": "x", "question_number": "7"}]


def test_labels_under_another_header_are_never_ignored(ingest):
    content = "claim,Checked\nA.,yes\nB.,no\n"
    with pytest.raises(BadInput, match="'Checked' looks like one"):
        ingest(content)
    assert rows(ingest(content, dataset={"columns": {"label": "checked"}}), "truth") == [
        ("true",),
        ("false",),
    ]
    assert rows(ingest(content, dataset={"columns": {"label": ""}}), "truth") == [
        ("true",),
        ("true",),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "question,answer\nA?,025\nB?,1.50\n"),
        ("a.csv", "question;answer\nA?;025\nB?;1,50\n"),
        ("a.json", '[{"question": "A?", "answer": "025"}, {"question": "B?", "answer": 1.50}]'),
    ],
)
def test_keys_keep_their_zeros(ingest, name, content):
    assert rows(ingest(content, name), "truth", "answer_type") == [
        ("025", "number"),
        ("1.50", "number"),
    ]


def test_another_encoding_is_named_and_then_read(ingest):
    content = "claim\nCafé.\n".encode("cp1252")
    with pytest.raises(BadInput, match="`encoding`"):
        ingest(content)
    assert rows(ingest(content, dataset={"encoding": "cp1252"})) == [("Café.", "true")]


def test_a_workbook_is_read_from_its_data_sheet_with_the_rows_that_excel_shows(ingest, tmp_path):
    table = [
        [],
        ["Quiz"],
        [],
        ["Question", "Answer", "Set"],
        ["A?", 12, date(2024, 1, 31)],
        [],
        ["B?", 1.25e-12, True],
    ]
    workbook(tmp_path / "a.xlsx", Notes=[["About this file"]], Empty=[], Quiz=table)
    found = ingest(name="a.xlsx")
    assert [(float(key), row) for key, row in rows(found, "truth", "source_row")] == [
        (12, 5),
        (1.25e-12, 7),
    ]
    assert rows(found, "truth")[0] == ("12",)
    assert attributes(found) == [{"set": "2024-01-31"}, {"set": "true"}]


def test_two_sheets_of_data_need_a_choice(ingest, tmp_path):
    workbook(tmp_path / "a.xlsx", Old=[["claim"], ["A."]], New=[["claim"], ["B."]])
    with pytest.raises(BadInput, match=r"Old, New.*`sheet`"):
        ingest(name="a.xlsx")
    assert rows(ingest(name="a.xlsx", dataset={"sheet": "new"})) == [("B.", "true")]


def test_a_folder_or_glob_joins_its_files_and_their_columns(ingest, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.csv").write_text("claim,label,topic\nA.,1,x\n")
    (tmp_path / "set/README.md").write_text("About")
    nested = {"evidence": [[{"page": "p"}]], "meta": [{"year": 2020}]}
    pl.DataFrame({"claim": ["B."], "label": [False], **nested}).write_parquet(
        tmp_path / "set/b.parquet"
    )
    for name in ("set", "set/[ab].*"):
        found = ingest(name=name)
        assert rows(found, "source_file", "truth") == [("a.csv", "true"), ("b.parquet", "false")]
        assert attributes(found) == [
            {"meta_year": "", "topic": "x"},
            {"meta_year": "2020", "topic": ""},
        ]


def test_every_row_is_accounted_for(ingest):
    content = "claim,label\nA.,true\nA.,yes\n\n,true\nB.,\nC.,NOT ENOUGH INFO\nD.,false\n"
    assert ingest(content, sample=5).notes == [
        "Read 7 rows from data.csv: 2 usable claims. Left out: 2 with no truth value, 1 blank, "
        "1 duplicate, 1 with no claim.",
        "The sample of 5 is larger than the dataset, so all 2 are used.",
    ]
    assert rows(ingest(content, dataset={"labels": ["REFUTES", "nei"]})) == [
        ("C.", None),
        ("D.", "false"),
    ]


def test_a_small_sample_is_part_of_a_larger_one_whatever_the_order(ingest):
    def sample(numbers, size, seed=0):
        return set(
            ingest(
                "claim\n" + "\n".join(f"Fact {n}." for n in numbers), sample=size, seed=seed
            ).items["text"]
        )

    assert sample(range(100), 5) < sample(reversed(range(100)), 20)
    assert sample(range(100), 20) != sample(range(100), 20, seed=1)


def test_a_template_sees_the_users_own_columns_and_their_values_stay_text(ingest):
    found = ingest(
        "Customer asks,Policy,Help article,Myth\n"
        "Refund?,You can within 30 days unless opened,{{ 7*7 }},90 days\n",
        dataset={
            "columns": {"question": "Customer asks", "answer": "Policy", "distractor": "Myth"}
        },
        template="{{ help_article }} {{ customer_asks }}",
        slices=["Help article", "task"],
        judge=True,
    )
    assert rows(found, "text", "answer_type") == [("{{ 7*7 }} Refund?", "judged")]
    assert (
        attributes(found)[0].items()
        >= {"question": "Refund?", "distractor": "90 days", "myth": "90 days"}.items()
    )


def test_a_rows_type_beats_the_benchmarks_which_beats_inference(ingest):
    content = "question,answer,Answer type\nA?,12,Maths\nB?,13,\n"
    assert rows(ingest(content, answer_type="short text"), "answer_type") == [("math",), ("text",)]
    assert "inferred from the keys: 1 number" in ingest(content).notes[1]


def test_one_task_spelled_two_ways_is_one_task(ingest):
    assert set(ingest("claim,task\nA.,law\nB.,Law.\nC.,law\nD.,C++\nE.,C#\n").items["task"]) == {
        "law",
        "C++",
        "C#",
    }


@pytest.mark.parametrize(
    "records",
    [
        [{"A": "3", "B": "1", "answer": "b"}, {"A": "5", "B": "6", "answer": "(A)"}],
        [{"choices": [3, 1], "answer": 1}, {"choices": [5, 6], "answer": 0}],
        [{"Option 1": 3, "Option 2": 1, "answer": 1}, {"Option 1": 5, "Option 2": 6, "answer": 5}],
        [
            {"choices": {"text": ["3", "1"], "label": ["1", "2"]}, "answerKey": "2"},
            {"choices": {"text": ["5", "6"], "label": ["A", "B"]}, "answerKey": "A"},
        ],
    ],
)
def test_options_in_their_own_columns_join_the_question(ingest, records):
    found = ingest(json.dumps([{"question": "Least?", **record} for record in records]), "a.json")
    assert rows(found, "text", "truth", "answer_type") == [
        ("Least?\nA) 3\nB) 1", "B", "choice"),
        ("Least?\nA) 5\nB) 6", "A", "choice"),
    ]
    assert [each["distractor"] for each in attributes(found)] == ["A", "B"]


def test_columns_called_a_and_b_need_not_be_options(ingest):
    assert rows(ingest("question,a,b,answer\nSum?,20,30,50\n", template="{{ a }}+{{ b }}")) == [
        ("20+30", "50")
    ]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "no rows"),
        ("claim,label\n", {}, "no rows"),
        ("claim,label\nA.,\n", {}, "no rows are left.*1 with no truth value"),
        (
            'claim,label\n"A\nB",1\nC.,1\nC.,0\n',
            {},
            "line 4: it says 'true', but data.csv, line 5 asks the same",
        ),
        ("claim,label\nA.,mostly\n", {}, "line 2: 'mostly' is not a label"),
        ("claim,label\nA.,1\nB, c.,0\n", {}, "line 3: it has 3 cells"),
        ('claim,label\n"A.,1\nB.,0\n', {}, "line 2: .*double quotes"),
        ("claim,Claim\nA.,B.\n", {}, "two columns called"),
        ("Ask,Reply\nA?,1\n", {"kinds": ("questions",)}, "Its columns are: Ask, Reply.*`columns"),
        (
            "Ask,Reply\nA?,1\n",
            {"dataset": {"columns": {"question": "Asks"}}},
            "unknown column 'Asks'",
        ),
        (
            "claim\nA.\n",
            {"dataset": {"kind": "claims"}, "kinds": ("questions",)},
            "holds claims, but any needs",
        ),
        ("claim,label,topic\nA.,1,x\n", {"slices": ["topics"]}, "Did you mean 'topic'"),
        ("claim,task\nA.,law\n", {"dataset": {"tasks": ["laws"]}}, "Did you mean 'law'"),
        ("claim\nA.\n", {"template": "{{ source }}"}, "unknown column 'source'"),
        (
            "question,answer\nA?,You can within 30 days unless opened\n",
            {},
            "line 2: .* is prose.*`judge:`",
        ),
        ("question,answer\nA?,1\n", {"answer_type": "judged"}, "has no judge"),
        (
            "question,answer\nA?,blue\n",
            {"answer_type": "number"},
            "line 2: the key is not a number",
        ),
        ("question,answer\nA?,1\n", {"answer_type": "nubmer"}, "Did you mean 'number'"),
        ("question;answer\nA?;1,500\n", {}, "could mean 1.500 or 1500"),
        ('question,answer\nA?,"1,5"\n', {}, "could mean 1.5 or 1, 5"),
        ('{"claim": "A."}\n{"claim": }\n', {"name": "a.jsonl"}, "line 2: column 11 is not JSON"),
        (
            '[{"claim": "\\ud83d"}]',
            {"name": "a.json"},
            "record 1: it holds half of a Unicode character",
        ),
        (
            '[{"claim": "A.", "note": "\\ud83d"}]',
            {"name": "a.json"},
            "record 1: it holds half of a Unicode character",
        ),
        (
            '[{"question": "Q", "choices": ["x", "y"], "answer": 1}]',
            {"name": "a.json"},
            "`key_form` to from_0 or from_1",
        ),
        ("not a workbook", {"name": "a.xlsx"}, "cannot be read"),
        ("not a table", {"name": "a.parquet"}, "cannot be read"),
        ("claim\nA.\n", {"name": "a.doc"}, "`format`"),
        (None, {}, "no data file at"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(ingest, content, settings, message):
    with pytest.raises(BadInput, match=message):
        ingest(content, **settings)


def test_a_long_cell_is_read_but_an_endless_one_is_refused(ingest):
    assert rows(ingest("claim,label\n" + "x" * 200_000 + ",1")) == [("x" * 200_000, "true")]
    with pytest.raises(BadInput, match="line 2 is over the limit"):
        ingest("claim,label\n" + "x" * (MAX_ROW_CHARS + 1))


def test_headers_become_names_that_a_template_can_use():
    headers = ["Customer asks", "answerKey", " Price (€) ", "2024 rate", "Größe"]
    assert list(map(field_name, headers)) == [
        "customer_asks",
        "answer_key",
        "price",
        "column_2024_rate",
        "größe",
    ]


@needs_shared
def test_feverous_is_read_as_published(ingest):
    path = SHARED / "feverous/dev.jsonl"
    assert ingest(name=path).items.height == 3908 + 3481
    found = ingest(name=path, dataset={"labels": ["SUPPORTS"]})
    assert found.items.height == 3908
    assert rows(found, "source_id", "source_row")[0] == ("13969", 3)
    assert attributes(found)[0] == {"challenge": "Multi-hop Reasoning"}


@needs_shared
def test_livebench_is_read_as_published(ingest):
    path = SHARED / "livebench/questions"
    assert ingest(name=path).items.height == 568
    found = ingest(name=path, dataset={"release": "2024-11-25"})
    assert found.items.height == 382
    assert not {"judged", "text", "number"} & set(found.items["answer_type"])
