"""Works out what a user means to compare: which metrics, and which sides against which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...protocols.metrics import Metric, slice_name
from ...schemas import BadInput, unknown
from ...storage import Catalog, Run
from .sides import Side, sides

_RUNS_SUGGESTED = 5


@dataclass(frozen=True)
class Choice:
    """Which metrics to compare. With no names, they are the protocol's headlines."""

    names: Sequence[str] = ()
    arm: str | None = None
    """None for every arm."""
    slice: str = "all"
    benchmark: str | None = None
    """None for every benchmark."""

    def includes_benchmark(self, name: str) -> bool:
        """Return whether a benchmark is among those chosen."""
        return self.benchmark in (None, name)

    def among(self, metrics: Sequence[Metric]) -> list[Metric]:
        """Return those of a benchmark's metrics that are chosen, and can be paired by item.

        The control arm is a yardstick for the others. It is compared only where it is asked for,
        or is all that there is.
        """
        matching = [metric for metric in metrics if self._matches(metric)]
        pushed = {metric.name for metric in matching if metric.arm != "control"}
        return [
            metric for metric in matching if metric.arm != "control" or metric.name not in pushed
        ]

    def _matches(self, metric: Metric) -> bool:
        """Return whether a metric has a chosen name, arm and slice, and can be paired by item."""
        is_named = metric.name in self.names if self.names else bool(metric.headline)
        if not is_named or not metric.is_paired:
            return False
        return self.arm in (None, metric.arm) and slice_name(metric.at) == self.slice


class SidePair(NamedTuple):
    """Two sides to compare: B against A."""

    a: Side
    b: Side


def match_sides(first: Sequence[Side], second: Sequence[Side]) -> list[SidePair]:
    """Pair the sides of two lists by model name. Raises BadInput if they have none in common.

    Two lists of one side each are paired whatever the names.
    """
    if len(first) == len(second) == 1:
        return [SidePair(a=first[0], b=second[0])]
    pairs = []
    for a in first:
        for b in second:
            if a.model == b.model:
                pairs.append(SidePair(a=a, b=b))
    if not pairs:
        raise BadInput("The two have no model in common. Name one on each side, as RUN:MODEL.")
    return pairs


def sides_of_run(run: Run) -> list[Side]:
    """Return the side of each of a run's models, labelled RUN:MODEL."""
    names = [model.name for model in run.sweep.models]
    return [Side(run=run, model=name, label=f"{run.id}:{name}") for name in names]


def sides_named(name: str, default: Run) -> list[Side]:
    """Return the sides that a name means: a model of the default run, a whole run, or RUN:MODEL."""
    own_sides = sides(default)
    if name in own_sides:
        return [own_sides[name]]

    catalog = Catalog.of(default.lake)
    # An epoch and a model's name can both hold colons, so every place to split is tried.
    colons = [index for index, character in enumerate(name) if character == ":"]
    for split in [len(name), *colons]:
        run_name = name[:split]
        model = name[split + 1 :]
        if not _names_a_run(run_name, catalog):
            continue
        chosen = sides_of_run(catalog.named(run_name))
        if model:
            chosen = [side for side in chosen if side.model == model]
        if chosen:
            return chosen

    recent_ids = [run.id for run in catalog.runs[-_RUNS_SUGGESTED:]]
    raise BadInput(unknown("model or run", name, [*own_sides, *recent_ids]))


def _names_a_run(name: str, catalog: Catalog) -> bool:
    """Return whether a name is the id, the sweep or the epoch of some run, even a damaged one."""
    if name in catalog.damaged or any(run.id == name for run in catalog.runs):
        return True
    return bool(catalog.matching(name))
