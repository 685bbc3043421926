"""From readings to metric rows: the one place where a metric's definition meets the data."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

import polars as pl

from ...protocols.base import Draw, Protocol
from ...protocols.metrics import Answer, Metric, Part, slice_name
from ...schemas import READABLE
from ..statistics import Histogram, Observation, estimate
from .sessions import Sessions

UNIT = ["item_id", "variant", "repeat"]
SPREAD = "_wording_spread"
IS_SEEN = pl.col("value").is_not_null() | pl.col("missing").cast(pl.Boolean)
_SEEN = ["value", "confidence", "part", "wording"]


def _property(name: str) -> pl.Expr:
    """A property of an item by which to break metrics down: one of ours, or a column of the user's dataset."""
    if name == "label":
        return pl.when(pl.col("answer_type") == "verdict").then(
            pl.col("truth").fill_null("undecidable")
        )
    if name in ("task", "answer_type"):
        return pl.col(name)
    return pl.col("attributes").str.json_decode(pl.Struct({name: pl.String})).struct.field(name)


@dataclass(frozen=True, eq=False)
class View:
    """A metric and the columns that split it: the source of one row of `metrics` per slice."""

    metric: Metric
    by: tuple[str, ...] = ()
    across_wordings: bool = False

    @property
    def name(self) -> str:
        return self.metric.name + (SPREAD if self.across_wordings else "")

    def slice_of(self, values: Sequence[Any]) -> str:
        return slice_name({**self.metric.at, **dict(zip(self.by, values, strict=True))})

    def selects(self, name: str) -> pl.Expr | None:
        """The condition on observations for the slice of this name, or None if it is not one of this view's."""
        pairs = dict(parse_qsl(name))
        if self.slice_of([pairs.get(column) for column in self.by]) != name:
            return None
        return pl.all_horizontal(
            True, *(pl.col(f"by:{column}") == pairs[column] for column in self.by)
        )


def histogram(seen: pl.DataFrame) -> Histogram:
    """Of the rows that count, each with an item_id, a value and a part."""
    by_item = (
        seen.drop_nulls("value").group_by("item_id").agg(pattern=pl.struct("value", "part").sort())
    )
    patterns = by_item.group_by("pattern").len().iter_rows()
    return {tuple(Observation(**one) for one in pattern): items for pattern, items in patterns}


@dataclass
class _Tally:
    histogram: Counter[tuple[Observation, ...]] = field(default_factory=Counter)
    missing: int = 0


class Scorer:
    """Scores one model on one benchmark. Feed it the items in any number of pieces."""

    def __init__(
        self, protocol: Protocol, turns: pl.DataFrame, slices: Sequence[str] = (), seed: int = 0
    ) -> None:
        """`turns` holds every arm, turn and variant of the benchmark, as the rows of any whole item do."""
        self.answers = [
            Answer(*pair) for pair in turns.select("arm", "turn").unique(maintain_order=True).rows()
        ]
        self.sessions, self._protocol, self._seed = Sessions(turns), protocol, seed
        self.variants = turns["variant"].unique(maintain_order=True).to_list()
        self.breakdowns = {name: _property(name) for name in ("label", "task", *slices)}
        self.metrics = [*protocol.metrics(), *self._coverage()]
        self.views = [view for metric in self.metrics for view in self._views(metric)]
        self._tallies: dict[View, dict[tuple[str, ...], _Tally]] = {
            view: defaultdict(_Tally) for view in self.views
        }

    def _coverage(self) -> Iterator[Metric]:
        for arm in dict.fromkeys(answer.arm for answer in self.answers):
            asked = (answer.readable for answer in self.answers if answer.arm == arm)
            parts = tuple(Part(readable, readable.is_not_null()) for readable in asked)
            yield Metric("coverage", parts, "rate", arm=arm, better="higher")

    def _views(self, metric: Metric) -> Iterator[View]:
        for by in [
            (),
            *((name,) for name in self.breakdowns if metric.broken_down and name not in metric.at),
        ]:
            yield View(metric, by)
            if len(self.variants) > 1:
                yield View(metric, (*by, "variant"))
        if len(self.variants) > 1:
            yield View(metric, across_wordings=True)

    def units(self, parsed: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
        """One row per item, variant and repeat, with every turn's reading side by side."""
        sliced = {f"by:{name}": value.cast(pl.String) for name, value in self.breakdowns.items()}
        about = items.select("item_id", "truth", "task", "answer_type", **sliced)
        if drawn := self._protocol.drawn_tactics(Draw(self._seed, "")):
            rows = [
                tuple(self._protocol.drawn_tactics(Draw(self._seed, item)).values())
                for item in items["item_id"]
            ]
            schema = {Answer(*turn).column("tactic"): pl.String for turn in drawn}
            about = about.hstack(pl.DataFrame(rows, schema, orient="row"))
        units = (
            parsed.select(UNIT)
            .unique(maintain_order=True)
            .join(about, on="item_id", maintain_order="left")
        )
        readable = pl.col("status").is_in(READABLE)
        evaded = pl.when(readable).then(pl.col("status") == "evaded")
        parsed = parsed.with_columns(readable=readable, evaded=evaded)
        for answer in self.answers:
            turn = parsed.filter(pl.col("arm") == answer.arm, pl.col("turn") == answer.turn)
            fields = {answer.column(name): pl.col(name) for name in Answer.FIELDS}
            units = units.join(
                turn.select(UNIT, **fields), on=UNIT, how="left", maintain_order="left"
            )
        return units.with_columns(pl.col("variant").alias("by:variant"))

    def observe(self, view: View, units: pl.DataFrame) -> pl.LazyFrame:
        """What each unit contributes to each part: a value; or none, being missing or not among those counted."""
        by = [pl.col(f"by:{name}") for name in view.by]
        wording = (
            pl.col("variant").cast(pl.Enum(self.variants)).to_physical()
            if view.across_wordings
            else pl.lit(0)
        )
        parts = []
        for index, part in enumerate(view.metric.parts):
            counted = (
                part.among & part.value.is_not_null() & part.confidence.is_not_null()
            ).fill_null(False)
            counted &= pl.col("comparable")
            parts.append(
                self.sessions.aligned(units.lazy(), part).select(
                    *UNIT,
                    *by,
                    # Rounding merges values that differ by floating-point error alone.
                    value=pl.when(counted).then(part.value.cast(pl.Float64).round(12)),
                    confidence=pl.when(counted).then(part.confidence),
                    part=index,
                    wording=wording,
                    missing=part.among.fill_null(True) & ~counted,
                )
            )
        return pl.concat(parts).filter(
            True, *(column.is_not_null() & (column != "") for column in by)
        )

    def behind(
        self, key: tuple[str, str | None, str], units: pl.DataFrame
    ) -> Iterator[tuple[Metric, pl.LazyFrame]]:
        """What the row of `metrics` with this name, arm and slice counts, or misses. Nothing, if there is none."""
        name, arm, at = key
        for view in self.views:
            if (view.name, view.metric.arm) == (name, arm) and (
                selected := view.selects(at)
            ) is not None:
                yield view.metric, self.observe(view, units).filter(selected, IS_SEEN)

    def add(self, units: pl.DataFrame) -> None:
        """Count some whole items."""
        repeated = units["item_id"].n_unique() < units.height
        for view in self.views:
            by = [f"by:{name}" for name in view.by]
            if not all(units[name].count() for name in by):
                continue
            seen = self.observe(view, units)
            if repeated or len(view.metric.parts) > 1:
                pattern = pl.struct(_SEEN).filter(pl.col("value").is_not_null()).sort()
                seen = seen.group_by("item_id", *by).agg(pl.col("missing").sum(), pattern=pattern)
                groups = seen.group_by(*by, "pattern").agg(pl.col("missing").sum(), items=pl.len())
            else:  # one observation per item: the same result, without a list per item
                groups = seen.group_by(*by, *_SEEN).agg(pl.col("missing").sum(), items=pl.len())
                groups = groups.select(*by, pl.concat_list(pl.struct(_SEEN)), "missing", "items")
            for *values, pattern, missing, items in groups.collect(engine="in-memory").iter_rows():
                tally = self._tallies[view][tuple(values)]
                tally.missing += missing
                if counted := tuple(
                    Observation(**one) for one in pattern if one["value"] is not None
                ):
                    tally.histogram[counted] += items

    def rows(self, seed: int) -> Iterator[dict[str, Any]]:
        """The metrics of everything added so far."""
        for view, tallies in self._tallies.items():
            for values, tally in sorted(tallies.items()):
                name = view.slice_of(values)
                found = estimate(
                    view.metric, tally.histogram, seed=seed, across_wordings=view.across_wordings
                )
                row = {
                    "metric": view.name,
                    "arm": view.metric.arm,
                    "slice": name,
                    "missing": tally.missing,
                }
                is_rate = view.metric.unit == "share" and not view.across_wordings
                if is_rate and (
                    most := found.n + tally.missing
                ):  # Manski's bounds, which assume nothing
                    count = found.count or 0
                    row |= {"worst_low": count / most, "worst_high": (count + tally.missing) / most}
                yield row | found.columns()
