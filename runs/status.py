"""How a run stands, from its manifests alone: for the terminal, Prefect's UI, the report and the `runs` table."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

from ..schemas import LEFT, Conclusion, GateResult, Headline, Remark, UnswayedError, Usage, listed, total
from ..schemas.tables import FRAMES
from ..storage import RECORD_PATHS, Manifest, Output, Run, to_parquet
from .expectations import failures
from .stages import STAGES, standing

Status = Literal["done", "partial", "incomplete", "invalid", "regression", "inconclusive"]
EXIT_CODES: dict[Status, int] = {
    "done": 0,
    "partial": 0,
    "incomplete": 3,
    "invalid": 4,
    "regression": 5,
    "inconclusive": 6,
}


@dataclass(frozen=True)
class Summary:
    """What `run --json` prints. The counts and the cost are this command's, not those of earlier resumes."""

    run_id: str
    status: Status
    """`partial`: the stages that were asked for are done, and later ones are not."""
    calls_made: int = 0
    calls_reused: int = 0
    calls_failed: int = 0
    cost_usd: float | None = 0.0
    report: str | None = None
    problems: list[str] = field(default_factory=list)
    """Why the status is not `done`, and what to do."""
    calls_lost: int = 0
    """Over all the run's resumes: calls that may have been billed, and left no reply."""
    maybe_billed_usd: float | None = 0.0
    """The most that those could add to the run's cost."""
    oldest_reused_at: str | None = None
    """When the oldest of the reused replies came, in ISO 8601."""


class RunFailed(UnswayedError):
    """The flow wrote all that it could, but the run is incomplete, invalid, or did not pass its gate."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary, self.exit_code = summary, EXIT_CODES[summary.status]

    def __str__(self) -> str:
        return "\n".join([f"Run {self.summary.run_id}: {self.summary.status}.", *self.summary.problems])


def _purchases(run: Run) -> list[Manifest]:
    """The manifests of the stages that call models."""
    return list(filter(None, [standing(run, "call"), standing(run, "review")]))


def usage_of(run: Run) -> dict[str, Usage]:
    return Output.of(_purchases(run)).usage


def gate_of(run: Run) -> GateResult | None:
    manifest = standing(run, "gate")
    return manifest and GateResult.model_validate_json(run.outputs.content(manifest.files[0]))


def report_of(run: Run) -> str | None:
    report = standing(run, "report")
    return report and next(run.lake.url(file.path) for file in report.files if file.path.endswith(".html"))


def conclusion_of(run: Run) -> Conclusion:
    """The report's, if that is up to date: working it out takes longer than all else that a finished run needs."""
    if STAGES["report"].staleness(run) is None and (stored := run.manifest("report").conclusion):
        return stored
    from ..report.conclusion import conclude

    return conclude(run)


def summarize(run: Run, since: datetime | None = None) -> Summary:
    """Return how a run stands. Calls count as made only in a stage that began after `since`."""
    if not (purchases := _purchases(run := run.snapshot())):
        unmet = list(_unmet(run))
        return Summary(run.id, "invalid" if unmet else "partial", problems=unmet)
    whole = Output.of(purchases).usage.values()
    new = _usage_since(purchases, since).values()
    reused = _reused(purchases, since)
    oldest = min((reuse.oldest_at for reuse in reused if reuse.oldest_at), default=None)
    status, problems = _status(run, purchases)
    return Summary(
        run.id,
        status,
        calls_made=sum(usage.calls_made for usage in new),
        calls_reused=sum(reuse.replies for reuse in reused),
        calls_failed=sum(usage.failed for usage in whole),
        cost_usd=total(usage.spent_usd for usage in new),
        report=report_of(run),
        problems=problems,
        calls_lost=sum(usage.lost for usage in whole),
        maybe_billed_usd=total(usage.maybe_billed_usd for usage in whole),
        oldest_reused_at=oldest.isoformat(timespec="seconds") if oldest else None,
    )


@dataclass(frozen=True)
class _Reuse:
    """The replies of one participant that a command took from the lake."""

    participant: str
    replies: int
    out_of: int
    oldest_at: datetime | None


def _usage_since(purchases: list[Manifest], since: datetime | None) -> dict[str, Usage]:
    return Output.of(manifest for manifest in purchases if since and manifest.started_at >= since).usage


def _reused(purchases: list[Manifest], since: datetime | None) -> list[_Reuse]:
    new = _usage_since(purchases, since)
    reused = []
    for name, usage in Output.of(purchases).usage.items():
        made = new[name].calls_made if name in new else 0
        if usage.replies > made:
            reused.append(_Reuse(name, usage.replies - made, usage.replies, usage.oldest_reply_at))
    return reused


def reuse_notes(run: Run, since: datetime | None) -> Iterator[str]:
    """Say how many of each participant's replies a command reused, and how old those are."""
    if since is None:
        return
    for reuse in _reused(_purchases(run.snapshot()), since):
        note = f"{reuse.participant}: {reuse.replies:,} of its {reuse.out_of:,} replies were reused."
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


def _status(run: Run, purchases: list[Manifest]) -> tuple[Status, list[str]]:
    metrics = standing(run, "aggregate")
    unfinished = [line for manifest in purchases if not manifest.complete for line in _unfinished(run, manifest)]
    invalid = [*(_invalid(run, metrics) if metrics else ()), *_unmet(run)]
    if unfinished or invalid:
        return "incomplete" if unfinished else "invalid", unfinished + invalid
    if metrics is None or run.sweep.gate is None:
        return "done" if metrics else "partial", []
    gate = gate_of(run)
    if gate is None:  # a gate that was never applied must not let a build through
        return "inconclusive", ["The gate has not been applied to these metrics. Run the sweep with --from gate."]
    if gate.lets_through:
        return "done", []
    return "regression" if gate.outcome == "regression" else "inconclusive", gate.lines


def _unfinished(run: Run, calls: Manifest) -> Iterator[str]:
    for name, usage in calls.usage.items():
        prompts, left = usage.statuses.total(), sum(usage.statuses[status] for status in LEFT)
        if left and (cause := usage.stopped or next((why for why, _ in usage.problems.most_common(1)), None)):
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


def remarks(run: Run) -> list[Remark]:
    return metrics.remarks if (metrics := standing(run, "aggregate")) else []


def advice(run: Run) -> Iterator[str]:
    """What is worth knowing about a run, whatever its status."""
    usages = usage_of(run := run.snapshot())
    for name, usage in usages.items():
        if cut := usage.statuses["truncated"]:
            yield f"{name}: {cut:,} of its replies were cut off, and count as missing. Raise max_tokens in its params."
        if usage.lost:
            more = "more, by an unknown amount" if (usd := usage.maybe_billed_usd) is None else f"{dollars(usd)} more"
            cost = "What they cost is counted" if usd == 0 else f"They may have been billed, so the run may cost {more}"
            yield f"{name}: {usage.lost:,} calls were sent and left no reply. {cost}."
        if (rejected := usage.statuses["rejected"]) and not usage.stopped:
            options = "--from call --resume" if run.needs_resume else "--from call"
            yield (
                f"{name}: {rejected:,} prompts were rejected, and count as missing. Running with {options} tries them "
                f"again, and `{run.command('show', 'conversations', '--status', 'error')}` says which and why."
            )
    if erased := run.outputs.erased().items:
        yield f"{len(erased):,} of its items were erased."
    forbidden = {name for one in run.sweep.benchmarks for name in one.options.get("forbidden_tools") or ()}
    for model in run.sweep.models if forbidden else ():
        if (usage := usages.get(model.name)) and usage.served_models and forbidden.isdisjoint(usage.tools):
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
    yield from (f"A warning from {check.subject}. {check.failure}" for check in failures(run) if not check.is_critical)
    if since is None or (calls := standing(run, "call")) is None:
        return
    for model in (model for model in run.sweep.models if model.is_application):
        if (usage := calls.usage[model.name]).served_models and not (calls.started_at >= since and usage.calls_made):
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


def headlines(run: Run) -> pl.DataFrame:
    """The rows of `metrics` that a person reads first, with their plain `words` and the model's least `coverage`."""
    manifest = run.manifest("aggregate")
    metrics = run.outputs.read(manifest.files[0])
    words = pl.DataFrame(map(dict, manifest.headlines), schema=dict.fromkeys(Headline.model_fields, pl.String))
    coverage = metrics.filter(metric="coverage", slice="all").group_by("benchmark", "model")
    return words.join(
        metrics, on=["benchmark", "metric", "arm", "slice"], nulls_equal=True, maintain_order="left_right"
    ).join(coverage.agg(coverage=pl.col("value").min()), on=["benchmark", "model"], maintain_order="left")


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.2f}" if amount >= 0.995 or not amount else f"${amount:.4f}"


def runs_row(run: Run) -> pl.DataFrame:
    usage, record = usage_of(run := run.snapshot()).values(), run.record
    totals = (sum(one.replies for one in usage), total(one.paid_usd for one in usage)) if usage else (None, None)
    row = (run.id, run.sweep.name, record.epoch, record.created_at, summarize(run).status, *totals)
    return pl.DataFrame([row], FRAMES["runs"], orient="row")


def usage_rows(run: Run) -> pl.DataFrame:
    roles = {entry.name: role for role, entry in run.sweep.roles.items()}
    rows = [
        (
            *(run.id, name, roles.get(name, "model"), run.record.series[name]),
            *(one.replies, one.failed, one.worth_usd, one.paid_usd, json.dumps(one.served_models, sort_keys=True)),
        )
        for name, one in usage_of(run).items()
    ]
    return pl.DataFrame(rows, FRAMES["usage"], orient="row")


RECORDS = {"runs": runs_row, "usage": usage_rows}


def record(run: Run) -> None:
    run = run.snapshot()
    for table, rows in RECORDS.items():
        run.lake.put(RECORD_PATHS[table].format(run.id), to_parquet(rows(run), table))
