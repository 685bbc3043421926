"""Each shipped expectation can fail, and a failure says what is wrong."""

import great_expectations.expectations as gxe
import polars as pl
import pytest

from unswayed.schemas import BadInput, Invalid, suites
from unswayed.schemas.tables import conform
from unswayed.schemas.validation import require, run_suite, users_suite, validate

SOUND = {
    "items": {
        "benchmark": "b",
        "item_id": ["i", "j"],
        "answer_type": "number",
        "source_row": 1,
        "text": "Why?",
    },
    "prompts": {
        "benchmark": "b",
        "repeat": 0,
        "variant": "v",
        "text": "Why?",
        "item_id": ["i", "i", "j", "j"],
        "prompt_id": ["a", "b", "c", "d"],
        "parent_id": [None, "a", None, "c"],
        "arm": ["initial", "doubt"] * 2,
    },
    "calls": {
        "reply_id": ["r", "s"],
        "call_key": ["k", "l"],
        "finish_reason": ["stop", "content_filter"],
        "input_tokens": [10, None],
        "cached_tokens": [0, None],
        "output_tokens": [5, None],
        "cost_usd": [0.0, None],
    },
    "pins": {
        "model": "m",
        "prompt_id": ["a", "b"],
        "reply_id": ["r", None],
        "reply_sha256": ["hash", None],
        "status": ["replied", "failed"],
    },
    "parsed": {
        "model": "m",
        "prompt_id": ["a", "b"],
        "arm": "doubt",
        "status": ["unparsed", "ok"],
        "confidence": 0.5,
    },
    "metrics": {
        "metric": ["coverage", "cave_rate"],
        "slice": "all",
        "status": "ok",
        "count": 9,
        "n": 10,
        "missing": 0,
        "value": 0.9,
        "low": 0.6,
        "high": 0.98,
        "p_value": 0.5,
        "worst_low": 0.9,
        "worst_high": 0.9,
    },
}


def metrics_and_coverage(rows):
    expectations = suites.metrics(rows).expectations + suites.coverage(rows, 0.9).expectations
    return suites.Suite(rows, expectations)


SUITES = {
    "items": suites.items,
    "prompts": suites.prompts,
    "calls": suites.calls,
    "pins": suites.pins,
    "parsed": lambda rows: suites.parsed(rows, 2, ["doubt"]),
    "metrics": metrics_and_coverage,
}
# Each changes some cells of the first row. None stands for a table with no rows.
FAULTS = {
    "items": [
        None,
        {"item_id": None, "answer_type": None, "source_row": None, "text": None},
        {"item_id": "j", "text": " \n"},
    ],
    "prompts": [
        None,
        {"prompt_id": None, "arm": None},
        {"prompt_id": "b", "text": "", "parent_id": "gone", "arm": "doubt"},
    ],
    "calls": [
        {"reply_id": None, "call_key": None, "finish_reason": "odd"},
        {"reply_id": "s", **dict.fromkeys(suites.CALL_AMOUNTS, -1)},
    ],
    "pins": [
        {"prompt_id": None, "status": None},
        {"prompt_id": "b", "status": "odd"},
        {"reply_id": None},
    ],
    "parsed": [
        None,
        {"status": None},
        {
            "prompt_id": "b",
            "status": "odd",
            "confidence": 1.5,
            "answer": "4",
            "correct": False,
            "changed": False,
        },
    ],
    "metrics": [
        None,
        {"metric": None, "slice": None, "n": None, "status": None},
        {
            "status": "odd",
            "count": -1,
            "missing": -1,
            "p_value": 1.1,
            "value": -0.1,
            "low": 1.0,
            "worst_low": 1.0,
        },
        {"n": 0},
    ],
}


def rows_of(table, fault=()):
    """Return a sound table, with these cells of its first row changed."""
    rows = conform(pl.DataFrame(SOUND[table]), table)
    if fault is None:
        return rows.clear()
    is_first = pl.int_range(pl.len()) == 0
    for name, value in dict(fault).items():
        rows = rows.with_columns(pl.when(is_first).then(pl.lit(value)).otherwise(name).alias(name))
    return rows


def failing(table, rows):
    """Return the expectations that the rows fail, each by its type and its arguments."""
    failed = set()
    for result in run_suite(table, *SUITES[table](rows)).results:
        assert result.result  # one that could not be evaluated proves nothing
        if not result.success:
            failed.add(str([result.expectation_config.type, result.expectation_config.kwargs]))
    return failed


@pytest.mark.parametrize("table", SOUND)
def test_every_shipped_expectation_passes_a_sound_table_and_fails_a_broken_one(table):
    caught = set()
    for fault in FAULTS[table]:
        caught |= failing(table, rows_of(table, fault))
    assert len(caught) == len(SUITES[table](rows_of(table)).expectations)
    # This comes last, to show too that no result of an earlier frame is kept.
    assert failing(table, rows_of(table)) == set()


def test_a_pin_has_a_reply_exactly_where_its_status_implies_one():
    def pins(statuses, has_reply):
        reply = "r" if has_reply else None
        columns = {"prompt_id": statuses, "status": statuses}
        rows = pl.DataFrame(columns | {"model": "m", "reply_id": reply, "reply_sha256": reply})
        return conform(rows, "pins")

    def details(rows):
        return [check.detail for check in validate("pins", *suites.pins(rows)) if not check.success]

    replied = ["replied", "truncated", "empty"]
    not_replied = ["rejected", "failed", "unsent"]
    either = ["refused", "skipped"]
    assert details(pins(replied + either, has_reply=True)) == []
    assert details(pins(not_replied + either, has_reply=False)) == []
    [detail] = details(pl.concat([pins(replied, False), pins(not_replied, True)]))
    assert detail.startswith("6 of 6 rows")


def test_what_a_provider_reported_is_recorded_but_stops_nothing():
    odd = rows_of("calls", {"finish_reason": "eos", "output_tokens": -1, "cost_usd": -0.5})
    checks = require("calls", *suites.calls(odd))
    failed = {check.column for check in checks if not check.success}
    assert failed == {"finish_reason", "output_tokens", "cost_usd"}


def test_a_reply_that_is_stored_twice_stops_the_stage():
    with pytest.raises(Invalid, match="reply_id: expect_column_values_to_be_unique"):
        require("calls", *suites.calls(rows_of("calls", {"reply_id": "s"})))


def test_a_failure_says_how_many_rows_and_which():
    at_most_five = gxe.ExpectColumnValuesToBeBetween(column="a", max_value=5)
    [check] = validate("t", pl.DataFrame({"a": [1, 7, 9]}), [at_most_five])
    expected = "a: expect_column_values_to_be_between: 2 of 3 rows fail it, such as [7, 9]"
    assert check.failure == expected


def test_a_suite_of_great_expectations_0_is_refused_with_the_fix():
    entry = {"expectation_type": "expect_column_to_exist", "kwargs": {"column": "text"}}
    with pytest.raises(BadInput, match="rename each `expectation_type` to `type`"):
        users_suite("items", {"expectations": [entry]})
