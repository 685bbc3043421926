"""Reads a run's tables, checking every file against its hash."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, get_args

import polars as pl

from ..schemas import ERASED, MISSING, BadInput, Invalid, PinStatus, Status, unknown
from ..schemas.stages import REVIEW_TABLES, STAGE_OF
from ..schemas.tables import FRAMES, TABLES
from .cache import ReplyCache, Span
from .catalog import Catalog
from .erasures import read_erasures
from .labels import LABEL_TABLES, labels_of
from .lake import Lake, from_parquet
from .manifest import File, Manifest
from .runs import RECORD_PATHS, Run

REPLY_TEXT = (
    pl.col("message").str.json_decode(pl.Struct({"content": pl.String})).struct.field("content")
)
"""The text of a call's reply."""
TOOL_CALLS = pl.col("extra").str.json_path_match("$.tool_calls")
"""The tool calls of a call's reply, as JSON."""


class Statuses(NamedTuple):
    """The values of a table's `status` column."""

    possible: Sequence[str]
    missing: Sequence[str]
    """Those that a filter for the status `missing` selects."""


_READING_STATUSES = Statuses(possible=get_args(Status), missing=MISSING)
_PIN_STATUSES = Statuses(
    possible=get_args(PinStatus),
    missing=[status for status in get_args(PinStatus) if status != "replied"],
)
STATUSES = {"parsed": _READING_STATUSES, "conversations": _READING_STATUSES, "pins": _PIN_STATUSES}


def read_table(
    table: str = "metrics", run: str | None = None, lake: str | Path | None = None
) -> pl.DataFrame:
    """Return one table of a run, which is named by its id, its sweep or its epoch.

    The default is the latest run in the default lake.
    """
    stored = Catalog.of(Lake.open(lake)).named(run)
    return pl.concat(table_parts(stored, table))


def table_parts(run: Run, table: str, model: str | None = None) -> Iterator[pl.DataFrame]:
    """Yield a run's table one file at a time. With `model`, yield only that participant's part.

    A run's `calls` are those that it used; before it has pinned any, those that it paid for.
    """
    if table not in TABLES:
        raise BadInput(unknown("table", table, list(TABLES)))
    if table in RECORD_PATHS:
        yield _read_record_table(run, table)
    elif table == "erasures":
        yield read_erasures(run.lake)
    elif table in LABEL_TABLES:
        yield labels_of(run, table)
    elif table in REVIEW_TABLES:
        yield from _review_pieces(run, table)
    elif table == "calls":
        yield from _call_pieces(run, model)
    else:
        yield from _stage_pieces(run, table, model)


def _read_record_table(run: Run, table: str) -> pl.DataFrame:
    """Return a run's rows of `runs` or `usage`. Raises BadInput if they are not stored.

    A lake of format 1 does not store them.
    """
    data = run.lake.find(RECORD_PATHS[table].format(run.id))
    if data is None:
        raise BadInput(
            f"Run {run.id} has no stored {table} table yet. `unswayed.api` works it out."
        )
    return from_parquet(data, table)


def _review_pieces(run: Run, table: str) -> Iterator[pl.DataFrame]:
    """Yield the files of one of the review stage's tables. A run with no review has no rows."""
    review = review_of(run)
    yield FRAMES[table].to_frame()
    if review is None:
        return
    for file in review.files:
        if file.table == table:
            yield run.outputs.read(file)


def _call_pieces(run: Run, model: str | None) -> Iterator[pl.DataFrame]:
    """Yield a run's calls one shard at a time."""
    check_replies(run)
    caches = [ReplyCache(run.lake, run.record.series[model])] if model else run.caches()
    for span in run.spans():
        yield pl.concat(used_calls(run, cache, span, model) for cache in caches)


def _stage_pieces(run: Run, table: str, model: str | None) -> Iterator[pl.DataFrame]:
    """Yield the files of a table that every run has, such as `items` or `parsed`."""
    files = run.manifest(STAGE_OF[table]).files
    if model is not None:
        files = [file for file in files if file.model in (None, model)]
    review = review_of(run) if table == "parsed" else None
    for file in files:
        if review:
            yield reviewed_readings(run, review, file)
        else:
            yield run.outputs.read(file)


def review_of(run: Run) -> Manifest | None:
    """Return the review stage's manifest, if it is of the run's present `parsed` table."""
    review = run.outputs.manifest("review")
    parse = run.outputs.manifest("parse")
    if review and parse and review.inputs["parse"] == parse.digest:
        return review
    return None


def reviewed_readings(run: Run, review: Manifest | None, parsed: File) -> pl.DataFrame:
    """Return a file of `parsed`, with the reader's and the labels' readings put in."""
    rows = run.outputs.read(parsed)
    if review is None or parsed.span is None:
        return rows
    replacements = run.outputs.read(review.file(parsed.span, parsed.model, "reviewed"))
    return rows.update(replacements, on="prompt_id", include_nulls=True)


def pin_files(run: Run) -> list[File]:
    """Return a run's files of `pins` and `reader_pins`, which name the replies that it used."""
    files = []
    for manifest in _pinning_manifests(run):
        files += _pin_files_of(manifest)
    return files


def _pinning_manifests(run: Run) -> list[Manifest]:
    manifests = [run.outputs.manifest("call"), review_of(run)]
    return [manifest for manifest in manifests if manifest]


def _pin_files_of(manifest: Manifest) -> list[File]:
    return [file for file in manifest.files if file.table in ("pins", "reader_pins")]


def check_replies(run: Run) -> None:
    """Raise Invalid if any reply that a run used is gone from the cache."""
    losses = list(lost_replies(run))
    if losses:
        problem = f"Replies that run {run.id} used are gone from {run.lake.location}:"
        remedy = "Restore them; or run the sweep with --from call, which buys them again."
        raise Invalid("\n".join([problem, *losses, remedy]))


def lost_replies(run: Run) -> Iterator[str]:
    """Yield a line for each shard and model whose pinned replies are not all in the cache.

    The line names the cache files that held them or, failing that, their folders.
    """
    present: set[str] = set()
    for cache in run.caches():
        present.update(cache.files())

    for manifest in _pinning_manifests(run):
        gone = [path for path in manifest.cache_files if path not in present]
        if manifest.cache_files and not gone:  # so no file needs to be read
            continue
        for file in _pin_files_of(manifest):
            assert file.span and file.model
            caches = run.caches(file.model)
            stored = pl.concat(cache.read(file.span, ["reply_id"]) for cache in caches)
            pinned = run.outputs.read(file, ["reply_id"]).drop_nulls()
            lost = pinned.join(stored, on="reply_id", how="anti").height
            if lost:
                places = _likely_places(gone, caches, file.span)
                yield f"{', '.join(places)} ({lost:,} replies of {file.model})"


def _likely_places(gone: list[str], caches: list[ReplyCache], span: Span) -> list[str]:
    """Return where a shard's lost replies were: its files in `gone`, else the caches' folders."""
    folders = [f"calls/series={cache.series}" for cache in caches]
    in_folders = [path for path in gone if path.rpartition("/")[0] in folders]
    return [path for path in in_folders if Span.of(path).overlaps(span)] or folders


def used_calls(run: Run, cache: ReplyCache, span: Span, model: str | None = None) -> pl.DataFrame:
    """Return the calls in a cache that a run pinned for a shard or, with no pins, paid for."""
    files = [file for file in pin_files(run) if file.span == span]
    if not files:
        return cache.read(span).filter(run_id=run.id)
    # Two models can share a series, and a participant in another role has no pins of its own.
    files = [file for file in files if file.model == model] or files
    pinned = pl.concat(run.outputs.read(file, ["reply_id"]) for file in files)
    return cache.read(span).join(pinned, on="reply_id", how="semi", maintain_order="left")


def pinned_calls(run: Run, file: File, columns: Sequence[str]) -> pl.DataFrame:
    """Return a file's pins with these columns of their calls. Raises Invalid if a call is lost.

    The file has one model's pins for a shard. A call that was changed counts as lost.

    A pin whose call has since been erased is `skipped`, so no stage takes the blank for a reply.
    """
    assert file.model and file.span
    pins = run.outputs.read(file)
    needed = list(dict.fromkeys(["reply_id", "sha256", "erasure_id", *columns]))
    calls = pl.concat(cache.read(file.span, needed) for cache in run.caches(file.model))
    rows = pins.join(calls, on="reply_id", how="left", suffix="_of_call", maintain_order="left")
    lost = rows.filter(pl.col("reply_sha256").ne_missing(pl.col("sha256"))).height
    if lost:
        raise Invalid(
            f"{file.model}: {lost:,} replies that run {run.id} used are gone from, or changed in, "
            f"{run.lake.url('calls')}. Restore its files; or run with --from call, which buys them "
            "again."
        )

    is_erased = pl.col("erasure_id").is_not_null()
    rows = rows.with_columns(
        status=pl.when(is_erased).then(pl.lit("skipped")).otherwise("status"),
        detail=pl.when(is_erased).then(pl.lit(ERASED)).otherwise("detail"),
    )
    return rows if "erasure_id" in columns else rows.drop("erasure_id")


def filter_rows(rows: pl.DataFrame, table: str, where: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Return the rows that have, in each column of `where`, any of its values.

    The status `missing` stands for several, and a slice may be given as a glob.
    """
    for column, values in where.items():
        if column not in rows.columns:
            raise BadInput(f"The {table} table has no {column} to filter by.")
        wanted = list(values)
        if column == "status" and "missing" in values and table in STATUSES:
            wanted += STATUSES[table].missing
        if column == "slice":
            wanted = [name for name in rows[column].unique() if _matches_any(name, values)]
        rows = rows.filter(pl.col(column).is_in(wanted))
    return rows


def _matches_any(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
