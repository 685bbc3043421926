"""Scores a run again after an erasure.

This calls no model, and needs neither the dataset nor a Prefect server.
"""

from collections.abc import Callable
from datetime import UTC, datetime

from ..runs.baseline import runs_read_by_gate
from ..runs.stages import STAGES, valid_manifest
from ..storage import File, Manifest, Output, Run
from ..storage.erasing.exclusion import ScrubDetails, is_successor, recounted_usage, surviving_pins
from ..tasks.logs import quiet_console
from ..tasks.runner import Runner

# The stages' tasks are imported where they are used. They bring in Prefect and Great Expectations,
# which are slow to load, and a mere listing has no use for them.


def score_again(run: Run, scrub_details: ScrubDetails) -> None:
    """Bring up to date the readings and the metrics that a run had. The caller holds its lock."""
    from ..tasks.aggregate import aggregate
    from ..tasks.parse import parse

    with quiet_console():
        _redo_if_invalid(run, "parse", parse)
        _review_again(run, scrub_details)
        _redo_if_invalid(run, "aggregate", aggregate)


def apply_gate_again(run: Run) -> None:
    """Apply a run's gate to its new metrics. The caller holds the run's lock.

    It is left unapplied if it would compare them with metrics that another release computed.
    """
    if run.sweep.gate is None or valid_manifest(run, "gate"):
        return
    if not valid_manifest(run, "aggregate"):
        return
    if not all(_is_scored_by_this_release(other) for other in runs_read_by_gate(run)):
        return
    from ..tasks.gate import gate

    with quiet_console():
        STAGES["gate"].perform(run, lambda: gate(run, Runner()))


def _is_scored_by_this_release(run: Run) -> bool:
    """Return whether scoring a run again would give the readings and the metrics that it has."""
    return all(STAGES[name].staleness(run) in (None, "context") for name in ("parse", "aggregate"))


def _redo_if_invalid(run: Run, name: str, work: Callable[[Run, Runner], Output]) -> None:
    """Do a stage again, if the run had it, its output is no longer valid, and its inputs are."""
    stage = STAGES[name]
    if run.outputs.manifest(name) is None or stage.valid_manifest(run):
        return
    if all(valid_manifest(run, earlier) for earlier in stage.inputs(run)):
        stage.perform(run, lambda: work(run, Runner()))


def _review_again(run: Run, scrub_details: ScrubDetails) -> None:
    """Redo the review stage with no call, from the stored labels and the reader's old verdicts.

    The review stage itself would look for the reader's requests, which may be worded otherwise
    today. This carries the old pins over instead.
    """
    old = run.outputs.manifest("review")
    parse = valid_manifest(run, "parse")
    if old is None or parse is None or not STAGES["review"].applies(run):
        return
    if not _is_of_the_present_replies(run, old):
        return

    spans = run.spans()
    pins_left = {}
    for file in old.files:
        if file.table == "reader_pins" and file.span in spans:
            pins_left[file] = scrub_details(surviving_pins(run, file))
    if valid_manifest(run, "review") and all(
        rows.equals(run.outputs.read(file)) for file, rows in pins_left.items()
    ):
        return

    pin_files = []
    for file, rows in pins_left.items():
        pin_files.append(run.write(file.table, rows, file.span, file.model))
    reviewed = _write_reviewed_readings(run, pin_files)
    checks_of_replies = [check for check in old.checks if check.subject != "reviewed"]
    # The manifest keeps its `logic`, so that the next run still asks the reader whatever today's
    # rules would.
    changes = {
        "files": sorted([*pin_files, *reviewed.files], key=lambda file: file.path),
        "checks": checks_of_replies + reviewed.checks,
        "usage": recounted_usage(run, old, pin_files),
        "inputs": {"parse": parse.digest},
        "settings": STAGES["review"].settings(run),
        "finished_at": datetime.now(UTC),
    }
    run.outputs.commit(old.model_copy(update=changes))


def _write_reviewed_readings(run: Run, reader_pins: list[File]) -> Output:
    """Write the `reviewed` and `audited` tables of every model and shard, for a later commit."""
    from ..tasks.review import ReviewShard, review_readings

    pins = {(file.model, file.span): file for file in reader_pins}
    outputs = []
    for model in run.sweep.models:
        for span in run.spans():
            shard = ReviewShard(run, span, [model], pins=pins.get((model.name, span)))
            outputs.append(review_readings.fn(shard))
    return Output.of(outputs)


def _is_of_the_present_replies(run: Run, review: Manifest) -> bool:
    """Return whether a review was of the replies that the run has now, erased ones aside."""
    for parse in run.outputs.history("parse"):
        was_reviewed = parse.digest == review.inputs["parse"]
        if was_reviewed and is_successor(run, "call", parse.inputs["call"]):
            return True
    return False
