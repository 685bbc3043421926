"""Describes a stage and its manifests as an OpenLineage event, and sends it."""

import logging
import os
import threading
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from openlineage.client import OpenLineageClient, set_producer
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, RunEvent, RunState
from openlineage.client.event_v2 import Run as Attempt
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
from openlineage.client.facet_v2 import dataset_version_dataset, schema_dataset, tags_run
from openlineage.client.facet_v2 import output_statistics_output_dataset as statistics

from ...runs.stages import STAGES, Stage
from ...schemas import NAMED_SOURCES, Dataset, Source
from ...schemas.tables import FRAMES
from ...storage import Manifest, Run

log = logging.getLogger(__name__)

PRODUCER = f"urn:unswayed:{version('unswayed')}"
WAIT_SECONDS = 5
SIDE_TABLES = ("calls", "reader_pins")
"""What a stage writes and checks beside the table that stands for it."""


class Emitter:
    """Sends events through the transport that the user configured."""

    def __init__(self) -> None:
        set_producer(PRODUCER)
        self._client = OpenLineageClient()
        self._failed_run_id: str | None = None

    def emit(self, state: str, attempt: str, run: Run, stage: Stage) -> None:
        """Send an event, without raising or waiting long. After a failure, a run sends no more."""
        if self._failed_run_id == run.id:
            return
        sent = threading.Event()

        def send() -> None:
            try:
                self._client.emit(_event(RunState[state], attempt, run, stage))
                sent.set()
            except Exception:
                log.debug("OpenLineage's transport failed.", exc_info=True)

        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        sender.join(WAIT_SECONDS)
        if not sent.is_set():
            self._failed_run_id = run.id
            log.warning(
                "The OpenLineage backend did not take an event. The run goes on without it."
            )


def _event(state: RunState, attempt: str, run: Run, stage: Stage) -> RunEvent:
    """Return the event for one attempt at a stage."""
    manifest = run.outputs.manifest(stage.name) if state == RunState.COMPLETE else None
    run_tag = tags_run.TagsRunFacetFields("run_id", run.id)
    facets: dict[str, Any] = {"tags": tags_run.TagsRunFacet([run_tag])}
    namespace = os.environ.get("OPENLINEAGE_NAMESPACE", "unswayed")
    return RunEvent(
        eventType=state,
        eventTime=datetime.now(UTC).isoformat(),
        run=Attempt(attempt, facets),
        job=Job(namespace, f"{run.sweep.name}.{stage.name}"),
        inputs=_inputs(run, stage),
        outputs=_outputs(run, stage, manifest),
    )


def _inputs(run: Run, stage: Stage) -> list[InputDataset]:
    """Return what a stage reads: earlier stages' tables, the datasets' files, and the replies."""
    inputs = []
    for name, manifest in stage.inputs(run).items():
        table = _table(run, _main_table(STAGES[name]), manifest)
        inputs.append(InputDataset(**table, inputFacets=_assertions(manifest)))
    if stage.name == "ingest":
        for benchmark in run.sweep.benchmarks:
            for source in run.record.sources[benchmark.name]:
                inputs.append(_source(benchmark.dataset, source))
    if stage.name in ("parse", "review"):
        inputs.append(InputDataset(**_table(run, "calls")))
    return inputs


def _outputs(run: Run, stage: Stage, manifest: Manifest | None) -> list[OutputDataset]:
    """Return what a stage writes, with its size once there is a manifest."""
    table = _table(run, _main_table(stage), manifest)
    outputs = [OutputDataset(**table, outputFacets=_size(manifest))]
    if stage.name == "call":
        outputs.append(OutputDataset(**_table(run, "calls")))
    return outputs


def _source(dataset: Dataset, source: Source) -> InputDataset:
    """Return a dataset's file as an OpenLineage input, with its hash as its version.

    It is named by where it lives, since two folders may each hold a faq.csv.
    """
    facets: dict[str, Any] = {
        "version": dataset_version_dataset.DatasetVersionDatasetFacet(source.sha256)
    }
    if "://" in source.name:
        url = urlsplit(source.name)
        return InputDataset(f"{url.scheme}://{url.netloc}", url.path.lstrip("/"), facets=facets)
    if dataset.source in NAMED_SOURCES:  # ours, or generated
        return InputDataset("unswayed", source.name, facets=facets)
    return InputDataset("file", Path(source.location).resolve().as_posix(), facets=facets)


def _assertions(manifest: Manifest | None) -> dict[str, Any] | None:
    """Return a table's validation results as a facet, which the spec allows only on an input."""
    if manifest is None:
        return None
    checks = [check for check in manifest.checks if check.subject not in SIDE_TABLES]
    if not checks:
        return {}
    results = [
        quality.Assertion(check.expectation, check.success, check.column) for check in checks
    ]
    return {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(results)}


def _size(manifest: Manifest | None) -> dict[str, Any] | None:
    """Return the numbers of rows and of files that a stage wrote, as a facet."""
    if manifest is None:
        return None
    facet = statistics.OutputStatisticsOutputDatasetFacet(
        rowCount=sum(file.rows or 0 for file in manifest.files), fileCount=len(manifest.files)
    )
    return {"outputStatistics": facet}


def _main_table(stage: Stage) -> str:
    """Return the table that stands for a stage's output, or its name if it writes none."""
    tables = [table for table in stage.tables if table not in SIDE_TABLES]
    return tables[0] if tables else stage.name


def _table(run: Run, table: str, manifest: Manifest | None = None) -> dict[str, Any]:
    """Return the namespace, name and facets that describe one of the lake's tables."""
    facets: dict[str, Any] = {}
    if table in FRAMES:
        fields = [
            schema_dataset.SchemaDatasetFacetFields(name, str(kind))
            for name, kind in FRAMES[table].items()
        ]
        facets["schema"] = schema_dataset.SchemaDatasetFacet(fields)
    if manifest:
        facets["version"] = dataset_version_dataset.DatasetVersionDatasetFacet(manifest.digest)
    if run.lake.folder:
        return {"namespace": "file", "name": run.lake.url(table), "facets": facets}
    url = urlsplit(run.lake.url(table))
    return {"namespace": f"s3://{url.netloc}", "name": url.path.lstrip("/"), "facets": facets}
