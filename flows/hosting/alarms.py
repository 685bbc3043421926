"""Alarms: Prefect events, which an automation posts to Slack or any other webhook."""

import html
from collections.abc import Sequence

from prefect.events import emit_event
from prefect.runtime import flow_run

PREFIX = "unswayed.alarm"
MAX_TEXT_LENGTH = 3000  # Slack cuts long messages; the flow run's state has all of it

# What an alarm says is a value in this template, and never part of it.
ALARM_PAYLOAD = """{
  "text": {{ event.payload.text | tojson }},
  "alarm": {{ event.payload.alarm | tojson }},
  "run_id": {{ event.payload.run_id | tojson }},
  "epoch": {{ event.payload.epoch | tojson }},
  "flow_run": {{ event.resource.id | tojson }}
}"""
CRASH_PAYLOAD = """{
  "text": {{ ("A flow run of unswayed crashed, and will not be retried: "
    ~ event.resource.name ~ " (" ~ event.resource.id ~ ")") | tojson }},
  "alarm": "crashed",
  "run_id": null,
  "epoch": null,
  "flow_run": {{ event.resource.id | tojson }}
}"""


def raise_alarm(alarm: str, run_id: str | None, epoch: str, lines: Sequence[str]) -> None:
    """Emit an alarm about this flow run, for the automations of its tags to post."""
    # Slack would read <!channel> in a provider's error message as markup.
    text = html.escape("\n".join(lines)[:MAX_TEXT_LENGTH], quote=False)
    emit_event(
        f"{PREFIX}.{alarm}",
        {
            "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
            "prefect.resource.name": flow_run.name or "",
        },
        related=[tag_resource(tag) for tag in flow_run.tags],
        payload={"alarm": alarm, "run_id": run_id, "epoch": epoch, "text": text},
    )


def tag_resource(tag: str) -> dict[str, str]:
    """Return the resource by which an event names a tag of its flow run."""
    return {"prefect.resource.id": f"prefect.tag.{tag}", "prefect.resource.role": "tag"}
