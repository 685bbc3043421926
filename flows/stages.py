"""Each stage as a flow of its own. It needs the stages before it to have finished."""

from prefect import Flow, flow

from ..runs.choosing import choose_sweep
from ..runs.identity import identify_run
from ..runs.stages import stages_between
from ..storage import Lake
from ..tasks.runner import CallOptions
from ..tasks.summary import Summary
from .sweep import run_in_flow


def _stage_flow(name: str) -> Flow[..., Summary]:
    """Return a flow that does one stage of a sweep's run, even if that is up to date."""

    def run_stage(
        sweep_file: str | None = None,
        lake: str | None = None,
        epoch: str = "",
        resume: bool = False,
    ) -> Summary:
        run = identify_run(
            choose_sweep(sweep_file),
            Lake.open(lake, create=True),
            epoch,
            resume=resume,
            calls=name == "call",
            ingests=name == "ingest",
        )
        return run_in_flow(run, stages_between(name, name), CallOptions(redo=True))

    run_stage.__name__ = name  # a deployment's module-path entrypoint is built from it
    as_flow = flow(
        name=f"unswayed-{name}", description=f"Run the {name} stage alone.", persist_result=False
    )
    return as_flow(run_stage)


ingest = _stage_flow("ingest")
materialize = _stage_flow("materialize")
call = _stage_flow("call")
parse = _stage_flow("parse")
review = _stage_flow("review")
aggregate = _stage_flow("aggregate")
gate = _stage_flow("gate")
report = _stage_flow("report")
