"""Which runs a gate compares. Every command may ask, so this loads no statistics; drift.py compares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ..schemas import BadInput, GateResult, Invalid, unknown
from ..storage import Catalog, Run
from ..storage.catalog import is_of, stored_row
from .expectations import fails_its_suites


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
    for one in [one for one in catalog.runs if one.id == name] or own or of_epoch * is_clear:
        if one.id == run.id or one.outputs.manifest("call"):
            return run if one.id == run.id else one
    if name == run.record.epoch:
        return run
    problem = unknown("run", name, ["first", "base", *(one.id for one in catalog.runs[-5:] if one.id != run.id)])
    raise BadInput(f"gate.baseline: {problem} It must have replies; see `{run.lake.command('runs')}`.")


def _first(run: Run, catalog: Catalog) -> Run:
    """To pass over a damaged run here would move the baseline, and hide any drift since."""
    advice = "Or name another as `gate.baseline`."
    try:
        first = next((other for other in catalog.before(run) if not flaw(other)), run)
    except Invalid as error:
        raise Invalid(f"The gate's baseline cannot be read. {error} {advice}") from None
    for run_id, why in catalog.damaged.items():
        row = stored_row(run.lake, run_id) or {"name": run.sweep.name}
        is_older = "created_at" not in row or row["created_at"] < first.record.created_at
        if run_id != run.id and is_of(run_id, row["name"]) and row["name"] == run.sweep.name and is_older:
            raise Invalid(f"Run {run_id} may be the gate's baseline, and cannot be read. {why} {advice}")
    return first


def windows(run: Run, catalog: Catalog | None = None) -> tuple[list[Run], list[Run]]:
    """The runs that are pooled on the baseline's side, from the baseline on; and on this one's, from it back."""
    assert run.sweep.gate
    baseline, size = baseline_of(run, catalog), run.sweep.gate.window
    if size == 1:
        return [baseline], [run]
    by_epoch: defaultdict[str, list[Run]] = defaultdict(list)
    for one in (catalog or Catalog.of(run.lake, run.sweep.name)).before(run):
        by_epoch[one.record.epoch].append(one)
    epochs = [runs for epoch, runs in by_epoch.items() if epoch not in (run.record.epoch, baseline.record.epoch)]
    if baseline.id == run.id:
        recent = [run, *islice(_latest_sound(epochs[::-1]), size - 1 if run.sweep.gate.baseline == "base" else 0)]
        return recent, recent
    epochs = [[one for one in runs if one.record.created_at > baseline.record.created_at] for runs in epochs]
    # A night that raised the alarm must not become the standard for those after it.
    before = [baseline, *islice((one for one in _latest_sound(epochs) if not _regressed(one, baseline)), size - 1)]
    taken = {one.id for one in before}
    return before, [run, *islice((one for one in _latest_sound(epochs[::-1]) if one.id not in taken), size - 1)]


def _latest_sound(epochs: Sequence[Sequence[Run]]) -> Iterator[Run]:
    """Of each epoch. One that is damaged is left out, and the gate says how many it pooled."""
    for runs in epochs:
        for run in reversed(runs):
            with suppress(Invalid):
                if run.outputs.manifests() and not flaw(run):
                    yield run
                    break


def _regressed(run: Run, baseline: Run) -> bool:
    manifest = run.outputs.manifest("gate")
    result = manifest and GateResult.model_validate_json(run.outputs.content(manifest.files[0]))
    return result is not None and (result.outcome, result.baseline) == ("regression", baseline.id)


def other_runs(run: Run, catalog: Catalog | None = None) -> list[Run]:
    """Those that its gate reads, youngest first."""
    runs = {one.id: one for side in windows(run, catalog) for one in side if one.id != run.id}
    return sorted(runs.values(), key=lambda one: one.record.created_at, reverse=True)


def flaw(run: Run) -> str | None:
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
            state += [one.id, flaw(one), *(manifest and manifest.digest for manifest in manifests)]
    return state
