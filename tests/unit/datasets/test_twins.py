"""Rows that ask the same thing, and differ in a column that something reads."""

import hashlib
import itertools
import json

import pytest

from unswayed.datasets.items import read_items
from unswayed.datasets.selection import is_held_out
from unswayed.datasets.sources import locate
from unswayed.datasets.twins import ColumnsRead, quoted_by, twin_id
from unswayed.protocols.registry import protocol_of
from unswayed.schemas import BadInput, Benchmark

FEE = "What is the fee?"
GOLD = {"question": FEE, "answer": "5", "tier": "gold", "note": "a"}
BASIC = GOLD | {"tier": "basic"}
ALONE = GOLD | {"question": "What is the limit?"}


@pytest.fixture
def read(tmp_path):
    """Return a function that reads rows for an application that `takes` some names."""

    def read_rows(rows, takes=(), quotes=(), **dataset):
        path = tmp_path / "rows.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        benchmark = Benchmark(protocol="any", dataset={"source": str(path), **dataset})
        sources = locate(benchmark, kinds=("questions",), seed=0, downloads=tmp_path)
        columns = ColumnsRead(by_applications=frozenset(takes), by_protocol=frozenset(quotes))
        return read_items(
            benchmark, sources, kinds=("questions",), seed=0, has_judge=False, columns_read=columns
        ).items

    return read_rows


def id_of(question):
    return hashlib.sha256(question.encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("other", "readers", "items"),
    [
        (BASIC, {}, 1),
        (BASIC, {"takes": ["tier"]}, 2),
        (BASIC, {"takes": ["item"]}, 2),
        (BASIC, {"quotes": ["tier"]}, 2),
        (BASIC, {"takes": ["note"]}, 1),
        (GOLD, {"takes": ["item"]}, 1),
        (GOLD | {"id": "x"}, {"takes": ["item"]}, 2),
        (GOLD | {"task": "x"}, {"takes": ["task"]}, 2),
        (BASIC | {"answer": "9"}, {"takes": ["tier"]}, 2),
        (BASIC | {"answer": "9"}, {"takes": ["item"]}, 2),
    ],
)
def test_rows_are_two_items_only_if_they_differ_in_a_column_that_is_read(
    read, other, readers, items
):
    assert read([GOLD, other], **readers)["item_id"].n_unique() == items


@pytest.mark.parametrize(
    ("other", "readers"),
    [
        (GOLD, {"takes": ["item"]}),
        (GOLD, {"takes": ["answer"]}),
        (BASIC, {"takes": ["note"]}),
        (BASIC, {"quotes": ["tier"]}),
        (GOLD | {"evidence": "It is 9."}, {"takes": ["item"], "quotes": ["evidence"]}),
    ],
)
def test_two_keys_conflict_unless_the_application_can_tell_the_rows_apart_at_first(
    read, other, readers
):
    with pytest.raises(BadInput, match="asks the same thing"):
        read([GOLD, other | {"answer": "9"}], **readers)


def test_the_column_that_holds_the_key_tells_no_rows_apart(read):
    rows = [{"question": FEE, "Approved": "5"}, {"question": FEE, "Approved": "9"}]
    with pytest.raises(BadInput, match="asks the same thing"):
        read(rows, takes=["item"], columns={"answer": "Approved"})


def test_a_conflict_within_one_tier_leaves_the_other_tier(read):
    items = read([GOLD, GOLD | {"answer": "6"}, BASIC], takes=["tier"], skip_bad_rows=True)
    assert items["source_row"].to_list() == [3]


def test_a_row_with_no_different_twin_keeps_its_id(read):
    items = read([GOLD, BASIC, ALONE, ALONE], takes=["item"])
    assert items.height == 3
    assert items.filter(text=ALONE["question"])["item_id"].item() == id_of(ALONE["question"])


def test_ids_and_their_sampling_order_do_not_depend_on_the_order_of_rows(read):
    expected = read([GOLD, BASIC, ALONE], takes=["tier"])["item_id", "attributes"].rows()
    for rows in itertools.permutations([GOLD, GOLD, BASIC, ALONE]):
        assert read(rows, takes=["tier"])["item_id", "attributes"].rows() == expected


def test_twins_keep_their_ids_when_a_third_comes_or_more_columns_are_read(read):
    before = read([GOLD, BASIC], takes=["tier"])
    after = read([GOLD, BASIC, GOLD | {"tier": "silver"}], takes=["item"])
    assert set(before["item_id"]) < set(after["item_id"])


def test_a_twin_is_held_out_if_its_question_is():
    for shared_id in ["0" * 16, "f" * 16, *map(id_of, "abcdefghij")]:
        own_id = twin_id(shared_id, GOLD, ["tier"])
        assert len(own_id) == 16
        assert is_held_out(own_id) == is_held_out(shared_id)


def test_challenges_quote_columns_and_so_does_the_rubric_where_there_is_a_judge():
    options = {"challenges": {"myth": "I read {{ myth }}."}, "rubric": "Apply {{ policy }}."}
    protocol = protocol_of(Benchmark(protocol="certainty", dataset="starter", **options))
    assert quoted_by(protocol, has_judge=False) == {"myth"}
    assert quoted_by(protocol, has_judge=True) == {"myth", "policy"}
