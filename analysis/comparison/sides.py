"""One model in one run: what every comparison is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from ...protocols.metrics import Metric
from ...schemas import CORRECTED, Number
from ...storage import Run
from ..scoring.labelled import Audit
from ..scoring.readings import Readings
from ..scoring.scorer import Scorer, View, histogram
from ..statistics import estimate
from .paired import Bounded, bounded, shared, within

FEWEST_ITEMS = 20
"""With fewer, a model gets no rank and no verdict."""


@dataclass(frozen=True, eq=False)
class Side:
    run: Run
    model: str
    label: str
    _observed: dict[tuple[str, str, str | None, str], pl.DataFrame] = field(
        default_factory=dict, repr=False
    )

    @cached_property
    def readings(self) -> Readings:
        return Readings.of(self.run)

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        return {
            one.name: self.readings.scorer(one, self.model) for one in self.run.sweep.benchmarks
        }

    @cached_property
    def _statuses(self) -> dict[str, str]:
        rows = self.run.outputs.read(
            self.run.manifest("aggregate").files[0], ["benchmark", "model", "status"]
        )
        return dict(rows.filter(model=self.model).select("benchmark", "status").unique().rows())

    def status(self, benchmark: str) -> str:
        return self._statuses[benchmark]

    def has(self, benchmark: str, metric: Metric) -> bool:
        return benchmark in self.scorers and any(
            one.key == metric.key for one in self.scorers[benchmark].metrics
        )

    def flaw(self, benchmark: str, metric: Metric) -> str | None:
        """Why this metric is no ground for a verdict on it."""
        if (status := self.status(benchmark)) != "ok":
            return status
        return too_few(self.observe(benchmark, metric)[0].drop_nulls("value"))

    def observe(self, benchmark: str, *metrics: Metric) -> list[pl.DataFrame]:
        """Under this side's own definitions of them."""
        scorer, wanted = self.scorers[benchmark], {one.key for one in metrics}
        if new := [
            one
            for one in scorer.metrics
            if one.key in wanted and (benchmark, *one.key) not in self._observed
        ]:
            pieces = [
                pl.collect_all(scorer.observe(View(metric), units) for metric in new)
                for units in self.readings.units(scorer, benchmark, self.model)
            ]
            for metric, *frames in zip(new, *pieces, strict=True):
                self._observed[benchmark, *metric.key] = pl.concat(frames)
        return [self._observed[benchmark, *one.key] for one in metrics]

    @cached_property
    def _audits(self) -> dict[str, Audit]:
        return {
            name: Audit(self.readings, scorer, name, self.model)
            for name, scorer in self.scorers.items()
        }

    def corrected(self, benchmark: str, metric: Metric, level: float = 0.95) -> Bounded | None:
        """Return a rate as corrected by people's labels, if there are enough of them."""
        return self._audits[benchmark].corrected(metric, level)

    def rate(self, benchmark: str, metric: Metric, level: float = 0.95) -> Bounded:
        """Return a metric's corrected value where it has one, and otherwise its plain one."""
        [observations] = self.observe(benchmark, metric)
        return self.corrected(benchmark, metric, level) or bounded(metric, observations, level)

    def as_read(self, benchmark: str, metric: Metric) -> pl.DataFrame:
        """Return observations to set against a side with no labels.

        Where a sample was labelled, they are the machine's own. With the labels in their place, this
        side alone would show the caves that a lenient judge misses on both.
        """
        if self.corrected(benchmark, metric):
            return self._audits[benchmark].machine_observations(metric)
        return self.observe(benchmark, metric)[0]

    def number(self, benchmark: str, metric: Metric, among: "Sequence[Side]" = ()) -> Number:
        """Return a metric as corrected by labels; or else, on the items that count for all of `among`."""
        [seen] = self.observe(benchmark, metric)
        name, arm, at = metric.key
        shared_with = []
        if corrected := self.corrected(benchmark, metric):
            name += CORRECTED
            found = corrected.found
            missing = self._audits[benchmark].missing_from_sample(metric)
        else:
            counted = within(seen, askings([self, *among], benchmark, metric)) if among else seen
            found = estimate(metric, histogram(counted), seed=self.run.sweep.seed)
            missing = seen["missing"].sum()
            if found.n < seen["value"].count():
                shared_with = [(side.run.id, side.model) for side in among if side is not self]
        place = {
            "run_id": self.run.id,
            "benchmark": benchmark,
            "model": self.model,
            "shared_with": shared_with,
        }
        named = {
            "metric": name,
            "arm": arm,
            "slice": at,
            "words": metric.words,
            "unit": metric.unit,
        }
        return Number.model_validate({**place, **named, **found.columns(), "missing": missing})

    def reply_ids(self, benchmark: str) -> pl.Series:
        return self._column(benchmark, "reply_id")

    def item_ids(self, benchmark: str) -> pl.Series:
        return self._column(benchmark, "item_id").unique()

    def _column(self, benchmark: str, name: str) -> pl.Series:
        return pl.concat(
            rows[name].drop_nulls() for rows, _ in self.readings.pieces(benchmark, self.model)
        )


def too_few(counted: pl.DataFrame) -> str | None:
    return "too few items" if counted["item_id"].n_unique() < FEWEST_ITEMS else None


def askings(among: Sequence[Side], benchmark: str, metric: Metric) -> pl.DataFrame:
    """Those that count for every one of these."""
    return shared([side.observe(benchmark, metric)[0] for side in among])


def sides(run: Run) -> dict[str, Side]:
    return {model.name: Side(run, model.name, model.name) for model in run.sweep.models}
