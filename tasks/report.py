"""The report stage: writes the HTML page, and each of its charts as a file."""

from prefect import task

from ..report.page.document import write_files
from ..storage import Output, Run
from .runner import RETRY_STORAGE_FAULTS, Runner


def report(run: Run, runner: Runner) -> Output:
    """Write the report, in one task."""
    return runner.once(write_report, run)


@task(name="report", task_run_name="report: {run.sweep.name}", **RETRY_STORAGE_FAULTS)
def write_report(run: Run) -> Output:
    """Render the page and its charts from the run's tables, and write them to the lake."""
    return write_files(run)
