"""The automations of our deployments: they notice dead workers, retry crashes and post alarms."""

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
from .alarms import ALARM_PAYLOAD, CRASH_PAYLOAD, PREFIX, tag_resource

ATTEMPTS = 3
HEARTBEAT_SECONDS = 30
"""The least that Prefect allows. Every deployment sets it as PREFECT_FLOWS_HEARTBEAT_FREQUENCY."""
SILENCE = timedelta(seconds=3 * HEARTBEAT_SECONDS)
PAUSE = timedelta(seconds=30)


def webhook_url(variable: str) -> str:
    """Return the webhook's address from the environment variable of this name."""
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


def install_automations(tag: str, webhook: str | None) -> None:
    """Create or update the automations for the flow runs that carry a tag.

    Doing it again changes nothing. With no webhook, one that was installed earlier stays.
    """
    automations = _recovery_automations(tag)
    if webhook:
        automations += _posting_automations(tag, _store_webhook(tag, webhook))
    with get_client(sync_client=True) as client:
        for automation in automations:
            existing = client.read_automations_by_name(automation.name)
            if not existing:
                client.create_automation(automation)
            # An update forgets the runs that it was tracking, so only a new version is written.
            elif existing[0].description != automation.description:
                client.update_automation(existing[0].id, automation)


def _recovery_automations(tag: str) -> list[AutomationCore]:
    """Return the automations that mark a silent flow run as crashed, and retry a crashed one."""
    return [
        # When a worker dies with its flow, nobody is left to report the crash.
        _automation(
            tag,
            "mark silent runs as crashed",
            _change_state("CRASHED", "Crashed", "Its heartbeats stopped."),
            posture="Proactive",
            after=_events("Pending", "Submitting", "Running", "heartbeat"),
            expect=_events("*"),
            within=SILENCE,
        ),
        # Prefect counts only the runs that start. One that cannot would be retried for ever.
        _automation(
            tag,
            "choose crashed runs to retry",
            _change_state("CRASHED", "WillRetry", "It crashed, and will resume shortly.")
            | {"force": True},
            match={"prefect.run-count": [str(attempt) for attempt in range(1, ATTEMPTS)]},
            after=_events("Running"),
            expect=_events("Crashed"),
            within=timedelta(days=7),
        ),
        # A worker reports one crash twice, seconds apart. The second report would end a retry
        # that began at once.
        _automation(
            tag,
            "retry after a pause",
            _change_state("SCHEDULED", "AwaitingRetry", "It crashed."),
            posture="Proactive",
            after=_events("WillRetry"),
            expect=_events("Scheduled", "AwaitingRetry", "Pending", "Running"),
            within=PAUSE,
        ),
    ]


def _posting_automations(tag: str, block: UUID) -> list[AutomationCore]:
    """Return the automations that post alarms, and final crashes, to the webhook in a block."""
    post = {"type": "call-webhook", "block_document_id": block}
    return [
        _automation(tag, "post alarms", {**post, "payload": ALARM_PAYLOAD}, expect=[f"{PREFIX}.*"]),
        _automation(
            tag,
            "post crashes that are not retried",
            {**post, "payload": CRASH_PAYLOAD},
            match={"prefect.run-count": ["0", str(ATTEMPTS)]},
            expect=_events("Crashed"),
        ),
    ]


def _automation(tag: str, name: str, action: dict[str, Any], **trigger: Any) -> AutomationCore:
    """Return an automation for each flow run with this tag. Its description holds its version."""
    each_run = {
        "type": "event",
        "posture": "Reactive",
        "match_related": tag_resource(tag),
        "for_each": ["prefect.resource.id"],
    }
    rule = {"name": f"{tag}: {name}", "trigger": each_run | trigger, "actions": [action]}
    return AutomationCore.model_validate(
        {**rule, "description": f"Set up by unswayed, version {digest(rule)[:8]}."}
    )


def _change_state(state: str, name: str, message: str) -> dict[str, Any]:
    """Return the automation action that puts a flow run into this state."""
    return {"type": "change-flow-run-state", "state": state, "name": name, "message": message}


def _events(*names: str) -> list[str]:
    """Return the full names of these flow run events, such as `prefect.flow-run.Crashed`."""
    return [f"prefect.flow-run.{name}" for name in names]


def _store_webhook(tag: str, url: str) -> UUID:
    """Store the webhook in a block that the server encrypts and the UI hides. Return its id."""
    settings = {
        "url": url,
        "headers": {"Content-Type": "application/json"},
        "allow_private_urls": True,  # the operator chose the address
    }
    return Webhook.model_validate(settings).save(f"{tag}-alarms", overwrite=True)  # pyright: ignore[reportReturnType]
