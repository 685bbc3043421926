"""Locks a run while it is changed, migrates the lake, and writes the tables `runs` and `usage`."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl

from ..schemas import Invalid, total_usd
from ..schemas.tables import FRAMES
from ..storage import FORMAT, RECORD_PATHS, Catalog, Lake, Run, locked, to_parquet
from ..storage.migrations.format2 import widen_caches, widen_run
from .status import status_of
from .usage import usage_of

log = logging.getLogger(__name__)


@contextmanager
def writing(run: Run, *, wait: bool = True) -> Iterator[None]:
    """Hold the run's lock for the block, and afterwards rewrite its rows of `runs` and `usage`.

    This migrates the lake, takes the run's lock and finishes any commit that a kill cut short.
    It raises Busy if another process holds the lock, and it is not to `wait`.
    """
    migrate(run.lake)
    with locked(run.lake, run.id, wait=wait):
        run.outputs.recover()
        yield
        # The records describe what is stored. The block may have saved other settings, or none.
        stored = Run.load(run.lake, run.id)
        if stored:
            write_records(stored)


def migrate(lake: Lake) -> None:
    """Bring a lake to today's format. Every step can be repeated, and the format is raised last."""
    if lake.format() == FORMAT:
        return
    with locked(lake, "migration"):
        if lake.format() == FORMAT:  # whoever held the lock has done it
            return
        log.info("Bringing the lake to format %s. Earlier releases will no longer open it.", FORMAT)
        for run in Catalog.of(lake).runs:
            # One damaged run must not hold up the others.
            with locked(lake, run.id), suppress(Invalid):
                widen_run(run)
                write_records(run)
        widen_caches(lake)
        lake.write_format()


def write_records(run: Run) -> None:
    """Write the run's rows of `runs` and `usage`, which follow from its manifests."""
    run = run.snapshot()
    for table, make_rows in RECORDS.items():
        run.lake.put(RECORD_PATHS[table].format(run.id), to_parquet(make_rows(run), table))


def runs_row(run: Run) -> pl.DataFrame:
    """Return the run's one row of the `runs` table."""
    run = run.snapshot()
    usages = usage_of(run).values()
    row = {
        "run_id": run.id,
        "name": run.sweep.name,
        "epoch": run.record.epoch,
        "created_at": run.record.created_at,
        "status": status_of(run),
        "replies": sum(usage.replies for usage in usages) if usages else None,
        "cost_usd": total_usd(usage.paid_usd for usage in usages) if usages else None,
    }
    return pl.DataFrame([row], FRAMES["runs"])


def usage_rows(run: Run) -> pl.DataFrame:
    """Return the run's rows of the `usage` table, one for each participant."""
    roles = {entry.name: role for role, entry in run.sweep.roles.items()}
    rows = []
    for name, usage in usage_of(run).items():
        row = {
            "run_id": run.id,
            "model": name,
            "role": roles.get(name, "model"),
            "series": run.record.series[name],
            "replies": usage.replies,
            "failed": usage.failed,
            "worth_usd": usage.worth_usd,
            "paid_usd": usage.paid_usd,
            "served_models": json.dumps(usage.served_models, sort_keys=True),
        }
        rows.append(row)
    return pl.DataFrame(rows, FRAMES["usage"])


RECORDS = {"runs": runs_row, "usage": usage_rows}
"""For each table that follows from the manifests, the function that makes a run's rows."""
