"""What was asked, of whom, and from which files."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import polars as pl

from ...protocols.base import Line
from ...protocols.registry import protocol_of
from ...runs.stages import STAGES
from ...schemas import Benchmark
from ...storage import Manifest, Run
from ...storage.tables import pieces

_FOLDERS = re.compile(r"(?:(?<![\w:/.])|(?<=transformers/)|(?<=python/))/(?:[^\s/]+/)+")


def asked(run: Run, benchmark: Benchmark) -> Iterator[Line]:
    items = pl.concat(
        rows.filter(benchmark=benchmark.name).select("answer_type") for rows in pieces(run, "items")
    )
    drawn = (
        f"at most {benchmark.sample:,} drawn with seed {run.sweep.seed}"
        if benchmark.sample
        else "the whole dataset"
    )
    times = f", each asked {benchmark.repeats:,} times" * (benchmark.repeats > 1)
    yield Line("protocol", benchmark.protocol)
    yield Line("sample", f"{items.height:,} items ({drawn}){times}")
    for source in run.record.sources[benchmark.name]:
        yield Line("data", without_folders(run, source.name), f"SHA-256 {source.sha256}")
    settings = benchmark.dataset.model_dump(mode="json", exclude_defaults=True, exclude={"source"})
    settings |= benchmark.model_dump(
        exclude_defaults=True, include={"template", "system_template", "answer_type"}
    )
    yield from (Line(name.replace("_", " "), str(value)) for name, value in settings.items())
    yield from protocol_of(benchmark).script(set(items["answer_type"].unique()))


def manifests(run: Run) -> list[Manifest]:
    return list(
        filter(
            None, (stage.valid_manifest(run) for stage in STAGES.values() if stage.name != "report")
        )
    )


def without_folders(run: Run, text: str) -> str:
    """A report gets passed around, so it names files but not the folders of the machine that made it."""
    known = [source.name for sources in run.record.sources.values() for source in sources]
    for path in map(PurePath, [*known, run.lake.location]):
        if path.is_absolute():
            text = text.replace(str(path), path.name)
    return _FOLDERS.sub("…/", text)
