"""Which two things a user means to compare, and the result with what should be said beside it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import polars as pl

from ..analysis.comparison.changes import changes
from ..analysis.comparison.compare import Choice, Difference, compare
from ..analysis.comparison.ranking import Cure, Ranking, cures, rank
from ..analysis.comparison.sides import Side, sides
from ..schemas import BadInput, unknown
from ..storage import Catalog, Run
from .notices import caveat


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]
    notes: list[str]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each difference. `moved` holds the ids of the items that differ."""
        rows = [
            asdict(one) | {"moved": [item for item, _ in one.moved]} for one in self.differences
        ]
        return pl.DataFrame(rows, infer_schema_length=None)


@dataclass(frozen=True)
class Rankings:
    rankings: list[Ranking]
    """One for each benchmark."""
    judged_cures: list[Cure]
    notes: list[str]

    @property
    def cures(self) -> list[Difference]:
        return [difference for cure in self.judged_cures for difference in cure.differences]


def rank_models(run: Run, choice: Choice) -> Rankings:
    each = sides(run)
    if not (rankings := rank(each, choice)):
        listing = run.command("show", "metrics")
        raise BadInput(
            f"No benchmark of this run has that metric, arm and slice. `{listing}` lists them."
        )
    return Rankings(rankings, cures(each), list(_notes([run])))


def compare_runs(a: Run, b: Run, choice: Choice) -> Comparison:
    return _paired(_of_run(a), _of_run(b), choice)


def compare_named(default: Run, a: str, b: str, choice: Choice) -> Comparison:
    return _paired(_named(default, a), _named(default, b), choice)


def _paired(first: Sequence[Side], second: Sequence[Side], choice: Choice) -> Comparison:
    only = len(first) == len(second) == 1
    pairs = [(one, other) for one in first for other in second if only or one.model == other.model]
    if not pairs:
        raise BadInput("The two have no model in common. Name one on each side, as RUN:MODEL.")
    runs = list({side.run.id: side.run for pair in pairs for side in pair}.values())
    changed = [change.words for change in changes(runs[0], runs[1], "A")] if len(runs) == 2 else []
    return Comparison(compare(pairs, choice), [*_notes(runs), *changed])


def _of_run(run: Run, model: str = "") -> list[Side]:
    return [Side(run, name, f"{run.id}:{name}") for name in sides(run) if model in ("", name)]


def _named(default: Run, name: str) -> list[Side]:
    """A model of the default run, a whole run, or RUN:MODEL."""
    if name in sides(default):
        return [sides(default)[name]]
    catalog = Catalog.of(default.lake)
    # An epoch and a model's name can both hold colons.
    for cut in [len(name), *(index for index, character in enumerate(name) if character == ":")]:
        run_name, model = name[:cut], name[cut + 1 :]
        is_known = run_name in [
            *catalog.damaged,
            *(run.id for run in catalog.runs),
        ] or catalog.matching(run_name)
        if is_known and (chosen := _of_run(catalog.named(run_name), model)):
            return chosen
    known = [*sides(default), *(run.id for run in catalog.runs[-5:])]
    raise BadInput(unknown("model or run", name, known))


def _notes(runs: Iterable[Run]) -> Iterator[str]:
    for run in runs:
        yield from filter(None, [caveat(run, "parse")])
        metrics = run.outputs.read(
            run.manifest("aggregate").files[0], ["benchmark", "model", "status"]
        )
        for benchmark, model, status in (
            metrics.filter(pl.col("status") != "ok").unique(maintain_order=True).rows()
        ):
            yield f"{model} on {benchmark} is {status} in run {run.id}; its missing replies may bias the comparison."
