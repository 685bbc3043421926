"""Removes old runs from a lake and, on request, the replies that no run uses any more.

`choose_runs` and `unused_replies` decide what goes, and change nothing. `Pruning` puts that into
words, and carries it out.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import polars as pl

from ..runs.baseline import runs_read_by_gate
from ..runs.stages import valid_manifest
from ..runs.status import gate_of, status_of
from ..runs.trials import is_trial
from ..schemas import BadInput, Invalid, dollars, total_usd, unknown
from ..storage import Busy, Catalog, Lake, ReplyCache, Run, locked
from ..storage.cache import CALLS
from ..storage.catalog import is_of_sweep
from ..storage.labels import label_files
from ..storage.lock import is_locked
from ..storage.removal import PRUNING, files_to_remove, has_kept_metrics, remove_run
from ..storage.tables import pin_files
from .listing import Listing

SpareReason = Literal["unfinished", "damaged", "labelled", "baseline", "only_metrics_left"]
_REASON_WORDS: dict[SpareReason, str] = {
    "unfinished": "it is unfinished",
    "damaged": "it is damaged",
    "labelled": "it has people's labels",
    "baseline": "it is a baseline of the gate of {needed_by}",
    "only_metrics_left": "only its metrics are left. To remove those too, add --no-keep-metrics",
}


@dataclass(frozen=True)
class PruneOptions:
    """What the user asked a prune to remove."""

    keep: int | None = None
    """How many of each sweep's newest finished runs stay."""
    older_than: float | None = None
    """In days."""
    sweep: str | None = None
    """The one sweep that `keep` and `older_than` apply to."""
    runs: Sequence[str] = ()
    """Runs to remove whatever their age and state."""
    keep_metrics: bool = True
    unused_replies: bool = False

    def __post_init__(self) -> None:
        if not (self.has_rule or self.runs or self.unused_replies):
            raise BadInput(
                "Say what to prune: --keep N, --older-than DAYS, --run RUN or --unused-replies."
            )
        if not all(number is None or number >= 0 for number in (self.keep, self.older_than)):
            raise BadInput("--keep and --older-than cannot be negative.")

    @property
    def has_rule(self) -> bool:
        """Whether runs are to be removed for their number or their age."""
        return self.keep is not None or self.older_than is not None


class Spared(NamedTuple):
    """Why a prune keeps a run that the user might expect it to remove."""

    reason: SpareReason
    needed_by: str | None = None
    """For a baseline, the run whose gate reads it."""


class PruneChoice(NamedTuple):
    """The runs that a prune removes, and those that it spares, by id."""

    to_remove: dict[str, bool]
    """For each, whether its metrics stay."""
    spared: dict[str, Spared]


class Pruning:
    """One prune of one lake. `apply` removes only the runs that `listing` has shown."""

    def __init__(self, lake: Lake, options: PruneOptions) -> None:
        self._lake = lake
        self._options = options
        self._listed_runs: set[str] = set()

    def listing(self) -> Listing:
        """Return what would be removed and what would stay, and remember those runs for `apply`."""
        catalog = self._read_catalog()
        self._options = _with_run_ids(self._options, catalog)
        choice = choose_runs(catalog, self._options)
        self._listed_runs = set(choice.to_remove)

        listing = Listing(work=[], notes=[])
        runs = {run.id: run for run in catalog.runs}
        for run_id, keeps_metrics in choice.to_remove.items():
            listing.work.append(self._describe_removal(run_id, runs.get(run_id), keeps_metrics))
        for run_id, spared in choice.spared.items():
            why = _REASON_WORDS[spared.reason].format(needed_by=spared.needed_by)
            listing.notes.append(f"Kept {run_id}: {why}.")

        if self._options.unused_replies:
            _list_unused_replies(_without(catalog, choice.to_remove), listing)
        elif choice.to_remove:
            listing.notes.append(
                "Paid replies stay in the cache. To drop those that no run uses, add "
                "--unused-replies."
            )
        return listing

    def apply(self) -> list[str]:
        """Remove the listed runs and, if asked, the unused replies. Return what was done."""
        lines = []
        removed = 0
        with locked(self._lake, PRUNING):
            # The lake may have changed since the listing, so the choice is made again.
            choice = choose_runs(self._read_catalog(), self._options)
            for run_id, keeps_metrics in choice.to_remove.items():
                try:
                    with locked(self._lake, run_id, wait=False):
                        if run_id in self._listed_runs:
                            remove_run(self._lake, run_id, keeps_metrics=keeps_metrics)
                            # Whoever is waiting for this lock makes a new one.
                            self._lake.delete(f"locks/{run_id}")
                            removed += 1
                except Busy:
                    lines.append(f"Kept {run_id}: it is in use.")

            closing = f"Removed {removed:,} runs"
            if self._options.unused_replies:
                dropped = _drop_unused_replies(self._read_catalog())
                closing += f", and dropped {dropped:,} replies"
        return [*lines, f"{closing}."]

    def _read_catalog(self) -> Catalog:
        """Return the lake's runs as snapshots, since each one's manifests are read many times."""
        catalog = Catalog.of(self._lake)
        return replace(catalog, runs=[run.snapshot() for run in catalog.runs])

    def _describe_removal(self, run_id: str, run: Run | None, keeps_metrics: bool) -> str:
        """Return the listing's line for one run. `run` is None if it is damaged or half pruned."""
        sizes = files_to_remove(self._lake, run_id, keeps_metrics=keeps_metrics)
        line = f"Remove run {run_id}"
        if run:
            line += f" ({run.record.epoch or 'no epoch'}, created {run.record.created_at:%Y-%m-%d})"
        line += f": {len(sizes):,} files, {sum(sizes.values()) / 1e6:,.1f} MB"
        if keeps_metrics:
            line += "; its metrics stay"
        return f"{line}."


def _with_run_ids(options: PruneOptions, catalog: Catalog) -> PruneOptions:
    """Return the options with each run named by its id. Raises BadInput for an unknown name."""
    sweeps = sorted({run.sweep.name for run in catalog.runs})
    if options.sweep is not None and options.sweep not in sweeps:
        raise BadInput(unknown("sweep", options.sweep, sweeps))
    run_ids = []
    for name in options.runs:
        if name in catalog.damaged or name in catalog.pruned:
            run_ids.append(name)
            continue
        count = len(catalog.matching(name))
        if count > 1:
            raise BadInput(f"{name} names {count:,} runs. Give the id of each that is to go.")
        run_ids.append(catalog.named(name).id)
    return replace(options, runs=run_ids)


def choose_runs(catalog: Catalog, options: PruneOptions) -> PruneChoice:
    """Decide which runs a prune removes. `options.runs` must be ids."""
    unusable = _unusable_runs(catalog)
    chosen, spared = _choose_by_rule(catalog, options, unusable)
    chosen = list(dict.fromkeys([*chosen, *options.runs]))

    # Metrics that are unfinished or damaged are not worth keeping.
    to_remove = {run_id: options.keep_metrics and run_id not in unusable for run_id in chosen}
    choice = PruneChoice(to_remove=to_remove, spared=spared)
    _spare_baselines(choice, catalog, options, unusable)
    _revisit_pruned_runs(choice, catalog, options)
    for run_id in choice.to_remove:  # a run that is named goes, whatever a rule said
        choice.spared.pop(run_id, None)
    return choice


def _unusable_runs(catalog: Catalog) -> dict[str, SpareReason]:
    """Return the runs that are unfinished or damaged, by id."""
    unusable: dict[str, SpareReason] = {}
    for run in catalog.runs:
        reason = _why_unusable(run)
        if reason:
            unusable[run.id] = reason
    for run_id in catalog.damaged:
        unusable[run_id] = "damaged"
    return unusable


def _why_unusable(run: Run) -> SpareReason | None:
    """Return whether a run is unfinished or damaged, or None if it is neither."""
    try:
        awaits_gate = run.sweep.gate is not None and not valid_manifest(run, "gate")
        if awaits_gate or status_of(run) in ("partial", "incomplete"):
            return "unfinished"
    except Invalid:
        return "damaged"
    return None


def _choose_by_rule(
    catalog: Catalog, options: PruneOptions, unusable: dict[str, SpareReason]
) -> tuple[list[str], dict[str, Spared]]:
    """Return the runs that `keep` and `older_than` remove, and those spared, with the reasons."""
    if not options.has_rule:
        return [], {}
    spared = {}
    for run_id, reason in unusable.items():
        if options.sweep is None or is_of_sweep(run_id, options.sweep):
            spared[run_id] = Spared(reason)

    # Unusable runs are not counted, since failed nights must not push out good ones.
    newest_first: defaultdict[str, list[Run]] = defaultdict(list)
    for run in reversed(catalog.runs):
        if options.sweep in (None, run.sweep.name) and run.id not in unusable:
            newest_first[run.sweep.name].append(run)

    chosen = []
    for runs in newest_first.values():
        for run in reversed(runs[options.keep :]):
            if not _is_older_than(run, options.older_than):
                continue
            if label_files(run):
                spared[run.id] = Spared("labelled")
            else:
                chosen.append(run.id)
    return chosen, spared


def _is_older_than(run: Run, days: float | None) -> bool:
    """Return whether a run was created more than so many days ago. With no limit, every run was."""
    age_in_days = (datetime.now(UTC) - run.record.created_at) / timedelta(days=1)
    return days is None or age_in_days > days


def _spare_baselines(
    choice: PruneChoice, catalog: Catalog, options: PruneOptions, unusable: dict[str, SpareReason]
) -> None:
    """Move each undamaged run that a gate needs from `choice.to_remove` to `choice.spared`."""
    # A sweep's next run will be held against what its newest was, even if that one goes.
    left_out = {*unusable, *options.runs}
    newest = _newest_of_each_sweep([run for run in catalog.runs if run.id not in left_out])
    gated = [run for run in catalog.runs if run.id not in choice.to_remove or run.id in newest]
    for run in gated:
        for run_id in _runs_that_gate_reads(run, catalog):
            if run_id in choice.to_remove and unusable.get(run_id) != "damaged":
                del choice.to_remove[run_id]
                choice.spared[run_id] = Spared("baseline", needed_by=run.id)


def _newest_of_each_sweep(runs: Sequence[Run]) -> set[str]:
    """Return the ids of each sweep's newest run, and of its newest that is not a small trial."""
    newest: dict[str, Run] = {}
    newest_whole: dict[str, Run] = {}
    for run in runs:
        name = run.sweep.name
        newest[name] = run
        with suppress(Invalid):
            if name not in newest_whole or not is_trial(run, newest_whole[name]):
                newest_whole[name] = run
    return {run.id for run in (*newest.values(), *newest_whole.values())}


def _runs_that_gate_reads(run: Run, catalog: Catalog) -> list[str]:
    """Return the ids of the baseline that a run's gate last used, and of those it would use now."""
    if run.sweep.gate is None:
        return []
    run_ids = []
    with suppress(Invalid):
        gate = gate_of(run)
        if gate and gate.baseline:
            run_ids.append(gate.baseline)
    with suppress(BadInput, Invalid):
        run_ids += [other.id for other in runs_read_by_gate(run, catalog)]
    return run_ids


def _revisit_pruned_runs(choice: PruneChoice, catalog: Catalog, options: PruneOptions) -> None:
    """Update a choice for runs pruned before: add unfinished removals, and spare finished ones."""
    lake = catalog.lake
    for run_id in catalog.pruned:
        # An unfinished removal ends as it began, unless the run is named to lose its metrics.
        loses_metrics = run_id in choice.to_remove and not options.keep_metrics
        keeps_metrics = has_kept_metrics(lake, run_id) and not loses_metrics
        if files_to_remove(lake, run_id, keeps_metrics=keeps_metrics):
            choice.to_remove[run_id] = keeps_metrics
        elif run_id in choice.to_remove:
            del choice.to_remove[run_id]
            choice.spared[run_id] = Spared("only_metrics_left")


def _without(catalog: Catalog, run_ids: Collection[str]) -> Catalog:
    """Return a catalog as it would be once these runs were removed."""
    runs = [run for run in catalog.runs if run.id not in run_ids]
    damaged = {run_id: why for run_id, why in catalog.damaged.items() if run_id not in run_ids}
    return replace(catalog, runs=runs, damaged=damaged)


def unused_replies(cache: ReplyCache, runs: Sequence[Run]) -> pl.DataFrame:
    """Return the `reply_id`, `run_id` and `cost_usd` of a series' replies that no run uses.

    A reply is in use if a run has pinned it, or counts it against its budget. All are, while an
    unfinished run or an open batch may yet need them.
    """
    columns = ["reply_id", "run_id", "cost_usd"]
    users = _users_of(cache, runs)
    has_unfinished_user = any(_why_unusable(run) for run in users)
    if has_unfinished_user or cache.lake.list(f"batches/series={cache.series}"):
        return CALLS.to_frame().select(columns)

    rows = cache.read(columns=columns)
    rows = rows.filter(~pl.col("run_id").is_in([run.id for run in users]))
    for run in users:
        for file in pin_files(run):
            rows = rows.join(run.outputs.read(file, ["reply_id"]), on="reply_id", how="anti")
    return rows


def _users_of(cache: ReplyCache, runs: Sequence[Run]) -> list[Run]:
    """Return the runs that take replies from this cache's series."""
    return [run for run in runs if cache.series in run.record.series.values()]


def _list_unused_replies(catalog: Catalog, listing: Listing) -> None:
    """Add to a listing the replies that the catalog's runs do not use, or why that is unknown."""
    if catalog.damaged:
        listing.notes.append(
            f"No reply is dropped, since nobody can tell which of them {min(catalog.damaged)} uses."
        )
        return
    for cache in ReplyCache.all_in(catalog.lake):
        try:
            unused = unused_replies(cache, catalog.runs)
        except Invalid as error:
            listing.notes.append(f"Kept the replies of {cache.series}. {error}")
            continue
        if unused.height:
            cost = dollars(total_usd(unused["cost_usd"]))
            listing.work.append(
                f"Drop {unused.height:,} replies of {cache.series} that no run uses (cost: {cost})."
            )


def _drop_unused_replies(catalog: Catalog) -> int:
    """Delete the replies that the catalog's runs do not use, and return how many they were."""
    if catalog.damaged:
        return 0
    dropped = 0
    for cache in ReplyCache.all_in(catalog.lake):
        # Even a finished run may be asking again.
        if any(is_locked(catalog.lake, run.id) for run in _users_of(cache, catalog.runs)):
            continue
        try:
            unused = unused_replies(cache, catalog.runs)
        except Invalid:  # the listing has named the damage
            continue
        if unused.height:
            with suppress(Busy):
                _drop_replies(cache, unused)
                dropped += unused.height
    return dropped


def _drop_replies(cache: ReplyCache, unused: pl.DataFrame) -> None:
    """Rewrite a series' files without some replies. Raises Busy if a run is writing to it."""
    paths = cache.files()
    with cache.locked_for_upkeep(paths):
        for path in paths:
            cache.rewrite(path, lambda rows: rows.join(unused, on="reply_id", how="anti"))
        for parent in ("calls", "journal"):
            cache.lake.delete_empty_folders(f"{parent}/series={cache.series}")
