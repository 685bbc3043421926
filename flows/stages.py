"""Each stage as a flow of its own. It needs the stages before it to have finished."""

from prefect import Flow, flow

from ..runs.identity import choose_sweep, open_run
from ..runs.stages import stages_between
from ..runs.status import Summary
from ..storage import Lake
from ..tasks.runner import Runner
from .pipeline import carry_out


def _flow_for(name: str) -> Flow[..., Summary]:
    def one_stage(
        sweep_file: str | None = None, lake: str | None = None, epoch: str = "", resume: bool = False
    ) -> Summary:
        chosen = choose_sweep(sweep_file)
        opened = Lake.open(lake, create=True)
        run = open_run(chosen, opened, epoch, resume=resume, calls=name == "call", ingests=name == "ingest")
        return carry_out(run, stages_between(name, name), Runner(redo=True))

    one_stage.__name__ = name  # a deployment's module-path entrypoint is built from it
    return flow(name=f"unswayed-{name}", description=f"Run the {name} stage alone.", persist_result=False)(one_stage)


ingest = _flow_for("ingest")
materialize = _flow_for("materialize")
call = _flow_for("call")
parse = _flow_for("parse")
review = _flow_for("review")
aggregate = _flow_for("aggregate")
gate = _flow_for("gate")
report = _flow_for("report")
