"""A lake of many nightly runs. A few are real, and the rest are copies under their own epochs."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from unswayed.runs.choosing import choose_sweep
from unswayed.runs.identity import identify_run
from unswayed.runs.stages import STAGES
from unswayed.runs.writing import write_records
from unswayed.schemas.tables import FRAMES
from unswayed.storage import Call, Catalog, Lake, Output, Span, digest, sha256

FIRST = datetime(2025, 1, 1, 3, tzinfo=UTC)


def epoch(night):
    return f"{FIRST + timedelta(days=night):%Y-%m-%dT%H:%M:%SZ}"


def fabricate(project, nights, habits=None, report=False, lake=None):
    """Fill a lake with so many nights of the project's sweep.

    `habits` has the model's habit from each night on. Those nights are real. So are the first and,
    for its gate, the second. Every other night is a copy of the last real one.
    """
    habits = habits or {}
    lake = Lake.open(lake or project.lake, create=True)
    for night in range(nights):
        if night < 2 or night in habits:
            project.provider.habit = habits.get(night, project.provider.habit)
            real = _run_night(project, lake, night, report)
        else:
            run = identify_run(choose_sweep("sweep.yaml"), lake, epoch(night))
            _copy(real, _dated(run, night))


def _run_night(project, lake, night, report):
    """Really run the sweep, and date the run to its night."""
    options = ["--epoch", epoch(night), "--lake", lake.location]
    if not report:
        options += ["--until", "aggregate"]
    run_id = project.cli("run", "sweep.yaml", "--json", *options).json["run_id"]
    run = Catalog.of(lake).named(run_id)
    _dated(run, night)
    return run


def _dated(run, night):
    """Store a run as if it had been made on its night, and return it so."""
    when = FIRST + timedelta(days=night)
    dates = {"created_at": when, "started_at": when}
    run = replace(run, record=run.record.model_copy(update=dates))
    run.save()
    write_records(run)
    return run


def _copy(real, run):
    """Give a new run the replies and the stages' outputs of a real one."""
    new_ids = {real.id: run.id} | _copy_calls(real, run)
    [cache] = run.caches()
    for manifest in real.outputs.manifests():
        fields = {name: getattr(manifest, name) for name in Output.model_fields}
        fields["files"] = [_copy_file(file, real, run, new_ids) for file in manifest.files]
        if manifest.cache_files:
            fields["cache_files"] = cache.files()
        STAGES[manifest.stage].perform(run, lambda fields=fields: Output(**fields))
    write_records(run)


def _copy_calls(real, run):
    """Copy a run's calls into another's epoch. Return the new id or hash for each old one."""
    [source] = real.caches()
    [target] = run.caches()
    new_ids = {}
    for path in source.files():
        rows = []
        for row in source.read_file(path).rows():
            old = Call(*row)
            request = json.loads(old.request) | {"epoch": run.record.epoch}
            request = json.dumps(request, sort_keys=True, separators=(",", ":"))
            key = sha256(request.encode())
            call = replace(
                old, reply_id=digest(key)[:32], call_key=key, request=request, run_id=run.id
            )
            call.sha256 = call.digest()
            new_ids[old.reply_id] = call.reply_id
            new_ids[old.sha256] = call.sha256
            rows.append(call.row())
        target.write(Span.of(path), run.id, pl.DataFrame(rows, FRAMES["calls"]))
    return new_ids


def _copy_file(file, real, run, new_ids):
    """Write one of a real run's files for another run, under that run's ids."""
    if file.table in FRAMES and file.path.endswith(".parquet"):
        id_columns = pl.col("^(run_id|reply_id|reply_sha256)$")
        rows = real.outputs.read(file).with_columns(id_columns.replace(new_ids))
        return run.write(file.table, rows, file.span, file.model)
    data = real.outputs.content(file).replace(real.id.encode(), run.id.encode())
    return run.outputs.write(file.path.replace(real.id, run.id), data)
