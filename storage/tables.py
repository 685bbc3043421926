"""Reads a run's tables, checking every file against its hash."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import get_args

import polars as pl

from ..schemas import ERASED, MISSING, BadInput, Invalid, PinStatus, Status, unknown
from ..schemas.tables import FRAMES, TABLES
from .cache import ReplyCache, Span
from .catalog import Catalog
from .erasures import erasures
from .labels import APPENDED, labels_of
from .lake import Lake, from_parquet
from .manifest import File, Manifest
from .runs import RECORD_PATHS, REVIEW_TABLES, STAGE_OF, Run

TEXT = pl.col("message").str.json_decode(pl.Struct({"content": pl.String})).struct.field("content")
"""The text of a call's reply."""
TOOL_CALLS = pl.col("extra").str.json_path_match("$.tool_calls")
"""Its tool calls, as JSON."""
# Each table's statuses, and those that `missing` stands for.
STATUSES = {
    "parsed": (get_args(Status), MISSING),
    "conversations": (get_args(Status), MISSING),
    "pins": (
        get_args(PinStatus),
        [status for status in get_args(PinStatus) if status != "replied"],
    ),
}


def read_table(
    table: str = "metrics", run: str | None = None, lake: str | Path | None = None
) -> pl.DataFrame:
    """One table of a run, named by its id, its sweep or its epoch. The default is the latest in the default lake."""
    return pl.concat(pieces(Catalog.of(Lake.open(lake)).named(run), table))


def pieces(run: Run, table: str, model: str | None = None) -> Iterator[pl.DataFrame]:
    """A table, file by file; with `model`, only that participant's part.

    A run's `calls` are those that it used; before it has pinned any, those that it paid for.
    """
    if table not in TABLES:
        raise BadInput(unknown("table", table, list(TABLES)))
    if table in RECORD_PATHS:
        if (data := run.lake.find(RECORD_PATHS[table].format(run.id))) is None:
            raise BadInput(
                f"Run {run.id} has no stored {table} table yet. `unswayed.api` works it out."
            )
        yield from_parquet(data, table)
    elif table == "erasures":
        yield erasures(run.lake)
    elif table in APPENDED:
        yield labels_of(run, table)
    elif table in REVIEW_TABLES:
        files = review.files if (review := review_of(run)) else []
        yield from (
            FRAMES[table].to_frame(),
            *(run.outputs.read(file) for file in files if file.table == table),
        )
    elif table != "calls":
        files = [
            file
            for file in run.manifest(STAGE_OF[table]).files
            if model is None or file.model in (None, model)
        ]
        yield from map(
            partial(reviewed, run, review_of(run)) if table == "parsed" else run.outputs.read, files
        )
    else:
        check_replies(run)
        caches = [ReplyCache(run.lake, run.record.series[model])] if model else run.caches()
        yield from (
            pl.concat(used_calls(run, cache, span, model) for cache in caches)
            for span in run.spans()
        )


def review_of(run: Run) -> Manifest | None:
    """The review stage's manifest, if it is of the run's present `parsed`."""
    review, parse = run.outputs.manifest("review"), run.outputs.manifest("parse")
    return review if review and parse and review.inputs["parse"] == parse.digest else None


def reviewed(run: Run, review: Manifest | None, parsed: File) -> pl.DataFrame:
    """A file of `parsed`, with the readings that the reader or a label replaced."""
    rows = run.outputs.read(parsed)
    if review is None or parsed.span is None:
        return rows
    replaced = run.outputs.read(review.file(parsed.span, parsed.model, "reviewed"))
    return rows.update(replaced, on="prompt_id", include_nulls=True)


def pin_files(run: Run) -> list[File]:
    manifests = filter(None, [run.outputs.manifest("call"), review_of(run)])
    return [
        file for manifest in manifests for file in manifest.files if file.table.endswith("pins")
    ]


def lost_replies(run: Run) -> Iterator[str]:
    """Where replies that the run used are gone from the cache."""
    present = {path for cache in run.caches() for path in cache.files()}
    for manifest in filter(None, [run.outputs.manifest("call"), review_of(run)]):
        gone = [path for path in manifest.cache_files if path not in present]
        for file in (file for file in manifest.files if file.table.endswith("pins")):
            assert file.span and file.model
            if manifest.cache_files and not gone:
                break
            caches = run.caches(file.model)
            stored = pl.concat(cache.read(file.span, ["reply_id"]) for cache in caches)
            if (
                lost := run.outputs.read(file, ["reply_id"])
                .drop_nulls()
                .join(stored, on="reply_id", how="anti")
                .height
            ):
                folders = [f"calls/series={cache.series}" for cache in caches]
                held = [
                    one
                    for one in gone
                    if Span.of(one).overlaps(file.span) and one.rpartition("/")[0] in folders
                ]
                yield f"{', '.join(held or folders)} ({lost:,} replies of {file.model})"


def check_replies(run: Run) -> None:
    if lost := list(lost_replies(run)):
        remedy = "Restore them; or run the sweep with --from call, which buys them again."
        raise Invalid(
            "\n".join(
                [
                    f"Replies that run {run.id} used are gone from {run.lake.location}:",
                    *lost,
                    remedy,
                ]
            )
        )


def used_calls(run: Run, cache: ReplyCache, span: Span, model: str | None = None) -> pl.DataFrame:
    if not (files := [file for file in pin_files(run) if file.span == span]):
        return cache.read(span).filter(run_id=run.id)
    # Entries can share a series, and a participant in another role has no pins of its own.
    files = [file for file in files if file.model == model] or files
    used = pl.concat(run.outputs.read(file, ["reply_id"]) for file in files)
    return cache.read(span).join(used, on="reply_id", how="semi", maintain_order="left")


def pinned_calls(run: Run, file: File, columns: Sequence[str]) -> pl.DataFrame:
    """Return one model's pins for a shard, each with some columns of the call that it names.

    A pin whose call has been erased since is `skipped`, so that no stage takes the blank for a reply.
    """
    assert file.model and file.span
    pins, model, span = run.outputs.read(file), file.model, file.span
    wanted = list(dict.fromkeys(["reply_id", "sha256", "erasure_id", *columns]))
    calls = pl.concat(cache.read(span, wanted) for cache in run.caches(model))
    found = pins.join(calls, on="reply_id", how="left", suffix="_of_call", maintain_order="left")
    if lost := found.filter(pl.col("reply_sha256").ne_missing(pl.col("sha256"))).height:
        raise Invalid(
            f"{model}: {lost:,} replies that run {run.id} used are gone from, or changed in, "
            f"{run.lake.url('calls')}. Restore its files; or run with --from call, which buys them again."
        )
    is_erased = pl.col("erasure_id").is_not_null()
    found = found.with_columns(
        status=pl.when(is_erased).then(pl.lit("skipped")).otherwise("status"),
        detail=pl.when(is_erased).then(pl.lit(ERASED)).otherwise("detail"),
    )
    return found if "erasure_id" in columns else found.drop("erasure_id")


def matching(rows: pl.DataFrame, table: str, where: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Return the rows that have, in each of these columns, any of its values."""
    for column, values in where.items():
        if column not in rows.columns:
            raise BadInput(f"The {table} table has no {column} to filter by.")
        wanted = list(values)
        if column == "status" and "missing" in values and table in STATUSES:
            wanted += STATUSES[table][1]
        if column == "slice":
            wanted = [
                name
                for name in rows[column].unique()
                if any(fnmatchcase(name, value) for value in values)
            ]
        rows = rows.filter(pl.col(column).is_in(wanted))
    return rows
