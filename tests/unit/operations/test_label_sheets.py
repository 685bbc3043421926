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
