"""Writes the report."""

from prefect import task

from ..report.page.document import write_files
from ..storage import Output, Run


@task
def report(run: Run) -> Output:
    return write_files(run)
