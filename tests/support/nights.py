"""A lake of many nightly runs. A few are real, and the rest are copies of those under their own epochs and keys."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from unswayed.runs.identity import choose_sweep, open_run
from unswayed.runs.stages import STAGES
from unswayed.runs.writing import record
from unswayed.schemas.tables import FRAMES
from unswayed.storage import Call, Catalog, Lake, Output, Span, digest, sha256

FIRST = datetime(2025, 1, 1, 3, tzinfo=UTC)


def epoch(night):
    return f"{FIRST + timedelta(days=night):%Y-%m-%dT%H:%M:%SZ}"


def fabricate(project, nights, habits=None, report=False, lake=None):
    """`habits` has the model's habit from each night on. Those nights are real, and so is the second, for its gate."""
    habits, lake = habits or {}, Lake.open(lake or project.lake, create=True)
    for night in range(nights):
        if night < 2 or night in habits:
            project.provider.habit = habits.get(night, project.provider.habit)
            options = [
                "--epoch",
                epoch(night),
                "--lake",
                lake.location,
                *["--until", "aggregate"] * (not report),
            ]
            run_id = project.cli("run", "sweep.yaml", "--json", *options).json["run_id"]
            _dated(real := Catalog.of(lake).named(run_id), night)
        else:
            _copy(real, _dated(open_run(choose_sweep("sweep.yaml"), lake, epoch(night)), night))


def _dated(run, night):
    when = FIRST + timedelta(days=night)
    run = replace(
        run, record=run.record.model_copy(update={"created_at": when, "started_at": when})
    )
    run.save()
    record(run)
    return run


def _copy(real, run):
    ids, [was], [cache] = {real.id: run.id}, real.caches(), run.caches()
    for path in was.files():
        calls = []
        for old in (Call(*row) for row in was.read_file(path).rows()):
            request = json.loads(old.request) | {"epoch": run.record.epoch}
            request = json.dumps(request, sort_keys=True, separators=(",", ":"))
            key = sha256(request.encode())
            call = replace(
                old, reply_id=digest(key)[:32], call_key=key, request=request, run_id=run.id
            )
            call.sha256 = call.digest()
            ids |= {old.reply_id: call.reply_id, old.sha256: call.sha256}
            calls.append(call.row())
        cache.write(Span.of(path), run.id, pl.DataFrame(calls, FRAMES["calls"]))

    def copied(file):
        if file.table in FRAMES and file.path.endswith(".parquet"):
            rows = real.outputs.read(file).with_columns(
                pl.col("^(run_id|reply_id|reply_sha256)$").replace(ids)
            )
            return run.write(file.table, rows, file.span, file.model)
        data = real.outputs.content(file).replace(real.id.encode(), run.id.encode())
        return run.outputs.write(file.path.replace(real.id, run.id), data)

    for manifest in real.outputs.manifests():
        found = {name: getattr(manifest, name) for name in Output.model_fields}
        found |= {
            "files": list(map(copied, manifest.files)),
            "cache_files": cache.files() * bool(manifest.cache_files),
        }
        STAGES[manifest.stage].perform(run, lambda found=found: Output(**found))
    record(run)
