"""The gate stage: checks a run against its limits and its baseline."""

from prefect import task

from ..analysis.gate.evaluation import decide
from ..report.gate import result_of
from ..storage import Output, Run
from .runner import RETRY_STORAGE_FAULTS, Runner


def gate(run: Run, runner: Runner) -> Output:
    """Write the gate's result, in one task.

    The caller has brought every run that the gate reads up to date, and holds their locks.
    """
    return runner.once(apply_gate, run)


@task(name="gate", task_run_name="gate: {run.sweep.name}", **RETRY_STORAGE_FAULTS)
def apply_gate(run: Run) -> Output:
    """Evaluate the sweep's gate, and write what it found as gate.json."""
    result = result_of(decide(run))
    content = result.model_dump_json(indent=1).encode()
    return Output(files=[run.outputs.write(f"runs/{run.id}/gate.json", content)])
