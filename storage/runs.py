"""A run: one sweep, in one epoch, on one content of its data."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl
from pydantic import Field, ValidationError

from ..schemas import BadInput, Invalid, Model, Record, Source, Sweep
from .cache import ReplyCache, Span
from .lake import FORMAT, Lake, digest, slug, to_parquet
from .manifest import File, Manifest
from .outputs import Outputs

STAGE_OF = {
    "items": "ingest",
    "prompts": "materialize",
    "pins": "call",
    "parsed": "parse",
    "metrics": "aggregate",
}
REVIEW_TABLES = ("reader_pins", "reviewed", "audited")
RECORD_PATHS = {"runs": "runs/{}/run.parquet", "usage": "usage/run={}/usage.parquet"}
"""The tables that follow from a run's manifests."""
PRUNED = {False: b'{"pruned": true}', True: b'{"pruned": true, "metrics_kept": true}'}
"""What replaces a pruned run's record, by whether its metrics are kept."""


def record_path(run_id: str) -> str:
    return f"runs/{run_id}/run.json"


class RunRecord(Record):
    format: int = FORMAT
    id: str
    epoch: str
    sweep: Sweep
    sources: dict[str, list[Source]]
    """By benchmark."""
    series: dict[str, str]
    """By participant: where in the cache its replies are."""
    revisions: dict[str, str | None]
    """By participant: the version of its local weights; or, for an application with no `version`, a
    random token that stands for the command which first asked it."""
    takes: dict[str, list[str]] = Field(default_factory=dict)
    """By application: what it is given. It is kept, so that only a new run has to execute a user's file to know."""
    created_at: datetime
    started_at: datetime
    """When it was last asked for."""


@dataclass(frozen=True)
class Run:
    lake: Lake
    record: RunRecord
    _seen: dict[str, Manifest | None] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def load(cls, lake: Lake, run_id: str) -> "Run | None":
        data = lake.find(path := record_path(run_id))
        try:
            return (
                None
                if data is None or data in PRUNED.values()
                else cls(lake, RunRecord.model_validate_json(data))
            )
        except ValidationError:
            raise Invalid(
                f"{lake.url(path)} is damaged. Delete it and run its sweep again, which buys no reply twice; or remove "
                f"the run with `{lake.command('lake', 'prune', '--run', run_id)}`."
            ) from None

    def save(self) -> None:
        """Store the record, less any credential in an address."""
        benchmarks = [
            one.model_copy(
                update={
                    "dataset": one.dataset.model_copy(update={"source": one.dataset.public_source})
                }
            )
            for one in self.sweep.benchmarks
        ]
        sweep = self.sweep.with_entries(
            lambda role, entry: entry.model_copy(update={"api_base": entry.endpoint})
        )
        sweep = sweep.model_copy(update={"benchmarks": benchmarks})
        record = self.record.model_copy(update={"sweep": sweep})
        self.lake.put(record_path(self.id), record.model_dump_json(indent=1).encode())

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def sweep(self) -> Sweep:
        return self.record.sweep

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.lake, self.id, self._seen)

    def snapshot(self) -> "Run":
        """The run for one look at it, during which each manifest is read once."""
        return self if self._seen is not None else replace(self, _seen={})

    @property
    def needs_resume(self) -> bool:
        """Whether the same command would start a new run, where with `--resume` it continues this one."""
        return bool(self.sweep.unversioned_applications) and not self.record.epoch

    @property
    def same_command(self) -> str:
        """What to tell a user to run, to continue it."""
        return "the same command with --resume" if self.needs_resume else "the same command"

    def keeps_sessions(self, model: Model) -> bool:
        return "session" in self.record.takes.get(model.name, ())

    def cache(self, model: Model) -> ReplyCache:
        return ReplyCache(self.lake, self.record.series[model.name])

    def caches(self, *models: str) -> list[ReplyCache]:
        """Where the replies of these models, by default all, and of the participants in other roles are."""
        others = {model.name for model in self.sweep.models if models and model.name not in models}
        series = {series for name, series in self.record.series.items() if name not in others}
        return [ReplyCache(self.lake, name) for name in sorted(series)]

    def spans(self) -> list[Span]:
        """The shards."""
        return [file.span for file in self.manifest("ingest").files if file.span]

    def manifest(self, stage: str) -> Manifest:
        manifest = self.outputs.manifest(stage)
        if manifest is None:
            raise BadInput(
                f"Run {self.id} has not finished its {stage} stage. Run its sweep up to there first."
            )
        return manifest

    def command(self, *words: str) -> str:
        return self.lake.command(*words, "--run", self.id)

    def folder(self, table: str) -> str:
        return f"{table}/run={self.id}"

    def path(self, table: str, span: Span | None = None, model: str | None = None) -> str:
        owner = f"{slug(model)}-{digest(model)[:8]}" if model else None
        return f"{self.folder(table)}/{'_'.join(str(part) for part in (span, owner) if part) or table}.parquet"

    def write(
        self, table: str, rows: pl.DataFrame, span: Span | None = None, model: str | None = None
    ) -> File:
        path = self.path(table, span, model)
        return self.outputs.write(
            path, to_parquet(rows, table), rows=rows.height, span=span, model=model
        )
