"""Reading a dataset as a run does, with no lake."""

import json

from unswayed import api
from unswayed.datasets.items import read_items
from unswayed.datasets.sources import locate
from unswayed.protocols.registry import protocol_of
from unswayed.schemas import Benchmark
from unswayed.schemas.sweep_file import load_sweep


def read(folder, benchmark, kinds=("claims", "questions"), seed=0, judge=False, every_row=False):
    sources = locate(benchmark, kinds=kinds, seed=seed, downloads=folder / "downloads")
    return read_items(
        benchmark, sources, kinds=kinds, seed=seed, has_judge=judge, every_row=every_row
    )


def ingest(folder, content=None, name="data.csv", *, dataset=None, **settings):
    """`content` is text, bytes, or a list of records."""
    if isinstance(content, list):
        content, name = "".join(json.dumps(record) + "\n" for record in content), "data.jsonl"
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    how = {
        key: settings.pop(key) for key in ("kinds", "seed", "judge", "every_row") if key in settings
    }
    dataset = {"source": str(folder / name), **(dataset or {})}
    return read(folder, Benchmark(protocol="any", dataset=dataset, **settings), **how)


def guessed(folder, data):
    """Return every item of a file under the settings that `init` writes, with a judge if needed."""
    target = folder / "guessed.yaml"
    api.init(target, data)
    sweep = load_sweep(target)
    target.unlink()
    [benchmark] = sweep.benchmarks
    return read(
        folder, benchmark, protocol_of(benchmark).kinds, judge=benchmark.answer_type == "judged"
    )


def rows(ingested, *columns):
    return (
        ingested.items.sort("source_file", "source_row").select(columns or ("text", "truth")).rows()
    )
