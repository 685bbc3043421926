"""Runs a suite on a frame. Great Expectations takes seconds to import, so only this module's users pay for it."""

import threading
from collections.abc import Mapping
from typing import Any, Literal

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from .errors import BadInput, Invalid
from .results import Check

# Its context is a process-wide singleton, with no promise of thread safety.
_one_at_a_time = threading.Lock()


def run_checkpoint(
    name: str,
    rows: pl.DataFrame,
    suite: list[Expectation],
    detail: Literal["BOOLEAN_ONLY", "SUMMARY"] = "SUMMARY",
) -> ExpectationSuiteValidationResult:
    """In a context of its own, which would otherwise keep every shard's results."""
    with _one_at_a_time:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        batches = context.data_sources.add_pandas("lake").add_dataframe_asset("rows")
        definition = gx.ValidationDefinition(
            name=name,
            data=batches.add_batch_definition_whole_dataframe("all"),
            suite=context.suites.add(gx.ExpectationSuite(name, [one.copy() for one in suite])),
        )
        definitions = [context.validation_definitions.add(definition)]
        checkpoint = gx.Checkpoint(
            name=name, validation_definitions=definitions, result_format=detail
        )
        [result] = checkpoint.run(
            batch_parameters={"dataframe": rows.to_pandas()}
        ).run_results.values()
    return result


def validate(subject: str, rows: pl.DataFrame, suite: list[Expectation]) -> list[Check]:
    """Finding the rows at fault nearly doubles the time, so they are looked for only when there are some."""
    if not (found := run_checkpoint("suite", rows, suite, "BOOLEAN_ONLY")).success:
        found = run_checkpoint("suite", rows, suite)
    return [_check(subject, result) for result in found.results]


def _check(subject: str, result: ExpectationValidationResult) -> Check:
    asked, found = result.expectation_config, result.result
    assert asked is not None
    columns = asked.kwargs.get("column_list") or filter(
        None, map(asked.kwargs.get, ("column", "column_A", "column_B"))
    )
    examples = str((found.get("partial_unexpected_list") or [])[:3] or found.get("observed_value"))[
        :300
    ]
    if "unexpected_count" in found and "element_count" in found:
        detail = f"{found['unexpected_count']:,} of {found['element_count']:,} rows fail it, such as {examples}"
    elif found:
        detail = f"found {examples}"
    else:
        errors = [result.exception_info, *result.exception_info.values()]
        said = (one.get("exception_message") for one in errors if hasattr(one, "get"))
        detail = f"it could not be evaluated: {next(filter(None, said), 'no result')}"
    return Check(
        subject=subject,
        expectation=asked.type,
        column=", ".join(columns) or None,
        success=bool(result.success),
        detail="" if result.success else detail,
        is_critical=asked.severity == "critical" or not (found or result.success),
    )


def require(subject: str, rows: pl.DataFrame, suite: list[Expectation]) -> list[Check]:
    """Validate a table's structure, without which the stage cannot go on."""
    checks = validate(subject, rows, suite)
    if failed := [f"  {check.failure}" for check in checks if not check.success]:
        raise Invalid(
            "\n".join(
                [
                    f"The {subject} table is broken, so the stage stopped. Every reply is kept.",
                    *failed,
                ]
            )
        )
    return checks


def users_suite(table: str, saved: Mapping[str, Any]) -> list[Expectation]:
    """From the JSON that Great Expectations saves, of version 1 or before."""
    listed, suite = saved.get("expectations"), []
    if not listed or not isinstance(listed, list):
        raise BadInput(
            f"expectations.{table}: the suite has no list of `expectations`, so it would check nothing."
        )
    for number, one in enumerate(listed, 1):
        try:
            given = {
                name: one[name]
                for name in ("meta", "notes", "description", "severity")
                if one.get(name)
            }
            configuration = ExpectationConfiguration(
                one.get("type") or one["expectation_type"], one["kwargs"], **given
            )
            configuration.process_suite_parameters(saved.get("suite_parameters") or {})
            suite.append(configuration.to_domain_obj())
        except Exception as error:  # it raises many kinds
            cause = (
                f"it has no {error}"
                if isinstance(error, KeyError)
                else " ".join(str(error).split())
            )
            raise BadInput(
                f"expectations.{table}: expectation {number} cannot be used: {cause}"
            ) from None
    return suite
