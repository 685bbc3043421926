"""Which runs a prune takes, which it spares, and which replies nobody uses any more."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import polars as pl

from ..runs.baseline import other_runs
from ..runs.stages import valid_manifest
from ..runs.status import gate_of, status_of
from ..runs.trials import is_trial
from ..schemas import BadInput, Invalid, dollars, total, unknown
from ..storage import Busy, Catalog, Lake, ReplyCache, Run, locked
from ..storage.catalog import is_of
from ..storage.labels import files_of
from ..storage.removal import PRUNING, doomed_files, kept_metrics, remove
from ..storage.tables import pin_files

DAMAGED = "it is damaged"


@dataclass
class Pruning:
    lake: Lake
    keep: int | None
    older_than: float | None
    """In days."""
    sweep: str | None
    named: Sequence[str]
    """Runs to remove whatever their age and state."""
    keep_metrics: bool
    unused_replies: bool
    _listed: set[str] = field(default_factory=set)
    """Nothing goes that the listing did not show."""

    def __post_init__(self) -> None:
        if (
            self.keep is None
            and self.older_than is None
            and not (self.named or self.unused_replies)
        ):
            raise BadInput(
                "Say what to prune: --keep N, --older-than DAYS, --run RUN or --unused-replies."
            )
        if not all(number is None or number >= 0 for number in (self.keep, self.older_than)):
            raise BadInput("--keep and --older-than cannot be negative.")

    def listing(self) -> tuple[list[str], list[str]]:
        catalog, work = self._catalog(), []
        if self.sweep not in (None, *(names := sorted({run.sweep.name for run in catalog.runs}))):
            raise BadInput(unknown("sweep", str(self.sweep), names))
        self.named = [
            name if name in (*catalog.damaged, *catalog.pruned) else self._id(catalog, name)
            for name in self.named
        ]
        doomed, notes = self._choose(catalog)
        self._listed, about = set(doomed), {run.id: run.record for run in catalog.runs}
        for run_id, keeps_metrics in doomed.items():
            sizes, record = (
                doomed_files(self.lake, run_id, keeps_metrics=keeps_metrics),
                about.get(run_id),
            )
            when = (
                f" ({record.epoch or 'no epoch'}, created {record.created_at:%Y-%m-%d})"
                if record
                else ""
            )
            size = f"{len(sizes):,} files, {sum(sizes.values()) / 1e6:,.1f} MB"
            work.append(f"Remove run {run_id}{when}: {size}{'; its metrics stay' * keeps_metrics}.")
        if self.unused_replies:
            left = replace(catalog, runs=[run for run in catalog.runs if run.id not in doomed])
            left = replace(
                left,
                damaged={one: why for one, why in catalog.damaged.items() if one not in doomed},
            )
            for cache, rows in _unused(left, notes):
                cost = dollars(total(rows["cost_usd"]))
                work.append(
                    f"Drop {rows.height:,} replies of {cache.series} that no run uses (cost: {cost})."
                )
        elif doomed:
            notes.append(
                "Paid replies stay in the cache. To drop those that no run uses, add --unused-replies."
            )
        return work, notes

    def apply(self) -> list[str]:
        said, removed, dropped = [], 0, 0
        with locked(self.lake, PRUNING):
            for run_id, keeps_metrics in self._choose(self._catalog())[0].items():
                try:
                    with locked(self.lake, run_id, wait=False):
                        if run_id in self._listed:
                            remove(self.lake, run_id, keeps_metrics=keeps_metrics)
                            removed += 1
                            self.lake.delete(
                                f"locks/{run_id}"
                            )  # whoever waits for it takes a new one
                except Busy:
                    said.append(f"Kept {run_id}: it is in use.")
            for cache, rows in (
                _unused(self._catalog(), [], probe=True) if self.unused_replies else ()
            ):
                with suppress(Busy), cache.held(paths := cache.files()):
                    for path in paths:
                        cache.rewrite(
                            path, lambda all_, rows=rows: all_.join(rows, on="reply_id", how="anti")
                        )
                    for table in ("calls", "journal"):
                        self.lake.drop_empty(f"{table}/series={cache.series}")
                    dropped += rows.height
        return [
            *said,
            f"Removed {removed:,} runs"
            + f", and dropped {dropped:,} replies" * self.unused_replies
            + ".",
        ]

    def _catalog(self) -> Catalog:
        catalog = Catalog.of(self.lake)
        return replace(catalog, runs=[run.snapshot() for run in catalog.runs])

    def _id(self, catalog: Catalog, name: str) -> str:
        if len(matches := catalog.matching(name)) > 1:
            raise BadInput(
                f"{name} names {len(matches):,} runs. Give the id of each that is to go."
            )
        return catalog.named(name).id

    def _choose(self, catalog: Catalog) -> tuple[dict[str, bool], list[str]]:
        """The runs to remove, each with whether its metrics stay; and why others are spared."""
        unfit = {run.id: why for run in catalog.runs if (why := _unfinished(run))}
        unfit |= dict.fromkeys(catalog.damaged, DAMAGED)
        doomed, spared = self._by_rule(catalog, unfit)
        doomed |= dict.fromkeys(self.named)
        # A sweep's next run will be held against what its newest was, even if that one goes.
        newest = _newest([run for run in catalog.runs if run.id not in [*unfit, *self.named]])
        for run in [run for run in catalog.runs if run.id not in doomed or run.id in newest]:
            for other in _baselines(run, catalog):
                if other in doomed and unfit.get(other) != DAMAGED:
                    del doomed[other]
                    spared[other] = f"it is a baseline of the gate of {run.id}"
        chosen = {run_id: self.keep_metrics and run_id not in unfit for run_id in doomed}
        for run_id in catalog.pruned:
            # A removal that was cut short ends as it began, unless the run is named to lose its metrics.
            loses_metrics = run_id in doomed and not self.keep_metrics
            keeps_metrics = kept_metrics(self.lake, run_id) and not loses_metrics
            if doomed_files(self.lake, run_id, keeps_metrics=keeps_metrics):
                chosen[run_id] = keeps_metrics
            elif run_id in doomed:
                del chosen[run_id], doomed[run_id]
                spared[run_id] = (
                    "only its metrics are left. To remove those too, add --no-keep-metrics"
                )
        return chosen, [
            f"Kept {run_id}: {why}." for run_id, why in spared.items() if run_id not in doomed
        ]

    def _by_rule(
        self, catalog: Catalog, unfit: dict[str, str]
    ) -> tuple[dict[str, None], dict[str, str]]:
        """The runs that are too many or too old; and those that the rules do not apply to, with the reason."""
        if self.keep is None and self.older_than is None:
            return {}, {}
        by_sweep: defaultdict[str, list[Run]] = defaultdict(list)
        for run in reversed(catalog.runs):
            if (
                self.sweep in (None, run.sweep.name) and run.id not in unfit
            ):  # failed nights must not push out good ones
                by_sweep[run.sweep.name].append(run)
        old = [
            run
            for runs in by_sweep.values()
            for run in reversed(runs[self.keep :])
            if self._is_old(run)
        ]
        spared = {
            run_id: why
            for run_id, why in unfit.items()
            if self.sweep is None or is_of(run_id, self.sweep)
        }
        spared |= {run.id: "it has people's labels" for run in old if files_of(run)}
        return dict.fromkeys(run.id for run in old if run.id not in spared), spared

    def _is_old(self, run: Run) -> bool:
        days = (datetime.now(UTC) - run.record.created_at).total_seconds() / 86_400
        return self.older_than is None or days > self.older_than


def _newest(runs: Sequence[Run]) -> set[str]:
    """Return the id of each sweep's newest run, and of its newest that is no trial of an earlier one."""
    newest: dict[str, Run] = {}
    newest_whole: dict[str, Run] = {}
    for run in runs:
        name = run.sweep.name
        newest[name] = run
        with suppress(Invalid):
            if name not in newest_whole or not is_trial(run, newest_whole[name]):
                newest_whole[name] = run
    return {run.id for run in (*newest.values(), *newest_whole.values())}


def _unfinished(run: Run) -> str | None:
    try:
        is_gated = run.sweep.gate is None or valid_manifest(run, "gate")
        return (
            None
            if is_gated and status_of(run) not in ("partial", "incomplete")
            else "it is unfinished"
        )
    except Invalid:
        return DAMAGED


def _baselines(run: Run, catalog: Catalog) -> Iterator[str]:
    """The runs that its gate was last held against, and those that it would be now."""
    if run.sweep.gate:
        with suppress(Invalid):
            yield from [gate.baseline] if (gate := gate_of(run)) and gate.baseline else []
        with suppress(BadInput, Invalid):
            yield from [other.id for other in other_runs(run, catalog)]


def _unused(
    catalog: Catalog, notes: list[str], *, probe: bool = False
) -> Iterator[tuple[ReplyCache, pl.DataFrame]]:
    """A reply is in use if a run has pinned it, may yet pin it, or counts it against its budget."""
    if catalog.damaged:
        notes.append(
            f"No reply is dropped, since nobody can tell which of them {min(catalog.damaged)} uses."
        )
        return
    for cache in ReplyCache.every(lake := catalog.lake):
        users = [run for run in catalog.runs if cache.series in run.record.series.values()]
        if any(map(_unfinished, users)) or lake.list(f"batches/series={cache.series}"):
            continue
        try:
            for run in users if probe else ():  # even a finished run may be asking again
                with locked(lake, run.id, wait=False):
                    pass
            rows = cache.read(columns=["reply_id", "run_id", "cost_usd"])
            rows = rows.filter(~pl.col("run_id").is_in([run.id for run in users]))
            for pins in (
                run.outputs.read(file, ["reply_id"]) for run in users for file in pin_files(run)
            ):
                rows = rows.join(pins, on="reply_id", how="anti")
        except (Busy, Invalid) as error:
            notes.append(f"Kept the replies of {cache.series}. {error}")
            continue
        if rows.height:
            yield cache, rows
