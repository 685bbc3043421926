"""Writes the gate's result. The flow has brought every run that it reads up to date, and holds their locks."""

from prefect import task

from ..analysis.gate.evaluation import evaluate
from ..storage import Output, Run


@task
def gate(run: Run) -> Output:
    assert run.sweep.gate
    result = evaluate(run, run.sweep.gate)
    return Output(files=[run.outputs.write(f"runs/{run.id}/gate.json", result.model_dump_json(indent=1).encode())])
