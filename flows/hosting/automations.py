"""What a Prefect server must do for our deployments: retry crashed runs, notice dead workers, and post alarms."""

import os
import re
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.blocks.webhook import Webhook
from prefect.events.schemas.automations import AutomationCore

from ...schemas import BadInput
from ...storage import digest
from .alarms import POSTED, POSTED_FOR_A_CRASH, PREFIX, tagged

ATTEMPTS = 3
HEARTBEAT_SECONDS = 30
"""The most often that Prefect allows. Every deployment sets it, as PREFECT_FLOWS_HEARTBEAT_FREQUENCY."""
SILENCE = timedelta(seconds=3 * HEARTBEAT_SECONDS)
PAUSE = timedelta(seconds=30)


def webhook_url(variable: str) -> str:
    if not re.fullmatch(r"\w+", variable):  # not echoed, as it may be the address itself
        raise BadInput(
            "Give the name of the variable that holds the webhook's address, not the address."
        )
    url = os.environ.get(variable, "").strip()
    if not re.match(r"https?://[^/\s]", url):
        raise BadInput(
            f"Set {variable} to the webhook's address, which starts with https:// or http://."
        )
    return url


def install(tag: str, webhook: str | None) -> None:
    """For the flow runs that carry `tag`. Doing it again changes nothing; with no webhook, an earlier one stays."""
    automations = _recovery(tag) + (_posting(tag, _store_webhook(tag, webhook)) if webhook else [])
    with get_client(sync_client=True) as client:
        for automation in automations:
            existing = client.read_automations_by_name(automation.name)
            if not existing:
                client.create_automation(automation)
            elif (
                existing[0].description != automation.description
            ):  # an update forgets the runs that it was tracking
                client.update_automation(existing[0].id, automation)


def _recovery(tag: str) -> list[AutomationCore]:
    return [
        # When a worker dies with its flow, nobody is left to report the crash.
        _automation(
            tag,
            "mark silent runs as crashed",
            _become("CRASHED", "Crashed", "Its heartbeats stopped."),
            posture="Proactive",
            after=_events("Pending", "Submitting", "Running", "heartbeat"),
            expect=_events("*"),
            within=SILENCE,
        ),
        # Only a run that started is counted by Prefect. One that cannot start would be retried for ever.
        _automation(
            tag,
            "choose crashed runs to retry",
            _become("CRASHED", "WillRetry", "It crashed, and will resume shortly.")
            | {"force": True},
            match={"prefect.run-count": [str(attempt) for attempt in range(1, ATTEMPTS)]},
            after=_events("Running"),
            expect=_events("Crashed"),
            within=timedelta(days=7),
        ),
        # A worker reports one crash twice, seconds apart. The second report would end a retry that began at once.
        _automation(
            tag,
            "retry after a pause",
            _become("SCHEDULED", "AwaitingRetry", "It crashed."),
            posture="Proactive",
            after=_events("WillRetry"),
            expect=_events("Scheduled", "AwaitingRetry", "Pending", "Running"),
            within=PAUSE,
        ),
    ]


def _posting(tag: str, block: UUID) -> list[AutomationCore]:
    post = {"type": "call-webhook", "block_document_id": block}
    return [
        _automation(tag, "post alarms", {**post, "payload": POSTED}, expect=[f"{PREFIX}.*"]),
        _automation(
            tag,
            "post crashes that are not retried",
            {**post, "payload": POSTED_FOR_A_CRASH},
            match={"prefect.run-count": ["0", str(ATTEMPTS)]},
            expect=_events("Crashed"),
        ),
    ]


def _automation(tag: str, name: str, action: dict[str, Any], **trigger: Any) -> AutomationCore:
    each_run = {
        "type": "event",
        "posture": "Reactive",
        "match_related": tagged(tag),
        "for_each": ["prefect.resource.id"],
    }
    rule = {"name": f"{tag}: {name}", "trigger": each_run | trigger, "actions": [action]}
    return AutomationCore.model_validate(
        {**rule, "description": f"Set up by unswayed, version {digest(rule)[:8]}."}
    )


def _become(state: str, name: str, message: str) -> dict[str, Any]:
    return {"type": "change-flow-run-state", "state": state, "name": name, "message": message}


def _events(*names: str) -> list[str]:
    return [f"prefect.flow-run.{name}" for name in names]


def _store_webhook(tag: str, url: str) -> UUID:
    """In a block, which the server encrypts and the UI hides. The operator chose the address, so it may be private."""
    settings = {
        "url": url,
        "headers": {"Content-Type": "application/json"},
        "allow_private_urls": True,
    }
    return Webhook.model_validate(settings).save(f"{tag}-alarms", overwrite=True)  # pyright: ignore[reportReturnType]
