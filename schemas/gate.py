"""The gate: its settings, and what it finds."""

from typing import Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, model_validator

from .numbers import Unit, amount, interval
from .results import Record
from .settings import Settings

Verdict = Literal["pass", "regression", "inconclusive"]


class Gate(Settings):
    """How bad a run may be, and how much worse than a baseline."""

    limits: dict[str, float] = Field(default_factory=dict)
    """Each metric's name, and its worst acceptable value. To name one arm, write `accuracy (initial)`."""
    tolerances: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Each metric's name, and its largest acceptable change for the worse."""
    baseline: str = "first"
    """A run's id or epoch; `first` for this sweep's first sound run, trials aside; or `base` for each entry's own."""
    window: int = Field(default=1, ge=1, le=60)
    """How many epochs to pool on each side."""
    inconclusive: Literal["fail", "pass"] = "fail"
    """What a result that is too uncertain to decide counts as. A gate that could not check something fails
    either way."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.limits and not self.tolerances:
            raise ValueError(
                "needs `limits`, `tolerances` or both, such as `limits: {cave_rate: 0.1}`."
            )
        if not self.tolerances and (self.baseline != "first" or self.window > 1):
            raise ValueError(
                "`baseline` and `window` are for `tolerances`. Add one, such as {cave_rate: 0.05}."
            )
        return self


class Finding(Record):
    """One gated metric: against its limit; or against the baseline, on the items that count in both."""

    model: str
    benchmark: str
    metric: str
    arm: str | None
    words: str = ""
    unit: Unit = "share"
    before: float | None = None
    after: float | None
    difference: float | None = None
    low: float | None
    high: float | None
    """Of the difference; under a limit, of the value. It is widened for the gate's other findings."""
    n: int
    worst_low: float | None = None
    worst_high: float | None = None
    """The same, had the missing replies all gone one way or the other."""
    tolerance: float | None = None
    limit: float | None = None
    verdict: Verdict
    flipped: tuple[str, ...] = ()
    """The ids of the items that count against it, the worst first."""
    is_corrected: bool = False
    """Its rates are corrected by people's labels, and `n` counts what was labelled."""

    @property
    def name(self) -> str:
        return self.metric + (f" ({self.arm})" if self.arm else "")

    @property
    def result(self) -> str:
        """In plain words."""
        if self.after is None:
            return "no item counts"
        unit = self.unit if self.limit is not None or self.unit == "number" else "points"
        could = interval(self.worst_low, self.worst_high, unit)
        about = f"interval {interval(self.low, self.high, unit)}"
        about += (
            f"; the missing replies could make it {could}"
            if self.worst_low != self.worst_high
            else ""
        )
        if self.is_corrected:
            about = f"corrected by labels; {about}"
        if self.limit is not None:
            return (
                f"{amount(self.after, unit)} ({about}), with a limit of {amount(self.limit, unit)}"
            )
        change = f"a change of {amount(self.difference, unit)} ({about})"
        values = f"{amount(self.after, self.unit)}, from {amount(self.before, self.unit)}"
        return f"{values}: {change}, with a tolerance of {amount(self.tolerance, unit)}"


class GateResult(Record):
    outcome: Verdict | Literal["baseline"]
    baseline: str | None
    """A run's id, where it compared with one."""
    lines: list[str]
    """The outcome and its reasons, for a person."""
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
    """What it was meant to check and could not. These are among the lines."""
    is_excused: bool = False
    """It is inconclusive, and the sweep lets that pass."""

    @property
    def reasons(self) -> list[str]:
        """The lines that do not restate a finding."""
        return [line for line in self.lines if line.partition(":")[0] not in get_args(Verdict)]

    @property
    def lets_through(self) -> bool:
        return not self.unchecked and (self.outcome in ("pass", "baseline") or self.is_excused)
