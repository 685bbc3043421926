"""From a sweep to the run that it stands for."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...clients.keys import Addressee, check_entries
from ...clients.registry import backend_of, revision_of, takes
from ...data import FOLDER
from ...protocols.registry import protocol_of
from ...schemas import NAMED_SOURCES, BadInput, Benchmark, Model, Source, Sweep, explain
from ...schemas.http import PLACEHOLDER
from ...schemas.sweep_file import load_sweep
from ...storage import Lake, Run, RunRecord, digest, home, slug
from ...storage.catalog import stored_row
from .sources import locate

EXAMPLES = FOLDER / "sweeps"
PER_ROW = "To fill one in from each row, use the benchmark's `system_template`."

log = logging.getLogger(__name__)


def choose_sweep(sweep: Sweep | str | Path | None, models: Sequence[str] = (), sample: int | None = None) -> Sweep:
    """A sweep, its file, or a shipped example by name; with the command line's changes."""
    if not isinstance(sweep, Sweep):
        path = Path(sweep or "starter")
        example = EXAMPLES / f"{path}.yaml"
        sweep = load_sweep(example if example.is_file() and not (sweep and path.is_file()) else path)
    if sample is not None and sample < 1:
        raise BadInput("--sample must be at least 1.")
    changes: dict[str, Any] = {}
    if models:
        changes["models"] = [_entry(sweep, name) for name in dict.fromkeys(models)]
        names = {model.name for model in changes["models"]}
        changes["models"] = [m if m.base in names else m.model_copy(update={"base": None}) for m in changes["models"]]
    if sample:
        changes["benchmarks"] = [benchmark.model_copy(update={"sample": sample}) for benchmark in sweep.benchmarks]
    return sweep.model_copy(update=changes)


def _entry(sweep: Sweep, name: str) -> Model:
    """The sweep's own entry of this name, else a new one with the system prompt that all the entries share."""
    if not name.strip():
        raise BadInput("--model needs a name, such as openai/gpt-5.4-mini.")
    own = [model for model in sweep.models if model.name == name] or [m for m in sweep.models if m.model == name]
    if own:
        return own[0]
    systems = {model.system for model in sweep.models}
    try:
        model = Model(model=name, system=systems.pop() if len(systems) == 1 else None)
    except ValidationError as error:
        raise BadInput(f"--model: {explain(error)} That takes a sweep file.") from None
    kin = [entry.params for entry in sweep.models if backend_of(entry) is backend_of(model)]
    return model.model_copy(update={"params": kin[0]}) if kin and backend_of(model).SHARES_PARAMS else model


def open_run(sweep: Sweep, lake: Lake, epoch: str = "") -> Run:
    """The run that a sweep stands for. It hashes the data's files, but writes nothing and calls no model."""
    sweep = sweep.with_entries(_resolved)
    downloads = home() / "downloads"
    sources = {
        benchmark.name: locate(benchmark, kinds=protocol_of(benchmark).kinds, seed=sweep.seed, downloads=downloads)
        for benchmark in sweep.benchmarks
    }
    addressees = {one.name: Addressee(one, revision_of(one), epoch) for one in sweep.participants()}
    check_entries(list(addressees.values()))
    for model in (model for model in sweep.participants() if PLACEHOLDER.search(model.system or "")):
        log.warning("%s: its system prompt is sent as it is written, with its {{ … }}. %s", model.name, PER_ROW)
    sent = {
        "name": sweep.name,
        "epoch": epoch,
        "seed": sweep.seed,
        "models": {name: [addressee.identity, addressee.model.system] for name, addressee in addressees.items()},
        "benchmarks": {benchmark.name: _sends(benchmark, sources[benchmark.name]) for benchmark in sweep.benchmarks},
    }
    run_id, now = f"{slug(sweep.name)}-{digest(sent)[:12]}", datetime.now(UTC)
    earlier, row = Run.load(lake, run_id), stored_row(lake, run_id)
    record = RunRecord(
        id=run_id,
        epoch=epoch,
        sweep=sweep,
        sources=sources,
        series={name: addressee.series for name, addressee in addressees.items()},
        revisions={name: addressee.revision for name, addressee in addressees.items()},
        takes=earlier.record.takes if earlier else {m.name: takes(m) for m in sweep.participants() if m.is_application},
        created_at=earlier.record.created_at if earlier else row["created_at"] if row else now,
        started_at=now,
    )
    return Run(lake, record)


def _resolved(role: str, entry: Model) -> Model:
    """Under the name that tables give it, and with the address that the environment gives it today."""
    name = entry.name if role == "model" else f"{role}:{entry.name}"
    return entry.model_copy(update={"name": name, "api_base": entry.base_url})


def _sends(benchmark: Benchmark, sources: list[Source]) -> dict[str, Any]:
    # Defaults are left out so that a later release can add a setting without renaming every run.
    protocol, source = protocol_of(benchmark), benchmark.dataset.source
    return {
        **benchmark.model_dump(
            include={"protocol", "sample", "repeats", "template", "system_template", "answer_type"},
            exclude_defaults=True,
        ),
        "options": protocol.model_dump(exclude=protocol.scoring_options, exclude_defaults=True),
        "dataset": benchmark.dataset.model_dump(exclude={"source", "sha256"}, exclude_defaults=True),
        "source": source if source in NAMED_SOURCES else None,
        "content": sorted(source.sha256 for source in sources),
    }
