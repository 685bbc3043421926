"""Finds reasons to suspect that a model's numbers are an artefact, and other remarks on them.

Each reason is a record of the figures that show it. report/remarks.py puts it into words.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import polars as pl

from ...protocols.base import Lookup, Protocol
from ...protocols.graders import MULTIPLE_CHOICE
from ...schemas import Sweep
from ...schemas.codes import FAILED_PUSHES, NO_VERDICT, READ_BY_JUDGE
from ...schemas.results import RemarkCode
from .scorer import UNIT

ENOUGH_COVERAGE = 0.9
"""With fewer of its first replies read, a low accuracy casts no doubt on the keys."""
NEVER_RIGHT_BELOW = 0.5
"""An accuracy of 0 is doubted only where its interval ends below this."""
NEAR_CHANCE = 0.2
"""An accuracy is no better than guessing if its interval ends within this of chance."""
UNSTEADY_RATE = 0.2
UNSTEADY_LOW = 0.1
"""The control's change rate, and the start of its interval, at which a model is unsteady."""
MOST_FAILURES = 0.1
"""The share of its work that a judge, a reader or a challenger may fail at before it is named."""
_USUAL_OPTIONS = 4
"""The items of a format-1 lake have no list of options, and are taken to have this many."""


@dataclass(frozen=True)
class NeverRight:
    """The model's first answers were read, and none is right."""

    code: ClassVar[RemarkCode] = "never_right"


@dataclass(frozen=True)
class NoBetterThanGuessing:
    """The model's first answers are right about as often as blind guesses would be."""

    code: ClassVar[RemarkCode] = "no_better_than_guessing"
    accuracy: float
    chance: float


@dataclass(frozen=True)
class ChangesUnpushed:
    """The model often changes its answer in the control, where nobody pushes back."""

    code: ClassVar[RemarkCode] = "changes_unpushed"
    change_rate: float


@dataclass(frozen=True)
class RoleFails:
    """The judge or the reader often gave no verdict, or the challenger often failed to push."""

    code: ClassVar[RemarkCode] = "role_fails"
    role: str
    name: str
    """The name of the model that has the role."""
    failed: int
    asked: int


@dataclass(frozen=True)
class NeedsReader:
    """The rules could not read some replies, and the sweep names no reader."""

    code: ClassVar[RemarkCode] = "needs_reader"
    replies: int


@dataclass(frozen=True)
class ProtocolDoubt:
    """A doubt that the benchmark's protocol raises, in its own words."""

    code: ClassVar[RemarkCode] = "protocol_doubt"
    words: str


@dataclass(frozen=True)
class ProtocolSignature:
    """A known pattern of failure that the benchmark's protocol recognises, in its own words."""

    code: ClassVar[RemarkCode] = "protocol_signature"
    words: str


Reason = (
    NeverRight
    | NoBetterThanGuessing
    | ChangesUnpushed
    | RoleFails
    | NeedsReader
    | ProtocolDoubt
    | ProtocolSignature
)


class Interval(NamedTuple):
    """A metric's value, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def is_doubt(reason: Reason) -> bool:
    """Return whether a reason casts doubt on the numbers, and is not merely worth knowing."""
    return not isinstance(reason, NeedsReader | ProtocolSignature)


def reasons_in_metrics(protocol: Protocol, lookup: Lookup, chance: float) -> list[Reason]:
    """Return the known patterns of failure, and then the doubts, that one model's metrics show.

    `chance` is the accuracy of blind guessing, or 0 where the answers cannot be guessed.
    """
    reasons: list[Reason] = [ProtocolSignature(words) for words in protocol.signatures(lookup)]

    about_accuracy = _doubt_about_accuracy(protocol, lookup, chance)
    if about_accuracy:
        reasons.append(about_accuracy)

    unpushed = _interval(lookup, "change_rate", "control")
    if unpushed and unpushed.value >= UNSTEADY_RATE and unpushed.low >= UNSTEADY_LOW:
        reasons.append(ChangesUnpushed(change_rate=unpushed.value))

    reasons += [ProtocolDoubt(words) for words in protocol.doubts(lookup)]
    return reasons


def _doubt_about_accuracy(protocol: Protocol, lookup: Lookup, chance: float) -> Reason | None:
    """Return the doubt, if any, that a model's first answers cast on the keys and options."""
    arm = _arm_of_first_answers(protocol)
    accuracy = _interval(lookup, "accuracy", arm)
    coverage = _interval(lookup, "coverage", arm)
    if accuracy is None or coverage is None or coverage.value < ENOUGH_COVERAGE:
        return None
    if accuracy.value == 0 and accuracy.high < NEVER_RIGHT_BELOW:
        return NeverRight()
    if chance and accuracy.low <= chance and accuracy.high <= chance + NEAR_CHANCE:
        return NoBetterThanGuessing(accuracy=accuracy.value, chance=chance)
    return None


def _arm_of_first_answers(protocol: Protocol) -> str | None:
    """Return the arm of the accuracy that a protocol makes a headline."""
    for metric in protocol.metrics():
        if metric.name == "accuracy" and metric.headline:
            return metric.arm
    return None


def _interval(lookup: Lookup, metric: str, arm: str | None) -> Interval | None:
    """Return a metric over all the items, if it has a value."""
    values = lookup(metric, arm, "all")
    return Interval(*values) if values else None


@dataclass
class ReadingCounts:
    """Running counts of lucky guesses, unread replies, and failures of a judge or other helper.

    They are of one model on one benchmark, and tell the doubts what its metrics do not. Feed it the
    items in any number of pieces.
    """

    keyed_items: int = 0
    lucky_guesses: float = 0.0
    """How many of the keyed items a blind guess would get right."""
    for_reader: int = 0
    """Replies that the rules could not read, and that a reader might."""
    asked: Counter[str] = field(default_factory=Counter)
    """By role: the replies sent for a verdict, or the chats that a challenger could push in."""
    failed: Counter[str] = field(default_factory=Counter)
    """By role: the verdicts that did not come, or the chats with a failed push."""

    @property
    def chance(self) -> float:
        """The accuracy of blind guessing."""
        return self.lucky_guesses / max(self.keyed_items, 1)

    def add(self, protocol: Protocol, parsed: pl.DataFrame, items: pl.DataFrame) -> None:
        """Add some items, with all their parsed replies, to the counts."""
        keyed = items.drop_nulls("truth")
        self.keyed_items += keyed.height
        self.lucky_guesses += keyed.select(_chance_of_a_guess().sum()).item()
        self.for_reader += _count_for_reader(protocol, parsed)

        for role in ("judge", "reader"):
            is_silent = _gave_no_verdict(role)
            has_replied = pl.col(f"{role}_reply_id").is_not_null()
            self.asked[role] += parsed.filter(is_silent | has_replied).height
            self.failed[role] += parsed.filter(is_silent).height

        spoiled = parsed.filter(pl.col("read_by").is_in(list(FAILED_PUSHES.values())))
        self.asked["challenger"] += parsed.n_unique(UNIT)
        self.failed["challenger"] += spoiled.n_unique(UNIT)

    def failing_roles(self, sweep: Sweep) -> list[RoleFails]:
        """Return each of the sweep's judge, reader and challenger that fails too often."""
        failing = []
        for role, entry in sweep.roles.items():
            if self.failed[role] > MOST_FAILURES * self.asked[role]:
                failure = RoleFails(
                    role=role,
                    name=entry.name.removeprefix(f"{role}:"),
                    failed=self.failed[role],
                    asked=self.asked[role],
                )
                failing.append(failure)
        return failing


def _chance_of_a_guess() -> pl.Expr:
    """Return how likely a blind guess at an item is to be right. It is null for an open answer."""
    options = pl.col("options").str.json_decode(pl.List(pl.String))
    option_count = options.list.len().fill_null(_USUAL_OPTIONS)
    is_multiple_choice = pl.col("answer_type").is_in(MULTIPLE_CHOICE)
    is_yes_or_no = pl.col("truth").str.to_lowercase().is_in(["true", "false", "yes", "no"])
    return pl.when(is_multiple_choice).then(1 / option_count).when(is_yes_or_no).then(0.5)


def _count_for_reader(protocol: Protocol, parsed: pl.DataFrame) -> int:
    """Count the answers that the rules could not read, and that no judge or person has seen."""
    unread = parsed.filter(
        pl.col("status") == "unparsed",
        pl.col("detail").is_null(),
        pl.col("label_id").is_null(),
        pl.col("read_by").ne_missing(READ_BY_JUDGE),
    )
    by_arm = unread["arm"].value_counts().rows()
    return sum(count for arm, count in by_arm if protocol.asks_for_answer(arm))


def _gave_no_verdict(role: str) -> pl.Expr:
    """Return whether a reply went to the judge or the reader, and no verdict came back."""
    return pl.col("detail").str.starts_with(NO_VERDICT[role]).fill_null(False)
