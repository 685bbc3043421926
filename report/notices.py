"""What a person should be told about a run, beside its numbers."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ..runs.expectations import failures
from ..runs.stages import STAGES, valid_manifest
from ..runs.status import gate_of, remarks, status_of
from ..runs.usage import call_manifests, reuse_since, usage_of
from ..schemas import LEFT, Conclusion, dollars, listed
from ..storage import Manifest, Run


def problems(run: Run) -> list[str]:
    """Return why a run's status is neither `done` nor `partial`, and what to do about it."""
    run = run.snapshot()
    if status_of(run) in ("regression", "inconclusive"):
        gate = gate_of(run)
        if gate is None:
            return [
                "The gate has not been applied to these metrics. Run the sweep with --from gate."
            ]
        return gate.lines

    lines = []
    for manifest in call_manifests(run):
        if not manifest.complete:
            lines += _unfinished(run, manifest)
    metrics = valid_manifest(run, "aggregate")
    if metrics:
        lines += _invalid(run, metrics)
    return [*lines, *_unmet(run)]


def _unfinished(run: Run, calls: Manifest) -> Iterator[str]:
    for name, usage in calls.usage.items():
        prompts, left = usage.statuses.total(), sum(usage.statuses[status] for status in LEFT)
        if left and (
            cause := usage.stopped or next((why for why, _ in usage.problems.most_common(1)), None)
        ):
            yield f"{name}: {cause.rstrip('.')}. {usage.served_models.total():,} of {prompts:,} replies are stored."
    if calls.budget_reached_at is not None and run.sweep.budget_usd:
        yield (
            f"${calls.budget_reached_at:,.4f} of the budget of ${run.sweep.budget_usd:,.4f} is used, and the worst "
            f"case of the next item does not fit. Raise budget_usd, then run {run.same_command} to continue."
        )
    else:
        yield f"Run {run.same_command} to continue. No stored reply is bought again."


def _invalid(run: Run, metrics: Manifest) -> Iterator[str]:
    for low in metrics.low_coverage:
        shares = ", ".join(f"{arm} {share:.0%}" for arm, share in low.arms.items())
        failure = f"could not be scored on {low.benchmark}: {low.cause}. So" if low.cause else None
        failure = failure or f"fails validation on {low.benchmark}:"
        yield (
            f"{low.model} {failure} too few replies are readable ({shares}; min_coverage is "
            f"{run.sweep.min_coverage:.0%}). Its numbers are kept, marked invalid. To see why:\n"
            f"  {run.command('show', 'parsed', '--model', low.model, '--status', 'missing')}"
        )


def _unmet(run: Run) -> Iterator[str]:
    if failed := [check for check in failures(run) if check.is_critical]:
        yield from (f"The run fails {check.subject}. {check.failure}" for check in failed)
        yield f"Its tables are kept. For the details: {run.command('report', '--data-docs', 'data-docs')}"


def advice(run: Run) -> Iterator[str]:
    """What is worth knowing about a run, whatever its status."""
    usages = usage_of(run := run.snapshot())
    for name, usage in usages.items():
        if cut := usage.statuses["truncated"]:
            yield f"{name}: {cut:,} of its replies were cut off, and count as missing. Raise max_tokens in its params."
        if usage.lost:
            more = (
                "more, by an unknown amount"
                if (usd := usage.maybe_billed_usd) is None
                else f"{dollars(usd)} more"
            )
            cost = (
                "What they cost is counted"
                if usd == 0
                else f"They may have been billed, so the run may cost {more}"
            )
            yield f"{name}: {usage.lost:,} calls were sent and left no reply. {cost}."
        if (rejected := usage.statuses["rejected"]) and not usage.stopped:
            options = "--from call --resume" if run.needs_resume else "--from call"
            yield (
                f"{name}: {rejected:,} prompts were rejected, and count as missing. Running with {options} tries them "
                f"again, and `{run.command('show', 'conversations', '--status', 'error')}` says which and why."
            )
    if erased := run.outputs.erased().items:
        yield f"{len(erased):,} of its items were erased."
    forbidden = {
        name for one in run.sweep.benchmarks for name in one.options.get("forbidden_tools") or ()
    }
    for model in run.sweep.models if forbidden else ():
        if (
            (usage := usages.get(model.name))
            and usage.served_models
            and forbidden.isdisjoint(usage.tools)
        ):
            seen = f"only {listed(sorted(usage.tools)[:10])}" if usage.tools else "no tool at all"
            yield f"{model.name} called {seen}. Check that a forbidden call would show in its replies."
    for remark in (remark for remark in remarks(run) if not remark.is_doubt):
        yield f"{remark.model} on {remark.benchmark} {remark.words}."
    if (gate := gate_of(run)) and gate.lets_through:  # otherwise these are its problems
        yield from gate.lines


def cautions(run: Run, since: datetime | None) -> Iterator[str]:
    """What must be seen even by someone who reads only the exit code and the last lines of a command."""
    if (gate := gate_of(run)) and gate.lets_through and gate.outcome != "pass":
        yield gate.lines[0]
    yield from (
        f"A warning from {check.subject}. {check.failure}"
        for check in failures(run)
        if not check.is_critical
    )
    if since is None or (calls := valid_manifest(run, "call")) is None:
        return
    for model in (model for model in run.sweep.models if model.is_application):
        if (usage := calls.usage[model.name]).served_models and not (
            calls.started_at >= since and usage.calls_made
        ):
            yield (
                f"{model.name} WAS NOT CALLED: all {usage.served_models.total():,} of its replies came from the cache. "
                "They say nothing of any change to the application since then."
            )


def caveat(run: Run, stage: str) -> str | None:
    """What to say beside a stage's stored output, where running it now might give another."""
    since = {
        "inputs": "the run has got new replies, readings or settings",
        "settings": "the sweep's settings or labels have changed",
        "code": "the code or the wordings that computed it have changed",
    }.get(STAGES[stage].staleness(run) or "")
    return since and (
        f"The {STAGES[stage].tables[0]} table of run {run.id} is out of date: it is shown as it was stored, and since "
        f"then {since}. Run the sweep again{' with --resume' if run.needs_resume else ''} to bring it up to date."
    )


def reuse_notes(run: Run, since: datetime | None) -> Iterator[str]:
    """Say how many of each participant's replies a command reused, and how old those are."""
    if since is None:
        return
    for reuse in reuse_since(run.snapshot(), since):
        note = (
            f"{reuse.participant}: {reuse.replies:,} of its {reuse.out_of:,} replies were reused."
        )
        if reuse.oldest_at:
            age = age_in_words(datetime.now(UTC) - reuse.oldest_at)
            note += f" The oldest is {age} old, from {reuse.oldest_at:%Y-%m-%d %H:%M} UTC."
        yield note


def age_in_words(age: timedelta) -> str:
    for unit in ("day", "hour", "minute"):
        count = age // timedelta(**{f"{unit}s": 1})
        if count >= 1:
            return f"1 {unit}" if count == 1 else f"{count:,} {unit}s"
    return "under a minute"


def conclusion_of(run: Run) -> Conclusion:
    """The report's, if that is up to date: working it out takes longer than all else that a finished run needs."""
    if STAGES["report"].staleness(run) is None and (stored := run.manifest("report").conclusion):
        return stored
    from .conclusion import conclude

    return conclude(run)
