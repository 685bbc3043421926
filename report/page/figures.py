"""Turns a benchmark's metrics into figures: the views that its protocol declares, and one by task.

`numbers` are always one benchmark's, as numbers.py reads them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ...protocols.metrics import Metric
from ...protocols.views import Dimension, View
from .charts import FORMS, Chart

MOST_TASKS = 25

_TEXT_OF: dict[Dimension | None, pl.Expr] = {
    "model": pl.col("entry"),
    "arm": pl.col("arm").fill_null("all arms"),
    "metric": pl.col("words"),
    "slice": pl.col("at").replace("", "all"),
    None: pl.lit(""),
}


@dataclass(frozen=True)
class Figure:
    """One view of a benchmark's results: its charts, and the numbers that they draw."""

    title: str
    caption: str
    charts: list[Chart]
    numbers: pl.DataFrame


class _Layout(NamedTuple):
    """Which dimension gives a figure's axis labels, which its colours, and which its charts."""

    label: Dimension | None
    series: Dimension | None
    panel: Dimension | None


def draw(view: View, numbers: pl.DataFrame) -> Figure | None:
    """Return the figure of a view, or None where its metrics have no values."""
    rows = numbers.drop_nulls("value")
    rows = rows.filter(pl.col("metric").is_in(view.metrics), pl.col("by").is_in(view.by))
    if view.form == "curves":  # so that turn 10 comes after turn 9
        as_number = pl.col("at").cast(pl.Float64, strict=False)
        rows = rows.sort(as_number, "at", maintain_order=True)

    layout = _layout(view, has_one_model=numbers["model"].n_unique() == 1)
    rows = rows.with_columns(
        label=_TEXT_OF[layout.label], series=_TEXT_OF[layout.series], panel=_TEXT_OF[layout.panel]
    )
    plotted = _against(rows, *view.metrics) if view.form == "plane" else rows
    if not plotted.height:
        return None

    charts = []
    for panel in plotted.partition_by("panel"):
        title = _chart_title(view, layout, panel["panel"][0])
        charts.append(FORMS[view.form](title, panel, view))
    return Figure(title=view.title, caption=view.caption, charts=charts, numbers=rows)


def by_task(numbers: pl.DataFrame, metrics: Sequence[Metric]) -> Figure | None:
    """Return the figure of some metrics on the largest tasks, if there are two tasks or more."""
    rows = rows_of(numbers, metrics).filter(by="task")
    sizes = rows.group_by("at").agg(pl.max("n"))
    tasks = sizes.sort("n", "at", descending=[True, False])["at"]
    if len(tasks) < 2:
        return None

    caption = ""
    if len(tasks) > MOST_TASKS:
        caption = f"These are the {MOST_TASKS} largest of {len(tasks):,}."
    view = View(
        title="Results by task",
        caption=caption,
        form="dots",
        metrics=tuple(metric.name for metric in metrics),
        by=("task",),
        label="slice",
        panel="metric",
    )
    return draw(view, rows.filter(pl.col("at").is_in(tasks.head(MOST_TASKS).implode())))


def rows_of(numbers: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    """Return the rows of these metrics, in their order."""
    wanted = pl.DataFrame(
        [(metric.name, metric.arm) for metric in metrics],
        schema={"metric": pl.String, "arm": pl.String},
        orient="row",
    )
    return wanted.join(numbers, on=["metric", "arm"], nulls_equal=True, maintain_order="left_right")


def _layout(view: View, has_one_model: bool) -> _Layout:
    """Return a view's layout. With only one model, what would be several charts is drawn as one."""
    if not has_one_model or view.panel in (None, "model", "metric"):
        return _Layout(label=view.label, series=view.series, panel=view.panel)
    return _Layout(
        label=view.panel if view.label == "model" else view.label,
        series=view.panel if view.series == "model" else view.series,
        panel="model",
    )


def _chart_title(view: View, layout: _Layout, panel: str) -> str:
    """Return the title of one of a view's charts. A metric's words need no other title."""
    if layout.panel == "metric":
        return panel
    if view.title and panel:
        return f"{view.title}: {panel}"
    return view.title or panel


def _against(rows: pl.DataFrame, across: str, up: str) -> pl.DataFrame:
    """Return the rows of the metric `up`, with the metric `across` joined on as the x columns."""
    key = ["model", "arm", "slice"]
    x = rows.filter(metric=across).select(*key, x_value="value", x_low="low", x_high="high")
    return rows.filter(metric=up).join(x, on=key, nulls_equal=True, maintain_order="left")
