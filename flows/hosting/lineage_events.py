"""A stage and its manifests as an OpenLineage event."""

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
from openlineage.client.facet_v2 import (
    data_quality_assertions_dataset,
    dataset_version_dataset,
    output_statistics_output_dataset,
    schema_dataset,
    tags_run,
)

from ...runs.stages import STAGES, Stage
from ...schemas import NAMED_SOURCES, Dataset, Source
from ...schemas.tables import FRAMES
from ...storage import Manifest, Run

log = logging.getLogger(__name__)

PRODUCER = f"urn:unswayed:{version('unswayed')}"
WAIT_SECONDS = 5


class Emitter:
    def __init__(self) -> None:
        set_producer(PRODUCER)
        self._client = OpenLineageClient()
        self._resting: str | None = None

    def emit(self, state: str, attempt: str, run: Run, stage: Stage) -> None:
        """Never raises and never waits long. After one failure, the rest of the run sends nothing."""
        if self._resting == run.id:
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
            self._resting = run.id
            log.warning(
                "The OpenLineage backend did not take an event. The run goes on without it."
            )


def _event(state: RunState, attempt: str, run: Run, stage: Stage) -> RunEvent:
    inputs = [
        InputDataset(**_written(run, STAGES[name], read), inputFacets=read and _assertions(read))
        for name, read in stage.inputs(run).items()
    ]
    if stage.name == "ingest":
        for benchmark in run.sweep.benchmarks:
            inputs += [
                _source(benchmark.dataset, source) for source in run.record.sources[benchmark.name]
            ]
    if stage.name in ("parse", "review"):
        inputs.append(InputDataset(**_table(run, "calls")))

    manifest = run.outputs.manifest(stage.name) if state == RunState.COMPLETE else None
    outputs = [
        OutputDataset(**_written(run, stage, manifest), outputFacets=manifest and _rows(manifest))
    ]
    if stage.name == "call":
        outputs.append(OutputDataset(**_table(run, "calls")))
    tags: dict[str, Any] = {
        "tags": tags_run.TagsRunFacet([tags_run.TagsRunFacetFields("run_id", run.id)])
    }
    return RunEvent(
        eventType=state,
        eventTime=datetime.now(UTC).isoformat(),
        run=Attempt(attempt, tags),
        job=Job(
            os.environ.get("OPENLINEAGE_NAMESPACE", "unswayed"), f"{run.sweep.name}.{stage.name}"
        ),
        inputs=inputs,
        outputs=outputs,
    )


def _source(dataset: Dataset, source: Source) -> InputDataset:
    """Name a dataset's file by where it lives, since two folders or hosts may each hold a faq.csv."""
    facets: dict[str, Any] = {
        "version": dataset_version_dataset.DatasetVersionDatasetFacet(source.sha256)
    }
    if "://" in source.name:
        url = urlsplit(source.name)
        return InputDataset(f"{url.scheme}://{url.netloc}", url.path.lstrip("/"), facets=facets)
    if dataset.source in NAMED_SOURCES:  # ours, or generated
        return InputDataset("unswayed", source.name, facets=facets)
    return InputDataset("file", Path(source.location).resolve().as_posix(), facets=facets)


def _assertions(manifest: Manifest) -> dict[str, Any]:
    """The spec has them only on an input, so a table's go with the stages that read it."""
    quality = data_quality_assertions_dataset
    results = [
        quality.Assertion(check.expectation, check.success, check.column)
        for check in manifest.checks
    ]
    return (
        {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(results)}
        if results
        else {}
    )


def _rows(manifest: Manifest) -> dict[str, Any]:
    rows = sum(file.rows or 0 for file in manifest.files)
    facet = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet
    return {"outputStatistics": facet(rowCount=rows, fileCount=len(manifest.files))}


def _written(run: Run, stage: Stage, manifest: Manifest | None) -> dict[str, Any]:
    return _table(
        run, next((table for table in stage.tables if table != "reader_pins"), stage.name), manifest
    )


def _table(run: Run, table: str, manifest: Manifest | None = None) -> dict[str, Any]:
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
