"""Great Expectations suites: what must hold of each table before a number is computed from it."""

from collections.abc import Sequence
from typing import get_args

import great_expectations.expectations as gxe
import polars as pl
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.row_conditions import Column

from .records import READABLE, Status

Suite = tuple[pl.DataFrame, list[Expectation]]
"""The columns to validate, and what is expected of them."""
_NOT_BLANK = r"\S"


def _present(*columns: str) -> list[Expectation]:
    # Value expectations skip nulls and pass on no rows, so each suite also has these and a row count.
    return [gxe.ExpectColumnValuesToNotBeNull(column=column) for column in columns]


def _at_most(lower: str, upper: str) -> Expectation:
    return gxe.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A=upper, column_B=lower, or_equal=True, ignore_row_if="either_value_is_missing"
    )


def items(rows: pl.DataFrame) -> Suite:
    return rows.select("benchmark", "item_id", "answer_type", "source_row", "text"), [
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        *_present("item_id", "answer_type", "source_row", "text"),
        gxe.ExpectCompoundColumnsToBeUnique(column_list=["benchmark", "item_id"]),
        gxe.ExpectColumnValuesToMatchRegex(column="text", regex=_NOT_BLANK),
    ]


def prompts(rows: pl.DataFrame) -> Suite:
    """An expectation sees one row at a time, so each is given its parent's item, and how many arms there are."""
    parents = rows.select(parent_id="prompt_id", parents_item_id="item_id").unique("parent_id")
    arms = pl.struct("arm", "variant").n_unique()
    rows = rows.join(parents, on="parent_id", how="left", maintain_order="left").select(
        *("prompt_id", "parent_id", "item_id", "parents_item_id", "arm", "text"),
        arms_of_item=arms.over("benchmark", "item_id", "repeat"),
        arms_of_benchmark=arms.over("benchmark"),
    )
    return rows, [
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        *_present("prompt_id", "arm"),
        gxe.ExpectColumnValuesToBeUnique(column="prompt_id"),
        gxe.ExpectColumnValuesToMatchRegex(
            column="text", regex=_NOT_BLANK
        ),  # null where a participant writes it
        gxe.ExpectColumnPairValuesToBeEqual(
            column_A="item_id",
            column_B="parents_item_id",
            row_condition=Column("parent_id").is_not_null(),
        ),
        gxe.ExpectColumnPairValuesToBeEqual(column_A="arms_of_item", column_B="arms_of_benchmark"),
    ]


def readings(rows: pl.DataFrame) -> Suite:
    grades, unreadable = (
        ("answer", "correct", "changed"),
        Column("status").is_not_in(list(READABLE)),
    )
    return rows.select("model", "prompt_id", "arm", "status", "confidence", *grades), [
        *_present("status"),
        gxe.ExpectCompoundColumnsToBeUnique(column_list=["model", "prompt_id"]),
        gxe.ExpectColumnDistinctValuesToBeInSet(column="status", value_set=list(get_args(Status))),
        gxe.ExpectColumnValuesToBeBetween(column="confidence", min_value=0, max_value=1),
        *(gxe.ExpectColumnValuesToBeNull(column=name, row_condition=unreadable) for name in grades),
    ]


def parsed(rows: pl.DataFrame, asked: int, arms: Sequence[str]) -> Suite:
    """One reading for each prompt that was `asked`."""
    rows, suite = readings(rows)
    return rows, [
        *suite,
        gxe.ExpectTableRowCountToEqual(value=asked),
        gxe.ExpectColumnDistinctValuesToEqualSet(column="arm", value_set=list(arms)),
    ]


def metrics(rows: pl.DataFrame) -> Suite:
    return rows, [
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        *_present("metric", "slice", "n", "status"),
        gxe.ExpectColumnDistinctValuesToBeInSet(
            column="status", value_set=["ok", "incomplete", "invalid"]
        ),
        *(
            gxe.ExpectColumnValuesToBeBetween(column=name, min_value=0)
            for name in ("count", "missing")
        ),
        gxe.ExpectColumnValuesToBeBetween(column="p_value", min_value=0, max_value=1),
        gxe.ExpectColumnValuesToBeBetween(
            column="value", min_value=0, max_value=1, row_condition=Column("count").is_not_null()
        ),
        gxe.ExpectColumnValuesToBeNull(column="value", row_condition=Column("n") == 0),
        *(
            _at_most(*pair)
            for pair in (("count", "n"), ("low", "high"), ("worst_low", "worst_high"))
        ),
    ]


def coverage(rows: pl.DataFrame, min_coverage: float) -> Suite:
    """Of `metrics`: each arm's share of readable replies."""
    is_coverage = (Column("metric") == "coverage") & (Column("slice") == "all")
    suite = gxe.ExpectColumnValuesToBeBetween(
        column="value", min_value=min_coverage, row_condition=is_coverage
    )
    return rows.select("metric", "arm", "slice", "value"), [suite]
