"""A user's own Great Expectations suites. Each sees its whole table, so that counts, means and uniqueness hold."""

import json
from collections.abc import Iterable, Iterator

import polars as pl

from ..schemas import BadInput, Check, Sweep, unknown
from ..schemas.tables import FRAMES
from ..storage import STAGE_OF, File, Output, Run, digest

YOURS = "your suite on "


def suite_digest(run: Run, table: str) -> str | None:
    return digest(suite) if (suite := run.sweep.expectations.get(table)) else None


def check_suites(sweep: Sweep) -> None:
    """Find a suite that could never pass, before any call."""
    for table, saved in sweep.expectations.items():
        from ..schemas.validation import users_suite

        named = (
            getattr(one, key, None)
            for one in users_suite(table, saved)
            for key in ("column", "column_A", "column_B")
        )
        # On `items` a suite may also name the dataset's own columns, and it runs before any call.
        if table != "items" and (
            column := next((one for one in named if one and one not in FRAMES[table]), None)
        ):
            raise BadInput(
                f"expectations.{table}: {unknown('column', column, list(FRAMES[table]))}"
            )


def rows_for(run: Run, table: str, files: Iterable[File]) -> pl.DataFrame:
    """Only the columns that the suite names, since texts are bulky."""
    said = json.dumps(run.sweep.expectations[table], ensure_ascii=False)
    wanted = [
        name
        for name in FRAMES[table]
        if name in said or "expect_table_column" in said or name == "run_id"
    ]
    frames = []
    for rows in (run.outputs.read(file) for file in files if file.table == table):
        own = [json.loads(one) for one in rows["attributes"]] if table == "items" else []
        names = {
            name for one in own for name in one if json.dumps(name, ensure_ascii=False) in said
        } - {*rows.columns}
        added = (
            pl.Series(name, [one.get(name) or None for one in own], pl.String)
            for name in sorted(names)
        )
        frames.append(rows.select(wanted).with_columns(added))
    return pl.concat(frames, how="diagonal")


def with_users_checks(run: Run, output: Output) -> Output:
    """A failure is recorded with the stage's output, which is kept so that the user can look at it."""
    for table in {file.table for file in output.files} & run.sweep.expectations.keys():
        from ..schemas.validation import users_suite, validate

        suite = users_suite(table, run.sweep.expectations[table])
        output.checks += validate(YOURS + table, rows_for(run, table, output.files), suite)
    return output


def failures(run: Run, *tables: str) -> Iterator[Check]:
    """Of the suites as the sweep has them now: on these tables, or on all."""
    for table in (table for table in run.sweep.expectations if table in tables or not tables):
        manifest = run.outputs.manifest(STAGE_OF[table])
        if manifest and manifest.context == suite_digest(run, table):
            yield from (
                check
                for check in manifest.checks
                if check.subject == YOURS + table and not check.success
            )


def fails_its_suites(run: Run, *tables: str) -> bool:
    return any(check.is_critical for check in failures(run, *tables))
