"""Gives a run new versions of its items, prompts and pins, without what was erased.

The stored rows are carried over, so this needs neither the dataset nor today's wording. Each stage is
committed as usual, which leaves the run's readings and metrics out of date until it is scored again.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from ..schemas import ERASED, LEFT, BadInput, Usage
from ..schemas.tables import FRAMES
from .erasures import erased_for
from .manifest import File, Manifest
from .runs import Run
from .tables import pinned_calls

Clean = Callable[[pl.DataFrame], pl.DataFrame]
"""Takes a text out of the details of some pins."""


class NothingLeft(BadInput):
    """Every item of a run was erased."""


def has_erased_rows(run: Run) -> bool:
    """Return whether the run's `items` still have a row for an item that was erased from it."""
    erased = run.outputs.erased().items
    ingest = run.outputs.manifest("ingest")
    if not erased or ingest is None:
        return False
    gone = set(erased).intersection(erased_for(run))
    return any(
        run.outputs.read(file, ["item_id"])["item_id"].is_in(gone).any() for file in ingest.files
    )


def leave_out_erased(run: Run, clean: Clean = lambda pins: pins) -> Run:
    """Return the run, less its erased items and any benchmark that has no others. The caller holds its lock."""
    if run.outputs.manifest("ingest") is None:
        return run
    is_kept = ~pl.col("item_id").is_in(erased_for(run))
    run = _without_empty_benchmarks(run, is_kept)
    _carry_over(run, "ingest", lambda file: run.outputs.read(file).filter(is_kept))
    _carry_over(run, "materialize", lambda file: run.outputs.read(file).filter(is_kept))
    _carry_over(run, "call", lambda file: clean(surviving_pins(run, file)))
    return run


def _without_empty_benchmarks(run: Run, is_kept: pl.Expr) -> Run:
    names: set[str] = set()
    for file in run.manifest("ingest").files:
        names.update(run.outputs.read(file, ["benchmark", "item_id"]).filter(is_kept)["benchmark"])
    if not names:
        raise NothingLeft(
            f"Every item of run {run.id} was erased from this lake, so there is nothing to score."
        )
    benchmarks = [benchmark for benchmark in run.sweep.benchmarks if benchmark.name in names]
    if len(benchmarks) == len(run.sweep.benchmarks):
        return run
    sweep = run.sweep.model_copy(update={"benchmarks": benchmarks})
    sources = {name: files for name, files in run.record.sources.items() if name in names}
    run = replace(run, record=run.record.model_copy(update={"sweep": sweep, "sources": sources}))
    run.save()
    return run


def is_successor(run: Run, stage: str, digest: str) -> bool:
    """Return whether a stage's output is the one with this digest, or was carried over from that one."""
    return run.manifest(stage).digest in {digest, *run.outputs.erased().versions(digest)}


def _carry_over(run: Run, stage: str, rows_of: Callable[[File], pl.DataFrame]) -> None:
    old = run.outputs.manifest(stage)
    # One that was out of date before must not come to look up to date.
    if old is None or not all(
        is_successor(run, name, digest) for name, digest in old.inputs.items()
    ):
        return
    if (
        stage == "call"
        and run.manifest("materialize").inputs["ingest"] != run.manifest("ingest").digest
    ):
        return
    inputs = {name: run.manifest(name).digest for name in old.inputs}
    spans = run.spans()
    files = [file for file in old.files if file.span in spans]
    if inputs == old.inputs and all(rows_of(file).equals(run.outputs.read(file)) for file in files):
        return

    # A shard keeps its range of ids, and goes only if nothing is left in it.
    written = []
    for file in files:
        rows = rows_of(file)
        if rows.height:
            written.append(run.write(file.table, rows, file.span, file.model))
    changes = {"files": written, "inputs": inputs, "finished_at": datetime.now(UTC)}
    if stage == "ingest":
        by_benchmark = {
            name: _of_present_benchmarks(run, old.settings[name]) for name in ("sources", "slices")
        }
        changes["settings"] = old.settings | by_benchmark
    if stage == "call":
        changes["usage"] = recounted(run, old, written)
    new = old.model_copy(update=changes)
    run.outputs.note_erasure(replaced=[(old.digest, new.digest)])
    run.outputs.commit(new)


def _of_present_benchmarks(run: Run, settings: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if name in run.record.sources}


def _prompts(run: Run, pins: File) -> pl.DataFrame:
    assert pins.span
    return run.outputs.read(
        run.manifest("materialize").file(pins.span), ["prompt_id", "parent_id", "addressee"]
    )


def surviving_pins(run: Run, file: File) -> pl.DataFrame:
    """Return a file's pins for the prompts that are left. An erased call is skipped, as is all that follows it."""
    prompts = _prompts(run, file)
    pins = pinned_calls(run, file, ["erasure_id"]).join(
        prompts, on="prompt_id", how="semi", maintain_order="left"
    )
    cut_off = set(pins.drop_nulls("erasure_id")["prompt_id"])
    if file.table == "pins":  # the reader's calls do not follow from each other
        for prompt_id, parent_id in prompts[
            "prompt_id", "parent_id"
        ].iter_rows():  # parents come first
            if parent_id in cut_off:
                cut_off.add(prompt_id)
    is_stranded = pl.col("prompt_id").is_in(list(cut_off)) & pl.col("erasure_id").is_null()
    skipped = {
        "reply_id": None,
        "reply_sha256": None,
        "status": "skipped",
        "detail": f"an earlier turn: {ERASED}",
    }
    for name, value in skipped.items():
        pins = pins.with_columns(
            pl.when(is_stranded).then(pl.lit(value)).otherwise(name).alias(name)
        )
    return pins.select(FRAMES["pins"].names())


def recounted(run: Run, old: Manifest, files: list[File]) -> dict[str, Usage]:
    """Return a stage's usage with its prompts counted afresh from these pins. What was paid stays as it was."""
    usage = {}
    for name, earlier in old.usage.items():
        usage[name] = earlier.model_copy(
            update={"statuses": Counter(), "served_models": Counter(), "left": 0}
        )
    details: set[str] = set()
    roles = {role: entry.name for role, entry in run.sweep.roles.items()}
    served: dict[tuple[str, str], str] = {}
    for file in files:
        assert file.model
        pins = pinned_calls(run, file, ["served_model"]).join(_prompts(run, file), on="prompt_id")
        for pin in pins.iter_rows(named=True):
            name = roles.get(
                "reader" if file.table == "reader_pins" else pin["addressee"], file.model
            )
            usage[name].statuses[pin["status"]] += 1
            usage[file.model].left += pin["status"] in LEFT
            details.add(pin["detail"])
            if pin["reply_id"]:
                served[name, pin["reply_id"]] = pin["served_model"] or "unknown"
    for (name, _), served_model in served.items():
        usage[name].served_models[served_model] += 1
    for counts in usage.values():
        counts.problems = Counter(
            {detail: times for detail, times in counts.problems.items() if detail in details}
        )
    return usage
