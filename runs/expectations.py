"""Applies a user's own Great Expectations suites, and finds their failures in a run's manifests.

A suite sees its whole table, not a shard at a time, so that counts, means and uniqueness hold.
Great Expectations takes seconds to import, so it is imported only for a sweep that has suites.
"""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import polars as pl

from ..schemas import BadInput, Check, Sweep, unknown
from ..schemas.stages import STAGE_OF
from ..schemas.tables import FRAMES
from ..storage import File, Output, Run, digest

if TYPE_CHECKING:
    from ..schemas.suites import Suite


def suite_digest(run: Run, table: str) -> str | None:
    """Return the digest of the user's suite on a table, or None if there is none."""
    saved = run.sweep.expectations.get(table)
    return digest(saved) if saved else None


def check_suites(sweep: Sweep) -> None:
    """Raise BadInput for a suite that could never pass, before any call is made."""
    if not sweep.expectations:
        return
    from ..schemas.validation import COLUMN_ARGUMENTS, users_suite

    for table, saved in sweep.expectations.items():
        expectations = users_suite(table, saved)
        if table == "items":
            continue  # it may also name the dataset's own columns, and it runs before any call
        known = list(FRAMES[table])
        for expectation in expectations:
            for argument in COLUMN_ARGUMENTS:
                column = getattr(expectation, argument, None)
                if column and column not in known:
                    raise BadInput(f"expectations.{table}: {unknown('column', column, known)}")


def with_users_checks(run: Run, output: Output) -> Output:
    """Run the user's suites on the tables in `output`, add the results to it, and return it.

    A failure raises nothing, so that the table is kept for the user to look at.
    """
    written = {file.table for file in output.files}
    for table in run.sweep.expectations:
        if table in written:
            from ..schemas.validation import validate

            suite = suite_of_run(run, table, output.files)
            output.checks += validate(f"your suite on {table}", *suite)
    return output


def suite_of_run(run: Run, table: str, files: Iterable[File]) -> "Suite":
    """Return the user's suite on a table, with the rows in these files."""
    from ..schemas.suites import Suite
    from ..schemas.validation import users_suite

    # A sweep with a suite of Great Expectations 0.x is refused. But an earlier release stored such
    # suites with their runs, which an erasure or a gate must still be able to score again.
    saved = run.sweep.expectations[table]
    entries = []
    for entry in saved["expectations"]:
        entries.append({**entry, "type": entry.get("type") or entry.get("expectation_type")})
    expectations = users_suite(table, {**saved, "expectations": entries})
    return Suite(_rows_for_suite(run, table, files), expectations)


def failures(run: Run, *tables: str) -> Iterator[Check]:
    """Yield the failed checks of the user's suites on these tables, or on all if none is named.

    A check counts only if it came from the suite as the sweep has it now.
    """
    for table in run.sweep.expectations:
        if tables and table not in tables:
            continue
        manifest = run.outputs.manifest(STAGE_OF[table])
        if manifest is None or manifest.context != suite_digest(run, table):
            continue
        shipped_suites = (table, "coverage")
        for check in manifest.checks:
            if not check.success and check.subject not in shipped_suites:
                yield check


def fails_its_suites(run: Run, *tables: str) -> bool:
    """Return whether a run fails a critical expectation of the user's, on these tables or any."""
    return any(check.is_critical for check in failures(run, *tables))


def _rows_for_suite(run: Run, table: str, files: Iterable[File]) -> pl.DataFrame:
    """Return a whole table, with only the columns that its suite names, since texts are bulky."""
    # A name may be in any argument, or inside a row condition, so the suite is searched as text.
    suite_text = json.dumps(run.sweep.expectations[table], ensure_ascii=False)
    columns = list(FRAMES[table])
    is_about_columns = "expect_table_column" in suite_text
    if not is_about_columns:
        # `run_id` always stays, since a frame with no columns has no rows to count.
        columns = [name for name in columns if name in suite_text or name == "run_id"]

    frames = []
    for file in files:
        if file.table != table:
            continue
        rows = run.outputs.read(file)
        frame = rows.select(columns)
        if table == "items":
            frame = frame.with_columns(_dataset_columns(rows, suite_text))
        frames.append(frame)
    return pl.concat(frames, how="diagonal")


def _dataset_columns(items: pl.DataFrame, suite_text: str) -> list[pl.Series]:
    """Return the dataset's own columns that a suite names, from the items' `attributes`."""
    attributes = [json.loads(text) for text in items["attributes"]]
    names = set().union(*attributes) - set(items.columns)
    columns = []
    for name in sorted(names):
        if json.dumps(name, ensure_ascii=False) in suite_text:
            values = [row.get(name) or None for row in attributes]
            columns.append(pl.Series(name, values, pl.String))
    return columns
