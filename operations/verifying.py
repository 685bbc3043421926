"""Verifies a run from its bytes up: each file's hash, each pinned reply, then the numbers afresh."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote_plus

import polars as pl
from polars.testing import assert_frame_equal

from ..analysis.scoring.metrics import compute_metrics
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
from ..storage.erasures import erasures, unfinished
from ..storage.labels import APPENDED, files_of, read_file
from ..storage.layout import is_our_file
from ..storage.migration import is_widened
from ..storage.removal import PARTITIONED
from ..storage.tables import lost_replies, pin_files, pinned_calls

RESCORE = "Run the sweep with --from parse to score it again; the models under test are not called."
EXPLANATIONS = ("read_by", "detail")
"""The columns of a reading that say how it was reached, and not what it is."""


@dataclass
class Verification:
    digest: str
    """One for the whole run. Its manifests hash its files, and its pins hash its replies."""
    damage: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Differences that are no damage, and what was checked."""
    run_id: str = ""
    is_recomputed: bool = False
    """Its metrics were worked out afresh, and came out the same."""
    is_unconfirmed: bool = False
    """It has readings or metrics that could not be. The notes say why, and what to do."""

    @property
    def ok(self) -> bool:
        return not self.damage and not self.is_unconfirmed

    def not_confirmed(self, why: str) -> None:
        self.is_unconfirmed = True
        self.notes.append(f"Not confirmed: {why}")


def verify_lake(lake: Lake) -> Iterator[Verification]:
    catalog, stray = Catalog.of(lake), list(_stray_files(lake))
    if not (catalog.runs or catalog.damaged):
        catalog.named()
    yield from (Verification("", [why], run_id=run_id) for run_id, why in catalog.damaged.items())
    yield from (verify(run, stray) for run in catalog.runs)


def verify(run: Run, stray: list[str] | None = None) -> Verification:
    found, manifests = Verification(run_digest(run := run.snapshot()), run_id=run.id), {}
    for stage in STAGES:
        try:
            if manifest := run.outputs.manifest(stage):
                manifests[stage] = manifest
        except Invalid:
            found.damage.append(f"edited: {run.outputs.path(stage)}")
    try:
        found.damage += _files(run, manifests)
        found.damage += _stray_files(run.lake) if stray is None else stray
        found.damage += _chain(run, manifests) if found.ok else ()
        found.damage += (line for cache in run.caches() for line in _cache_files(cache))
        found.damage += _labels(run, manifests.get("review"))
        found.damage += _pins(run) if found.ok else ()
        if found.ok:
            found.notes.append(
                f"{sum(len(one.files) for one in manifests.values()):,} files match their manifests."
            )
            found.damage += _records(run)
            _recompute(run, found)
            found.notes += _erasures(run)
    except Invalid as error:
        found.damage.append(str(error))
    return found


def _files(run: Run, manifests: dict[str, Manifest]) -> Iterator[str]:
    outputs = run.outputs
    for name, stage in STAGES.items():
        present = [
            path
            for table in stage.tables
            for path in run.lake.list(run.folder(table))
            if _is_checked(path)
        ]
        if name not in manifests:
            # Format 1 wrote in place, so there these are the files of a stage that was cut short.
            # An erasure takes a report's manifest before its files.
            is_excused = run.lake.format() == 1 or (name == "report" and outputs.erased().erasures)
            yield from [f"missing: {outputs.path(name)}"] if present and not is_excused else []
            continue
        # After a kill in the middle of a commit, some files still wait to replace those of the version before.
        waiting = [
            file for file in manifests[name].files if outputs.holds(outputs.staged(file.path), file)
        ]
        earlier = [file for one in outputs.history(name) for file in one.files] if waiting else []
        named = {file.path for file in [*manifests[name].files, *earlier]}
        yield from (
            f"extra: {path}" for path in present if path not in named and path.endswith(".parquet")
        )
        for file in manifests[name].files:
            versions = [
                file,
                *(old for old in earlier if old.path == file.path and file in waiting),
            ]
            if run.lake.find(file.path) is None:
                yield from [] if file in waiting else [f"missing: {file.path}"]
            elif not any(outputs.holds(one.path, one) or is_widened(run, one) for one in versions):
                yield f"edited: {file.path}"


def _records(run: Run) -> Iterator[str]:
    """Each stage rewrites them as it ends, so only those of a run that reached its last cannot be lagging."""
    if run.lake.format() != 1 and valid_manifest(run, "report"):
        for table, rows in RECORDS.items():
            data, same = run.lake.find(path := RECORD_PATHS[table].format(run.id)), False
            with suppress(pl.exceptions.PolarsError):
                same = data and _same(rows(run), from_parquet(data, table))
            yield from [] if same else [f"{'edited' if data else 'missing'}: {path}"]


def _labels(run: Run, review: Manifest | None) -> Iterator[str]:
    present = [path for table in APPENDED for path in files_of(run, table)]
    yield from (
        f"missing: {path}"
        for path in (review.settings["labels"] if review else ())
        if path not in present
    )
    for path in present:
        try:
            read_file(run, path)
        except Invalid:
            yield f"edited: {path}"


def _stray_files(lake: Lake) -> Iterator[str]:
    """A file in a table, but in no run's partition, would still be read by anyone who scans the table."""
    found = [path for table in PARTITIONED for path in lake.list(table, ".parquet")]
    runs = {f"run={run_id}" for run_id in lake.folders("runs")}
    yield from (
        f"extra: {path}" for path in found if path.split("/")[1] not in runs and lake.find(path)
    )
    yield from (
        f"extra: {path}"
        for path in lake.list("calls", ".parquet")
        if not path.startswith("calls/series=")
    )


def _chain(run: Run, manifests: dict[str, Manifest]) -> Iterator[str]:
    for manifest in manifests.values():
        for stage, expected in manifest.inputs.items():
            if not any(earlier.digest == expected for earlier in run.outputs.history(stage)):
                yield f"edited: {run.outputs.path(stage)} is not what the {manifest.stage} stage read"


def _cache_files(cache: ReplyCache) -> Iterator[str]:
    yield from (f"extra: {path}" for path in cache.foreign())
    for path in cache.files():
        try:
            if not all(Call(*row).is_intact for row in cache.read_file(path).iter_rows()):
                yield f"edited: {path}"
        except Invalid:
            yield f"edited: {path}"
        except FileNotFoundError:  # compacted meanwhile, by a run in progress
            continue


def _is_checked(path: str) -> bool:
    """Return whether a file must be accounted for: it is ours, or a query of its table would take it for ours."""
    return is_our_file(path) or (path.endswith(".parquet") and not path.startswith("reports/"))


def _pins(run: Run) -> Iterator[str]:
    on_record = set(erasures(run.lake).select("erasure_id", "item_id").rows())
    for file in pin_files(run):
        assert file.span and file.model
        pinned = dict(run.outputs.read(file, ["reply_id", "reply_sha256"]).drop_nulls().rows())
        for cache in run.caches(file.model):
            for path in cache.files(file.span):
                with suppress(FileNotFoundError):  # compacted meanwhile
                    stored = cache.read_file(path, ["reply_id", "sha256", "erasure_id", "item_id"])
                    used = stored.filter(pl.col("reply_id").is_in(list(pinned)))
                    is_changed = any(
                        pinned[reply_id] != found
                        for reply_id, found in used["reply_id", "sha256"].rows()
                    )
                    blanked = used.drop_nulls("erasure_id")["erasure_id", "item_id"].rows()
                    if is_changed or not on_record.issuperset(blanked):
                        yield f"edited: {path}"
    yield from (f"missing: {lost}" for lost in lost_replies(run))


def _recompute(run: Run, found: Verification) -> None:
    parsed = valid_manifest(run, "parse")
    metrics = valid_manifest(run, "aggregate")
    has_metrics = any(
        map(_is_checked, run.lake.list(run.folder("metrics")))
    ) or run.outputs.manifest("aggregate")
    if has_metrics and metrics is None:
        found.not_confirmed(
            f"the run has no up-to-date metrics, and those that it has cannot be recomputed. {RESCORE}"
        )
        return
    if parsed is None:
        if run.outputs.manifest("parse"):
            found.not_confirmed(
                f"its readings are out of date, and cannot be recomputed. {RESCORE}"
            )
        found.notes.append("The run has no metrics yet, so none were recomputed.")
        return

    unreadable = _kept_by_an_earlier_erasure(run)
    for stage, file, afresh in _afresh(run, parsed, metrics):
        is_older = STAGES[stage].staleness(run) == "code"
        stored = pl.read_parquet(run.outputs.content(file))
        if unreadable:
            stored = _without(stored, unreadable)
            afresh = _without(afresh, unreadable)
        if _follows(stored, afresh, is_older):
            continue
        if unfinished(run.lake):
            found.not_confirmed(f"{file.path} may be waiting for an erasure to finish.")
        elif is_older:
            found.not_confirmed(
                f"{file.path} could not be recomputed. Its manifest says that another version of the {stage} logic "
                f"wrote it, and today's gives a different result; an edit would look the same. {RESCORE}"
            )
        else:
            found.damage.append(f"edited: {file.path} does not follow from the stored replies")
    if not found.ok:
        return

    readings = sum(
        _without(run.outputs.read(file, ["item_id"]), unreadable).height for file in parsed.files
    )
    found.is_recomputed = metrics is not None
    count = metrics.files[0].rows if metrics else 0
    found.notes.append(f"{readings:,} readings and {count:,} metrics follow from the raw replies.")
    if unreadable:
        found.notes.append(
            f"An earlier release erased {len(unreadable):,} items ({', '.join(unreadable[:5])}) and kept their "
            f"readings. Those, and any slice whose name it erased, were taken as they are stored. {RESCORE}"
        )


def _kept_by_an_earlier_erasure(run: Run) -> list[str]:
    """Return the items whose stored readings have outlived their replies, as an earlier release left them."""
    listed = run.outputs.erased().items
    if not listed or STAGES["parse"].staleness(run) != "code":
        return []
    kept: set[str] = set()
    for file in pin_files(run):
        assert file.span
        prompts = run.outputs.read(
            run.manifest("materialize").file(file.span), ["prompt_id", "item_id"]
        )
        blanked = pinned_calls(run, file, ["erasure_id"]).drop_nulls("erasure_id")
        kept.update(prompts.join(blanked, on="prompt_id", how="semi")["item_id"])
    return sorted(kept.intersection(listed))


def _without(rows: pl.DataFrame, items: list[str]) -> pl.DataFrame:
    """Return readings less these items' rows, or metrics less the slices whose names were erased with them."""
    if "slice" in rows.columns:
        return rows.filter(~pl.col("slice").str.contains_any([ERASED, quote_plus(ERASED)]))
    return rows.filter(~pl.col("item_id").is_in(items)).sort("item_id", maintain_order=True)


def _erasures(run: Run) -> Iterator[str]:
    erased = run.outputs.erased()
    if erased.erasures:
        yield f"Before the erasure {', '.join(erased.erasures)}, its digest was {erased.digest_before}."
    for erasure_id in unfinished(run.lake):
        yield f"The erasure {erasure_id} has not finished. Run its `lake erase` command again."


def _afresh(
    run: Run, parsed: Manifest, metrics: Manifest | None
) -> Iterator[tuple[str, File, pl.DataFrame]]:
    review = valid_manifest(run, "review")
    for file in parsed.files:
        assert file.model and file.span
        yield "parse", file, Replies.of(run, file.model, file.span).read()
        if review:
            pins = review.file(file.span, file.model, "reader_pins") if run.sweep.reader else None
            for table, rows in review_shard(run, file, pins).items():
                yield "review", review.file(file.span, file.model, table), rows
    if metrics:
        yield "aggregate", metrics.files[0], compute_metrics(Readings.of(run))[0]


def _follows(stored: pl.DataFrame, afresh: pl.DataFrame, is_older: bool) -> bool:
    """Return whether stored rows are those that were worked out afresh.

    An older version may have had fewer columns and fewer metrics, and may have explained a reading in other words.
    """
    if not is_older:
        return _same(afresh, stored)
    if "metric" in stored.columns:
        afresh = afresh.join(stored, on=["benchmark", "metric"], how="semi", maintain_order="left")
        # The first release let this interval run past the most that is possible.
        is_spread = pl.col("metric") == "calibration_spread"
        stored = stored.with_columns(
            high=pl.when(is_spread).then(pl.col("high").clip(upper_bound=1)).otherwise("high")
        )
    columns = [
        name for name in stored.columns if name in afresh.columns and name not in EXPLANATIONS
    ]
    return _same(afresh.select(columns), stored.select(columns))


def _same(afresh: pl.DataFrame, stored: pl.DataFrame) -> bool:
    try:
        assert_frame_equal(afresh, stored, rel_tol=1e-9, abs_tol=1e-9)
    except AssertionError:
        return False
    return True
