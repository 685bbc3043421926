"""What a flow returns when a run is sound, and what it raises when the run is not."""

from dataclasses import dataclass, field
from datetime import datetime

from ..report.notices import problems_of, texts
from ..runs.status import EXIT_CODES, Status, report_of, status_of
from ..runs.usage import reuse_since, usage_of, usage_since
from ..schemas import UnswayedError, total_usd
from ..storage import Run


@dataclass(frozen=True)
class Summary:
    """What `run --json` prints. The counts and the cost are of this command alone."""

    run_id: str
    status: Status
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
    """The flow wrote all that it could, but the run is incomplete, invalid, or failed its gate."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary
        self.exit_code = EXIT_CODES[summary.status]

    def __str__(self) -> str:
        heading = f"Run {self.summary.run_id}: {self.summary.status}."
        return "\n".join([heading, *self.summary.problems])


def summarize(run: Run, since: datetime | None = None) -> Summary:
    """Return how a run stands. Calls count as made only in a stage that began after `since`."""
    run = run.snapshot()
    whole = usage_of(run).values()
    new = usage_since(run, since).values()
    reused = reuse_since(run, since)
    oldest = min((reuse.oldest_at for reuse in reused if reuse.oldest_at), default=None)
    return Summary(
        run_id=run.id,
        status=status_of(run),
        calls_made=sum(usage.calls_made for usage in new),
        calls_reused=sum(reuse.replies for reuse in reused),
        calls_failed=sum(usage.failed for usage in whole),
        cost_usd=total_usd(usage.spent_usd for usage in new),
        report=report_of(run),
        problems=texts(problems_of(run)),
        calls_lost=sum(usage.lost for usage in whole),
        maybe_billed_usd=total_usd(usage.maybe_billed_usd for usage in whole),
        oldest_reused_at=oldest.isoformat(timespec="seconds") if oldest else None,
    )
