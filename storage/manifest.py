"""The manifest, which records what a stage read and wrote.

A stage is finished when, and only when, its manifest exists and says so.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, JsonValue, computed_field

from ..schemas import Check, Conclusion, Headline, LowCoverage, Record, Remark, Usage
from .cache import Span
from .lake import FORMAT, digest


class File(Record):
    """One file that a stage wrote, with the hash of its content."""

    path: str
    sha256: str = Field(min_length=64)
    rows: int | None = None
    span: Span | None = None
    """The shard that it is for, if its table has a file for each."""
    model: str | None = None
    """The model that it is for, if its table has a file for each."""

    @property
    def table(self) -> str:
        return self.path.partition("/")[0]


class Erased(Record):
    """What erasures did to one run. It is stored as the run's `erased.json`."""

    erasures: tuple[str, ...] = ()
    """The ids of the erasures that changed the run."""
    items: tuple[str, ...] = ()
    """The items that it lost. An earlier release kept their rows, blank, until the next scoring."""
    replaced: tuple[tuple[str, str], ...] = ()
    """The hash before and after of each file rewritten in place, and each stage carried over."""
    digest_before: str | None = None
    """The digest that `verify` gave the run before its first erasure."""

    def later_hashes(self, original: str) -> set[str]:
        """Return the hashes that have taken the place of `original`, which may be only a prefix."""
        hashes: set[str] = set()
        for before, after in self.replaced:
            if before in hashes or before.startswith(original):
                hashes.add(after)
        return hashes


class Output(BaseModel):
    """The files that a stage's tasks wrote, with their checks, notes, usage and conclusions."""

    files: list[File] = []
    checks: list[Check] = []
    notes: list[str] = []
    usage: dict[str, Usage] = {}
    """By participant."""
    budget_reached_at: float | None = None
    """The dollars that counted against the cap when it stopped the stage."""
    cache_files: list[str] = []
    """The files that held the stage's replies.

    Compaction may replace them, so they serve only to name a file whose replies have gone missing.
    """
    headlines: list[Headline] = []
    remarks: list[Remark] = []
    low_coverage: list[LowCoverage] = []
    conclusion: Conclusion | None = None

    @classmethod
    def of(cls, parts: Iterable["Output"]) -> "Output":
        """Combine the files, checks and usage of a stage's shards."""
        combined = cls()
        for part in parts:
            combined.files += part.files
            for check in part.checks:
                if check not in combined.checks:
                    combined.checks.append(check)
            for name, usage in part.usage.items():
                combined.usage[name] = combined.usage.get(name, Usage()) + usage
        return combined

    @computed_field
    @property
    def complete(self) -> bool:
        """Whether no prompt is left that a resume would try again."""
        return not any(usage.left for usage in self.usage.values())


class Manifest(Output):
    """The stored record of a stage: its output, and the code, settings and inputs behind it."""

    format: int = FORMAT
    stage: str
    logic: str
    """A hash of the code and data that decide the stage's output."""
    settings: dict[str, Any]
    inputs: dict[str, str]
    """For each earlier stage that it read, the digest of that stage's manifest."""
    context: JsonValue = None
    """What it read from elsewhere, such as a gate's baseline."""
    package_version: str
    prefect_flow_run_id: str | None
    started_at: datetime
    finished_at: datetime

    @property
    def digest(self) -> str:
        """A hash of the stage's output. The same output has the same one, whenever it was made."""
        return digest([self.complete, [[file.path, file.sha256] for file in self.files]])

    @property
    def version(self) -> str:
        """A short id that tells this manifest from those that it superseded."""
        return digest([self.digest, self.logic, self.inputs])[:12]

    def file(self, span: Span, model: str | None = None, table: str | None = None) -> File:
        """Return the file for a shard and a model. Name the table if the stage writes several."""
        return next(
            file
            for file in self.files
            if file.span == span and file.model == model and table in (None, file.table)
        )
