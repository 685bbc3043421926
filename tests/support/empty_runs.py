"""Runs whose stages write one small file each, for testing the rules that read manifests."""

from unswayed.runs.identity import identify_run
from unswayed.runs.stages import STAGES
from unswayed.schemas.sweep_file import sweep_from
from unswayed.storage import Lake, Output, Span

SPAN = Span("0" * 16, "f" * 16)


def new_run(folder, **settings):
    """Return the saved run of a sweep of two claims, with these top-level settings."""
    claims = folder / "claims.csv"
    claims.write_text("claim,label\nFact #0 holds.,true\nFact #1 holds.,false\n")
    benchmark = {"protocol": "assertbench", "dataset": str(claims)}
    sweep = {"name": "test", "models": ["openai/m"], "benchmarks": [benchmark], **settings}
    run = identify_run(sweep_from(sweep), Lake.open(folder / "lake", create=True))
    run.save()
    return run


def path_of(run, table):
    """Return where the one file of a table goes."""
    if table == "metrics":
        return run.path(table)
    return run.path(table, SPAN, "openai/m" if table in ("pins", "parsed") else None)


def perform(run, *stages, content=b"rows", **output):
    """Commit each stage with one file of this content, and with these fields of an Output."""
    for name in stages:
        stage = STAGES[name]
        file = run.outputs.write(path_of(run, stage.tables[0]), content)
        stage.perform(run, lambda file=file: Output(files=[file], **output))
