"""Serves the watch flow on a schedule from this process, with no work pool and no worker."""

import asyncio
import time
from collections.abc import Callable
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner as DeploymentRunner
from prefect.settings import get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from ..schemas import BadInput
from ..storage import Run, slug
from .hosting.automations import HEARTBEAT_SECONDS, install_automations
from .watch import watch

SCHEDULER_WAIT_SECONDS = 90


def cron_schedule(cron: str, timezone: str | None) -> CronSchedule:
    """Return Prefect's schedule for a cron expression, in UTC unless a time zone is named."""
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


def serve_watch(
    run: Run,
    sweep_file: str,
    schedule: CronSchedule,
    webhook: str | None,
    say: Callable[[str], None],
) -> None:
    """Deploy the `watch` flow for a run's sweep, and run it on a schedule until Ctrl-C."""
    name = slug(run.sweep.name)
    tag = f"unswayed-{name}"
    settings = {
        "flows.heartbeat_frequency": HEARTBEAT_SECONDS,
        "logging.extra_loggers": ["unswayed"],
    }
    one_at_a_time = ConcurrencyLimitConfig(
        limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
    )
    with temporary_settings(settings):  # pyright: ignore[reportArgumentType]
        install_automations(tag, webhook)
        runner = DeploymentRunner(name=tag, pause_on_shutdown=True)
        deployment = runner.add_flow(
            watch,
            name=name,
            schedules=[schedule],
            paused=False,
            parameters={"sweep_file": sweep_file, "lake": run.lake.location},
            tags=[tag],
            concurrency_limit=one_at_a_time,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        assert isinstance(deployment, UUID)
        say(f"Watching {run.sweep.name}, into {run.lake.location}. Ctrl-C stops it.")
        say(f"UI: {get_current_settings().ui_url}/deployments/deployment/{deployment}")
        say(f"Next run: {_next_run(deployment, ZoneInfo(schedule.timezone or 'UTC'))}")
        asyncio.run(runner.start())


def _next_run(deployment: UUID, zone: ZoneInfo) -> str:
    """Wait for the server to schedule a flow run, and return its time, or a note that none is."""
    deadline = time.monotonic() + SCHEDULER_WAIT_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.get_scheduled_flow_runs_for_deployments([deployment])
            times = [run.next_scheduled_start_time for run in runs if run.next_scheduled_start_time]
            if times:
                return f"{min(times).astimezone(zone):%Y-%m-%d %H:%M %Z}"
            time.sleep(0.5)
    return "none is scheduled yet. Is the server's scheduler running?"
