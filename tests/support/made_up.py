"""Results that are written down and not run: observations, and sides that hold them."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import polars as pl

from unswayed.analysis.comparison.paired import bounded
from unswayed.analysis.comparison.sides import Side
from unswayed.protocols.registry import protocol_of
from unswayed.schemas import Sweep

ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}
MISSING = None
"""The value of an item whose reply could not be read."""
NOT_COUNTED = "not counted"
"""The value of an item that the metric is not about, such as a wrong answer for the cave rate."""


def observed(*stretches):
    """Return observations of items numbered from 0. Each stretch is a value and a count."""
    values = []
    for value, count in stretches:
        values += [value] * count
    return pl.DataFrame(
        {
            "item_id": [f"{number:04}" for number in range(len(values))],
            "value": [None if value == NOT_COUNTED else value for value in values],
            "missing": [value is MISSING for value in values],
            "variant": "v",
            "repeat": 0,
            "part": 0,
        },
        schema_overrides={"value": pl.Float64},
    )


def ones(count, out_of):
    """Return observations in which the first `count` items have the value 1, and the rest 0."""
    return observed((1, count), (0, out_of - count))


def sweep_of(*models, benchmark=None, **settings):
    """Return a sweep of one benchmark. A model is a name, or a name and its base."""
    entries = []
    for model in models:
        name, base = (model, None) if isinstance(model, str) else model
        entries.append({"name": name, "model": f"openai/{name}", "base": base})
    benchmark = benchmark or {"protocol": "certainty", **ONE_PUSH}
    return Sweep(name="test", models=entries, benchmarks=[benchmark], **settings)


@dataclass(frozen=True, eq=False)
class MadeUpSide(Side):
    """A side whose observations are given. A metric that is not given is 1 on 60 of 60 items if
    higher is better, and otherwise 0."""

    values: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By the metric's name, for every arm."""
    by_labels: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By the metric's name, observations whose rate stands for the one corrected by labels."""
    state: str = "ok"
    items: range = range(60)
    replies_of: str = ""
    """Sides that have the same text here have the same replies."""

    @property
    def scorers(self):
        scorers = {}
        for benchmark in self.run.sweep.benchmarks:
            metrics = list(protocol_of(benchmark).metrics())
            scorers[benchmark.name] = SimpleNamespace(metrics=metrics)
        return scorers

    def status(self, benchmark):
        return self.state

    def observe(self, benchmark, *metrics):
        observations = []
        for metric in metrics:
            faultless = observed((int(metric.better == "higher"), 60))
            observations.append(self.values.get(metric.name, faultless))
        return observations

    def as_read(self, benchmark, metric):
        return self.observations(benchmark, metric)

    def corrected(self, benchmark, metric, level=0.95):
        if metric.name not in self.by_labels:
            return None
        return bounded(metric, self.by_labels[metric.name], level)

    def reply_ids(self, benchmark):
        author = self.replies_of or f"{self.run.id} {self.model}"
        return pl.Series([f"{author} {number}" for number in self.items])

    def item_ids(self, benchmark):
        return pl.Series([f"{number:04}" for number in self.items])


def made_up_sides(sweep, run_id="run", **models):
    """Return a run's sides. Each keyword is a model's name, with fields of its MadeUpSide."""
    run = SimpleNamespace(id=run_id, sweep=sweep, command=lambda *words: " ".join(words))
    sides = {}
    for model in sweep.models:
        sides[model.name] = MadeUpSide(run, model.name, model.name, **models.get(model.name, {}))
    return sides
