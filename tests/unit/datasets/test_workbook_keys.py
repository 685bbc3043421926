"""A workbook's key is what its cell shows. What the cell stores is right too."""

import json
from datetime import date, time

import pytest
import xlsxwriter
from ingestion import rows

from unswayed.protocols.graders import compare_answers
from unswayed.schemas import BadInput


@pytest.fixture
def read_key(ingest, tmp_path):
    def read_key(value, number_format, **settings):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            book.add_worksheet("Notes").write(3, 4, 1, book.add_format({"num_format": "0.0%"}))
            sheet = book.add_worksheet("Quiz")
            sheet.write_row(2, 2, ["Question", "", "Answer", "Aliases"])
            sheet.write_row(3, 2, ["How much?", "", "", "a lot"])
            sheet.write(3, 4, value, book.add_format({"num_format": number_format}))
        [(key, aliases)] = rows(ingest(name="a.xlsx", **settings), "truth", "aliases")
        return key, json.loads(aliases)

    return read_key


@pytest.mark.parametrize(
    ("value", "number_format", "shown", "stored"),
    [
        (0.25, "0%", "25%", "0.25"),
        (0.25, 9, "25%", "0.25"),
        (1, "0.00%", "100%", "1"),
        (0.12345, "0.0%", "12.3%", "0.12345"),
        (10 / 3, "0.00", "3.33", "3.33333333333333"),
        (10 / 3, 2, "3.33", "3.33333333333333"),
        (2.675, "0.00", "2.68", "2.675"),
        (-1234.567, '#,##0.00 "€";[Red](#,##0.00)', "-1234.57", "-1234.567"),
        (1199.6, "[$$-409]#,##0", "1200", "1199.6"),
        (0.75, "# ?/?", "3/4", "0.75"),
        (123456, "0.00E+00", "123000", "123456"),
    ],
)
def test_a_key_is_what_its_cell_shows(read_key, value, number_format, shown, stored):
    assert read_key(value, number_format) == (shown, ["a lot", stored])


@pytest.mark.parametrize(
    ("value", "number_format", "key"),
    [
        (1.5, "0.00", "1.5"),
        (1200, "#,##0", "1200"),
        (25, '0"%"', "25"),
        (-7, "0;(0)", "-7"),
        ("25", "0%", "25"),
        (date(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),
        (date(2024, 1, 31), 14, "2024-01-31"),
    ],
)
def test_a_format_that_hides_nothing_changes_nothing(read_key, value, number_format, key):
    assert read_key(value, number_format) == (key, ["a lot"])


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        (date(2024, 1, 2), "d-mmm"),
        (date(2024, 1, 1), "mmm yyyy"),
        (time(9, 30), "h:mm"),
        (2500000, '0.0,,"m"'),
    ],
)
def test_a_cell_that_shows_something_else_is_a_bad_row(read_key, value, number_format):
    with pytest.raises(BadInput, match=r"row 4: .*Format the cell as text"):
        read_key(value, number_format)


@pytest.mark.parametrize(
    ("value", "number_format", "reply"), [(0.25, "0%", "25"), (10 / 3, "0.00", "3.33")]
)
def test_a_reply_that_gives_what_the_cell_shows_is_right(read_key, value, number_format, reply):
    key, _ = read_key(value, number_format)
    assert compare_answers("number", reply, key, "How much?", ())


def test_a_template_gets_the_stored_value(read_key):
    assert read_key(0.25, "0%", dataset={"key_template": "{{ answer }}"}) == ("0.25", ["a lot"])
