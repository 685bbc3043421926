"""What a deployment needs that a run from a shell does not."""

import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

from prefect import get_client
from prefect.context import FlowRunContext
from prefect.events import emit_event

from ..schemas import BadInput
from .hosting.automations import install, webhook_url


def prepare(tag: str, webhook_env: str, sweep_file: str = "", lake: str = "") -> dict[str, str]:
    """The step that prefect.yaml runs before each deployment is saved. An unset variable is left out."""
    if not _is_absolute_on_some_system(sweep_file):
        raise BadInput("Set UNSWAYED_SWEEP to the sweep file's absolute path on the worker.")
    _require_lasting(lake, _is_absolute_on_some_system)
    if not (has_webhook := bool(os.environ.get(webhook_env))):
        print(f"{webhook_env} is not set, so no webhook is set up for alarms.")
    install(tag, webhook_url(webhook_env) if has_webhook else None)
    return {}


def check_deployed_lake() -> None:
    """Parameters can be changed in the UI, so each flow run of a deployment checks again."""
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        lake = (context.parameters or {}).get("lake") or os.environ.get("UNSWAYED_LAKE", "")
        _require_lasting(lake, lambda path: Path(path).is_absolute())  # this is the worker


def release_events() -> None:
    """Let the automations hear of this flow run at once.

    Prefect's scheduler emits no event for a run's first state. If the run starts within five minutes of it, the server
    holds all of the run's later states back for fifteen, waiting for an event with that state's id. This is that event.
    """
    context = FlowRunContext.get()
    if context and (run := context.flow_run) and run.auto_scheduled and run.run_count == 1:
        with get_client(sync_client=True) as client:
            first = min(client.read_flow_run_states(run.id), key=lambda state: state.timestamp)
        emit_event(
            "unswayed.scheduled", {"prefect.resource.id": f"prefect.flow-run.{run.id}"}, id=first.id
        )


def _is_absolute_on_some_system(path: str) -> bool:
    """The path is the worker's, which may run Linux where we run Windows, or the reverse."""
    return PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()


def _require_lasting(lake: str, is_absolute: Callable[[str], bool]) -> None:
    if not (lake.startswith(("s3://", "~")) or is_absolute(lake.removeprefix("file://"))):
        raise BadInput(
            "A deployment's lake must be an absolute folder or an s3:// address: a worker runs in a temporary folder, "
            "and deletes it afterwards. No call was made. Set UNSWAYED_LAKE, or the `lake` parameter."
        )
