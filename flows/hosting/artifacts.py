"""What a flow run shows in Prefect's UI: progress, the headline table and the validation results."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from prefect import get_client
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from ...report import markdown
from ...report.notices import conclusion_of
from ...runs.stages import STAGES, valid_manifest
from ...storage import Run, slug
from ...tasks.runner import Progress

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 10


@contextmanager
def _optional() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the lake is the record; a display must not stop paid work
        log.warning("Prefect did not take an artifact: %s", error)


def name_flow_run(name: str) -> None:
    """Give this flow run the name under which the UI lists it."""
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, name)


def progress_artifact(also: Callable[[Progress], None]) -> Callable[[Progress], None]:
    artifact: Any = None
    shown, shown_at = -1.0, -PROGRESS_SECONDS

    def show(progress: Progress) -> None:
        nonlocal artifact, shown, shown_at
        also(progress)
        done, total = map(sum, zip(*progress.values(), strict=True))
        share = 100 * done / total if total else 100
        if share != shown and (done == total or monotonic() - shown_at > PROGRESS_SECONDS):
            shown, shown_at = share, monotonic()
            with _optional():
                if artifact is None:
                    artifact = create_progress_artifact(share, description="Replies stored")
                else:
                    update_progress_artifact(artifact, share, description="Replies stored")

    return show


def publish_results(run: Run) -> None:
    name = slug(run.sweep.name)
    manifests = filter(None, map(run.outputs.manifest, STAGES))
    checks = [
        [
            one.stage,
            check.subject,
            check.expectation,
            check.column,
            "passed" if check.success else check.detail,
        ]
        for one in manifests
        for check in one.checks
    ]
    header = ["stage", "of", "expectation", "column", "result"]
    _publish(f"{name}-validation", f"Validation of {run.id}", markdown.table(header, checks))
    if valid_manifest(run, "aggregate"):
        _publish(
            f"{name}-headlines", f"Headlines of {run.id}", markdown.conclusion(conclusion_of(run))
        )


def _publish(key: str, title: str, text: str) -> None:
    with _optional():
        create_markdown_artifact(text, key, title)
