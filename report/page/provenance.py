"""The facts on the page "What was asked": which items, from which files, in whose words."""

import re
from pathlib import PurePath

import polars as pl

from ...protocols.base import Line
from ...protocols.registry import protocol_of
from ...runs.stages import STAGES
from ...schemas import Benchmark
from ...storage import Manifest, Run
from ...storage.tables import table_parts

# The folders of an absolute path: `/home/me/` in `/home/me/faq.csv` or `python//home/me/app.py`,
# but nothing in `https://host/v1/chat` or `openai/gpt/mini`.
_FOLDERS = re.compile(
    r"""
    (?: (?<![\w:/.]) | (?<=transformers/) | (?<=python/) )  # where a path can start
    / (?: [^\s/]+ / )+
    """,
    re.VERBOSE,
)


def asked(run: Run, benchmark: Benchmark) -> list[Line]:
    """Return the facts about one benchmark: its sample, its data, its settings and its prompts."""
    answer_types = pl.concat(
        rows.filter(benchmark=benchmark.name)["answer_type"] for rows in table_parts(run, "items")
    )
    lines = [
        Line("protocol", benchmark.protocol),
        Line("sample", _sample_in_words(benchmark, len(answer_types), run.sweep.seed)),
    ]
    for source in run.record.sources[benchmark.name]:
        lines.append(Line("data", without_folders(run, source.name), f"SHA-256 {source.sha256}"))

    settings = benchmark.dataset.model_dump(mode="json", exclude_defaults=True, exclude={"source"})
    settings |= benchmark.model_dump(
        exclude_defaults=True, include={"template", "system_template", "answer_type"}
    )
    for name, value in settings.items():
        lines.append(Line(name.replace("_", " "), str(value)))
    lines += protocol_of(benchmark).script(set(answer_types.unique()))
    return lines


def manifests(run: Run) -> list[Manifest]:
    """Return the valid manifests of the stages that come before the report."""
    valid = []
    for stage in STAGES.values():
        if stage.name == "report":
            continue
        manifest = stage.valid_manifest(run)
        if manifest:
            valid.append(manifest)
    return valid


def without_folders(run: Run, text: str) -> str:
    """Return the text with the folders of absolute paths removed, so that only file names show.

    A report gets passed around. The run's own paths are replaced first, as they may hold spaces.
    """
    paths = []
    for sources in run.record.sources.values():
        paths += [PurePath(source.name) for source in sources]
    paths.append(PurePath(run.lake.location))
    for path in paths:
        if path.is_absolute():
            text = text.replace(str(path), path.name)
    return _FOLDERS.sub("…/", text)


def _sample_in_words(benchmark: Benchmark, items: int, seed: int) -> str:
    """Say how many items a benchmark has, how they were chosen, and how often each was asked."""
    if benchmark.sample:
        text = f"{items:,} items (at most {benchmark.sample:,} drawn with seed {seed})"
    else:
        text = f"{items:,} items (the whole dataset)"
    if benchmark.repeats > 1:
        text += f", each asked {benchmark.repeats:,} times"
    return text
