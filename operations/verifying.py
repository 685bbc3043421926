"""Verifies a run from its bytes up: each file's hash, each pinned reply, then the numbers afresh.

Damage is reported a line at a time, as `missing: PATH`, `edited: PATH` or `extra: PATH`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_plus

import polars as pl
from polars.testing import assert_frame_equal

from ..analysis.scoring.metrics import score_run
from ..analysis.scoring.readings import Readings
from ..conversations.opinions import review_shard
from ..conversations.replies import Replies
from ..runs.stages import STAGES, run_digest, valid_manifest
from ..runs.writing import RECORDS
from ..schemas import ERASED, Invalid
from ..storage import (
    RECORD_PATHS,
    Call,
    Catalog,
    File,
    Lake,
    Manifest,
    ReplyCache,
    Run,
    from_parquet,
)
from ..storage.erasures import read_erasures, unfinished_erasures
from ..storage.labels import LABEL_TABLES, label_files, read_file
from ..storage.layout import is_our_file
from ..storage.migrations.format2 import is_widened
from ..storage.removal import PARTITIONED
from ..storage.tables import lost_replies, pin_files, pinned_calls

_HOW_TO_RESCORE = (
    "Run the sweep with --from parse to score it again; the models under test are not called."
)
_EXPLANATORY_COLUMNS = ("read_by", "detail")
"""The columns of a reading that say how it was reached, and not what it is."""
_TOLERANCE = 1e-9
_MOST_ITEMS_NAMED = 5


@dataclass
class Verification:
    """What verifying one run found."""

    digest: str
    """One hash for the whole run. Its manifests hash its files, and its pins hash its replies."""
    damage: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Differences that are no damage, and what was checked."""
    run_id: str = ""
    is_recomputed: bool = False
    """Whether its metrics were worked out afresh, and came out the same."""
    is_unconfirmed: bool = False
    """Whether it has readings or metrics that could not be. The notes say why, and what to do."""

    @property
    def ok(self) -> bool:
        """Whether nothing is damaged, and nothing is left unconfirmed."""
        return not self.damage and not self.is_unconfirmed

    def not_confirmed(self, why: str) -> None:
        """Record that some numbers could not be recomputed, though nothing proves them wrong."""
        self.is_unconfirmed = True
        self.notes.append(f"Not confirmed: {why}")


def verify_lake(lake: Lake) -> Iterator[Verification]:
    """Verify each run of a lake in turn, the damaged ones first."""
    catalog = Catalog.of(lake)
    stray_files = _stray_files(lake)
    if not catalog.runs and not catalog.damaged:
        catalog.named()  # raises the error that says how to start a run
    for run_id, problem in catalog.damaged.items():
        yield Verification(digest="", damage=[problem], run_id=run_id)
    for run in catalog.runs:
        yield verify(run, stray_files)


def verify(run: Run, stray_files: list[str] | None = None) -> Verification:
    """Check a run's files against their hashes, recompute its numbers, and return what was found.

    `stray_files` is the result of `_stray_files` for its lake, if that is known already.
    """
    run = run.snapshot()
    result = Verification(digest=run_digest(run), run_id=run.id)
    manifests = {}
    for stage in STAGES:
        try:
            manifest = run.outputs.manifest(stage)
        except Invalid:
            result.damage.append(f"edited: {run.outputs.manifest_path(stage)}")
            continue
        if manifest:
            manifests[stage] = manifest

    try:
        _check_files(run, manifests, stray_files, result)
        if result.ok:
            count = sum(len(manifest.files) for manifest in manifests.values())
            result.notes.append(f"{count:,} files match their manifests.")
            result.damage += _damaged_records(run)
            _recompute(run, result)
            result.notes += _notes_on_erasures(run)
    except Invalid as error:
        result.damage.append(str(error))
    return result


def _check_files(
    run: Run, manifests: dict[str, Manifest], stray_files: list[str] | None, result: Verification
) -> None:
    """Add to a result each file that is missing, edited or extra.

    A check that must read the run's tables is made only while no damage has been found.
    """
    for stage in STAGES:
        result.damage += _damaged_stage_files(run, stage, manifests.get(stage))
    result.damage += _stray_files(run.lake) if stray_files is None else stray_files
    if result.ok:
        result.damage += _broken_links(run, manifests)
    for cache in run.caches():
        result.damage += _damaged_cache_files(cache)
    result.damage += _damaged_labels(run, manifests.get("review"))
    if result.ok:
        result.damage += _changed_replies(run)
        result.damage += [f"missing: {loss}" for loss in lost_replies(run)]


def _damaged_stage_files(run: Run, stage: str, manifest: Manifest | None) -> Iterator[str]:
    """Yield the differences between a stage's manifest and the files in its tables' folders."""
    outputs = run.outputs
    present = []
    for table in STAGES[stage].tables:
        present += _files_to_account_for(run, table)
    if manifest is None:
        if present and not _may_lack_manifest(run, stage):
            yield f"missing: {outputs.manifest_path(stage)}"
        return

    # After a kill in the middle of a commit, some files still wait to replace earlier versions.
    waiting = [
        file for file in manifest.files if outputs.find_at(outputs.staged_path(file.path), file)
    ]
    earlier_files = []
    if waiting:
        for version in outputs.history(stage):
            earlier_files += version.files

    named = {file.path for file in [*manifest.files, *earlier_files]}
    for path in present:
        if path not in named and path.endswith(".parquet"):
            yield f"extra: {path}"
    for file in manifest.files:
        if run.lake.find(file.path) is None:
            if file not in waiting:
                yield f"missing: {file.path}"
            continue
        accepted = [file]
        if file in waiting:
            accepted += [earlier for earlier in earlier_files if earlier.path == file.path]
        if not any(_is_in_place(run, version) for version in accepted):
            yield f"edited: {file.path}"


def _files_to_account_for(run: Run, table: str) -> list[str]:
    """Return the files in a run's partition that are ours, or that a query would take for ours."""
    paths = []
    for path in run.lake.list(run.folder(table)):
        is_scanned = path.endswith(".parquet") and table != "reports"
        if is_scanned or is_our_file(path):
            paths.append(path)
    return paths


def _may_lack_manifest(run: Run, stage: str) -> bool:
    """Return whether a stage can have files and no manifest without being damaged."""
    if run.lake.format() == 1:  # it wrote in place, so a stage that was cut short left its files
        return True
    # An erasure deletes a report's manifest before its files.
    return stage == "report" and bool(run.outputs.erased().erasures)


def _is_in_place(run: Run, file: File) -> bool:
    """Return whether a file's path holds that file, as it was written or as it was migrated."""
    return bool(run.outputs.find_at(file.path, file)) or is_widened(run, file)


def _stray_files(lake: Lake) -> list[str]:
    """Return a line for each file in a table but in no partition. A query would still read it."""
    paths = []
    for table in PARTITIONED:
        paths += lake.list(table, ".parquet")
    # The runs are listed second, so that the files of one that has just begun are not stray.
    partitions = {f"run={run_id}" for run_id in lake.folders("runs")}
    stray = [path for path in paths if path.split("/")[1] not in partitions and lake.find(path)]
    for path in lake.list("calls", ".parquet"):
        if not path.startswith("calls/series="):
            stray.append(path)
    return [f"extra: {path}" for path in stray]


def _broken_links(run: Run, manifests: dict[str, Manifest]) -> Iterator[str]:
    """Yield a line for each stage whose recorded input matches no manifest of the earlier stage."""
    for manifest in manifests.values():
        for stage, expected in manifest.inputs.items():
            if not any(version.digest == expected for version in run.outputs.history(stage)):
                path = run.outputs.manifest_path(stage)
                yield f"edited: {path} is not what the {manifest.stage} stage read"


def _damaged_cache_files(cache: ReplyCache) -> Iterator[str]:
    """Yield a line for each file of a series that is not ours, or has a row that was changed."""
    for path in cache.foreign_files():
        yield f"extra: {path}"
    for path in cache.files():
        try:
            is_intact = all(Call(*row).is_intact for row in cache.read_file(path).iter_rows())
        except Invalid:
            is_intact = False
        except FileNotFoundError:  # compacted meanwhile, by a run in progress
            continue
        if not is_intact:
            yield f"edited: {path}"


def _damaged_labels(run: Run, review: Manifest | None) -> Iterator[str]:
    """Yield a line for each file of labels or draws that is gone or was changed."""
    present = []
    for table in LABEL_TABLES:
        present += label_files(run, table)
    if review:
        for path in review.settings["labels"]:
            if path not in present:
                yield f"missing: {path}"
    for path in present:
        try:
            read_file(run, path)
        except Invalid:
            yield f"edited: {path}"


def _changed_replies(run: Run) -> Iterator[str]:
    """Yield a line for each cache file in which a pinned reply is not the one that was pinned.

    A blank reply counts as changed, unless an erasure of its item is on record.
    """
    erasures_on_record = set(read_erasures(run.lake).select("erasure_id", "item_id").rows())
    for file in pin_files(run):
        assert file.span and file.model
        pins = run.outputs.read(file, ["reply_id", "reply_sha256"]).drop_nulls()
        pinned_hashes = dict(pins.rows())
        for cache in run.caches(file.model):
            for path in cache.files(file.span):
                try:
                    calls = cache.read_file(path, ["reply_id", "sha256", "erasure_id", "item_id"])
                except FileNotFoundError:  # compacted meanwhile
                    continue
                used = calls.filter(pl.col("reply_id").is_in(list(pinned_hashes)))
                stored_hashes = used["reply_id", "sha256"].rows()
                is_changed = any(pinned_hashes[key] != stored for key, stored in stored_hashes)
                blanked = used.drop_nulls("erasure_id")["erasure_id", "item_id"].rows()
                if is_changed or not erasures_on_record.issuperset(blanked):
                    yield f"edited: {path}"


def _damaged_records(run: Run) -> Iterator[str]:
    """Yield a line if the run's rows of `runs` or `usage` do not follow from its manifests.

    Each stage rewrites them as it ends, so they may lag in any run that has not reached its last.
    """
    if run.lake.format() == 1 or not valid_manifest(run, "report"):
        return
    for table, make_rows in RECORDS.items():
        path = RECORD_PATHS[table].format(run.id)
        data = run.lake.find(path)
        if not data:
            yield f"missing: {path}"
            continue
        try:
            is_same = _are_equal(make_rows(run), from_parquet(data, table))
        except pl.exceptions.PolarsError:
            is_same = False
        if not is_same:
            yield f"edited: {path}"


def _notes_on_erasures(run: Run) -> list[str]:
    """Return notes that give the run's digest before any erasure, and each unfinished erasure."""
    notes = []
    erased = run.outputs.erased()
    if erased.erasures:
        ids = ", ".join(erased.erasures)
        notes.append(f"Before the erasure {ids}, its digest was {erased.digest_before}.")
    for erasure_id in unfinished_erasures(run.lake):
        notes.append(
            f"The erasure {erasure_id} has not finished. Run its `lake erase` command again."
        )
    return notes


class _Recomputed(NamedTuple):
    """A stored file, and the rows that today's code makes for it from the raw replies."""

    stage: str
    file: File
    rows: pl.DataFrame


def _recompute(run: Run, result: Verification) -> None:
    """Work the run's readings and metrics out afresh, and add to a result whether they agree."""
    parsed = valid_manifest(run, "parse")
    metrics = valid_manifest(run, "aggregate")
    has_metrics = _files_to_account_for(run, "metrics") or run.outputs.manifest("aggregate")
    if has_metrics and metrics is None:
        result.not_confirmed(
            "the run has no up-to-date metrics, and those that it has cannot be recomputed. "
            + _HOW_TO_RESCORE
        )
        return
    if parsed is None:
        if run.outputs.manifest("parse"):
            result.not_confirmed(
                f"its readings are out of date, and cannot be recomputed. {_HOW_TO_RESCORE}"
            )
        result.notes.append("The run has no metrics yet, so none were recomputed.")
        return

    unverifiable_items = _items_read_before_an_old_erasure(run)
    for recomputed in _recomputed_files(run, parsed, metrics):
        _compare(run, recomputed, unverifiable_items, result)
    if not result.ok:
        return

    result.is_recomputed = metrics is not None
    readings = 0
    for file in parsed.files:
        readings += _without_items(run.outputs.read(file, ["item_id"]), unverifiable_items).height
    count = metrics.files[0].rows if metrics else 0
    result.notes.append(f"{readings:,} readings and {count:,} metrics follow from the raw replies.")
    if unverifiable_items:
        examples = ", ".join(unverifiable_items[:_MOST_ITEMS_NAMED])
        result.notes.append(
            f"An earlier release erased {len(unverifiable_items):,} items ({examples}) and kept "
            "their readings. Those, and any slice whose name it erased, were taken as they are "
            f"stored. {_HOW_TO_RESCORE}"
        )


def _recomputed_files(
    run: Run, parsed: Manifest, metrics: Manifest | None
) -> Iterator[_Recomputed]:
    """Recompute each file of readings in turn, and then the metrics."""
    review = valid_manifest(run, "review")
    for file in parsed.files:
        assert file.model and file.span
        yield _Recomputed("parse", file, Replies.of(run, file.model, file.span).read())
        if review:
            pins = review.file(file.span, file.model, "reader_pins") if run.sweep.reader else None
            for table, rows in review_shard(run, file, pins).items():
                yield _Recomputed("review", review.file(file.span, file.model, table), rows)
    if metrics:
        yield _Recomputed("aggregate", metrics.files[0], score_run(Readings.of(run)).metrics)


def _compare(
    run: Run, recomputed: _Recomputed, unverifiable_items: list[str], result: Verification
) -> None:
    """Add to a result any difference between a stored file and its recomputed rows."""
    stage, file, afresh = recomputed
    is_of_other_code = STAGES[stage].staleness(run) == "code"
    stored = pl.read_parquet(run.outputs.content(file))
    if unverifiable_items:
        stored = _without_items(stored, unverifiable_items)
        afresh = _without_items(afresh, unverifiable_items)
    if is_of_other_code:
        stored, afresh = _comparable_across_releases(stored, afresh)
    if _are_equal(afresh, stored):
        return

    if unfinished_erasures(run.lake):
        result.not_confirmed(f"{file.path} may be waiting for an erasure to finish.")
    elif is_of_other_code:
        result.not_confirmed(
            f"{file.path} could not be recomputed. Its manifest says that another version of the "
            f"{stage} logic wrote it, and today's gives a different result; an edit would look the "
            f"same. {_HOW_TO_RESCORE}"
        )
    else:
        result.damage.append(f"edited: {file.path} does not follow from the stored replies")


def _comparable_across_releases(
    stored: pl.DataFrame, afresh: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return stored and recomputed rows, less what an older release may have written otherwise.

    It may have had fewer columns and fewer metrics, and explained a reading in other words.
    """
    if "metric" in stored.columns:
        afresh = afresh.join(stored, on=["benchmark", "metric"], how="semi", maintain_order="left")
        # The first release let this interval run past the most that is possible.
        is_spread = pl.col("metric") == "calibration_spread"
        high = pl.when(is_spread).then(pl.col("high").clip(upper_bound=1)).otherwise("high")
        stored = stored.with_columns(high=high)
    shared = [name for name in stored.columns if name in afresh.columns]
    columns = [name for name in shared if name not in _EXPLANATORY_COLUMNS]
    return stored.select(columns), afresh.select(columns)


def _items_read_before_an_old_erasure(run: Run) -> list[str]:
    """Return the items whose replies an earlier release erased, while it kept their readings."""
    erased_items = run.outputs.erased().items
    if not erased_items or STAGES["parse"].staleness(run) != "code":
        return []
    with_blank_replies: set[str] = set()
    for file in pin_files(run):
        assert file.span
        prompts_file = run.manifest("materialize").file(file.span)
        prompts = run.outputs.read(prompts_file, ["prompt_id", "item_id"])
        blanked = pinned_calls(run, file, ["erasure_id"]).drop_nulls("erasure_id")
        with_blank_replies.update(prompts.join(blanked, on="prompt_id", how="semi")["item_id"])
    return sorted(with_blank_replies.intersection(erased_items))


def _without_items(rows: pl.DataFrame, items: list[str]) -> pl.DataFrame:
    """Return readings less these items' rows, or metrics less the slices erased with them."""
    if "slice" in rows.columns:
        return rows.filter(~pl.col("slice").str.contains_any([ERASED, quote_plus(ERASED)]))
    return rows.filter(~pl.col("item_id").is_in(items)).sort("item_id", maintain_order=True)


def _are_equal(afresh: pl.DataFrame, stored: pl.DataFrame) -> bool:
    """Return whether two frames are the same, but for rounding."""
    try:
        assert_frame_equal(afresh, stored, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except AssertionError:
        return False
    return True
