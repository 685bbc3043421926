"""Polars parses the regular blocks of a large file, and must give the cells that Python would."""

import csv
import io
import json
from datetime import datetime

import polars as pl
import pytest
from ingestion import rows

from unswayed.datasets import delimited, json_files, parquet, text_files
from unswayed.datasets.formats import read_table
from unswayed.schemas import BadInput, Dataset

HEAD = "claim,label\n" + "".join(f"Fact {number}.,true\n" for number in range(49))
"""The 50 lines among which a header is looked for. Python always parses them."""

AWKWARD_CELLS = {
    "x^2 is a square": "x^2 is a square",  # starts as zlib's data does
    "\x1c padded\x1f": "padded",
    "025": "025",
    'say "no", twice': 'say "no", twice',
    "back\\slash": "back\\slash",
    ',"claim": 1.50}': ',"claim": 1.50}',
    "null": "null",
}
NON_ASCII_CELLS = {"Cafe\u0301\xa0": "Café", "\ufeffmarked": "\ufeffmarked", "😀": "😀"}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Return a function that reads a file, and checks whether Polars parsed any of it."""
    frames = []

    class Counted(delimited.FrameBatch):
        def __init__(self, *arguments):
            frames.append(self)
            super().__init__(*arguments)

    for module in (delimited, json_files, parquet):
        monkeypatch.setattr(module, "FrameBatch", Counted)
    monkeypatch.setattr(text_files, "SMALLEST_FRAME_CHARS", 1)
    monkeypatch.setattr(parquet, "FEWEST_ROWS_FOR_FRAMES", 1)

    def read_file(name, content=None, *, by_polars=True):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode())
        table = read_table(name, tmp_path / name, Dataset(source=name))
        assert bool(frames) == by_polars
        return table

    return read_file


@pytest.mark.parametrize("cells", [AWKWARD_CELLS, NON_ASCII_CELLS])
def test_csv_cells_are_stripped_and_composed_as_python_does_it(read, cells):
    lines = io.StringIO()
    csv.writer(lines).writerows([cell, "true"] for cell in cells)
    table = read("a.csv", HEAD + lines.getvalue())
    assert table.texts("claim")[49:] == list(cells.values())


@pytest.mark.parametrize("cells", [AWKWARD_CELLS, NON_ASCII_CELLS])
def test_json_cells_are_stripped_and_composed_as_python_does_it(read, cells):
    table = read("a.jsonl", "".join(json.dumps({"claim": cell}) + "\n" for cell in cells))
    assert table.texts("claim") == list(cells.values())


def test_json_numbers_stay_as_they_are_written(read):
    numbers = ["1.50", "1e3", "-0", "7", "12345678901234567890123", "true"]
    lines = [f'{{"question": "Q", "answer": {number}}}\n' for number in [*numbers, "null"]]
    assert read("a.jsonl", "".join(lines)).texts("answer") == [*numbers, ""]


def test_parquet_values_become_the_text_that_a_cell_shows(read, tmp_path):
    columns = {
        "claim": [" A. ", "B."],
        "label": [True, None],
        "score": [2.0, float("nan")],
        "day": [datetime(2024, 1, 31), datetime(2024, 1, 31, 9)],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    assert read("a.parquet").cells.rows() == [
        ("A.", "true", "2", "2024-01-31"),
        ("B.", "", "", "2024-01-31 09:00:00"),
    ]


def test_a_row_is_numbered_by_the_line_on_which_it_starts(read):
    table = read("a.csv", HEAD + '"One\ntwo\nthree",true\nFour,false')
    assert table.numbers[49:] == [51, 54]


def test_blank_rows_and_a_repeated_header_are_no_rows(read):
    table = read("a.csv", HEAD + " , \nclaim,label\nLast.,false\n")
    assert table.numbers[49:] == [53]
    assert table.blank_rows == 2


@pytest.mark.parametrize(
    ("line", "claim"), [('A 5" nail.,true', 'A 5" nail.'), (' "A, b.",true', "A, b."), ("A.", "A.")]
)
def test_a_block_with_an_irregular_row_is_left_to_python(read, line, claim):
    table = read("a.csv", f"{HEAD}{line}\n", by_polars=False)
    assert table.texts("claim")[-1] == claim


@pytest.mark.parametrize("line", ['{"claim": "\\ud83d"}', '{"claim": 01}'])
def test_a_bad_line_of_json_is_a_bad_row_and_spoils_no_other(read, line):
    table = read("a.jsonl", f'{{"claim": "A."}}\n{line}\n{{"claim": "B."}}\n', by_polars=False)
    assert list(table.faults) == [1]
    assert table.texts("claim")[2] == "B."


def test_a_quoted_cell_may_run_far_past_the_end_of_a_block(read, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_CHARS", 10)
    long_cell = "line\n" * 300 + "end"
    table = read("a.csv", f'{HEAD}"{long_cell}",true\nLast.,false\n')
    assert table.texts("claim")[49:] == [long_cell, "Last."]
    assert table.numbers[49:] == [51, 352]


def test_the_widest_csv_rows_that_polars_is_given_can_be_read(read):
    header = ",".join(["claim", *(f"c{n}" for n in range(1, delimited.MAX_FRAME_WIDTH))])
    row = ",".join(["x"] * delimited.MAX_FRAME_WIDTH)
    assert read("a.csv", "\n".join([header, *[row] * 60])).height == 60


def test_the_widest_json_records_that_polars_is_given_can_be_read(read):
    record = {f"{'long_name' * 10}_{n}": "x" for n in range(json_files.MAX_FRAME_KEYS)}
    assert read("a.jsonl", f"{json.dumps(record)}\n" * 2).height == 2


@pytest.mark.parametrize(
    ("extra", "columns"),
    [
        ({"choices": ["\ud83d", "y"]}, {}),
        ({"deep": {"er": {"text": "\ud83d"}}}, {"passage": "deep.er.text"}),
        ({"log": [{"role": "user", "content": "\ud83d"}]}, {"history": "log"}),
    ],
)
def test_half_a_character_makes_a_bad_row_wherever_it_would_be_read(ingest, extra, columns):
    with pytest.raises(BadInput, match="record 1: it holds half of a Unicode character"):
        ingest([{"question": "Q?", "answer": "A"} | extra], dataset={"columns": columns})


def test_half_a_character_that_nothing_reads_does_no_harm(ingest):
    found = ingest([{"question": "Q?", "answer": "1", "deep": [{"note": "\ud83d"}]}])
    assert rows(found) == [("Q?", "1")]


def test_half_a_character_in_a_list_that_a_cell_spells_out_is_replaced(ingest):
    found = ingest('question,answer,aliases\nQ?,1,"[""one \\ud83d""]"\n')
    assert rows(found, "aliases") == [('["one \ufffd"]',)]


def test_keys_that_differ_only_in_case_are_duplicates(ingest):
    found = ingest("question,answer\nWhere?,Straße\nWhere?,STRASSE\n")
    assert rows(found) == [("Where?", "Straße")]


def test_a_mapped_column_gets_its_options_under_its_own_name_too(ingest):
    found = ingest(
        "Ask,A,B,answer\nWhich?,iron,wood,B\n",
        dataset={"columns": {"question": "Ask"}},
        template="Quiz: {{ ask }} ({{ ask }})",
    )
    assert rows(found) == [("Quiz: Which?\nA) iron\nB) wood (Which?\nA) iron\nB) wood)", "B")]
