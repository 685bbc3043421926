"""The one table of the pipeline's stages: their order, what each writes, and what each reads."""

from typing import NamedTuple


class StageSpec(NamedTuple):
    """A stage's place in the pipeline. `runs/stages.py` says when its output is out of date."""

    name: str
    tables: tuple[str, ...]
    """The folders of the lake that it writes."""
    reads: tuple[str, ...]
    """The earlier stages whose output it reads, in their order."""
    is_optional: bool = False
    """Whether only some runs have it."""


REVIEW_TABLES = ("reader_pins", "reviewed", "audited")

PIPELINE = (
    StageSpec("ingest", tables=("items",), reads=()),
    StageSpec("materialize", tables=("prompts",), reads=("ingest",)),
    StageSpec("call", tables=("pins",), reads=("materialize",)),
    StageSpec("parse", tables=("parsed",), reads=("ingest", "materialize", "call")),
    StageSpec("review", tables=REVIEW_TABLES, reads=("parse",), is_optional=True),
    StageSpec("aggregate", tables=("metrics",), reads=("ingest", "call", "parse", "review")),
    StageSpec("gate", tables=(), reads=("aggregate",), is_optional=True),
    StageSpec("report", tables=("reports",), reads=("parse", "aggregate")),
)

STAGE_NAMES = tuple(stage.name for stage in PIPELINE)

STAGE_OF = {
    stage.tables[0]: stage.name
    for stage in PIPELINE
    if not stage.is_optional and stage.name != "report"
}
"""For each Parquet table that every run has, the stage that writes it."""
