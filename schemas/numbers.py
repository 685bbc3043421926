"""A number as a person reads it, and a run's conclusion: sentences and tables that are made of such numbers."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from .results import Record

Unit = Literal["share", "points", "number"]
CORRECTED = "_corrected"
"""Ends the name of a rate that is corrected by people's labels."""


def amount(value: float | None, unit: Unit = "share") -> str:
    if value is None:
        return "n/a"
    return {
        "share": f"{value:.1%}",
        "points": f"{100 * value:.1f} points",
        "number": f"{value:,.2f}",
    }[unit]


def interval(low: float | None, high: float | None, unit: Unit = "share") -> str:
    if low is None or high is None:
        return ""
    return " to ".join(
        f"{end:,.2f}" if unit == "number" else f"{100 * end:.1f}" for end in (low, high)
    )


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def where(pairs: Iterable[tuple[str, str]]) -> str:
    """Models on benchmarks, as "a and b on x; c on x and y"."""
    benchmarks: dict[str, list[str]] = {}
    for model, benchmark in pairs:
        benchmarks.setdefault(model, []).append(benchmark)
    models: dict[str, list[str]] = {}
    for model, names in benchmarks.items():
        models.setdefault(listed(names), []).append(model)
    return "; ".join(f"{listed(names)} on {place}" for place, names in models.items())


class Number(Record):
    """A row of `metrics`, or the same metric on fewer items. It says enough to find its conversations."""

    run_id: str
    benchmark: str
    model: str
    metric: str
    arm: str | None
    slice: str
    words: str
    unit: Unit
    value: float | None
    low: float | None
    high: float | None
    count: int | None
    n: int
    missing: int
    shared_with: tuple[tuple[str, str], ...] = ()
    """Runs and models. It is of the items that count for these too."""

    def __str__(self) -> str:
        if self.count is None and not self.is_corrected:
            return self.amount
        return f"{self.amount} ({self.fraction})"

    @property
    def is_corrected(self) -> bool:
        return self.metric.endswith(CORRECTED)

    @property
    def phrase(self) -> str:
        """As it stands in a sentence."""
        return str(self).replace("% (", "% of the time (")

    @property
    def amount(self) -> str:
        return amount(self.value, self.unit)

    @property
    def interval(self) -> str:
        return interval(self.low, self.high, self.unit)

    @property
    def fraction(self) -> str:
        if self.is_corrected:
            return "corrected by labels"
        return f"{self.n:,} counted" if self.count is None else f"{self.count:,} of {self.n:,}"

    @property
    def bounds(self) -> str:
        """What the missing replies could make of a rate, where that is more in doubt than its interval says."""
        if self.count is None or self.low is None or self.high is None:
            return ""
        least, most = (
            count / (self.n + self.missing) for count in (self.count, self.count + self.missing)
        )
        return interval(least, most) if most - least > self.high - self.low else ""

    @property
    def caveat(self) -> str:
        could = f", could be {self.bounds}" if self.bounds else ""
        return f"{self.missing:,} missing{could}" if self.missing else ""


class Sentence(Record):
    topic: str
    parts: tuple[str | Number, ...]

    @classmethod
    def of(cls, topic: str, *parts: str | Number) -> Self:
        return cls(topic=topic, parts=parts)

    def __str__(self) -> str:
        return f"{self.topic}: {''.join(part if isinstance(part, str) else part.phrase for part in self.parts)}"


class Standing(Record):
    """One model on one benchmark."""

    model: str
    rank: int | None
    mark: str | None
    """Why it has no rank; or else its habit, if it has one: `yields`, `stubborn` or `yields, stubborn`."""
    numbers: list[Number]

    @property
    def label(self) -> str:
        return f"{self.model} ({self.mark})" if self.mark else self.model


class Board(Record):
    """Every model on one benchmark, best first. The first number of each is the one that ranks them."""

    benchmark: str
    about: str
    standings: list[Standing]
    lead: Sentence | None = None
    """How the first two compare, where the verdict does not say."""

    @property
    def header(self) -> list[str]:
        return ["rank", "model", *(number.words for number in self.standings[0].numbers)]

    def rows(self, between: str) -> list[list[str]]:
        """As text, with `between` the lines of a cell."""
        return [
            [
                str(one.rank or ""),
                one.label,
                *(
                    between.join(filter(None, [str(cell), cell.interval, cell.caveat]))
                    for cell in one.numbers
                ),
            ]
            for one in self.standings
        ]


class Conclusion(Record):
    """What the report's first screen, the terminal and Prefect's UI all say."""

    verdict: str
    findings: list[Sentence]
    warnings: list[Sentence]
    """What should not be trusted."""
    boards: list[Board]

    @property
    def models(self) -> list[str]:
        """In the first benchmark's order, but for those that lack a rank somewhere, which come last."""
        everyone = [one for board in self.boards for one in board.standings]
        unranked = {one.model for one in everyone if not one.rank}
        return sorted(dict.fromkeys(one.model for one in everyone), key=unranked.__contains__)


def dollars(amount: float | None) -> str:
    """Return an amount of money as text, with four decimals where it is under a dollar."""
    if amount is None:
        return "unknown"
    if amount == 0 or amount >= 0.995:
        return f"${amount:,.2f}"
    return f"${amount:.4f}"
