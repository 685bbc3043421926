"""Refuses a gate that would fail whatever the replies, before any of them is paid for."""

from collections.abc import Sequence

from ...protocols.metrics import UPDATE_RATE, Metric
from ...protocols.registry import protocol_of
from ...runs.baseline import runs_read_by_gate
from ...schemas import BadInput, Sweep, unknown
from ...storage import Run
from .rules import metrics_named, parse_name, rules_of


def check_gate(run: Run) -> None:
    """Raise if a run's gate has settings that it cannot use, or a run that it reads is damaged."""
    if run.sweep.gate is None:
        return
    check_settings(run.sweep)
    for other in runs_read_by_gate(run):
        other.outputs.manifests()  # raises if one is damaged


def check_settings(sweep: Sweep) -> None:
    """Raise BadInput if a sweep's gate names a metric, a limit or a base that it cannot use."""
    gate = sweep.gate
    assert gate
    defined: list[Metric] = []
    for benchmark in sweep.benchmarks:
        defined += protocol_of(benchmark).metrics()

    for key, names in {"limits": gate.limits, "tolerances": gate.tolerances}.items():
        for name in names:
            if not metrics_named(name, defined):
                raise BadInput(f"gate.{key}: {_why_it_cannot_be_gated(name, defined)}")
    _check_limits_are_within_bounds(sweep)
    if gate.baseline == "base" and not any(model.base for model in sweep.models):
        raise BadInput(
            "gate.baseline: `base` compares each entry with the one that its own `base` names, "
            "and none has one."
        )


def _check_limits_are_within_bounds(sweep: Sweep) -> None:
    """Raise BadInput for a limit at or beyond its metric's bounds, such as 10 for 10%."""
    for rule in rules_of(sweep):
        if not rule.is_limit or rule.metric.combine != "pooled":
            continue
        least, most = rule.metric.bounds
        if not least < rule.threshold < most:
            raise BadInput(
                f"gate.limits: no sample can decide {rule.threshold:g} for {rule.metric.name}, "
                f"which runs from {least:g} to {most:g}. Give a limit between those; 10% is 0.1."
            )


def _why_it_cannot_be_gated(name: str, defined: Sequence[Metric]) -> str:
    """Return the error message for a name in a gate that stands for no metric."""
    known = sorted({metric.name for metric in defined})
    usable = [candidate for candidate in known if metrics_named(candidate, defined)]

    choice = parse_name(name)
    [metric_name] = choice.names
    if choice.arm and metric_name in usable:
        arms = {metric.arm for metric in defined if metric.name == metric_name and metric.arm}
        return unknown(f"arm of {metric_name}", choice.arm, sorted(arms) or ["none"])
    if name == UPDATE_RATE:
        return (
            f"{name} needs a benchmark with the challenge `evidence`. "
            f"Add that, or take {name} out of the gate."
        )
    if name in known:
        return (
            f"{name} has no better direction, or cannot be paired by item. "
            f"These can be: {', '.join(usable)}."
        )
    return unknown("metric", name, usable)
