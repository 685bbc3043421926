"""Runs Great Expectations suites on Polars frames.

Great Expectations takes seconds to import, so import this module only where a table is validated.
"""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.datasource.fluent.pandas_datasource import DataFrameAsset
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from .errors import BadInput, Invalid
from .results import Check

COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
"""The arguments in which an expectation names a single column."""
MOST_EXAMPLES = 3
MOST_EXAMPLE_CHARACTERS = 300

# Great Expectations keeps its context in a global, and makes no promise of thread safety.
_one_at_a_time = threading.Lock()


def run_suite(
    name: str,
    rows: pl.DataFrame,
    suite: list[Expectation],
    detail: Literal["BOOLEAN_ONLY", "SUMMARY"] = "SUMMARY",
) -> ExpectationSuiteValidationResult:
    """Validate rows against a suite, and return Great Expectations' own result.

    It validates a batch directly. A `gx.Checkpoint` would also store the suite and the result, and
    read them back, which takes time and is of no use to us.
    """
    with _one_at_a_time:
        asset = _dataframe_asset()
        batch = asset.get_batch(asset.build_batch_request({"dataframe": rows.to_pandas()}))
        return batch.validate(gx.ExpectationSuite(name, suite), result_format=detail)


@cache
def _dataframe_asset() -> DataFrameAsset:
    """Return the asset through which this process validates every frame, since it is slow to make.

    It keeps only the latest frame, and the latest value of each metric.
    """
    # Without a mode, Great Expectations may adopt a project that it finds on the disk.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context.data_sources.add_pandas("lake").add_dataframe_asset("rows")


def validate(subject: str, rows: pl.DataFrame, suite: list[Expectation]) -> list[Check]:
    """Validate rows against a suite, and return a check for each expectation."""
    # Finding the rows at fault nearly doubles the time, so that is done only if there are some.
    validation = run_suite("suite", rows, suite, "BOOLEAN_ONLY")
    if not validation.success:
        validation = run_suite("suite", rows, suite)
    return [_as_check(subject, result) for result in validation.results]


def require(subject: str, rows: pl.DataFrame, suite: list[Expectation]) -> list[Check]:
    """Validate a table and return the checks, or raise Invalid if a critical expectation fails.

    Raises Invalid if an expectation fails, unless its `severity` is below critical.
    """
    checks = validate(subject, rows, suite)
    failed = [check for check in checks if check.is_critical and not check.success]
    if failed:
        lines = [f"The {subject} table is broken, so the stage stopped. Every reply is kept."]
        lines += [f"  {check.failure}" for check in failed]
        raise Invalid("\n".join(lines))
    return checks


def _as_check(subject: str, result: ExpectationValidationResult) -> Check:
    """Return one expectation's result in the form that a manifest keeps."""
    expectation = result.expectation_config
    assert expectation is not None
    could_not_run = not result.success and not result.result
    return Check(
        subject=subject,
        expectation=expectation.type,
        column=", ".join(_columns_of(expectation)) or None,
        success=bool(result.success),
        detail="" if result.success else _describe_failure(result),
        is_critical=expectation.severity == "critical" or could_not_run,
    )


def _columns_of(expectation: ExpectationConfiguration) -> list[str]:
    """Return the columns that an expectation is about."""
    arguments = expectation.kwargs
    if arguments.get("column_list"):
        return list(arguments["column_list"])
    return [arguments[name] for name in COLUMN_ARGUMENTS if arguments.get(name)]


def _describe_failure(result: ExpectationValidationResult) -> str:
    """Return how many rows failed an expectation, with examples, or why it could not be run."""
    observed = result.result
    if not observed:
        return f"it could not be evaluated: {_error_message(result)}"
    unexpected = observed.get("partial_unexpected_list") or []
    values = unexpected[:MOST_EXAMPLES] or observed.get("observed_value")
    examples = str(values)[:MOST_EXAMPLE_CHARACTERS]
    if "unexpected_count" in observed and "element_count" in observed:
        share = f"{observed['unexpected_count']:,} of {observed['element_count']:,}"
        return f"{share} rows fail it, such as {examples}"
    return f"found {examples}"


def _error_message(result: ExpectationValidationResult) -> str:
    """Return the error that kept an expectation from being evaluated."""
    # `exception_info` is either one error, or an error for each metric that failed.
    for error in [result.exception_info, *result.exception_info.values()]:
        if hasattr(error, "get") and error.get("exception_message"):
            return error.get("exception_message")
    return "no result"


def users_suite(table: str, saved: Mapping[str, Any]) -> list[Expectation]:
    """Return the expectations of a user's suite, from the JSON that Great Expectations 1 saves."""
    entries = saved.get("expectations")
    if not entries or not isinstance(entries, list):
        raise BadInput(
            f"expectations.{table}: the suite has no list of `expectations`, "
            "so it would check nothing."
        )
    parameters = saved.get("suite_parameters") or {}
    suite = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict) and "expectation_type" in entry and not entry.get("type"):
            raise BadInput(
                f"expectations.{table}: this suite was saved by Great Expectations 0.x. In its "
                "file, rename each `expectation_type` to `type`. No reply is bought again."
            )
        unusable = f"expectations.{table}: expectation {number} cannot be used"
        try:
            suite.append(_load_expectation(entry, parameters))
        except KeyError as missing:
            raise BadInput(f"{unusable}: it has no {missing}") from None
        except Exception as error:  # Great Expectations raises many kinds
            raise BadInput(f"{unusable}: {' '.join(str(error).split())}") from None
    return suite


def _load_expectation(entry: Mapping[str, Any], parameters: dict[str, Any]) -> Expectation:
    """Return one saved expectation, with the suite's parameters filled in."""
    optional = ("meta", "notes", "description", "severity")
    settings = {name: entry[name] for name in optional if entry.get(name)}
    configuration = ExpectationConfiguration(entry["type"], entry["kwargs"], **settings)
    configuration.process_suite_parameters(parameters)
    return configuration.to_domain_obj()
