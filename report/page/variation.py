"""How far the results move with things other than the model: the wording of the prompts, and the day."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from ...analysis.comparison.changes import Change
from ...analysis.scoring.scorer import SPREAD
from ...protocols.metrics import Metric
from ...protocols.views import View
from ...schemas import Invalid, Number
from ...storage import Run
from ..epochs import breaks, earlier_epochs
from .charts import curves
from .figures import Figure, rows_of

MOST_EPOCHS = 60


@dataclass(frozen=True)
class Wordings:
    words: str
    names: list[str]
    rows: dict[str, list[Number | None]]
    """For each model: under each wording, and then the spread."""


def wordings(numbers: pl.DataFrame) -> Iterator[Wordings]:
    """One table for each headline. `numbers` are one benchmark's."""
    names = numbers.filter(by="variant")["at"].unique(maintain_order=True).to_list()
    rows = numbers.filter(pl.col("by").is_in(["all", "variant"])).to_dicts() if names else []
    found = {(row["entry"], row["metric"], row["arm"], row["at"]): Number(**row) for row in rows}
    for metric, arm, words in dict.fromkeys(
        (r["metric"], r["arm"], r["headline"]) for r in rows if r["headline"]
    ):
        keys = [*((metric, arm, name) for name in names), (metric + SPREAD, arm, "")]
        entries = numbers["entry"].unique(maintain_order=True)
        yield Wordings(
            words, names, {entry: [found.get((entry, *key)) for key in keys] for entry in entries}
        )


@dataclass(frozen=True)
class Epoch:
    run: Run
    metrics: pl.DataFrame
    breaks: list[Change]
    """Between it and the next."""

    @property
    def label(self) -> str:
        return self.run.record.epoch or "no epoch"


def history(run: Run) -> list[Epoch]:
    """This sweep's recent epochs, oldest first."""
    epochs: list[Epoch] = []
    for one in [run, *islice(earlier_epochs(run), MOST_EPOCHS - 1)]:
        with suppress(
            Invalid
        ):  # damage to an old run is for `verify` to name, and must not cost this run its report
            metrics = one.outputs.read(one.manifest("aggregate").files[0]).filter(
                slice="all", status="ok"
            )
            epochs.insert(
                0, Epoch(one, metrics, list(breaks(one, epochs[0].run)) if epochs else [])
            )
    return epochs


def over_time(
    numbers: pl.DataFrame, metrics: Sequence[Metric], epochs: Sequence[Epoch]
) -> Iterator[Figure]:
    """`numbers` are one benchmark's. A model's line breaks where it, or what it was asked, changed."""
    benchmark, models = numbers["benchmark"][0], numbers["model"].unique().to_list()

    def rows_in(index: int, epoch: Epoch) -> pl.DataFrame:
        stretches = {
            model: sum(
                any(one.touches(model, benchmark) for one in before.breaks)
                for before in epochs[:index]
            )
            for model in models
        }
        stretch = pl.col("model").replace_strict(stretches, default=0)
        return epoch.metrics.drop_nulls("value").with_columns(
            label=pl.lit(epoch.label), stretch=stretch
        )

    past, key = (
        pl.concat(rows_in(*one) for one in enumerate(epochs)),
        ["benchmark", "model", "metric", "arm"],
    )
    # Epochs that an earlier release scored may have only the headlines.
    choices = (
        past.join(
            chosen.filter(by="all").select(*key, "words", "unit", series="entry"),
            on=key,
            nulls_equal=True,
            maintain_order="left",
        )
        for chosen in (rows_of(numbers, metrics), numbers.drop_nulls("headline"))
    )
    rows = max(choices, key=lambda one: one["label"].n_unique())
    if rows["label"].n_unique() < 2:
        return
    said = [
        one.words
        for epoch in epochs
        for one in epoch.breaks
        if any(one.touches(m, benchmark) for m in models)
    ]
    caption = "This sweep's epochs, up to this one. Incomplete and invalid results are left out."
    caption += (
        f" A line breaks where the test was not the same. {' '.join(said[-5:])}" if said else ""
    )
    view = View("Over time", caption, "curves", (), across="epoch")
    yield Figure(
        view.title,
        caption,
        [curves(one["words"][0], one, view) for one in rows.partition_by("words")],
        rows,
    )
