"""Leads each number on the page to the conversations that it counts, through the definitions that computed it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ...analysis.comparison.paired import within
from ...analysis.comparison.sides import Side, askings
from ...analysis.scoring.labelled import Audit
from ...analysis.scoring.scorer import UNIT
from ...analysis.scoring.trace import contributions_of_labels
from ...schemas import Number
from ...storage import Run, digest
from .conversations import GROUP, Group, Held
from .outcomes import KEY
from .provenance import without_folders

BYTES_PER_ENTRY = 6


@dataclass
class Links:
    runs: Mapping[str, Run]
    sides: dict[tuple[str, str], Side]
    """By run and model."""
    numbers: dict[str, Number] = field(default_factory=dict)

    def address(self, number: Number) -> str:
        """The same in every report of the run."""
        name = digest(number.model_dump(include={*GROUP, "metric", "arm", "slice", "shared_with"}))[
            :10
        ]
        self.numbers.setdefault(name, number)
        return f"#number?id={name}"

    def overhead(self) -> Counter[Group]:
        """A conversation is in one slice of each kind, and in each of a metric's parts."""
        kinds = {
            (_group(one), one.metric, one.arm, one.slice.partition("=")[0])
            for one in self.numbers.values()
        }
        return Counter(group for group, *_ in kinds for _ in range(2 * BYTES_PER_ENTRY))

    def side(self, run_id: str, model: str) -> Side:
        return self.sides.setdefault((run_id, model), Side(self.runs[run_id], model, model))

    def resolved(self, held: Held) -> dict[str, dict[str, Any]]:
        by_group: dict[Group, dict[str, Number]] = {}
        for name, number in self.numbers.items():
            by_group.setdefault(_group(number), {})[name] = number
        keys = pl.DataFrame(held.keys, [*KEY, "place"], orient="row")
        found = {name: self._about(number) for name, number in self.numbers.items()}
        for group in (group for group in by_group if group in held.groups):
            places = keys.filter(**dict(zip(GROUP, group, strict=True))).select(*UNIT, "place")
            for name, entries in self._entries(group, by_group[group], places):
                found[name] |= entries
        return found

    def _about(self, number: Number) -> dict[str, Any]:
        run, arm = self.runs[number.run_id], ["--arm", number.arm] if number.arm else []
        at = ["--slice", number.slice] if number.slice != "all" else []
        trace = run.command(
            "trace",
            number.metric,
            "--benchmark",
            number.benchmark,
            "--model",
            number.model,
            *arm,
            *at,
        )
        shown = {
            "text": number.phrase,
            "interval": number.interval,
            "trace": without_folders(run, trace),
        }
        return (
            number.model_dump(include={"words", "arm", "slice", "count", "n", "missing"})
            | shown
            | {"group": _group(number), "shared": bool(number.shared_with)}
        )

    def _entries(
        self, group: Group, numbers: Mapping[str, Number], places: pl.DataFrame
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        run_id, benchmark, model = group
        side = self.side(run_id, model)
        scorer = side.scorers[benchmark]
        units = pl.concat(
            scorer.units(parsed, items).join(places, on=UNIT, how="semi")
            for parsed, items in side.readings.pieces(benchmark, model)
            if parsed["item_id"].is_in(places["item_id"].implode()).any()
        )
        audit = Audit(side.readings, scorer, benchmark, model)
        for name, number in numbers.items():
            for metric, seen in scorer.observations_of(
                (number.metric, number.arm, number.slice), units
            ):
                if number.shared_with:
                    only = askings(
                        [side, *(self.side(*other) for other in number.shared_with)],
                        benchmark,
                        metric,
                    )
                    seen = pl.concat([within(seen, only), seen.filter("missing")])
                parts = [(part.name, scorer.sessions.turns(part)) for part in metric.parts]
                yield name, _listed(seen, places, parts, is_rate=number.count is not None)
                break
            else:
                for seen in contributions_of_labels(
                    audit, (number.metric, number.arm, number.slice)
                ):
                    parts = [("", [])] * (1 + max(seen["part"], default=0))
                    yield name, _listed(seen, places, parts, is_rate=number.count is not None)


def _group(number: Number) -> Group:
    return number.run_id, number.benchmark, number.model


def _listed(
    seen: pl.DataFrame, places: pl.DataFrame, parts: list[tuple[str, list[str]]], *, is_rate: bool
) -> dict[str, Any]:
    """An entry is a conversation's place times the number of parts, plus its part."""
    entry, value = pl.col("place") * len(parts) + pl.col("part"), pl.col("value")
    lists = {"yes": value != 0, "no": value == 0} if is_rate else {"counted": value.is_not_null()}
    lists["missing"] = value.is_null()
    rows = seen.join(places, on=UNIT).sort(value == 0, "place", "part")
    entries = rows.select(
        entry.filter(holds).implode().alias(name) for name, holds in lists.items()
    ).row(0, named=True)
    return {"entries": entries, "parts": parts}
