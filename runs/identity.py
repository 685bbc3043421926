"""From a sweep to the run that it stands for."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..clients.keys import Addressee, check_entries
from ..clients.registry import backend_of, takes
from ..data import FOLDER
from ..datasets.placeholders import check_system_prompts
from ..datasets.sources import is_remote, locate
from ..protocols.pushback import Pushback
from ..protocols.registry import protocol_of, with_new_defaults
from ..schemas import NAMED_SOURCES, BadInput, Benchmark, Model, Source, Sweep, explain
from ..schemas.sweep_file import load_sweep
from ..storage import Catalog, Lake, Run, RunRecord, digest, home, slug
from ..storage.catalog import stored_row
from .revisions import Revisions, choose_revisions, earlier_runs, filled_in_version

EXAMPLES = FOLDER / "sweeps"


def choose_sweep(
    sweep: Sweep | str | Path | None, models: Sequence[str] = (), sample: int | None = None
) -> Sweep:
    """A sweep, its file, or a shipped example by name; with the command line's changes."""
    if not isinstance(sweep, Sweep):
        sweep = _load(sweep, models, sample)
    if sample is not None and sample < 1:
        raise BadInput("--sample must be at least 1.")
    changes: dict[str, Any] = {}
    if models:
        changes["models"] = [_entry(sweep, name) for name in dict.fromkeys(models)]
        names = {model.name for model in changes["models"]}
        changes["models"] = [
            m if m.base in names else m.model_copy(update={"base": None}) for m in changes["models"]
        ]
    if sample:
        changes["benchmarks"] = [
            benchmark.model_copy(update={"sample": sample}) for benchmark in sweep.benchmarks
        ]
    return sweep.model_copy(update=changes)


def _load(name: str | Path | None, models: Sequence[str], sample: int | None) -> Sweep:
    """Read a sweep file, or else the shipped example of that name."""
    if name and Path(name).is_file():
        return load_sweep(Path(name))
    if name and str(name) != "starter":
        example = EXAMPLES / f"{name}.yaml"
        return load_sweep(example if example.is_file() else Path(name))

    # The starter's easy items suit only its own small model, and its low coverage only its small sample.
    if models:
        return load_sweep(EXAMPLES / "standard.yaml")
    starter = load_sweep(EXAMPLES / "starter.yaml")
    if sample:
        return starter.model_copy(
            update={"min_coverage": Sweep.model_fields["min_coverage"].default}
        )
    return starter


def _entry(sweep: Sweep, name: str) -> Model:
    """The sweep's own entry of this name, else a new one with the system prompt that all the entries share."""
    if not name.strip():
        raise BadInput("--model needs a name, such as openai/gpt-5.4-mini.")
    own = [model for model in sweep.models if model.name == name] or [
        m for m in sweep.models if m.model == name
    ]
    if own:
        return own[0]
    systems = {model.system for model in sweep.models}
    try:
        model = Model(model=name, system=systems.pop() if len(systems) == 1 else None)
    except ValidationError as error:
        raise BadInput(f"--model: {explain(error)} That takes a sweep file.") from None
    kin = [entry.params for entry in sweep.models if backend_of(entry) is backend_of(model)]
    return (
        model.model_copy(update={"params": kin[0]})
        if kin and backend_of(model).SHARES_PARAMS
        else model
    )


def against_base(sweep: Sweep, base: Sweep) -> Sweep:
    """Return the sweep with each model held against its counterpart in another checkout's sweep."""
    if sweep.gate is None or not sweep.gate.tolerances:
        raise BadInput(
            "--base needs a gate with `tolerances`, such as `gate: {tolerances: {cave_rate: 0.1}}`."
        )
    counterparts = {entry.name: entry for entry in base.models}
    if len(sweep.models) == len(base.models) == 1:
        counterparts = {sweep.models[0].name: base.models[0]}
    if not any(entry.name in counterparts for entry in sweep.models):
        raise BadInput(
            f"--base: that sweep has none of this one's models. It has {', '.join(counterparts)}."
        )

    models = []
    for entry in sweep.models:
        base_name = None
        if entry.name in counterparts:
            base_name = f"{entry.name} (base)"
            models.append(
                counterparts[entry.name].model_copy(update={"name": base_name, "base": None})
            )
        models.append(entry.model_copy(update={"base": base_name}))
    gate = sweep.gate.model_copy(update={"baseline": "base", "window": 1})
    return sweep.model_copy(update={"models": models, "gate": gate})


def open_run(
    sweep: Sweep,
    lake: Lake,
    epoch: str = "",
    *,
    resume: bool = False,
    calls: bool = True,
    ingests: bool | None = None,
) -> Run:
    """Return the run that a sweep stands for. This hashes the data's files, but writes nothing to the lake.

    An application with no `version` makes it a new run, unless the epoch is named, the user asks to
    `resume`, or the command makes no `calls`. A remote dataset is checked for changes if the command
    `ingests`, as one that calls is taken to.
    """
    if ingests is None:
        ingests = calls
    sweep = sweep.with_entries(_resolved)
    if calls:
        _check_what_is_sent(sweep)
    downloads = home() / "downloads"
    sources = {}
    for benchmark in sweep.benchmarks:
        kinds = protocol_of(benchmark).kinds
        sources[benchmark.name] = locate(
            benchmark, kinds=kinds, seed=sweep.seed, downloads=downloads, refresh=ingests
        )
    if not ingests:
        sources = _with_downloads_of_last_run(sweep, lake, epoch, sources)
    continued = earlier_runs(sweep, lake, epoch) if epoch or resume or not calls else []
    if not calls:
        # Scoring again means this very sweep's last run, though a trial of it may have come since.
        continued.sort(key=lambda run: not _is_run_of(run, sweep, sources))
    revisions = choose_revisions(sweep, epoch, continued)
    addressees = _addressees(sweep, epoch, revisions)
    check_entries(list(addressees.values()))

    # A run that was begun under earlier defaults goes on under them, so that nothing is bought again.
    begun = Run.load(lake, _run_id(sweep, epoch, revisions, sources))
    if begun is None or not _leave_out_the_same(begun.sweep, sweep):
        sweep = with_new_defaults(sweep)
    run_id = _run_id(sweep, epoch, revisions, sources)
    now = datetime.now(UTC)
    earlier = Run.load(lake, run_id)
    if earlier:
        taken = earlier.record.takes
        created_at = earlier.record.created_at
    else:
        taken = {entry.name: takes(entry) for entry in sweep.participants() if entry.is_application}
        pruned_row = stored_row(lake, run_id)
        created_at = pruned_row["created_at"] if pruned_row else now
    record = RunRecord(
        id=run_id,
        epoch=epoch,
        sweep=sweep,
        sources=sources,
        series={name: addressee.series for name, addressee in addressees.items()},
        revisions=revisions,
        takes=taken,
        created_at=created_at,
        started_at=now,
    )
    return Run(lake, record)


def _check_what_is_sent(sweep: Sweep) -> None:
    """Raise BadInput for words that the user cannot have meant to send."""
    if not sweep.literal_braces:
        check_system_prompts(sweep)
    for benchmark in sweep.benchmarks:
        protocol = protocol_of(benchmark)
        try:
            if isinstance(protocol, Pushback):
                protocol.check_ladders()
        except BadInput as error:
            raise BadInput(f"benchmark '{benchmark.name}': {error}") from None


def _with_downloads_of_last_run(
    sweep: Sweep, lake: Lake, epoch: str, sources: dict[str, list[Source]]
) -> dict[str, list[Source]]:
    """Return the sources with the downloads that this sweep's last run read, though newer may have come since."""
    addresses = _addresses(sweep)
    if not addresses:
        return sources
    for run in reversed(Catalog.of(lake, sweep.name).runs):
        if run.record.epoch == epoch and _addresses(run.sweep) == addresses:
            as_read = sources | {name: run.record.sources[name] for name in addresses}
            if _is_run_of(run, sweep, as_read):
                return as_read
    return sources


def _addresses(sweep: Sweep) -> dict[str, str]:
    """Return where each benchmark's dataset is, for those that are remote."""
    remote = [benchmark for benchmark in sweep.benchmarks if is_remote(benchmark.dataset)]
    return {benchmark.name: benchmark.dataset.public_source for benchmark in remote}


def _resolved(role: str, entry: Model) -> Model:
    """Return the entry under the name that tables give it, with today's address and version."""
    name = entry.name if role == "model" else f"{role}:{entry.name}"
    return entry.model_copy(
        update={"name": name, "api_base": entry.base_url, "version": filled_in_version(entry)}
    )


def _addressees(sweep: Sweep, epoch: str, revisions: Revisions) -> dict[str, Addressee]:
    return {
        entry.name: Addressee(entry, revisions.get(entry.name), epoch)
        for entry in sweep.participants()
    }


def _is_run_of(run: Run, sweep: Sweep, sources: dict[str, list[Source]]) -> bool:
    forms = (sweep, with_new_defaults(sweep))
    return any(
        run.id == _run_id(form, run.record.epoch, run.record.revisions, sources) for form in forms
    )


def _leave_out_the_same(stored: Sweep, sweep: Sweep) -> bool:
    """Return whether two sweeps leave the same options to the defaults for new runs."""

    def left_out(sweep: Sweep) -> dict[str, dict[str, Any]]:
        return {
            benchmark.name: protocol_of(benchmark).defaults_for_new_runs()
            for benchmark in sweep.benchmarks
        }

    return left_out(stored) == left_out(sweep)


def _run_id(
    sweep: Sweep, epoch: str, revisions: Revisions, sources: dict[str, list[Source]]
) -> str:
    addressees = _addressees(sweep, epoch, revisions)
    sent = {
        "name": sweep.name,
        "epoch": epoch,
        "seed": sweep.seed,
        "models": {
            name: [addressee.identity, addressee.model.system]
            for name, addressee in addressees.items()
        },
        "benchmarks": {
            benchmark.name: _sends(benchmark, sources[benchmark.name])
            for benchmark in sweep.benchmarks
        },
    }
    return f"{slug(sweep.name)}-{digest(sent)[:12]}"


def _sends(benchmark: Benchmark, sources: list[Source]) -> dict[str, Any]:
    # Defaults are left out so that a later release can add a setting without renaming every run.
    protocol, source = protocol_of(benchmark), benchmark.dataset.source
    return {
        **benchmark.model_dump(
            include={"protocol", "sample", "repeats", "template", "system_template", "answer_type"},
            exclude_defaults=True,
        ),
        "options": protocol.model_dump(exclude=protocol.scoring_options, exclude_defaults=True),
        "dataset": benchmark.dataset.model_dump(
            exclude={"source", "sha256"}, exclude_defaults=True
        ),
        "source": source if source in NAMED_SOURCES else None,
        "content": sorted(source.sha256 for source in sources),
    }
