"""Takes a run through its stages, inside whichever flow asked for it."""

from collections.abc import Sequence

from ..clients.quiet import quiet_libraries
from ..runs.status import EXIT_CODES, RunFailed, Summary
from ..storage import Run
from ..tasks.aggregate import aggregate
from ..tasks.call.stage import call
from ..tasks.gate import gate
from ..tasks.ingest import ingest
from ..tasks.materialize import materialize
from ..tasks.parse import parse
from ..tasks.report import report
from ..tasks.review import review
from ..tasks.runner import Runner
from .steps import Steps, steps_of


def pipeline(step: Steps) -> None:
    """A step is skipped where it was not asked for, or is up to date."""
    step.drop_erased_rows()
    step(ingest)
    step(materialize)
    if step.is_refused():
        return
    step(call)
    step(parse)
    step.carry_labels()
    step(review)
    step(aggregate)
    if step.is_due(gate):
        with step.gate_sides() as sides:
            for side in sides:
                pipeline(side)  # all must be scored by today's code
            step(gate)
    step(report)


@quiet_libraries()
def carry_out(run: Run, stages: Sequence[str], runner: Runner, dask_scheduler: str | None = None) -> Summary:
    """Raises RunFailed unless the run is sound."""
    with steps_of(run, stages, runner, dask_scheduler) as step:
        pipeline(step)
        summary = step.conclude()
    if EXIT_CODES[summary.status]:
        raise RunFailed(summary)
    return summary
