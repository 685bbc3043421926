"""Which files are a run's, and how it is removed.

One write, over its record, ends a run. What a kill leaves after that is known by that write, and is cleared later.
"""

import polars as pl

from ..schemas.tables import FRAMES
from .catalog import stored_row
from .labels import APPENDED
from .lake import Lake, to_parquet
from .layout import is_our_file
from .runs import PRUNED, RECORD_PATHS, REVIEW_TABLES, STAGE_OF, record_path

PRUNING = "pruning"
"""The lock that a prune holds, and that a run passes through before it reads the cache."""
PARTITIONED = (*STAGE_OF, *REVIEW_TABLES, *APPENDED, "usage", "reports")


def _folders(run_id: str) -> list[str]:
    return [
        f"runs/{run_id}",
        f"superseded/{run_id}",
        *(f"{table}/run={run_id}" for table in PARTITIONED),
    ]


def files_of_run(lake: Lake, run_id: str) -> dict[str, int]:
    """Return our files of a run, with their sizes. Anything else in its folders is a user's."""
    found = (entry for folder in _folders(run_id) for entry in lake.entries(folder).values())
    return dict(
        sorted((entry["path"], entry["size"]) for entry in found if is_our_file(entry["path"]))
    )


def doomed_files(lake: Lake, run_id: str, *, keeps_metrics: bool) -> dict[str, int]:
    kept = (
        "metrics/",
        "usage/",
        RECORD_PATHS["runs"].format(run_id),
        record_path(run_id),
    ) * keeps_metrics
    return {
        path: size for path, size in files_of_run(lake, run_id).items() if not path.startswith(kept)
    }


def kept_metrics(lake: Lake, run_id: str) -> bool:
    return lake.find(record_path(run_id)) == PRUNED[True]


def remove(lake: Lake, run_id: str, *, keeps_metrics: bool = False) -> None:
    """Its replies stay in the cache. The caller holds its lock."""
    lake.put(record := record_path(run_id), PRUNED[keeps_metrics])
    if keeps_metrics and (row := stored_row(lake, run_id)):
        rows = pl.DataFrame([row | {"status": "pruned"}], FRAMES["runs"])
        lake.put(RECORD_PATHS["runs"].format(run_id), to_parquet(rows, "runs"))
    # The manifests go first, so that running its sweep again cannot take a part of it for the whole.
    doomed = doomed_files(lake, run_id, keeps_metrics=keeps_metrics)
    for path in sorted(
        doomed, key=lambda path: (path == record, not path.startswith(f"runs/{run_id}/manifests/"))
    ):
        lake.delete(path)
    for folder in _folders(run_id):
        lake.drop_empty(folder)


def forget_pruned(lake: Lake, run_id: str) -> None:
    """Before a run of this id begins anew."""
    if lake.find(record_path(run_id)) in PRUNED.values():
        remove(lake, run_id)
