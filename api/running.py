"""Runs a sweep, or says what running it would cost."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from .. import storage
from ..clients.quiet import quiet_libraries
from ..flows.launch import launch_sweep
from ..runs.carried_labels import labels_to_carry
from ..runs.identity import identify_run
from ..runs.stages import STAGES, stages_between
from ..runs.writing import writing
from ..storage import FORMAT, Busy, Lake, NoLake, Place
from ..storage.tables import check_replies
from ..tasks.runner import Progress
from .inputs import SweepLike, read_sweep
from .notes import ProgressLog, showing_notes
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
    """Run a sweep, or resume it.

    How it ended is the result's `status`. Bad settings raise BadInput.
    """
    stages = stages_between(from_stage, until_stage)
    opened = identify_run(
        read_sweep(sweep, models, sample, base),
        Lake.open(lake, create=True),
        epoch,
        resume=resume,
        calls="call" in stages,
        ingests="ingest" in stages,
    )
    began = opened.record.started_at
    if from_stage is None and _save_if_finished(opened, stages):
        return Run(opened, began=began)

    with showing_notes():
        log.info("Run %s, in %s", opened.id, opened.lake.location)
        summary = launch_sweep(
            opened,
            from_stage=from_stage,
            until_stage=until_stage,
            dask_scheduler=dask_scheduler,
            on_progress=on_progress or ProgressLog(),
        )
    return Run(opened, summary, began)


def _save_if_finished(run: storage.Run, stages: Sequence[str]) -> bool:
    """Save a run that has nothing left to do in these stages, and return whether it was one.

    The manifests tell that in a fraction of the time that Prefect takes to start.
    """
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
    models: Sequence[str] = (),
    sample: int | None = None,
    resume: bool = False,
    base: SweepLike = None,
    probe: bool = False,
) -> "Plan":
    """Return what `run` would cost with the same arguments.

    It writes nothing, and calls a model only to `probe` it.
    """
    from ..operations import probing  # slow to import

    chosen = read_sweep(sweep, models, sample, base)
    with TemporaryDirectory() as empty_folder:
        try:
            stored = Lake.open(lake)
        except NoLake:
            stored = Lake.open(empty_folder, create=True)
        opened = identify_run(chosen, stored, epoch, resume=resume)
        planned = Run(opened).plan()
        if probe:
            return replace(planned, probe=probing.probe(opened))
        return planned
