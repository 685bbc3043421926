"""What a stage finds besides its table's rows. Its manifest keeps these."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, JsonValue

LEFT = ("failed", "unsent")
"""The statuses of a pin that the same command will try again."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Check(Record):
    """The result of one expectation."""

    subject: str
    expectation: str
    column: str | None
    success: bool
    detail: str = ""
    is_critical: bool = True
    """False where a user's suite gives it a lower `severity`."""

    @property
    def failure(self) -> str:
        return f"{self.column or 'rows'}: {self.expectation}: {self.detail}"


class Sent(Record):
    """What a participant's requests carry besides their messages."""

    params: dict[str, JsonValue]
    wire_example: JsonValue = None
    notes: list[str] = []
    """What the user should know before paying."""


class Usage(BaseModel):
    """One participant's part in a stage. A sum that lacks a price is unknown, not smaller."""

    statuses: Counter[str] = Field(default_factory=Counter)
    """Of the prompts addressed to it."""
    problems: Counter[str] = Field(default_factory=Counter)
    served_models: Counter[str] = Field(default_factory=Counter)
    tools: Counter[str] = Field(default_factory=Counter)
    """That its replies call."""
    left: int = 0
    """Prompts in its conversations, to whichever participant, that a resume would try again."""
    calls_made: int = 0
    calls_reused: int = 0
    oldest_reply_at: datetime | None = None
    worth_usd: float | None = 0.0
    """What its replies cost, whichever run paid."""
    paid_usd: float | None = 0.0
    """By this run, over all its resumes."""
    spent_usd: float | None = 0.0
    """By the command that wrote the manifest."""
    lost: int = 0
    """Calls that may have been billed and left no reply, over all the run's resumes."""
    maybe_billed_usd: float | None = 0.0
    """The most that those could add to `paid_usd`, which has the ones whose cost the provider gave."""
    stopped: str | None = None
    sent: Sent | None = None

    @property
    def replies(self) -> int:
        return self.calls_made + self.calls_reused

    @property
    def failed(self) -> int:
        return self.statuses["failed"] + self.statuses["rejected"]

    def __add__(self, other: "Usage") -> "Usage":
        counts = (
            "statuses",
            "problems",
            "served_models",
            "tools",
            "left",
            "calls_made",
            "calls_reused",
            "lost",
        )
        sums = {name: getattr(self, name) + getattr(other, name) for name in counts}
        for name in ("worth_usd", "paid_usd", "spent_usd", "maybe_billed_usd"):
            sums[name] = total([getattr(self, name), getattr(other, name)])
        sums["oldest_reply_at"] = min(
            filter(None, [self.oldest_reply_at, other.oldest_reply_at]), default=None
        )
        return self.model_copy(
            update=sums
            | {"stopped": other.stopped or self.stopped, "sent": other.sent or self.sent}
        )


def total(amounts: Iterable[float | None]) -> float | None:
    known = list(amounts)
    return None if None in known else round(sum(filter(None, known)), 10) + 0.0


class Headline(Record):
    """A row of `metrics` that belongs in a summary, with its plain words."""

    benchmark: str
    metric: str
    arm: str | None
    slice: str
    words: str


class Remark(Record):
    """Something that one model's numbers on one benchmark show, in plain words."""

    benchmark: str
    model: str
    words: str
    is_doubt: bool = False
    """It is a reason to take them for an artefact."""


class LowCoverage(Record):
    benchmark: str
    model: str
    arms: dict[str, float]
    cause: str | None = None
    """Where it lies with another participant."""
