"""Running a sweep, and planning one."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from .. import storage
from ..clients.quiet import quiet_libraries
from ..flows.launch import launch_sweep
from ..runs.carried_labels import labels_to_carry
from ..runs.identity import open_run
from ..runs.stages import STAGES, stages_between
from ..runs.writing import writing
from ..storage import FORMAT, Busy, Lake, NoLake, Place
from ..storage.tables import check_replies
from ..tasks.runner import Progress
from .inputs import SweepLike, read_sweep
from .notes import progress_lines, showing_notes
from .stored import Run

if TYPE_CHECKING:
    from ..operations.planning import Plan

log = logging.getLogger(__name__)


@quiet_libraries()
def run(
    sweep: SweepLike = None,
    *,
    lake: Place = None,
    epoch: str = "",
    models: Sequence[str] = (),
    sample: int | None = None,
    resume: bool = False,
    base: SweepLike = None,
    from_stage: str | None = None,
    until_stage: str | None = None,
    dask_scheduler: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Run a sweep, or resume it. How it ended is the result's `status`; bad settings raise BadInput."""
    stages, redo = stages_between(from_stage, until_stage), from_stage is not None
    chosen = read_sweep(sweep, models, sample, base)
    stored = Lake.open(lake, create=True)
    opened = open_run(
        chosen, stored, epoch, resume=resume, calls="call" in stages, ingests="ingest" in stages
    )
    if not redo and _is_finished(opened, stages):
        return Run(opened, began=opened.record.started_at)
    with showing_notes():
        log.info("Run %s, in %s", opened.id, opened.lake.location)
        summary = launch_sweep(
            opened,
            from_stage=from_stage,
            until_stage=until_stage,
            dask_scheduler=dask_scheduler,
            on_progress=on_progress or progress_lines(),
        )
    return Run(opened, summary, opened.record.started_at)


def _is_finished(run: storage.Run, stages: Sequence[str]) -> bool:
    """Known from the manifests, in a fraction of the time that Prefect takes to start."""
    if run.lake.format() != FORMAT:
        return False
    with suppress(Busy), writing(run, wait=False):
        if any(STAGES[name].staleness(run) for name in stages):
            return False
        if "aggregate" in stages and not labels_to_carry(run).is_empty():
            return False
        check_replies(run)
        run.save()
        return True
    return False


@quiet_libraries()
def plan(
    sweep: SweepLike = None,
    *,
    lake: Place = None,
    epoch: str = "",
    resume: bool = False,
    probe: bool = False,
    **changes: Any,
) -> "Plan":
    """What `run` would cost with the same arguments. It writes nothing, and calls a model only to `probe` it."""
    from ..operations import probing

    chosen = read_sweep(sweep, **changes)
    with TemporaryDirectory() as empty:
        try:
            stored = Lake.open(lake)
        except NoLake:
            stored = Lake.open(empty, create=True)
        planned = Run(opened := open_run(chosen, stored, epoch, resume=resume)).plan()
        return replace(planned, probe=probing.probe(opened)) if probe else planned
