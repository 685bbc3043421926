"""The stages, and the one answer to "is this up to date?". Running, showing, verifying and the gate all ask here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from ..protocols.registry import protocol_of
from ..protocols.roles import ROLES
from ..schemas import BadInput, unknown
from ..storage import REVIEW_TABLES, Manifest, Output, Run, digest, sha256
from ..storage.labels import files_of
from .baseline import baseline_state
from .expectations import suite_digest, with_users_checks

Staleness = Literal["absent", "inputs", "settings", "code", "context", "files", "incomplete"]
"""Why a stage is due. After the first three its output does not describe the run; after the rest it still does."""
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Stage:
    name: str
    tables: tuple[str, ...]
    """The folders of the lake that it writes."""
    reads: tuple[str, ...]
    code: tuple[str, ...] | Callable[[Run], tuple[str, ...]]
    """What decides its output. Hashing this means that a fixed parser takes effect with no version to remember."""
    settings: Callable[[Run], dict[str, Any]] = lambda run: {}
    context: Callable[[Run], Any] = lambda run: None
    """What else it reads. A change there calls for doing it again, but does not void what it found."""
    wanted: Callable[[Run], object] | None = None
    """For a stage that only some runs have."""

    @property
    def is_optional(self) -> bool:
        return self.wanted is not None

    def applies(self, run: Run) -> bool:
        return self.wanted is None or bool(self.wanted(run))

    def logic(self, run: Run) -> str:
        code = self.code(run) if callable(self.code) else self.code
        paths = [_PACKAGE / path for path in code]
        if "protocols" in code:  # a user's protocol lives in their own package
            paths += [
                Path(inspect.getfile(type(protocol_of(benchmark))))
                for benchmark in run.sweep.benchmarks
            ]
        return digest(sorted(set(map(_code_digest, paths))))[:16]

    def inputs(self, run: Run) -> dict[str, Manifest | None]:
        return {
            name: run.outputs.manifest(name) for name in self.reads if STAGES[name].applies(run)
        }

    def valid_manifest(self, run: Run) -> Manifest | None:
        """Its manifest, if that still describes the run."""
        manifest = (run := run.snapshot()).outputs.manifest(self.name)
        return None if self._invalid_reason(run, manifest) else manifest

    def staleness(self, run: Run) -> Staleness | None:
        """None where running it again would write the same."""
        if not self.applies(run):
            return None
        manifest = (run := run.snapshot()).outputs.manifest(self.name)
        if (void := self._invalid_reason(run, manifest)) or manifest is None:
            return void
        if _differs(manifest.logic, self.logic, run) is not False:
            return "code"
        if _differs(manifest.context, self.context, run):
            return "context"
        return (
            "files"
            if not run.outputs.is_published(manifest)
            else None
            if manifest.complete
            else "incomplete"
        )

    def _invalid_reason(self, run: Run, manifest: Manifest | None) -> Staleness | None:
        if manifest is None or not self.applies(run):
            return "absent"
        inputs = self.inputs(run)
        if manifest.inputs != {
            name: earlier and earlier.digest for name, earlier in inputs.items()
        }:
            return "inputs"
        # A stage reads the one before it, which answers for all the earlier ones.
        if any(STAGES[name]._invalid_reason(run, inputs[name]) for name in list(inputs)[-1:]):
            return "inputs"
        return "settings" if _differs(manifest.settings, self.settings, run) else None

    def perform(
        self, run: Run, work: Callable[[], Output], flow_run_id: str | None = None
    ) -> Manifest:
        """The caller holds the run's lock. The old output stays valid until `work` has returned."""
        for name in (name for name in self.inputs(run) if not STAGES[name].valid_manifest(run)):
            state = "has not finished" if run.outputs.manifest(name) is None else "must first redo"
            raise BadInput(
                f"Run {run.id} {state} its {name} stage. Run its sweep up to there first."
            )
        started, output = datetime.now(UTC), with_users_checks(run, work())
        manifest = Manifest(
            **{**dict(output), "files": sorted(output.files, key=lambda file: file.path)},
            stage=self.name,
            logic=self.logic(run),
            settings=self.settings(run),
            inputs={name: earlier.digest for name, earlier in self.inputs(run).items() if earlier},
            context=self.context(run),
            package_version=version("unswayed"),
            prefect_flow_run_id=flow_run_id,
            started_at=started,
            finished_at=datetime.now(UTC),
        )
        run.outputs.commit(manifest)
        return manifest


def _differs(stored: Any, now: Callable[[Run], Any], run: Run) -> bool | None:
    """None where it cannot be told, as when the run's protocol is not installed here. Its tables still open."""
    try:
        return digest(stored) != digest(now(run))
    except BadInput:
        return None


@cache
def _code_digest(path: Path) -> str:
    """Once a process, which goes on running the code and the data that it first loaded."""
    if not path.exists():
        # It would hash as empty, and no change to the code that has moved would ever take effect.
        raise FileNotFoundError(f"A stage lists {path} among its code, but there is nothing there.")
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    code = (
        file for file in files if file.suffix in (".py", ".html", ".css", ".js", ".yaml", ".txt")
    )
    return digest([sha256(file.read_bytes().replace(b"\r\n", b"\n")) for file in code])


def _sources(run: Run) -> dict[str, Any]:
    files = {
        name: [[one.name, one.sha256] for one in sources]
        for name, sources in run.record.sources.items()
    }
    slices = {benchmark.name: benchmark.slices for benchmark in run.sweep.benchmarks}
    return {
        "sources": files,
        "slices": slices,
        "seed": run.sweep.seed,
        "shard_size": run.sweep.shard_size,
    }


def _request_wording(run: Run) -> tuple[str, ...]:
    """No other change to the code makes a paid reply stale."""
    return tuple(path for role in run.sweep.roles for path in ROLES[role].code)


def _labelling(run: Run) -> dict[str, Any]:
    return {"labels": files_of(run)}


def _has_opinions(run: Run) -> object:
    return run.sweep.reader or files_of(run)


def _scoring(run: Run) -> dict[str, Any]:
    options = {}
    for benchmark in run.sweep.benchmarks:
        protocol = protocol_of(benchmark)
        options[benchmark.name] = {
            **protocol.model_dump(include=protocol.scoring_options),
            "slices": benchmark.slices,
        }
    return {"min_coverage": run.sweep.min_coverage, "seed": run.sweep.seed, "benchmarks": options}


def _gating(run: Run) -> dict[str, Any]:
    # A setting that was added later enters only where it is set, so that older results still stand.
    gate = run.sweep.gate
    return {"gate": gate and {"baseline": gate.baseline, **gate.model_dump(exclude_defaults=True)}}


def _reporting(run: Run) -> dict[str, Any]:
    return {**_gating(run), "bases": {model.name: model.base for model in run.sweep.models}}


def _verdicts(run: Run) -> Any:
    """What a report says of the gate and of the user's suites."""
    gate = (manifest := valid_manifest(run, "gate")) and manifest.digest
    return [gate, digest(run.sweep.expectations)] if run.sweep.expectations else gate


def _suite(table: str) -> Callable[[Run], str | None]:
    return partial(suite_digest, table=table)


_READING = ("protocols", "data/wordings")
_PARSING = ("tasks/parse.py", "conversations", *_READING)
_SCORING = ("analysis", "conversations", "runs", *_READING)
STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "ingest",
            ("items",),
            (),
            ("tasks/ingest.py", "datasets", "data/datasets.yaml", *_READING),
            _sources,
            _suite("items"),
        ),
        Stage(
            "materialize",
            ("prompts",),
            ("ingest",),
            ("tasks/materialize.py", "conversations", "datasets", *_READING),
            context=_suite("prompts"),
        ),
        Stage(
            "call",
            ("pins",),
            ("materialize",),
            _request_wording,
            lambda run: {"series": run.record.series},
        ),
        Stage(
            "parse",
            ("parsed",),
            ("ingest", "materialize", "call"),
            _PARSING,
            context=_suite("parsed"),
        ),
        Stage(
            "review",
            REVIEW_TABLES,
            ("parse",),
            ("tasks/review.py", *_PARSING),
            _labelling,
            wanted=_has_opinions,
        ),
        Stage(
            "aggregate",
            ("metrics",),
            ("ingest", "call", "parse", "review"),
            ("tasks/aggregate.py", *_SCORING),
            _scoring,
            _suite("metrics"),
        ),
        Stage(
            "gate",
            (),
            ("aggregate",),
            _SCORING,
            _gating,
            baseline_state,
            wanted=lambda run: run.sweep.gate,
        ),
        Stage(
            "report",
            ("reports",),
            ("parse", "aggregate"),
            ("report", *_SCORING),
            _reporting,
            _verdicts,
        ),
    )
}


def valid_manifest(run: Run, stage: str) -> Manifest | None:
    return STAGES[stage].valid_manifest(run)


def run_digest(run: Run) -> str:
    """One digest for the whole run. Its manifests hash its files, and its pins hash its replies."""
    # What only some runs have counts only in those, so that a new kind changes no earlier run's digest.
    optional = {run.outputs.path(name): bool(stage.wanted) for name, stage in STAGES.items()}
    stored = {path: run.lake.find(path) for path in [*optional, run.outputs.erased_path]}
    hashes = [
        sha256(data or b"") for path, data in stored.items() if data or not optional.get(path, True)
    ]
    return digest([run.id, run.sweep.model_dump(exclude_defaults=True), hashes])


def stages_between(first: str | None, last: str | None) -> list[str]:
    """The gate goes with the stage on either side, so that neither metrics nor a report can get past it."""
    names = list(STAGES)
    for name in (first, last):
        if name is not None and name not in names:
            raise BadInput(unknown("stage", name, names))
    chosen = names[names.index(first or names[0]) : names.index(last or names[-1]) + 1]
    if not chosen:
        raise BadInput(f"{first} comes after {last}. The stages are: {', '.join(names)}.")
    return [
        name
        for name in names
        if name in chosen or (name == "gate" and {"aggregate", "report"} & {*chosen})
    ]
