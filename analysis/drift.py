"""Holds a run against its gate: what is compared with what, and what could not be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ..protocols.metrics import Metric
from ..protocols.registry import protocol_of
from ..schemas import BadInput, Benchmark, Finding, Gate, GateResult, Sweep, Verdict, unknown
from ..storage import Run
from .baseline import flaw, other_runs, windows
from .changes import changes, paired_models
from .compare import Choice
from .findings import against_baseline, against_limit
from .sides import Side, sides

WORST_FIRST: tuple[Verdict, ...] = ("regression", "inconclusive", "pass")
OPENINGS: dict[Verdict, str] = {
    "regression": "The gate found a regression",
    "inconclusive": "The gate is inconclusive",
    "pass": "The gate passed",
}
NOTHING_COMPARED = (
    "WARNING: THE GATE COMPARED NOTHING. This run is its baseline, so no tolerance was checked. Where the lake is new "
    "each time, as in CI, that is so of every run: give the gate `limits`, or `baseline: base`."
)


@dataclass(frozen=True)
class Test:
    """One gated metric of one model."""

    model: str
    benchmark: str
    metric: Metric
    line: float
    is_limit: bool


def check_gate(run: Run) -> None:
    """Find what would fail the gate whatever the replies, before any call."""
    if (gate := run.sweep.gate) is None:
        return
    defined = [metric for benchmark in run.sweep.benchmarks for metric in protocol_of(benchmark).metrics()]
    names = sorted({metric.name for metric in defined})
    usable = sorted({metric.name for metric in Choice(names).among(defined) if metric.better})
    for key, gated in (("limits", gate.limits), ("tolerances", gate.tolerances)):
        for name in (name for name in gated if name not in usable):
            unfit = f"{name} has no better direction, or cannot be paired by item. These can be: {', '.join(usable)}."
            raise BadInput(f"gate.{key}: {unfit if name in names else unknown('metric', name, usable)}")
    for test in (one for one in tests_of(run.sweep) if one.is_limit and one.metric.combine == "pooled"):
        least, most = test.metric.bounds
        if not least < test.line < most:
            raise BadInput(
                f"gate.limits: no sample can decide {test.line:g} for {test.metric.name}, which runs from {least:g} to "
                f"{most:g}. Give a limit between those; 10% is 0.1."
            )
    if gate.baseline == "base" and not any(model.base for model in run.sweep.models):
        raise BadInput(
            "gate.baseline: `base` compares each entry with the one that its own `base` names, and none has one."
        )
    for other in other_runs(run):
        other.outputs.manifests()  # damage there would stop the gate, after the replies were paid for


def tests_of(sweep: Sweep) -> Iterator[Test]:
    """A base is what the others are to replace, so its own faults fail nothing."""
    if (gate := sweep.gate) is None:
        return
    bases = {model.base for model in sweep.models if gate.baseline == "base"}
    for benchmark in sweep.benchmarks:
        defined = [metric for metric in protocol_of(benchmark).metrics() if metric.better]
        for model in sweep.models:
            limits = {} if model.name in bases and not model.base else gate.limits
            tolerances = {} if gate.baseline == "base" and not model.base else gate.tolerances
            for lines in filter(None, (limits, tolerances)):
                for metric in Choice(list(lines)).among(defined):
                    yield Test(model.name, benchmark.name, metric, lines[metric.name], lines is limits)


def evaluate(run: Run, gate: Gate) -> GateResult:
    """Every run in its windows must have been parsed and aggregated by today's logic."""
    before, after = windows(run)
    baseline = before[0]
    is_first = bool(gate.tolerances) and gate.baseline != "base" and baseline.id == run.id
    unchecked = [
        f"Run {one.id} is {state}." for one in {run.id: run, baseline.id: baseline}.values() if (state := flaw(one))
    ]
    tests = [one for one in tests_of(run.sweep) if one.is_limit or not (is_first or unchecked)]
    pools = _Pools([_scored_like(one, run) for one in before], [_scored_like(one, run) for one in after])
    findings = [] if flaw(run) else [found for test in tests if (found := pools.find(test, len(tests)))]
    findings.sort(key=lambda finding: WORST_FIRST.index(finding.verdict))
    unchecked += pools.unchecked

    worst = findings[0].verdict if findings else "pass"
    outcome = "inconclusive" if unchecked and worst == "pass" else worst
    is_excused = outcome == "inconclusive" and not unchecked and gate.inconclusive == "pass"
    against = (
        " against each entry's base" if gate.baseline == "base" else f" against {baseline.id}" * (baseline.id != run.id)
    )
    lines = [f"{OPENINGS[outcome]}{against}{', which this sweep lets pass' * is_excused}.", *unchecked]
    if is_first and not unchecked:
        lines = [*lines, "Only its limits were checked: this run is its baseline."] if findings else [NOTHING_COMPARED]
    if gate.window > 1 and not is_first:
        lines.append(f"It pooled {len(before)} and {len(after)} epochs, of up to {gate.window} on each side.")
    lines += (change.words for change in changes(baseline, run)) if baseline.id != run.id and not flaw(baseline) else ()
    lines += map(_line, findings)
    if outcome == "inconclusive" and not unchecked:
        missing = "; so would a `reader` for the missing replies" * any(f.worst_low != f.worst_high for f in findings)
        lines.append(f"An interval spans its line. A larger sample would narrow it{missing}. `plan` says how large.")
    return GateResult(
        outcome="baseline" if is_first and not findings and not unchecked else outcome,
        baseline=baseline.id if gate.tolerances else None,
        lines=lines,
        findings=tuple(findings),
        unchecked=tuple(unchecked),
        is_excused=is_excused,
    )


def _scored_like(other: Run, run: Run) -> Run:
    """Under the run's score weights, so that new weights are not taken for drift."""
    ours = {(benchmark.name, benchmark.protocol): protocol_of(benchmark) for benchmark in run.sweep.benchmarks}

    def reweighted(benchmark: Benchmark) -> Benchmark:
        protocol = ours.get((benchmark.name, benchmark.protocol))
        return benchmark.model_copy(update=protocol and protocol.model_dump(include=protocol.scoring_options))

    sweep = other.sweep.model_copy(update={"benchmarks": list(map(reweighted, other.sweep.benchmarks))})
    return replace(other, record=other.record.model_copy(update={"sweep": sweep}))


class _Pools:
    """The runs on the two sides. The first of `after` is the one that is gated."""

    def __init__(self, before: Sequence[Run], after: Sequence[Run]) -> None:
        self._run, self._before, self._after = after[0], before, after
        self._sides: Mapping[str, Mapping[str, Side]] = {one.id: sides(one) for one in (*before, *after)}
        self.unchecked: dict[str, None] = {}

    def find(self, test: Test, tests: int) -> Finding | None:
        model, benchmark, metric = test.model, test.benchmark, test.metric
        own = self._sides[self._run.id][model]
        if test.is_limit:
            numbers = against_limit(metric, own.observe(benchmark, metric)[0], test.line, 1 - 0.05 / tests)
        else:
            base = next(one.base for one in self._run.sweep.models if one.name == model)
            is_based = self._before[0].id == self._run.id
            before, after = (
                self._pool(self._before, base if is_based else model, test),
                self._pool(self._after, model, test),
            )
            if why := _obstacle(before, own, benchmark, is_based):
                self.unchecked[f"{model} on {benchmark} {why}"] = None
                return None
            numbers = against_baseline(metric, _observed(before, test), _observed(after, test), test.line, tests)
        if numbers["after"] is None:
            self.unchecked[f"{model} on {benchmark} has no item on which to check {metric.name}."] = None
        about = {"model": model, "benchmark": benchmark, "metric": metric.name, "arm": metric.arm}
        return Finding(**about, **numbers, words=metric.words, unit=metric.unit)

    def _pool(self, runs: Sequence[Run], model: str | None, test: Test) -> list[Side]:
        names = ((one, paired_models(one, self._run).get(model or "")) for one in runs)
        found = (self._sides[one.id][name] for one, name in names if name)
        return [one for one in found if one.has(test.benchmark, test.metric)]


def _observed(pool: Sequence[Side], test: Test) -> list[pl.DataFrame]:
    return [side.observe(test.benchmark, test.metric)[0] for side in pool]


def _obstacle(before: Sequence[Side], own: Side, benchmark: str, is_based: bool) -> str | None:
    if not before:
        return "is not in the baseline, so it was not checked."
    if count := own.reply_ids(benchmark).is_in(before[0].reply_ids(benchmark).implode()).sum():
        if is_based:
            return (
                f"shares {count:,} replies with its base, so the two are the same to us and nothing was compared. If "
                "they differ, give them different addresses, or each a `version`."
            )
        return (
            f"shares {count:,} replies with the baseline, and a stored reply cannot show a change. Ask afresh with a "
            "new --epoch."
        )
    return None


def _line(one: Finding) -> str:
    return f"{one.verdict}: {one.model} on {one.benchmark}, {one.name}: {one.result}; n {one.n:,}."
