"""Scores a run again after an erasure. It calls no model, and needs neither the dataset nor a Prefect server."""

from collections.abc import Callable
from datetime import UTC, datetime

from ..runs.baseline import other_runs
from ..runs.stages import STAGES, valid_manifest
from ..storage import Manifest, Output, Run
from ..storage.exclusion import Clean, is_successor, recounted, surviving_pins
from ..tasks.logs import quiet_console
from ..tasks.runner import Runner

# The stages' tasks are imported where they are used. They bring in Prefect and Great Expectations,
# which are slow to load, and a mere listing has no use for them.


def score_again(run: Run, clean: Clean) -> None:
    """Bring up to date the readings and the metrics that a run had. The caller holds its lock."""
    from ..tasks.aggregate import aggregate
    from ..tasks.parse import parse

    with quiet_console():
        _redo(run, "parse", parse)
        _review_again(run, clean)
        _redo(run, "aggregate", aggregate)


def apply_gate_again(run: Run) -> None:
    """Apply a run's gate to its new metrics, unless it would compare them with those of another release."""
    if (
        run.sweep.gate is None
        or valid_manifest(run, "gate")
        or not valid_manifest(run, "aggregate")
    ):
        return
    for other in other_runs(run):
        if any(
            STAGES[stage].staleness(other) not in (None, "context")
            for stage in ("parse", "aggregate")
        ):
            return
    from ..tasks.gate import gate

    with quiet_console():
        STAGES["gate"].perform(run, lambda: gate(run, Runner()))


def _redo(run: Run, name: str, work: Callable[[Run, Runner], Output]) -> None:
    stage = STAGES[name]
    is_due = run.outputs.manifest(name) and not stage.valid_manifest(run)
    if is_due and all(valid_manifest(run, earlier) for earlier in stage.inputs(run)):
        stage.perform(run, lambda: work(run, Runner()))


def _review_again(run: Run, clean: Clean) -> None:
    """Take in the labels, and the verdicts that the reader gave. Its requests may be worded otherwise today."""
    from ..tasks.review import Review, review_readings

    old = run.outputs.manifest("review")
    parse = valid_manifest(run, "parse")
    if (
        old is None
        or parse is None
        or not STAGES["review"].applies(run)
        or not _read_the_same_replies(run, old)
    ):
        return
    spans = run.spans()
    old_pins = [file for file in old.files if file.table == "reader_pins" and file.span in spans]
    rows = {file: clean(surviving_pins(run, file)) for file in old_pins}
    if valid_manifest(run, "review") and all(
        rows[file].equals(run.outputs.read(file)) for file in old_pins
    ):
        return

    pins = {
        (file.model, file.span): run.write(file.table, rows[file], file.span, file.model)
        for file in old_pins
    }
    reviews = []
    for model in run.sweep.models:
        for span in spans:
            reviews.append(
                review_readings.fn(Review(run, span, [model], pins=pins.get((model.name, span))))
            )
    written = Output.of(reviews)
    # It keeps its `logic`, so that the next run still asks the reader whatever today's rules would.
    changes = {
        "files": sorted([*pins.values(), *written.files], key=lambda file: file.path),
        "checks": written.checks,
        "usage": recounted(run, old, list(pins.values())),
        "inputs": {"parse": parse.digest},
        "settings": STAGES["review"].settings(run),
        "finished_at": datetime.now(UTC),
    }
    run.outputs.commit(old.model_copy(update=changes))


def _read_the_same_replies(run: Run, review: Manifest) -> bool:
    """Return whether a review was of the replies that the run has now, erased ones aside."""
    for parse in run.outputs.history("parse"):
        if parse.digest == review.inputs["parse"] and is_successor(
            run, "call", parse.inputs["call"]
        ):
            return True
    return False
