"""Which runs a gate compares. Every command may ask, so this loads no statistics; drift.py compares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ..schemas import BadInput, GateResult, Invalid, unknown
from ..storage import Catalog, Run
from ..storage.catalog import is_of, stored_row
from .expectations import fails_its_suites
from .trials import is_trial


def baseline_of(run: Run, catalog: Catalog | None = None) -> Run:
    """The run itself where it is the first, or needs no other."""
    assert run.sweep.gate
    name = run.sweep.gate.baseline
    if name == "base" or not run.sweep.gate.tolerances or name == run.id:
        return run
    if name == "first":
        return _first(run, catalog or Catalog.of(run.lake, run.sweep.name))
    catalog = catalog or Catalog.of(run.lake)
    if name in catalog.damaged:
        raise Invalid(f"The gate's baseline cannot be read. {catalog.damaged[name]}")
    # An epoch is first of all the sweep's own. Its earliest run is taken, so that the baseline does not move.
    of_epoch = [one for one in catalog.matching(name) if one.sweep.name != name]
    own = [one for one in of_epoch if one.sweep.name == run.sweep.name]
    is_clear = len({one.sweep.name for one in of_epoch}) == 1
    candidates = [other for other in catalog.runs if other.id == name] or own
    if not candidates and is_clear:
        candidates = of_epoch
    # A trial is taken only for want of any other, and the gate then refuses to compare with it.
    for other in sorted(candidates, key=lambda other: is_trial(other, run)):
        if other.id == run.id:
            return run
        if other.outputs.manifest("call"):
            return other
    if name == run.record.epoch:
        return run
    problem = unknown(
        "run", name, ["first", "base", *(one.id for one in catalog.runs[-5:] if one.id != run.id)]
    )
    raise BadInput(
        f"gate.baseline: {problem} It must have replies; see `{run.lake.command('runs')}`."
    )


def _first(run: Run, catalog: Catalog) -> Run:
    """Return the first sound run that was made of this sweep, trials aside.

    Neither a damaged run nor a backfilled night may move the baseline, which would hide any drift.
    """
    advice = "Or name another as `gate.baseline`."
    try:
        first = next((other for other in catalog.before(run) if is_comparable(other, run)), run)
    except Invalid as error:
        raise Invalid(f"The gate's baseline cannot be read. {error} {advice}") from None
    for run_id, why in catalog.damaged.items():
        row = stored_row(run.lake, run_id) or {"name": run.sweep.name}
        is_older = "created_at" not in row or row["created_at"] < first.record.created_at
        if (
            run_id != run.id
            and is_of(run_id, row["name"])
            and row["name"] == run.sweep.name
            and is_older
        ):
            raise Invalid(
                f"Run {run_id} may be the gate's baseline, and cannot be read. {why} {advice}"
            )
    return first


def windows(run: Run, catalog: Catalog | None = None) -> tuple[list[Run], list[Run]]:
    """The runs that are pooled on the baseline's side, from the baseline on; and on this one's, from it back."""
    assert run.sweep.gate
    baseline, size = baseline_of(run, catalog), run.sweep.gate.window
    if size == 1:
        return [baseline], [run]
    by_epoch: defaultdict[str, list[Run]] = defaultdict(list)
    for other in (catalog or Catalog.of(run.lake, run.sweep.name)).dated_before(run):
        if other.record.epoch not in (run.record.epoch, baseline.record.epoch):
            by_epoch[other.record.epoch].append(other)
    epochs = list(by_epoch.values())
    if baseline.id == run.id:
        pooled = size - 1 if run.sweep.gate.baseline == "base" else 0
        recent = [run, *islice(_latest_sound(epochs[::-1], run), pooled)]
        return recent, recent

    epochs = [
        [other for other in runs if other.record.created_at > baseline.record.created_at]
        for runs in epochs
    ]
    # A night that raised the alarm must not become the standard for those after it.
    steady = (other for other in _latest_sound(epochs, run) if not _regressed(other, baseline))
    before = [baseline, *islice(steady, size - 1)]
    taken = {other.id for other in before}
    recent = (other for other in _latest_sound(epochs[::-1], run) if other.id not in taken)
    return before, [run, *islice(recent, size - 1)]


def _latest_sound(epochs: Sequence[Sequence[Run]], run: Run) -> Iterator[Run]:
    """Return each epoch's latest run that `run` can be compared with.

    A damaged one is left out, and the gate says how many it pooled.
    """
    for runs in epochs:
        for other in reversed(runs):
            with suppress(Invalid):
                if other.outputs.manifests() and is_comparable(other, run):
                    yield other
                    break


def is_comparable(other: Run, run: Run) -> bool:
    """Say whether an earlier run is complete and valid, and is no mere trial beside this one."""
    return not unusable_reason(other) and not is_trial(other, run)


def _regressed(run: Run, baseline: Run) -> bool:
    manifest = run.outputs.manifest("gate")
    result = manifest and GateResult.model_validate_json(run.outputs.content(manifest.files[0]))
    return result is not None and (result.outcome, result.baseline) == ("regression", baseline.id)


def other_runs(run: Run, catalog: Catalog | None = None) -> list[Run]:
    """Those that its gate reads, youngest first."""
    runs = {one.id: one for side in windows(run, catalog) for one in side if one.id != run.id}
    return sorted(runs.values(), key=lambda one: one.record.created_at, reverse=True)


def unusable_reason(run: Run) -> str | None:
    calls, metrics = run.outputs.manifest("call"), run.outputs.manifest("aggregate")
    if not (calls and calls.complete):
        return "incomplete"
    return "invalid" if (metrics and metrics.low_coverage) or fails_its_suites(run) else None


def baseline_state(run: Run) -> list[str | None]:
    """What a gate's result depends on in other runs."""
    state: list[str | None] = []
    with suppress(BadInput, Invalid):  # the gate says why, when it is next applied
        for one in other_runs(run) or [run]:
            manifests = map(one.outputs.manifest, ("call", "aggregate"))
            state += [
                one.id,
                unusable_reason(one),
                *(manifest and manifest.digest for manifest in manifests),
            ]
    return state
