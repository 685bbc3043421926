"""Lists a run's files, and removes a run.

One write, over its record, ends a run. Whatever a kill leaves after that write is recognised by it,
and is cleared later.
"""

import polars as pl

from ..schemas.stages import REVIEW_TABLES, STAGE_OF
from ..schemas.tables import FRAMES
from .catalog import stored_row
from .labels import LABEL_TABLES
from .lake import Lake, to_parquet
from .layout import is_our_file
from .runs import PRUNED, PRUNED_WITH_METRICS, RECORD_PATHS, record_path

PRUNING = "pruning"
"""The lock that a prune holds, and that a run passes through before it reads the cache."""
PARTITIONED = (*STAGE_OF, *REVIEW_TABLES, *LABEL_TABLES, "usage", "reports")
"""The top folders that have a `run=ID` folder for each run."""


def files_of_run(lake: Lake, run_id: str) -> dict[str, int]:
    """Return our files of a run, with their sizes. Anything else in its folders is a user's."""
    sizes = {}
    for folder in _folders_of(run_id):
        for path, entry in lake.entries(folder).items():
            if is_our_file(path):
                sizes[path] = entry["size"]
    return dict(sorted(sizes.items()))


def files_to_remove(lake: Lake, run_id: str, *, keeps_metrics: bool) -> dict[str, int]:
    """Return the files that removing a run would delete, with their sizes."""
    sizes = files_of_run(lake, run_id)
    if not keeps_metrics:
        return sizes
    kept = ("metrics/", "usage/", RECORD_PATHS["runs"].format(run_id), record_path(run_id))
    return {path: size for path, size in sizes.items() if not path.startswith(kept)}


def has_kept_metrics(lake: Lake, run_id: str) -> bool:
    """Return whether a run was pruned with its metrics kept."""
    return lake.find(record_path(run_id)) == PRUNED_WITH_METRICS


def remove_run(lake: Lake, run_id: str, *, keeps_metrics: bool = False) -> None:
    """Remove a run's files. Its replies stay in the cache. The caller holds the run's lock."""
    record = record_path(run_id)
    if keeps_metrics:
        lake.put(record, PRUNED_WITH_METRICS)
        _set_status_to_pruned(lake, run_id)
    else:
        lake.put(record, PRUNED)

    # The manifests go first, so that running its sweep again cannot take a part of the run for the
    # whole. The record goes last, since it shows that the removal is unfinished.
    paths = files_to_remove(lake, run_id, keeps_metrics=keeps_metrics)
    manifests = [path for path in paths if path.startswith(f"runs/{run_id}/manifests/")]
    others = [path for path in paths if path not in manifests and path != record]
    for path in manifests + others:
        lake.delete(path)
    if record in paths:
        lake.delete(record)
    for folder in _folders_of(run_id):
        lake.delete_empty_folders(folder)


def forget_pruned(lake: Lake, run_id: str) -> None:
    """Remove whatever a prune left of a run, before a run with the same id begins anew."""
    if lake.find(record_path(run_id)) in (PRUNED, PRUNED_WITH_METRICS):
        remove_run(lake, run_id)


def _folders_of(run_id: str) -> list[str]:
    """Return every folder that can hold a run's files."""
    partitions = [f"{table}/run={run_id}" for table in PARTITIONED]
    return [f"runs/{run_id}", f"superseded/{run_id}", *partitions]


def _set_status_to_pruned(lake: Lake, run_id: str) -> None:
    """Rewrite the run's row of the `runs` table, if it has one."""
    row = stored_row(lake, run_id)
    if row:
        rows = pl.DataFrame([row | {"status": "pruned"}], FRAMES["runs"])
        lake.put(RECORD_PATHS["runs"].format(run_id), to_parquet(rows, "runs"))
