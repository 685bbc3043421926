"""Copies one run into a lake of its own."""

from pathlib import Path

from ..runs.writing import writing
from ..schemas import BadInput, Invalid
from ..storage import Lake, ReplyCache, Run
from ..storage.migrations.format2 import widen_run
from ..storage.removal import files_of_run
from ..storage.runs import record_path
from ..storage.tables import used_calls
from .verifying import verify


def export(run: Run, target: str | Path) -> str:
    """Copy a run, with only the replies that it used, into a new lake.

    Returns the run's digest, which `verify` prints for the copy too.
    """
    run.manifest("call")  # raises if the run has pinned no replies yet
    verification = verify(run)
    if verification.damage:
        problem = f"Run {run.id} does not verify, so it was not exported."
        raise Invalid("\n".join([problem, *verification.damage]))
    lake = Lake.at(target)
    if not lake.is_empty():
        raise BadInput(f"{lake.location} is not empty. Export into a new folder.")
    lake = Lake.open(target, create=True)

    _copy_replies(run, lake)
    _copy_files(run, lake)
    copy = Run(lake, run.record)
    with writing(copy):
        widen_run(copy)  # the new lake has today's format, and the run's own may be older
    return verification.digest


def _copy_replies(run: Run, target: Lake) -> None:
    """Write the replies that a run used to another lake's cache, a file for each shard."""
    for span in run.spans():
        for cache in run.caches():
            calls = used_calls(run, cache, span)
            if calls.height:
                ReplyCache(target, cache.series).write(span, run.id, calls)


def _copy_files(run: Run, target: Lake) -> None:
    """Copy a run's own files, and the record of erasures that accounts for its blank calls."""
    erasures = [path for path in run.lake.list("erasures", ".parquet") if run.lake.is_ours(path)]
    paths = [*files_of_run(run.lake, run.id), *erasures]
    # The run's record comes last, so that an interrupted export is not taken for a whole one.
    paths.sort(key=lambda path: path == record_path(run.id))
    for path in paths:
        target.put(path, run.lake.find(path) or b"")
