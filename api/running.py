"""Running a sweep, and planning one."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from .. import storage
from ..clients.quiet import quiet_libraries
from ..flows.session import through_prefect, users_server
from ..runs.carried_labels import labels_to_carry
from ..runs.identity import open_run
from ..runs.stages import STAGES, stages_between
from ..runs.status import record
from ..schemas import BadInput
from ..storage import FORMAT, Busy, Lake, NoLake, Place, locked
from ..storage.tables import check_replies
from ..tasks.runner import Progress, Runner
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
    opened = open_run(chosen, stored, epoch, resume=resume, calls="call" in stages, ingests="ingest" in stages)
    if not redo and _is_finished(opened, stages):
        return Run(opened, began=opened.record.started_at)
    if dask_scheduler and not users_server():
        raise BadInput("Dask's workers need a Prefect server that they can reach. Set PREFECT_API_URL to one.")
    runner = Runner(redo=redo, on_progress=on_progress or progress_lines())
    with showing_notes():
        log.info("Run %s, in %s", opened.id, opened.lake.location)
        return Run(opened, through_prefect(opened, stages, runner, dask_scheduler), opened.record.started_at)


def _is_finished(run: storage.Run, stages: Sequence[str]) -> bool:
    """Known from the manifests, in a fraction of the time that Prefect takes to start."""
    with suppress(Busy), locked(run.lake, run.id, wait=False):
        is_up_to_date = run.lake.format() == FORMAT and not any(STAGES[name].staleness(run) for name in stages)
        if is_up_to_date and ("aggregate" not in stages or labels_to_carry(run).is_empty()):
            check_replies(run)
            run.save()
            record(run)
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
