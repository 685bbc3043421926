"""The scheduled flow: ask afresh, hold the run against its gate, and tell the operator what they need to know."""

from contextlib import suppress
from datetime import UTC
from typing import Annotated

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State
from pydantic import Field

from ..analysis.comparison.changes import served_changes
from ..runs.baseline import unusable_reason
from ..runs.identity import choose_sweep, open_run
from ..runs.stages import STAGES
from ..runs.status import gate_of
from ..schemas import BadInput, Invalid, UnswayedError
from ..storage import Catalog, Lake, Run
from ..storage.catalog import epoch_date
from ..tasks.runner import CallOptions
from ..tasks.summary import RunFailed, Summary
from .deploy import release_events
from .hosting.alarms import raise_alarm
from .hosting.artifacts import name_flow_run
from .sweep import run_in_flow


@flow(name="unswayed-watch", persist_result=False)
def watch(
    sweep_file: Annotated[str, Field(title="Sweep file")],
    lake: Annotated[str, Field(title="Lake")],
    epoch: Annotated[str, Field(title="Epoch")] = "",
) -> State:
    """Run a sweep afresh, with the scheduled time as its epoch, and raise an alarm if the model has drifted.

    Args:
        sweep_file: The sweep file's absolute path on the worker. Its `gate` says what counts as a regression.
        lake: An absolute folder or an s3:// address.
        epoch: To backfill a night that was missed: its date, such as 2026-03-27.
    """
    return _watch(sweep_file, lake, epoch)


def _watch(sweep_file: str, lake: str, epoch: str) -> State:
    # A retry keeps the scheduled time, and so resumes where a new night asks again.
    epoch = epoch or flow_run.scheduled_start_time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    try:
        name_flow_run(epoch)
        release_events()
        if epoch_date(epoch) is None:
            raise BadInput(
                f"A night's epoch is its date, such as 2026-03-27, and '{epoch}' is none."
            )
        run = open_run(choose_sweep(sweep_file), Lake.open(lake, create=True), epoch)
        return _conclude(run, _summary_of(run))
    except Exception as error:
        # Only our own messages are known to hold no secret.
        cause = (
            str(error)
            if isinstance(error, UnswayedError)
            else f"{type(error).__name__}. See the flow run's log."
        )
        raise_alarm("failed", None, epoch, [f"The watch of {sweep_file} failed on {epoch}.", cause])
        raise


def _summary_of(run: Run) -> Summary:
    try:
        return run_in_flow(run, list(STAGES), CallOptions())
    except RunFailed as failed:
        return failed.summary


def _conclude(run: Run, summary: Summary) -> State:
    epoch = run.record.epoch
    catalog = Catalog.of(run.lake, run.sweep.name)
    served = list(served_changes(run))
    if served:
        raise_alarm(
            "model-changed",
            run.id,
            epoch,
            [f"Run {run.id} of {epoch}: the served model changed.", *served],
        )

    outcome = _outcome(run, summary, catalog)
    lines = [f"Run {run.id} of {epoch}: {outcome}."]
    if outcome != "baseline":
        lines += summary.problems
    if summary.report:
        lines.append(f"Report: {summary.report}")
    message = "\n".join(lines + served)
    # A steady model with a modest sample is often inconclusive. That shows in the state, and wakes nobody.
    if outcome in ("done", "baseline", "inconclusive"):
        name = "Inconclusive" if outcome == "inconclusive" else "Completed"
        return Completed(name="ModelChanged" if served else name, message=message)
    if outcome != "regression" or not _a_later_night_regressed(run, catalog):
        raise_alarm(outcome, run.id, epoch, lines)
    return Failed(name=outcome.capitalize(), message=message, data=RunFailed(summary))


def _outcome(run: Run, summary: Summary, catalog: Catalog) -> str:
    """Return the run's status; or `baseline` for a first night, or `unchecked` for a later one that had a gap."""
    gate = gate_of(run)
    if summary.status != "inconclusive" or gate is None or not gate.unchecked:
        return summary.status
    if gate.outcome == "baseline" and not any(map(_is_sound_night, catalog.before(run))):
        return "baseline"
    return "unchecked"


def _is_sound_night(run: Run) -> bool:
    with suppress(Invalid):
        return epoch_date(run.record.epoch) is not None and not unusable_reason(run)
    return False


def _a_later_night_regressed(run: Run, catalog: Catalog) -> bool:
    """Say whether a backfilled night would only repeat an alarm that has been raised."""
    not_later = {run.id, *(other.id for other in catalog.dated_before(run))}
    for other in catalog.runs:
        with suppress(Invalid):
            gate = (
                gate_of(other)
                if other.id not in not_later and epoch_date(other.record.epoch)
                else None
            )
            if gate and gate.outcome == "regression":
                return True
    return False
