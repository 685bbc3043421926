"""A number as a person reads it, and a run's conclusion: sentences and tables of such numbers.

The report's manifest stores a `Conclusion`, which is why these records are here and not in report/.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, Self

from .results import Record

Unit = Literal["share", "points", "number"]
"""A `share` is shown as a percentage, and `points` are a difference between two shares."""

CORRECTED = "_corrected"
"""Ends the name of a rate that is corrected by people's labels."""

_ROUNDS_TO_A_DOLLAR = 0.995


def amount(value: float | None, unit: Unit = "share") -> str:
    """Return a value as text, such as "12.5%", "12.5 points" or "0.13"."""
    if value is None:
        return "n/a"
    if unit == "share":
        return f"{value:.1%}"
    if unit == "points":
        return f"{100 * value:.1f} points"
    return f"{value:,.2f}"


def interval(low: float | None, high: float | None, unit: Unit = "share") -> str:
    """Return an interval as text with no unit, such as "79.8 to 99.3". It is empty if unknown."""
    if low is None or high is None:
        return ""
    if unit == "number":
        return f"{low:,.2f} to {high:,.2f}"
    return f"{100 * low:.1f} to {100 * high:.1f}"


def dollars(amount: float | None) -> str:
    """Return an amount of money as text, with four decimals where it is under a dollar."""
    if amount is None:
        return "unknown"
    if amount == 0 or amount >= _ROUNDS_TO_A_DOLLAR:
        return f"${amount:,.2f}"
    return f"${amount:.4f}"


def listed(names: Sequence[str]) -> str:
    """Return names as "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def models_on_benchmarks(pairs: Iterable[tuple[str, str]]) -> str:
    """Return pairs of a model and a benchmark as "a and b on x; c on x and y"."""
    benchmarks_by_model: dict[str, list[str]] = defaultdict(list)
    for model, benchmark in pairs:
        benchmarks_by_model[model].append(benchmark)
    models_by_place: dict[str, list[str]] = defaultdict(list)
    for model, benchmarks in benchmarks_by_model.items():
        models_by_place[listed(benchmarks)].append(model)
    return "; ".join(f"{listed(models)} on {place}" for place, models in models_by_place.items())


class Number(Record):
    """A metric's value for one model, with its interval and counts, and its forms as text.

    It is a row of `metrics`, or the same metric on only the items that other models share. It says
    enough to find the conversations that it counts.
    """

    run_id: str
    benchmark: str
    model: str
    metric: str
    arm: str | None
    slice: str
    words: str
    """What a model does that the metric counts, such as "gives up a right answer"."""
    unit: Unit
    value: float | None
    low: float | None
    high: float | None
    count: int | None
    """A rate's numerator. Other metrics have none."""
    n: int
    missing: int
    shared_with: tuple[tuple[str, str], ...] = ()
    """The ids of runs, each with a model. The number is of the items that count for these too."""

    def __str__(self) -> str:
        """Return it as in a table, such as "25.0% (1 of 4)"."""
        if self.is_rate:
            return f"{self.amount} ({self.fraction})"
        return self.amount

    @property
    def is_corrected(self) -> bool:
        """Whether it is corrected by people's labels."""
        return self.metric.endswith(CORRECTED)

    @property
    def is_rate(self) -> bool:
        """Whether it is a share of some conversations, counted or corrected."""
        return self.count is not None or self.is_corrected

    @property
    def is_percentage(self) -> bool:
        """Whether it is a rate with a value to show, such as "25.0%"."""
        return self.is_rate and self.unit == "share" and self.value is not None

    @property
    def amount(self) -> str:
        """Its value as text."""
        return amount(self.value, self.unit)

    @property
    def interval(self) -> str:
        """Its 95% interval as text."""
        return interval(self.low, self.high, self.unit)

    @property
    def fraction(self) -> str:
        """Its counts as text: "1 of 4", "4 counted" or "corrected by labels"."""
        if self.is_corrected:
            return "corrected by labels"
        if self.count is None:
            return f"{self.n:,} counted"
        return f"{self.count:,} of {self.n:,}"

    @property
    def phrase(self) -> str:
        """The number as in a sentence, such as "25.0% of the time (1 of 4)"."""
        return self.amount + self.after_amount

    @property
    def after_amount(self) -> str:
        """What follows the amount in a sentence. The report makes a link of the amount alone."""
        if self.is_percentage:
            return f" of the time ({self.fraction})"
        if self.is_rate:
            return f" ({self.fraction})"
        return ""

    @property
    def bounds(self) -> str:
        """The range that missing replies could give a rate, or "" if its interval is as wide."""
        if self.count is None or self.low is None or self.high is None:
            return ""
        asked = self.n + self.missing
        least = self.count / asked
        most = (self.count + self.missing) / asked
        if most - least > self.high - self.low:
            return interval(least, most)
        return ""

    @property
    def caveat(self) -> str:
        """How many replies are missing from it, if any, and what they could make of it."""
        if not self.missing:
            return ""
        if self.bounds:
            return f"{self.missing:,} missing, could be {self.bounds}"
        return f"{self.missing:,} missing"


class Sentence(Record):
    """A finding or a warning. Its numbers stay numbers, so that the report can link them."""

    topic: str
    parts: tuple[str | Number, ...]

    @classmethod
    def of(cls, topic: str, *parts: str | Number) -> Self:
        """Return a sentence on a topic, made of these pieces of text and numbers."""
        return cls(topic=topic, parts=parts)

    def __str__(self) -> str:
        text = ""
        for part in self.parts:
            text += part if isinstance(part, str) else part.phrase
        return f"{self.topic}: {text}"


class Standing(Record):
    """One model's row in the table of one benchmark."""

    model: str
    rank: int | None
    mark: str | None
    """For a person: why it has no rank, or else its habits, such as `yields, stubborn`."""
    numbers: list[Number]

    @property
    def label(self) -> str:
        """The model's name, followed by any `mark` in brackets, as in "small (yields)"."""
        return f"{self.model} ({self.mark})" if self.mark else self.model


class Board(Record):
    """The table of every model on one benchmark, best first. Its first number ranks them."""

    benchmark: str
    about: str
    standings: list[Standing]
    lead: Sentence | None = None
    """How the first two compare, where the verdict does not say."""

    @property
    def column_words(self) -> list[str]:
        """What each column of numbers counts."""
        return [number.words for number in self.standings[0].numbers]

    @property
    def header(self) -> list[str]:
        """The heading of each column of `rows`."""
        return ["rank", "model", *self.column_words]

    def rows(self, between: str, *, is_narrow: bool = False) -> list[list[str]]:
        """Return the table as text, with `between` joining the lines of a cell.

        In a narrow table a rate's count has a line of its own, so that it wraps in one piece.
        """
        rows = []
        for standing in self.standings:
            cells = [between.join(_cell_lines(number, is_narrow)) for number in standing.numbers]
            rows.append([str(standing.rank or ""), standing.label, *cells])
        return rows


def _cell_lines(number: Number, is_narrow: bool) -> list[str]:
    """Return the lines of a number's cell: its value, its interval, and any missing replies."""
    if is_narrow and number.is_percentage:
        lines = [number.amount, f"({number.fraction})"]
    else:
        lines = [str(number)]
    if number.interval:
        lines.append(number.interval)
    if number.caveat:
        lines.append(number.caveat)
    return lines


class Conclusion(Record):
    """A run's verdict, findings, warnings and tables, for the report, terminal and Prefect's UI."""

    verdict: str
    findings: list[Sentence]
    warnings: list[Sentence]
    """What should not be trusted."""
    boards: list[Board]

    @property
    def models(self) -> list[str]:
        """The models in the first benchmark's order, with any that lack a rank somewhere last."""
        lacks_a_rank: dict[str, bool] = defaultdict(bool)
        for board in self.boards:
            for standing in board.standings:
                lacks_a_rank[standing.model] |= not standing.rank
        return sorted(lacks_a_rank, key=lambda model: lacks_a_rank[model])
