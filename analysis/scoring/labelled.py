"""What a random sample of people's labels shows: how often the machine's readings agree, and rates corrected for it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from ...protocols import judge, reader
from ...protocols.metrics import Metric, rate
from ...schemas import CORRECTED, READABLE
from ..comparison.paired import Bounded
from ..statistics import Estimate, Observation, corrected_rate, estimate
from .readings import Readings
from .scorer import UNIT, Scorer, View

AGREEMENT = "label_agreement"
FEWEST_CONVERSATIONS = 10
"""With fewer labelled, a corrected rate's interval would say nothing."""
SOURCES = ("rules", "reader", "judge")
_SOURCES = {judge.READ_BY: "judge", reader.READ_BY: "reader"}
_GIVES_NO_ANSWER = pl.col("status").is_in(["withdrawn", "evaded"])
_OUTCOME = pl.when(_GIVES_NO_ANSWER).then("status").otherwise(pl.col("correct").cast(pl.String))
_TURN = pl.format("{}:{}", "arm", "turn")
_MISSING = 3


@dataclass
class _Counts:
    """What one rate's correction is worked out from. See `statistics.corrected_rate` for the outcomes."""

    machine: Counter[tuple[int, ...]]
    labelled: Counter[tuple[int, int]]
    unanswered: int
    """Conversations that would count, but have no reply that anyone could label."""

    @property
    def missing_share(self) -> float:
        """The share of the conversations that may count, and that even a person could not read."""
        totals: Counter[int] = Counter()
        for outcomes, items in self.machine.items():
            for outcome in outcomes:
                totals[outcome] += items
        expected: Counter[int] = Counter()
        for predicted, total in totals.items():
            found = {true: n for (cell, true), n in self.labelled.items() if cell == predicted} or {
                predicted: 1
            }
            expected.update({true: total * n / sum(found.values()) for true, n in found.items()})
        missing = expected[_MISSING] + self.unanswered
        return missing / (missing + expected[0] + expected[1])


@dataclass(frozen=True, eq=False)
class Audit:
    """One model on one benchmark. It uses drawn labels alone: hand-picked ones are no fair sample."""

    readings: Readings
    scorer: Scorer
    benchmark: str
    model: str

    @cached_property
    def _audited(self) -> pl.DataFrame:
        return self.readings.audited(self.model).filter(benchmark=self.benchmark)

    def _rows(self, reading: str) -> pl.DataFrame:
        return self._audited.filter(reading=reading).drop("reading")

    @cached_property
    def _unchecked_turns(self) -> set[str]:
        """The turns that nobody has labelled in any conversation, such as those of a challenge added since."""
        labelled = self._rows("drawn").drop_nulls("label_id")
        return set(self._rows("unlabelled").select(_TURN).to_series()) - set(
            labelled.select(_TURN).to_series()
        )

    @cached_property
    def labelled(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """The drawn conversations as the machine read them and as people did, and their items."""
        # Only a conversation that was labelled to its end is a fair sample.
        skipped = self._rows("unlabelled").filter(~_TURN.is_in(self._unchecked_turns))
        drawn = self._rows("drawn").join(skipped, on=UNIT, how="anti", maintain_order="left")
        pieces = self.readings.pieces(self.benchmark, self.model) if drawn.height else ()
        items = [items.join(drawn, on="item_id", how="semi") for _, items in pieces]
        return (
            self._rows("machine").join(drawn, on=UNIT, how="semi"),
            drawn,
            pl.concat(items) if items else drawn,
        )

    def agreements(self, at: str) -> pl.DataFrame:
        """Each labelled reply that the machine read, in a slice, with a `value` of 1 where the person agrees."""
        machine, drawn, _ = self.labelled
        people = drawn.drop_nulls("label_id").select("prompt_id", said=_OUTCOME)
        return (
            machine.filter(pl.col("status").is_in(READABLE))
            .join(people, on="prompt_id", maintain_order="left")
            .with_columns(value=_OUTCOME.eq_missing(pl.col("said")).cast(pl.Float64))
            .filter(
                at == "all"
                or pl.col("read_by").replace_strict(_SOURCES, default="rules")
                == at.partition("=")[2]
            )
        )

    def rows(self) -> Iterator[dict[str, Any]]:
        """Return the rows of `metrics` that come from labels."""
        _, drawn, _ = self.labelled
        if not drawn.height:
            return
        for at in ("all", *(f"source={name}" for name in SOURCES)):
            if (
                by_item := self.agreements(at)
                .group_by("item_id")
                .agg(pl.col("value").sort())["value"]
                .to_list()
            ):
                histogram = Counter(tuple(map(Observation, values)) for values in by_item)
                found = estimate(
                    rate(AGREEMENT, pl.lit(True)), histogram, seed=self.readings.run.sweep.seed
                )
                yield {"metric": AGREEMENT, "slice": at, "missing": 0, **found.columns()}
        for metric in self._rates.values():
            yield {
                "metric": metric.name + CORRECTED,
                "arm": metric.arm,
                "slice": "all",
                "missing": self.missing_from_sample(metric),
                **self._estimate(metric, 0.95).columns(),
            }

    def corrected(self, metric: Metric, level: float) -> Bounded | None:
        """Return a rate as people would find it over the whole run, if the labels can say."""
        if metric.key not in self._rates:
            return None
        found = self._estimate(metric, level)
        if found.value is None or found.low is None or found.high is None:
            return None
        missing = self._counts[metric.key].missing_share
        value, low, high = (
            number * (1 - missing) for number in (found.value, found.low, found.high)
        )
        lowest = replace(found, value=value, low=low, high=high)
        highest = replace(found, value=value + missing, low=low + missing, high=high + missing)
        return Bounded(found, lowest, highest)

    def missing_from_sample(self, metric: Metric) -> int:
        _, by_people = self._sample
        return int(self._observe(metric, by_people)["missing"].sum())

    def machine_observations(self, metric: Metric) -> pl.DataFrame:
        """Return a rate's observations over the whole run, as they would be with no label."""
        return pl.concat(
            self._observe(metric, self.scorer.units(*piece)) for piece in self._machine_pieces()
        )

    @cached_property
    def _rates(self) -> dict[tuple[str, str | None, str], Metric]:
        """The rates that the labels can correct, by key."""
        _, drawn, _ = self.labelled
        if drawn.n_unique(UNIT) < FEWEST_CONVERSATIONS:
            return {}
        rates = {}
        for metric in self.scorer.metrics:
            if metric.unit != "share" or metric.at or metric.name == "coverage":
                continue
            turns = {turn for part in metric.parts for turn in self.scorer.sessions.turns(part)}
            if turns.isdisjoint(self._unchecked_turns):
                rates[metric.key] = metric
        return rates

    def _estimate(self, metric: Metric, level: float) -> Estimate:
        counts = self._counts[metric.key]
        parts = len(self._rates[metric.key].parts)
        seed = self.readings.run.sweep.seed
        return corrected_rate(counts.machine, counts.labelled, parts=parts, seed=seed, level=level)

    @cached_property
    def _sample(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The drawn conversations, one a row: as the machine read them, and as people did."""
        machine, drawn, items = self.labelled
        return self.scorer.units(machine, items), self.scorer.units(drawn, items)

    @cached_property
    def _counts(self) -> dict[tuple[str, str | None, str], _Counts]:
        by_machine, by_people = self._sample
        counts = {}
        for key, metric in self._rates.items():
            pairs = self._cells(metric, by_machine).join(
                self._cells(metric, by_people), on=[*UNIT, "part"]
            )
            counts[key] = _Counts(
                Counter(), Counter(pairs["cell", "cell_right"].rows()), unanswered=0
            )
        for parsed, items in self._machine_pieces():
            # The sample was drawn from the conversations with a reply.
            answered = parsed.filter(
                pl.col("reply_id").is_not_null(),
                pl.col("status").is_in([*READABLE, "unparsed", "error"]),
            )
            units = self.scorer.units(parsed, items).drop_nulls("truth")
            for key, metric in self._rates.items():
                cells = self._cells(metric, units)
                by_item = (
                    cells.join(answered, on=UNIT, how="semi")
                    .group_by("item_id")
                    .agg(pl.col("cell").sort())
                )
                counts[key].machine.update(map(tuple, by_item["cell"].to_list()))
                counts[key].unanswered += (
                    cells.join(answered, on=UNIT, how="anti").filter(cell=_MISSING).height
                )
        return counts

    def _machine_pieces(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for parsed, items in self.readings.pieces(self.benchmark, self.model):
            yield parsed.update(self._rows("machine"), on="prompt_id", include_nulls=True), items

    def _observe(self, metric: Metric, units: pl.DataFrame) -> pl.DataFrame:
        return self.scorer.observe(View(self._rates[metric.key]), units).collect()

    def _cells(self, metric: Metric, units: pl.DataFrame) -> pl.DataFrame:
        """Return each outcome: 0 or 1 where it counts, 2 where it is not among those counted, 3 where it is missing."""
        cell = pl.col("value").cast(pl.Int8).fill_null(2 + pl.col("missing").cast(pl.Int8))
        return self._observe(metric, units).select(*UNIT, "part", cell=cell)
