"""Draws the views that a benchmark's protocol declares, and the one that every benchmark has: by task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...protocols.metrics import Metric
from ...protocols.views import Dimension, View
from .charts import FORMS, Chart

MOST_TASKS = 25
DIMENSIONS: dict[Dimension, pl.Expr] = {
    "model": pl.col("entry"),
    "arm": pl.col("arm").fill_null("all arms"),
    "metric": pl.col("words"),
    "slice": pl.col("at").replace("", "all"),
}


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    charts: list[Chart]
    numbers: pl.DataFrame


def draw(view: View, numbers: pl.DataFrame) -> Iterator[Figure]:
    """Nothing, where its metrics have no values. `numbers` are one benchmark's."""
    rows = numbers.drop_nulls("value").filter(
        pl.col("metric").is_in(view.metrics), pl.col("by").is_in(view.by)
    )
    places: dict[str, Dimension | None] = {
        "label": view.label,
        "series": view.series,
        "panel": view.panel,
    }
    if numbers["model"].n_unique() == 1 and view.panel not in (
        None,
        "model",
        "metric",
    ):  # then one chart holds it all
        places.update((place, view.panel) for place, by in list(places.items()) if by == "model")
        places["panel"] = "model"
    if view.form == "curves":
        rows = rows.sort(pl.col("at").cast(pl.Float64, strict=False), "at", maintain_order=True)
    rows = rows.with_columns(
        **{place: DIMENSIONS[by] if by else pl.lit("") for place, by in places.items()}
    )
    drawn = _against(rows, *view.metrics) if view.form == "plane" else rows
    if drawn.height:
        charts = [
            FORMS[view.form](_title(view, one, places), one, view)
            for one in drawn.partition_by("panel")
        ]
        yield Figure(view.title, view.caption, charts, rows)


def _title(view: View, rows: pl.DataFrame, places: Mapping[str, Dimension | None]) -> str:
    return (
        rows["panel"][0]
        if places["panel"] == "metric"
        else ": ".join(filter(None, [view.title, rows["panel"][0]]))
    )


def _against(rows: pl.DataFrame, across: str, up: str) -> pl.DataFrame:
    """The rows of one metric, each with another's value and interval for the same model, arm and slice."""
    key = ["model", "arm", "slice"]
    other = rows.filter(metric=across).select(*key, x_value="value", x_low="low", x_high="high")
    return rows.filter(metric=up).join(other, on=key, nulls_equal=True, maintain_order="left")


def rows_of(numbers: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    wanted = pl.DataFrame(
        [one.key[:2] for one in metrics], {"metric": pl.String, "arm": pl.String}, orient="row"
    )
    return wanted.join(numbers, on=["metric", "arm"], nulls_equal=True, maintain_order="left_right")


def by_task(numbers: pl.DataFrame, metrics: Sequence[Metric]) -> Iterator[Figure]:
    rows = rows_of(numbers, metrics).filter(by="task")
    tasks = rows.group_by("at").agg(pl.max("n")).sort("n", "at", descending=[True, False])["at"]
    caption = (
        f"These are the {MOST_TASKS} largest of {len(tasks):,}." if len(tasks) > MOST_TASKS else ""
    )
    names = tuple(one.name for one in metrics)
    view = View(
        "Results by task", caption, "dots", names, by=("task",), label="slice", panel="metric"
    )
    return draw(
        view, rows.filter(pl.col("at").is_in(tasks.head(MOST_TASKS).implode()), len(tasks) > 1)
    )
