"""A run in a lake, and what can be asked of it. What is slow to import loads at first use."""

import logging
import warnings
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from .. import storage
from ..flows.launch import launch_rescore
from ..report import notices
from ..runs import status
from ..runs.stages import STAGES
from ..runs.writing import runs_row, writing
from ..schemas import Conclusion, GateResult, Invalid, Remark, Sweep
from ..schemas.tables import FRAMES
from ..storage import FORMAT, STAGE_OF, Catalog, Lake, Place
from ..storage.catalog import stored_row
from ..tasks.summary import Summary, summarize
from .notes import showing_notes
from .tables import Filter, scan

if TYPE_CHECKING:
    from ..analysis.scoring.trace import Trace
    from ..operations.pairs import Exported, Format
    from ..operations.planning import Plan
    from ..operations.verifying import Verification
    from ..report.comparing import Comparison, Rankings

log = logging.getLogger(__name__)


def _table(name: str) -> property:
    return property(
        lambda run: run.table(name), doc=f"The run's rows of `{name}`, as a Polars frame."
    )


class Run:
    """One sweep, in one epoch, on one content of its data."""

    items, prompts, pins, calls = map(_table, ("items", "prompts", "pins", "calls"))
    parsed, metrics, usage, labels = map(_table, ("parsed", "metrics", "usage", "labels"))
    conversations = _table("conversations")

    def __init__(
        self, stored: storage.Run, ended: Summary | None = None, began: datetime | None = None
    ) -> None:
        self._run, self._ended, self._began = stored, ended, began
        self.id, self.lake = stored.id, stored.lake.location
        self.sweep: Sweep = stored.sweep

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.status}, in {self.lake}>"

    @cached_property
    def summary(self) -> Summary:
        """What `run --json` prints."""
        return self._ended or summarize(self._run)

    @property
    def status(self) -> str:
        return self.summary.status

    @property
    def is_scored(self) -> bool:
        """Whether it has metrics of its present replies and settings."""
        return STAGES["aggregate"].valid_manifest(self._run) is not None

    @property
    def headlines(self) -> pl.DataFrame:
        """The rows of `metrics` to read first, each with its plain `words`."""
        return status.headlines(self._run)

    @property
    def conclusion(self) -> Conclusion:
        """The verdict in words, and a table of the models for each benchmark."""
        return notices.conclusion_of(self._run)

    @property
    def gate(self) -> GateResult | None:
        return status.gate_of(self._run)

    @property
    def notes(self) -> list[str]:
        """What is worth knowing about it, whatever its status."""
        return list(notices.advice(self._run))

    @property
    def warnings(self) -> list[str]:
        """Why a status of `done` may say less than it seems to."""
        return list(notices.cautions(self._run, self._began))

    @property
    def reuse(self) -> list[str]:
        """How many of each participant's replies the command reused, and how old they are."""
        return list(notices.reuse_notes(self._run, self._began))

    @property
    def doubts(self) -> list[Remark]:
        """Reasons to take some of its numbers for an artefact."""
        return [remark for remark in status.remarks(self._run) if remark.is_doubt]

    def caveat(self, table: str = "metrics") -> str | None:
        """Why a table is out of date, if it is."""
        return (
            notices.caveat(self._run, STAGE_OF[table]) if table in ("parsed", "metrics") else None
        )

    def command(self, *words: str) -> str:
        """A command on this run, to paste into a shell."""
        return self._run.command(*words)

    def table(self, name: str, **where: Filter) -> pl.DataFrame:
        """The rows whose columns have these values, or any in a list. `status="missing"` is any unreadable one."""
        if caveat := self.caveat(name):
            warnings.warn(caveat, stacklevel=2)
        return pl.concat(self.scan(name, **where))

    def scan(self, name: str, replies: bool = False, /, **where: Filter) -> Iterator[pl.DataFrame]:
        """The same a shard at a time, for a run too large for memory."""
        return scan(self._run, name, where, replies=replies)

    def plan(self) -> "Plan":
        """What finishing it would cost."""
        from ..operations.planning import plan

        return plan(self._run)

    def compare(self, other: "Run", *metrics: str, **choice: Any) -> "Comparison":
        """The other run against this one, model by model. `choice` may name an arm, a slice and a benchmark."""
        from ..report.comparing import Choice, compare_runs

        return compare_runs(self._run, other._run, Choice(metrics, **choice))

    def rank(self, *metrics: str, **choice: Any) -> "Rankings":
        """Its models in order, and each cure against its base."""
        from ..report.comparing import Choice, rank_models

        return rank_models(self._run, Choice(metrics, **choice))

    def trace(self, target: str, version: str | None = None, **where: str | None) -> "Trace":
        """From a metric's name to the items counted in it; or from an item's or a call's id to its exchanges."""
        from ..analysis.scoring.trace import trace

        traced = trace(self._run, target, version, {"slice": "all", **_given(where)})
        is_of_metric = any(row is not None for row, _ in traced.parts)
        caveat = self.caveat() if is_of_metric and not version else None
        if caveat:
            traced.notes.insert(0, caveat)
        return traced

    def verify(self) -> "Verification":
        from ..operations.verifying import verify

        return verify(self._run)

    def draw_labels(
        self,
        target: str | Path,
        size: int = 100,
        *,
        model: str | None = None,
        benchmark: str | None = None,
    ) -> tuple[int, int]:
        """Write a blind random sample to label. Returns how many conversations and replies it holds."""
        from ..operations.labelling import draw

        return draw(self._run, Path(target), size, model, benchmark)

    def add_labels(
        self, source: str | Path, author: str | None = None, encoding: str = "utf-8"
    ) -> "Run":
        """Take in a file of labels. Returns the run that they are for, scored again with no call."""
        from ..operations.labelling import add_file

        with showing_notes():
            labelled = add_file(self._run, Path(source), author, encoding)
            return Run(labelled, launch_rescore(labelled))

    def set_label(
        self, reply_id: str, label: str, author: str | None = None, note: str | None = None
    ) -> "Run":
        """Correct one reply's reading. It changes the metrics, but never enters the corrected rates."""
        from ..operations.labelling import add
        from ..operations.sheets import entry

        with showing_notes():
            add(self._run, [entry(reply_id, label, note, "The correction")], author)
            return Run(self._run, launch_rescore(self._run))

    def export(self, target: str | Path) -> str:
        """Write it as a lake of its own. Returns its digest."""
        from ..operations.exporting import export

        return export(self._run, target)

    def export_pairs(self, target: str | Path, format: "Format" = "trl") -> "Exported":
        """Write preference pairs for training, and beside them the source of each."""
        from ..operations.pairs import export_pairs

        exported = export_pairs(self._run.snapshot(), Path(target), format)
        for warning in exported.warnings:
            warnings.warn(warning, stacklevel=2)
        return exported

    def junit(self) -> str:
        """Its result as JUnit XML, with the questions that flipped."""
        from ..report.ci import junit

        return junit(self._run.snapshot(), self.warnings)

    def markdown(self) -> str:
        """The same for a pull request's comment, or a job's summary."""
        from ..report.ci import summary_page

        return summary_page(self._run.snapshot(), [*self.warnings, *self.reuse])

    def data_docs(self, folder: str | Path) -> str:
        """Write Great Expectations' pages on its tables. Returns the path of their index."""
        from ..operations.data_docs import write_data_docs

        return write_data_docs(self._run, Path(folder))

    def report(self) -> str:
        """The path of its HTML report, which is written if need be."""
        run, stage = self._run, STAGES["report"]
        # An older lake is not migrated for the sake of a newer look.
        if stage.staleness(run) and not (stage.valid_manifest(run) and run.lake.format() != FORMAT):
            from ..report.page.document import write_files

            with writing(run):
                stage.perform(run, lambda: write_files(run))
        return status.report_of(run) or ""


def _given(where: dict[str, str | None]) -> dict[str, str]:
    return {column: value for column, value in where.items() if value is not None}


def open_run(name: str | None = None, lake: Place = None) -> Run:
    """The run with this id; or the latest of this sweep, of this epoch, of SWEEP@EPOCH, or of all."""
    with showing_notes():
        return Run(Catalog.of(Lake.open(lake)).named(name))


def open_runs(lake: Place = None) -> list[Run]:
    """Every run whose record can be read, oldest first."""
    catalog = Catalog.of(Lake.open(lake))
    _name_the_damaged(catalog.damaged)
    return list(map(Run, catalog.runs))


def runs(lake: Place = None) -> pl.DataFrame:
    """The `runs` table, oldest first."""
    catalog = Catalog.of(Lake.open(lake))
    frames, damaged = [FRAMES["runs"].to_frame()], {**catalog.damaged}
    for run in catalog.runs:
        try:
            frames.append(runs_row(run))
        except Invalid as error:
            damaged[run.id] = str(error)
    for run_id, state in (
        dict.fromkeys(damaged, "invalid") | dict.fromkeys(catalog.pruned, "pruned")
    ).items():
        if row := stored_row(catalog.lake, run_id):
            frames.append(pl.DataFrame([row | {"status": state}], FRAMES["runs"]))
    _name_the_damaged(damaged)
    return pl.concat(frames).sort("created_at", maintain_order=True)


def _name_the_damaged(damaged: dict[str, str]) -> None:
    with showing_notes():
        for run_id, why in damaged.items():
            log.warning("Run %s cannot be read. %s", run_id, why)


def verify_all(lake: Place = None) -> Iterator["Verification"]:
    from ..operations.verifying import verify_lake

    return verify_lake(Lake.open(lake))


def compare(
    a: str, b: str, *metrics: str, run: str | None = None, lake: Place = None, **choice: Any
) -> "Comparison":
    """B against A. Each is a model of `run`, a whole run, or RUN:MODEL."""
    from ..report.comparing import Choice, compare_named

    return compare_named(open_run(run, lake)._run, a, b, Choice(metrics, **choice))
