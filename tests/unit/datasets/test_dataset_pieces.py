"""A large file's sample is drawn piece by piece, to the same result. A piece here is 20 rows."""

import polars as pl
import pytest

from unswayed.datasets import pool, sampling, table_builder
from unswayed.schemas import BadInput


@pytest.fixture
def in_pieces(monkeypatch):
    def shrink():
        monkeypatch.setattr(sampling, "PIECE_ROWS", 20)
        monkeypatch.setattr(table_builder, "FEWEST_IN_PIECE", 10)
        monkeypatch.setattr(pool, "MEMORY_BYTES", 100)

    return shrink


def quiz():
    rows = [
        {
            "question": f"Which is {n}?",
            "A": f"x{n}",
            "B": f"y{n}",
            "answer": "AB"[n >= 40],
            "task": f"Part {n // 50}",
        }
        for n in range(103)
    ]
    rows[70] = rows[3]
    rows[90] = rows[5] | {"answer": "B"}
    rows[45]["answer"] = "Z"
    rows[60]["task"] = "part 1."
    rows[99]["question"] = ""
    return pl.DataFrame(rows)


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("dataset", [{}, {"tasks": ["Part 2"]}, {"held_out": True}])
def test_pieces_give_the_sample_the_counts_and_the_bad_rows_of_the_whole(
    ingest, in_pieces, tmp_path, form, dataset
):
    frame = quiz()
    path = tmp_path / f"quiz.{form}"
    writers = {"jsonl": "ndjson", "xlsx": "excel", "tsv": "csv"}
    getattr(frame, f"write_{writers.get(form, form)}")(
        path, **({"separator": "\t"} if form == "tsv" else {})
    )
    whole = ingest(None, path.name, dataset=dataset | {"skip_bad_rows": True}, sample=30)
    in_pieces()
    found = ingest(None, path.name, dataset=dataset | {"skip_bad_rows": True}, sample=30)
    assert found.items.rows() == whole.items.rows()
    assert found.notes == whole.notes
    assert found.faults == whole.faults
    if not dataset:
        assert found.notes[0].endswith(
            "98 usable questions. Left out: 2 with conflicting keys, 1 duplicate, "
            "1 whose key or options are faulty, 1 with no question."
        )


def test_a_remark_counts_over_all_the_pieces(ingest, in_pieces):
    in_pieces()
    found = ingest(
        "question;answer\n" + "".join(f"What is {n} and a half?;{n},5\n" for n in range(65)),
        sample=2,
    )
    assert "Answers read with a decimal comma in data.csv: 65." in found.notes


def test_claims_are_not_taken_as_true_because_their_labels_begin_late(ingest, in_pieces):
    in_pieces()
    with pytest.raises(BadInput, match="labels only after line 41"):
        ingest(
            [{"claim": f"Fact {n}."} | ({"label": False} if n > 50 else {}) for n in range(60)],
            sample=5,
        )


def test_claims_whose_labels_end_early_have_no_truth_value(ingest, in_pieces):
    in_pieces()
    found = ingest(
        [{"claim": f"Fact {n}."} | ({"label": False} if n < 5 else {}) for n in range(60)], sample=9
    )
    assert found.items["truth"].to_list() == ["false"] * 5
