"""What stays up: a sweep on a schedule, and Prefect's UI. Each blocks until Ctrl-C."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID
from zoneinfo import ZoneInfo

from ..flows.hosting.connection import connected, users_server
from ..flows.hosting.server import PrivateServer, password_file
from ..runs.identity import open_run
from ..schemas import BadInput
from ..storage import Lake, Run, slug
from .inputs import read_sweep

if TYPE_CHECKING:
    from prefect.client.schemas.schedules import CronSchedule

SCHEDULER_SECONDS = 90


def serve(
    sweep_file: str | Path,
    *,
    cron: str,
    timezone: str | None = None,
    webhook_env: str | None = None,
    port: int = 4200,
    lake: str | Path | None = None,
    say: Callable[[str], None] = print,
) -> None:
    """Run a sweep file on a schedule, and raise an alarm when a model drifts."""
    run = open_run(read_sweep(sweep_file), Lake.open(lake, create=True))
    from ..flows.hosting.automations import HEARTBEAT_SECONDS, install, webhook_url
    from ..flows.pipeline import check_before_writing

    # Whatever would fail tonight is better found now.
    schedule, webhook = _schedule(cron, timezone), webhook_url(webhook_env) if webhook_env else None
    check_before_writing(run, ["call"], redo=True)
    if run.sweep.gate is None:
        say("This sweep has no `gate`, so a change in the model's habits will raise no alarm.")
    from prefect.settings import temporary_settings

    settings = {
        "flows.heartbeat_frequency": HEARTBEAT_SECONDS,
        "logging.extra_loggers": ["unswayed"],
    }
    server = _with_ui("serve", port, say, schedules=True)
    with suppress(KeyboardInterrupt), connected(server), temporary_settings(settings):  # pyright: ignore[reportArgumentType]
        install(tag := f"unswayed-{slug(run.sweep.name)}", webhook)
        path = Path(sweep_file)
        _serve(run, str(path.absolute() if path.is_file() else sweep_file), schedule, tag, say)
    say("Stopped. The same command takes up the schedule again.")


def ui(port: int = 4200, say: Callable[[str], None] = print) -> None:
    """Show the recorded runs in Prefect's UI. With a server of the user's, only say where that is."""
    from prefect.settings import get_current_settings

    server = _with_ui("run", port, say, schedules=False)
    with suppress(KeyboardInterrupt), connected(server):
        say(
            f"The recorded runs are at {get_current_settings().ui_url}/runs"
            + " (Ctrl-C stops it)" * bool(server)
        )
        if server:
            server.wait()


def _with_ui(
    purpose: str, port: int, say: Callable[[str], None], *, schedules: bool
) -> PrivateServer | None:
    """On a port that is taken, we would be talking to somebody else's server."""
    if users_server():
        return None
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise BadInput(
            f"Port {port} is not free. Choose another --port; or set PREFECT_API_URL, if a Prefect server is there."
        ) from None
    say(f"The UI asks for a password, which is the text of {password_file()}")
    return PrivateServer(purpose, port=port, ui=True, schedules=schedules)


def _schedule(cron: str, timezone: str | None) -> "CronSchedule":
    from prefect.client.schemas.schedules import CronSchedule

    try:
        ZoneInfo(timezone or "UTC")
    except (KeyError, ValueError, OSError):
        raise BadInput(
            f"--timezone: unknown time zone '{timezone}'. Use a name such as Europe/Berlin."
        ) from None
    try:
        return CronSchedule(cron=cron, timezone=timezone or "UTC")
    except ValueError:
        raise BadInput(
            f"--cron: '{cron}' is not a cron expression. '0 2 * * *' is 02:00 every night."
        ) from None


def _serve(
    run: Run, sweep_file: str, schedule: "CronSchedule", tag: str, say: Callable[[str], None]
) -> None:
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.runner import Runner
    from prefect.settings import get_current_settings
    from prefect.types.entrypoint import EntrypointType

    from ..flows.watch import watch

    runner = Runner(name=tag, pause_on_shutdown=True)
    deployment = runner.add_flow(
        watch,
        name=slug(run.sweep.name),
        schedules=[schedule],
        paused=False,
        parameters={"sweep_file": sweep_file, "lake": run.lake.location},
        tags=[tag],
        concurrency_limit=ConcurrencyLimitConfig(
            limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
        ),
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    assert isinstance(deployment, UUID)
    say(f"Watching {run.sweep.name}, into {run.lake.location}. Ctrl-C stops it.")
    say(f"UI: {get_current_settings().ui_url}/deployments/deployment/{deployment}")
    say(f"Next run: {_next_run(deployment, ZoneInfo(schedule.timezone or 'UTC'))}")
    asyncio.run(runner.start())


def _next_run(deployment: UUID, zone: ZoneInfo) -> str:
    """As the server has scheduled it, which also shows that its scheduler is alive."""
    from prefect import get_client

    deadline = time.monotonic() + SCHEDULER_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.get_scheduled_flow_runs_for_deployments([deployment])
            if times := [
                one.next_scheduled_start_time for one in runs if one.next_scheduled_start_time
            ]:
                return f"{min(times).astimezone(zone):%Y-%m-%d %H:%M %Z}"
            time.sleep(0.5)
    return "none is scheduled yet. Is the server's scheduler running?"
