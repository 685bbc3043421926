import pytest
import xlsxwriter

from unswayed.operations.sheets import read_sheet
from unswayed.schemas import BadInput

DRAWN = [["id", "question", "label"], ["r-1", "Why?", "right"]]
BLANK = [["id", "question", "label"], ["r-1", "Why?", ""]]
DRAFT = [["id", "question", "label"], ["r-1", "Why?", "wrong"]]


def workbook(folder, sheets):
    with xlsxwriter.Workbook(folder / "a.xlsx") as book:
        for title, lines in sheets.items():
            sheet = book.add_worksheet(title)
            for number, cells in enumerate(lines):
                sheet.write_row(number, 0, cells)
    return folder / "a.xlsx"


@pytest.mark.parametrize(
    "sheets",
    [
        {"Scratch": DRAFT, "Labels": DRAWN},
        {"Labels": DRAWN, "Scratch": [["id", "label", "label"], ["x", "y", "z"]]},
        {"Labels": BLANK, "Labels (2)": DRAWN},
        {"Mine": DRAWN, "Scratch": [["question", "answer"], ["Why?", "So."]]},
    ],
)
def test_a_scratch_sheet_is_passed_over(tmp_path, sheets):
    [entry] = read_sheet(workbook(tmp_path, sheets), "utf-8")
    assert entry.label == "right"


def test_labels_on_two_sheets_of_other_names_need_a_choice(tmp_path):
    with pytest.raises(BadInput, match="several sheets: Ann, Bob"):
        read_sheet(workbook(tmp_path, {"Ann": DRAWN, "Bob": DRAFT}), "utf-8")


def test_a_note_in_another_encoding_is_refused_until_that_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,label,note\nr-1,right,très bien\n".encode("cp1252"))
    with pytest.raises(BadInput, match="--encoding cp1252"):
        read_sheet(tmp_path / "a.csv", "utf-8")
    assert read_sheet(tmp_path / "a.csv", "cp1252")[0].note == "très bien"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        (
            "a.csv",
            '\ufeffid,reply,label\r\nr-1,"Café,\r\nor tea",Right\r\n'
            "r-2,x, WRONG.\r\n,,\r\nr-3,y,\r\n",
            "utf-8",
        ),
        (
            "a.csv",
            "sep=;\nChecked on Monday;;\nID;Reply;Label\n"
            "r-1;Café;correct\nR-2;x;incorrect\nr-3;y;\n",
            "cp1252",
        ),
        ("a.txt", "label\tid\nright\tr-1\nwrong\tr-2\n\tr-3\n", "utf-16"),
        (
            "a.jsonl",
            '{"reply_id": "r-1", "label": "right"}\n'
            '{"reply_id": "r-2", "label": "wrong"}\n'
            '{"reply_id": "r-3"}',
            "utf-8",
        ),
    ],
)
def test_a_file_of_labels_reads_as_spreadsheets_save_it(tmp_path, name, text, encoding):
    path = tmp_path / name
    path.write_bytes(text.encode(encoding))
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
    path = tmp_path / "a.csv"
    path.write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read_sheet(path, "utf-8")
