"""One run as a lake of its own."""

from pathlib import Path

from ..runs.writing import write_records
from ..schemas import BadInput, Invalid
from ..storage import Lake, ReplyCache, Run
from ..storage.migration import widen_run
from ..storage.removal import files_of_run
from ..storage.tables import used_calls
from .verifying import verify


def export(run: Run, target: str | Path) -> str:
    """Copy the run and only the replies that it used. Returns its digest, which `verify` prints for the copy too."""
    run.manifest("call")
    if (found := verify(run)).damage:
        raise Invalid(
            "\n".join([f"Run {run.id} does not verify, so it was not exported.", *found.damage])
        )
    lake = Lake.at(target)
    if not lake.is_empty():
        raise BadInput(f"{lake.location} is not empty. Export into a new folder.")
    lake = Lake.open(target, create=True)

    for span in run.spans():
        for cache in run.caches():
            if (calls := used_calls(run, cache, span)).height:
                ReplyCache(lake, cache.series).write(span, run.id, calls)
    # The run's record comes last, so that an interrupted export is not taken for a whole one.
    paths = [*files_of_run(run.lake, run.id), *run.lake.list("erasures", ".parquet")]
    for path in sorted(paths, key=lambda path: path.endswith("/run.json")):
        lake.put(path, run.lake.find(path) or b"")
    widen_run(copy := Run(lake, run.record))
    write_records(copy)
    return found.digest
