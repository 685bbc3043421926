"""Traces a metric to its items, or an item or a call to its exchanges, for `unswayed trace`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from ..analysis.scoring.trace import MetricsVersion, TracedRow, calls_behind
from ..schemas import BadInput, unknown
from ..storage import Run
from .notices import caveat_of


@dataclass(frozen=True)
class Trace:
    """The items behind a metric, or else the exchanges of an item or a call."""

    metric_rows: list[TracedRow] = field(default_factory=list)
    exchanges: list[pl.DataFrame] = field(default_factory=list)
    """A frame for each shard that has any."""
    notes: list[str] = field(default_factory=list)

    @property
    def frames(self) -> list[pl.DataFrame]:
        """The rows of `table`, in pieces."""
        return self.exchanges or [traced.contributions for traced in self.metric_rows]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each observation that the metric counts or misses, or for each exchange."""
        return pl.concat(self.frames)


def trace(run: Run, target: str, version: str | None, where: Mapping[str, str]) -> Trace:
    """Trace a metric to its items, or an item or a call to its exchanges.

    `target` is a metric's name or an id. `where` narrows the rows of `metrics` by their columns,
    and `version` names an earlier scoring of the run.
    """
    metric_names = []
    if version or run.outputs.manifest("aggregate"):
        scoring = MetricsVersion.of(run, version)
        metric_names = scoring.metrics["metric"].unique(maintain_order=True).to_list()
        if target in metric_names:
            metric_rows = list(scoring.trace_rows(scoring.rows_of(target, where)))
            notes = _notes(scoring, metric_rows, is_present_version=not version)
            return Trace(metric_rows=metric_rows, notes=notes)

    exchanges = list(calls_behind(run, target, where.get("model")))
    if not exchanges:
        no_such_metric = unknown("metric", target, metric_names)
        raise BadInput(
            f"Run {run.id} has no item or call '{target}', and it is an {no_such_metric}"
        )
    return Trace(exchanges=exchanges)


def _notes(
    scoring: MetricsVersion, metric_rows: list[TracedRow], is_present_version: bool
) -> list[str]:
    """Say if the metrics are out of date, have other versions, or no longer add up."""
    notes = []
    if is_present_version:
        caveat = caveat_of(scoring.readings.run, "aggregate")
        if caveat:
            notes.append(caveat.text)
    for other in scoring.other_versions():
        notes.append(
            f"This run was also scored on {other.finished_at:%Y-%m-%d %H:%M} UTC: "
            f"add --version {other.version}."
        )
    for traced in metric_rows:
        if not traced.adds_up:
            notes.append(
                f"These rows do not add up to the stored {traced.row['metric']}, whose definition "
                "has since changed, or some of whose items have been erased."
            )
    return notes
