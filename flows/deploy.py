"""The checks and set-up that a deployment needs, and a run from a shell does not."""

import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

from prefect import get_client
from prefect.context import FlowRunContext
from prefect.events import emit_event

from ..schemas import BadInput
from .hosting.automations import install_automations, webhook_url


def prepare(tag: str, webhook_env: str, sweep_file: str = "", lake: str = "") -> dict[str, str]:
    """Check a deployment's paths and install its automations. It is a step in prefect.yaml.

    Prefect leaves out an argument whose variable is unset, which is why those have defaults.
    """
    if not _is_absolute_on_some_system(sweep_file):
        raise BadInput("Set UNSWAYED_SWEEP to the sweep file's absolute path on the worker.")
    _require_lasting_lake(lake, _is_absolute_on_some_system)
    webhook = None
    if os.environ.get(webhook_env):
        webhook = webhook_url(webhook_env)
    else:
        print(f"{webhook_env} is not set, so no webhook is set up for alarms.")
    install_automations(tag, webhook)
    return {}


def check_deployed_lake() -> None:
    """Raise BadInput if a deployed flow run's lake is a relative path, and so would be deleted.

    The worker checks this again, since a flow run's parameters can be set in the UI.
    """
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        parameters = context.parameters or {}
        lake = parameters.get("lake") or os.environ.get("UNSWAYED_LAKE", "")
        _require_lasting_lake(lake, lambda path: Path(path).is_absolute())


def release_events() -> None:
    """Emit the event without which Prefect delays a scheduled flow run's automations.

    Prefect's scheduler emits no event for a run's first state. If the run starts within five
    minutes of it, the server holds all of the run's later states back for fifteen, waiting for an
    event with that state's id. This emits that event.
    """
    context = FlowRunContext.get()
    if context is None or context.flow_run is None:
        return
    run = context.flow_run
    if run.auto_scheduled and run.run_count == 1:
        with get_client(sync_client=True) as client:
            states = client.read_flow_run_states(run.id)
        first = min(states, key=lambda state: state.timestamp)
        resource = {"prefect.resource.id": f"prefect.flow-run.{run.id}"}
        emit_event("unswayed.scheduled", resource, id=first.id)


def _is_absolute_on_some_system(path: str) -> bool:
    """Return whether a path is absolute on Linux or on Windows. The worker may run either."""
    return PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()


def _require_lasting_lake(lake: str, is_absolute: Callable[[str], bool]) -> None:
    """Raise BadInput for a lake that would be deleted along with the worker's folder."""
    if not (lake.startswith(("s3://", "~")) or is_absolute(lake.removeprefix("file://"))):
        raise BadInput(
            "A deployment's lake must be an absolute folder or an s3:// address: a worker runs in "
            "a temporary folder, and deletes it afterwards. No call was made. Set UNSWAYED_LAKE, "
            "or the `lake` parameter."
        )
