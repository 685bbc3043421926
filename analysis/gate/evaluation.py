"""Holds a run against its gate: what is compared with what, and what could not be."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ...protocols.metrics import UPDATE_RATE
from ...protocols.registry import protocol_of
from ...runs.baseline import unusable_reason, windows
from ...runs.trials import is_trial
from ...schemas import Benchmark, Finding, Gate, GateResult, Verdict
from ...storage import Run
from ..comparison.changes import changes, paired_models
from ..comparison.paired import bounded, pair, unpaired
from ..comparison.sides import Side, sides
from .checks import tests_of
from .findings import Test, against_baseline, against_limit, against_tolerance, with_labels

WORST_FIRST: tuple[Verdict, ...] = ("regression", "inconclusive", "pass")
OPENINGS: dict[Verdict, str] = {
    "regression": "The gate found a regression",
    "inconclusive": "The gate is inconclusive",
    "pass": "The gate passed",
}
NOTHING_COMPARED = (
    "The gate compared nothing: this run is its baseline, which later runs in this lake will be held against. Where "
    "the lake is new each time, as in CI, add --base, or give the gate `limits`."
)
OF_WRONG_ANSWERS = (UPDATE_RATE, "fix_rate", "overall_fix_rate")
"""A model that is never wrong leaves these with no item, which is no fault of the check."""


def evaluate(run: Run, gate: Gate) -> GateResult:
    """Apply a run's gate. Every run in its windows must have been scored by today's logic."""
    before, after = windows(run)
    baseline = before[0]
    is_first = bool(gate.tolerances) and gate.baseline != "base" and baseline.id == run.id
    unchecked = _unusable(run, baseline)
    if is_first and not unchecked and not gate.limits:
        return GateResult(
            outcome="baseline",
            baseline=run.id,
            lines=[NOTHING_COMPARED],
            unchecked=(NOTHING_COMPARED,),
        )

    can_compare = not is_first and not unchecked
    tests = [test for test in tests_of(run.sweep) if test.is_limit or can_compare]
    pools = _Pools(
        [_scored_like(other, run) for other in before],
        [_scored_like(other, run) for other in after],
    )
    findings = [] if unusable_reason(run) else pools.findings(tests)
    findings.sort(key=lambda finding: WORST_FIRST.index(finding.verdict))
    unchecked += pools.unchecked

    outcome = findings[0].verdict if findings else "pass"
    if unchecked and outcome == "pass":
        outcome = "inconclusive"
    is_excused = outcome == "inconclusive" and not unchecked and gate.inconclusive == "pass"

    opening = OPENINGS[outcome]
    if gate.baseline == "base":
        opening += " against each entry's base"
    elif baseline.id != run.id:
        opening += f" against {baseline.id}"
    if is_excused:
        opening += ", which this sweep lets pass"
    lines = [f"{opening}.", *unchecked]
    if is_first and not unchecked:
        lines.append("Only its limits were checked: this run is its baseline.")
    if gate.window > 1 and not is_first:
        lines.append(
            f"It pooled {len(before)} and {len(after)} epochs, of up to {gate.window} on each side."
        )
    if baseline.id != run.id and not unusable_reason(baseline):
        lines += [change.words for change in changes(baseline, run)]
    lines += [_line(finding) for finding in findings]
    if outcome == "inconclusive" and not unchecked:
        lines.append(_how_to_decide(findings))
    return GateResult(
        outcome=outcome,
        baseline=baseline.id if gate.tolerances else None,
        lines=lines,
        findings=tuple(findings),
        unchecked=tuple(unchecked),
        is_excused=is_excused,
    )


def _unusable(run: Run, baseline: Run) -> list[str]:
    """Say why the run and its baseline cannot be compared at all, if they cannot."""
    both = {run.id: run, baseline.id: baseline}
    reasons = [
        f"Run {other.id} is {unusable_reason(other)}."
        for other in both.values()
        if unusable_reason(other)
    ]
    if is_trial(baseline, run):
        reasons.append(
            f"Run {baseline.id} was a trial on fewer items. Name a whole run as `gate.baseline`."
        )
    return reasons


def _how_to_decide(findings: Sequence[Finding]) -> str:
    undecided = [finding for finding in findings if finding.verdict == "inconclusive"]
    remedies = ["A larger sample would narrow it"]
    if any(finding.worst_low != finding.worst_high for finding in undecided):
        remedies.append("a `reader` for the missing replies")
    if any(finding.is_corrected for finding in undecided):
        remedies.append("more labels")
    return f"An interval spans its line. {'; so would '.join(remedies)}. `plan` says how large."


def _scored_like(other: Run, run: Run) -> Run:
    """Return a run under this one's score weights, so that new weights are not taken for drift."""
    ours = {
        (benchmark.name, benchmark.protocol): protocol_of(benchmark)
        for benchmark in run.sweep.benchmarks
    }

    def reweighted(benchmark: Benchmark) -> Benchmark:
        protocol = ours.get((benchmark.name, benchmark.protocol))
        return benchmark.model_copy(
            update=protocol and protocol.model_dump(include=protocol.scoring_options)
        )

    sweep = other.sweep.model_copy(
        update={"benchmarks": list(map(reweighted, other.sweep.benchmarks))}
    )
    return replace(other, record=other.record.model_copy(update={"sweep": sweep}))


class _Unchecked(Exception):
    """A test cannot be made. The message follows the names of its model and benchmark."""


class _Pools:
    """The runs on the two sides. The first of `after` is the one that is gated."""

    def __init__(self, before: Sequence[Run], after: Sequence[Run]) -> None:
        self._run = after[0]
        self._before = before
        self._after = after
        self._sides = {run.id: sides(run) for run in (*before, *after)}
        self.unchecked: list[str] = []

    def findings(self, tests: Sequence[Test]) -> list[Finding]:
        """Make the tests, and note in `unchecked` those that could not be made."""
        findings = []
        for test in tests:
            try:
                finding = (
                    self._against_limit(test) if test.is_limit else self._against_baseline(test)
                )
            except _Unchecked as reason:
                self._note(test, str(reason))
                continue
            if not test.is_safeguard or finding.verdict == "regression":
                findings.append(finding)
            if finding.after is None and test.metric.name not in OF_WRONG_ANSWERS:
                self._note(test, f"has no item on which to check {test.metric.name}.")
        if not self.unchecked and all(finding.after is None for finding in findings):
            self.unchecked.append(
                "No item counts for any of the gated metrics, so nothing was checked."
            )
        return findings

    def _note(self, test: Test, reason: str) -> None:
        line = f"{test.model} on {test.benchmark} {reason}"
        if not test.is_safeguard and line not in self.unchecked:
            self.unchecked.append(line)

    def _against_limit(self, test: Test) -> Finding:
        own = self._sides[self._run.id][test.model]
        [observations] = own.observe(test.benchmark, test.metric)
        corrected = own.corrected(test.benchmark, test.metric, test.level)
        as_read = own.as_read(test.benchmark, test.metric)
        finding = against_limit(test, bounded(test.metric, as_read, test.level), as_read)
        if corrected is None:
            return finding
        return with_labels(test, against_limit(test, corrected, observations), finding)

    def _against_baseline(self, test: Test) -> Finding:
        benchmark, metric = test.benchmark, test.metric
        is_based = self._before[0].id == self._run.id
        base = next(model.base for model in self._run.sweep.models if model.name == test.model)
        before = self._pool(self._before, base if is_based else test.model, test)
        after = self._pool(self._after, test.model, test)
        if not before:
            raise _Unchecked("is not in the baseline, so it was not checked.")
        old, new = before[0], after[0]
        _require_comparable(old, new, benchmark, is_based)

        finding = against_baseline(test, _as_read(before, test), _as_read(after, test))
        labelled = [side for side in (old, new) if side.corrected(benchmark, metric)]
        if not labelled:
            return finding
        moved = pair(metric, *old.observe(benchmark, metric), *new.observe(benchmark, metric)).moved
        rates = [side.rate(benchmark, metric, test.level) for side in (old, new)]
        corrected = against_tolerance(test, unpaired(*rates, moved=moved, level=test.level))
        if len(labelled) == 2:
            return with_labels(test, corrected, finding)
        # With labels on one side, a gap between the two rates may be the judge's doing or the model's.
        if corrected.verdict == "regression" and finding.verdict != "regression":
            unlabelled = new if old in labelled else old
            raise _Unchecked(
                f"looks worse on {corrected.name} by labels, but only one side has any: {corrected.result}. Label "
                f"the other too: {unlabelled.run.command('labels', 'draw', 'check.xlsx', '--model', unlabelled.model)}"
            )
        return finding

    def _pool(self, runs: Sequence[Run], model: str | None, test: Test) -> list[Side]:
        """Return a model's side in each of these runs that has the test's metric."""
        pool = []
        for run in runs:
            name = paired_models(run, self._run).get(model or "")
            if name and self._sides[run.id][name].has(test.benchmark, test.metric):
                pool.append(self._sides[run.id][name])
        return pool


def _as_read(pool: Sequence[Side], test: Test) -> list[pl.DataFrame]:
    return [side.as_read(test.benchmark, test.metric) for side in pool]


def _require_comparable(old: Side, new: Side, benchmark: str, is_based: bool) -> None:
    shared_replies = new.reply_ids(benchmark).is_in(old.reply_ids(benchmark).implode()).sum()
    if shared_replies and is_based:
        raise _Unchecked(
            f"shares {shared_replies:,} replies with its base, so the two are the same to us and nothing was "
            "compared. If they differ, give them different addresses, or each a `version`."
        )
    if shared_replies:
        raise _Unchecked(
            f"shares {shared_replies:,} replies with the baseline, and a stored reply cannot show a change. Ask "
            "afresh with a new --epoch."
        )
    items = new.item_ids(benchmark)
    shared_items = items.is_in(old.item_ids(benchmark).implode()).sum()
    if 2 * shared_items < len(items):
        raise _Unchecked(
            f"has only {shared_items:,} of its {len(items):,} items in the baseline. Name a run on today's "
            "questions as `gate.baseline`."
        )


def _line(finding: Finding) -> str:
    where = f"{finding.model} on {finding.benchmark}, {finding.name}"
    return f"{finding.verdict}: {where}: {finding.result}; n {finding.n:,}."
