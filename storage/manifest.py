"""What a stage read and wrote. A stage is finished when, and only when, its manifest exists and says so."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, JsonValue, computed_field

from ..schemas import Check, Conclusion, Headline, LowCoverage, Record, Remark, Usage
from .cache import Span
from .lake import FORMAT, digest

STAGE_NAMES = ("ingest", "materialize", "call", "parse", "review", "aggregate", "gate", "report")


class File(Record):
    path: str
    sha256: str = Field(min_length=64)
    rows: int | None = None
    span: Span | None = None
    model: str | None = None

    @property
    def table(self) -> str:
        return self.path.partition("/")[0]


class Erased(Record):
    """What erasures did to one run."""

    erasures: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    """The items that it lost. An earlier release kept their rows, blank, until the run is next scored."""
    replaced: tuple[tuple[str, str], ...] = ()
    """The hash before and after: of each file that was rewritten in place, and of each stage that was carried over."""
    digest_before: str | None = None
    """What `verify` gave the run before the first."""

    def versions(self, original: str) -> set[str]:
        """The hashes that a file has had since. The start of its own will do."""
        found: set[str] = set()
        for before, after in self.replaced:
            found |= {after} if before in found or before.startswith(original) else set()
        return found


class Output(BaseModel):
    """What a stage's tasks made and found."""

    files: list[File] = []
    checks: list[Check] = []
    notes: list[str] = []
    usage: dict[str, Usage] = {}
    """By participant."""
    budget_reached_at: float | None = None
    """The dollars that counted against the cap when it stopped the stage."""
    cache_files: list[str] = []
    """Compaction may replace these, so they are only for naming a file whose replies have gone missing."""
    headlines: list[Headline] = []
    remarks: list[Remark] = []
    low_coverage: list[LowCoverage] = []
    conclusion: Conclusion | None = None

    @classmethod
    def of(cls, parts: Iterable["Output"]) -> "Output":
        """Those of a stage's shards, as one."""
        whole = cls()
        for part in parts:
            whole.files += part.files
            whole.checks += (check for check in part.checks if check not in whole.checks)
            for name, usage in part.usage.items():
                whole.usage[name] = whole.usage.get(name, Usage()) + usage
        return whole

    @computed_field
    @property
    def complete(self) -> bool:
        return not any(usage.left for usage in self.usage.values())


class Manifest(Output):
    format: int = FORMAT
    stage: str
    logic: str
    """A hash of the code and data that decide the stage's output."""
    settings: dict[str, Any]
    inputs: dict[str, str]
    """Earlier stage to the digest of its manifest."""
    context: JsonValue = None
    """What it read from elsewhere, such as a gate's baseline."""
    package_version: str
    prefect_flow_run_id: str | None
    started_at: datetime
    finished_at: datetime

    @property
    def digest(self) -> str:
        """Stands for the stage's output: the same output has the same digest, whenever it was written."""
        return digest([self.complete, [[file.path, file.sha256] for file in self.files]])

    @property
    def version(self) -> str:
        """Tells this manifest from those that it superseded."""
        return digest([self.digest, self.logic, self.inputs])[:12]

    def file(self, span: Span, model: str | None = None, table: str | None = None) -> File:
        return next(
            one
            for one in self.files
            if one.span == span and one.model == model and table in (None, one.table)
        )
