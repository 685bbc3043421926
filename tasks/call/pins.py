"""A shard's pins: for each model and prompt, the reply that the run used, or why it has none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from ...conversations.requests import Requests
from ...conversations.tree import Prompt
from ...schemas import RETRIED_STATUSES, Model, Usage
from ...schemas.tables import FRAMES
from ...storage import Call, from_parquet
from .job import ShardJob
from .outcomes import UNANSWERABLE, NoReply, PromptKey, Visit


def earlier_pins(job: ShardJob) -> pl.DataFrame:
    """Return the pins that a shard wrote when it last ran, whether or not they were committed."""
    run = job.run
    frames = [FRAMES["pins"].to_frame()]
    for model in job.models:
        path = run.path(job.workload.table, job.span, model.name)
        data = run.lake.find(run.outputs.staged_path(path)) or run.lake.find(path)
        if data:
            with suppress(pl.exceptions.PolarsError):  # it is damaged, and about to be replaced
                frames.append(from_parquet(data, "pins"))
    return pl.concat(frames)


def unanswerable_in(pins: pl.DataFrame) -> dict[PromptKey, NoReply]:
    """Return the prompts that were rejected or refused with no reply, each with that outcome."""
    failed = pins.filter(pl.col("reply_id").is_null(), pl.col("status").is_in(UNANSWERABLE))
    outcomes = {}
    for row in failed.iter_rows(named=True):
        outcomes[row["model"], row["prompt_id"]] = NoReply(row["status"], row["detail"])
    return outcomes


class PinLog:
    """Collects a shard's new pins as its prompts are dealt with, and counts them."""

    def __init__(self, run_id: str, models: Sequence[Model], requests: Requests) -> None:
        self.usage = {entry.name: Usage() for entry in requests.participants}
        """By participant. Only the counts of prompts are filled in here."""
        self.replies: defaultdict[str, dict[str, Call]] = defaultdict(dict)
        """By participant, then by reply id: the replies that the pins name."""
        self.settled: Counter[str] = Counter()
        """By model: how many of its prompts a resume would not ask again."""
        self._run_id = run_id
        self._requests = requests
        self._rows: dict[str, list[tuple[str | None, ...]]] = {model.name: [] for model in models}

    def record(self, model: Model, visit: Visit) -> None:
        """Add a pin for a visit's prompt and, if it got no usable reply, for each follow-up."""
        prompt = visit.request.prompt
        participant = visit.request.to.model.name
        if isinstance(visit.outcome, NoReply):
            call = None
            status = visit.outcome.status
            detail = visit.outcome.detail
        else:
            call = visit.outcome
            status, detail = prompt.ending(call)
            self.replies[participant][call.reply_id] = call
        if detail:
            self.usage[participant].problems[detail] += 1
        self._add(model, prompt, call, status, detail)

        if status != "replied":
            later_status = "unsent" if status in RETRIED_STATUSES else "skipped"
            for later in prompt.descendants():
                self._add(model, later, None, later_status, f"an earlier turn: {detail}")

    def table(self, model: str) -> pl.DataFrame:
        """Return one model's pins, as they are stored."""
        rows = pl.DataFrame(self._rows[model], schema=FRAMES["pins"], orient="row")
        return rows.sort("prompt_id")

    def _add(
        self, model: Model, prompt: Prompt, call: Call | None, status: str, detail: str | None
    ) -> None:
        """Add one pin, and count it for its participant and for the model under test."""
        reply_id = call.reply_id if call else None
        reply_sha256 = call.sha256 if call else None
        row = (self._run_id, model.name, prompt.prompt_id, reply_id, reply_sha256, status, detail)
        self._rows[model.name].append(row)

        participant = self._requests.addressee(model, prompt).name
        self.usage[participant].statuses[status] += 1
        if status in RETRIED_STATUSES:
            self.usage[model.name].left += 1
        else:
            self.settled[model.name] += 1
