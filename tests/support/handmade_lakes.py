"""Runs and replies that are put into a lake by hand, with no model and no pipeline."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import polars as pl
from empty_runs import SPAN, perform

from unswayed.runs.identity import identify_run
from unswayed.runs.stages import STAGES
from unswayed.schemas.sweep_file import sweep_from
from unswayed.schemas.tables import FRAMES
from unswayed.storage import Call, Output, digest

RELEASED = Path(__file__).parents[1] / "lakes"


def unpack(name, folder):
    """Unpack a lake that a release wrote, and return its folder."""
    with ZipFile(RELEASED / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / "lake"


def add_run(lake, days_old, *, sweep="test", epoch=None, pins=(), is_finished=True):
    """Store a run that has pinned these reply ids. Its other tables are only stand-ins."""
    claims = lake.folder.parent / "claims.csv"
    claims.write_text("claim,label\nFact #0 holds.,true\nFact #1 holds.,false\n")
    benchmark = {"protocol": "assertbench", "dataset": str(claims)}
    settings = {"name": sweep, "models": ["openai/m"], "benchmarks": [benchmark]}
    run = identify_run(sweep_from(settings), lake, epoch or f"day-{days_old}")
    created_at = datetime.now(UTC) - timedelta(days=days_old)
    run = replace(run, record=run.record.model_copy(update={"created_at": created_at}))
    run.save()

    perform(run, "ingest", "materialize")
    rows = pl.DataFrame([{"reply_id": reply_id} for reply_id in pins], FRAMES["pins"])
    file = run.write("pins", rows, SPAN, "openai/m")
    STAGES["call"].perform(run, lambda: Output(files=[file]))
    if is_finished:
        perform(run, "parse", "aggregate")
    return run


def new_call(reply_id, *, run_id, item_id="1" * 16, question="Why?", reply="So.", minute=0):
    """Return an intact call that cost 25 cents, made so many minutes into a day."""
    call = Call(
        reply_id=reply_id,
        call_key=digest(reply_id),
        item_id=item_id,
        run_id=run_id,
        model="m",
        request=json.dumps({"messages": [{"role": "user", "content": question}]}),
        sent_params="{}",
        message=json.dumps({"role": "assistant", "content": reply}),
        finish_reason="stop",
        native_finish_reason=None,
        served_model="m",
        input_tokens=1,
        cached_tokens=0,
        output_tokens=1,
        cost_usd=0.25,
        mode="live",
        seconds=1.0,
        created_at=datetime(2026, 1, 1, 0, minute, tzinfo=UTC),
    )
    return replace(call, sha256=call.digest())


def store_calls(cache, *calls):
    """Write calls to a cache as one Parquet file, and return its path."""
    rows = pl.DataFrame([call.row() for call in calls], FRAMES["calls"])
    return cache.write(SPAN, calls[0].run_id, rows)
