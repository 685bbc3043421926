"""A sweep's earlier epochs, and what has changed since the last."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from ..analysis.comparison.changes import Change, changes, paired_models, served_models
from ..analysis.comparison.compare import Difference, Pairing, family
from ..analysis.comparison.sides import Side, askings, too_few
from ..protocols.views import Scorecard
from ..runs.baseline import unusable_reason
from ..runs.stages import valid_manifest
from ..runs.trials import is_trial
from ..schemas import Invalid, Sentence, amount, listed, where
from ..storage import Run, earlier


def epoch_name(run: Run) -> str:
    return f"epoch {run.record.epoch}" if run.record.epoch else "the run with no epoch"


def earlier_epochs(run: Run) -> Iterator[Run]:
    """Return the latest scored run of each earlier epoch, trials aside, newest first."""
    seen = {run.record.epoch}
    for other in reversed(earlier(run)):
        other = other.snapshot()
        with suppress(Invalid):  # damage to an old run is for `verify` to name
            if (
                other.record.epoch not in seen
                and valid_manifest(other, "aggregate")
                and not is_trial(other, run)
            ):
                seen.add(other.record.epoch)
                yield other


def last_epoch(run: Run) -> Run | None:
    """Return the run that this one is set against: the last sound epoch's, or else the last one's."""
    latest = None
    for other in earlier_epochs(run):
        if not unusable_reason(other):
            return other
        latest = latest or other
    return latest


def breaks(before: Run, after: Run) -> Iterator[Change]:
    """Why the two epochs are not the same test of the same models."""
    name, was = epoch_name(before), served_models(before)
    yield from changes(before, after, name)
    for model, now in served_models(after).items():
        if now - was.get(model, now):
            served = f"is now served as {', '.join(sorted(now))}, and in {name} as {', '.join(sorted(was[model]))}"
            yield Change(f"{model} {served}.", model=model)


def since(before: Run, each: Mapping[str, Side]) -> Iterator[Sentence]:
    """Each model against itself in an earlier epoch, on its score and on caving."""
    run, said = next(iter(each.values())).run, partial(Sentence.of, f"Since {epoch_name(before)}")
    pairings: list[Pairing] = []
    left_out: list[tuple[str, str]] = []
    for new, old in paired_models(before, run).items():
        a, b = Side(before, old, old), each[new]
        for benchmark in (name for name in b.scorers if name in a.scorers):
            pairings += (some := _pairings(a, b, benchmark))
            left_out += [] if some else [(new, benchmark)]
    found = family(pairings)
    moved: dict[tuple[str, str], list[tuple[Pairing, Difference]]] = {}
    for asked, one in zip(pairings, found, strict=True):
        if one.verdict != "inconclusive" or one.caveat:
            how = f"differs (but {one.caveat})" if one.caveat else f"got {one.verdict}"
            moved.setdefault((one.b, how), []).append((asked, one))
    for (model, how), some in moved.items():
        asked, benchmarks = some[0][0], list(dict.fromkeys(one.benchmark for _, one in some))
        was, now = (
            side.number(asked.benchmark, asked.metric, [asked.a, asked.b])
            for side in (asked.a, asked.b)
        )
        it = f"On {asked.benchmark} it" if len(benchmarks) > 1 else "It"
        yield said(
            f"{model} {how} on {listed(benchmarks)}. {it} {now.words} ",
            now,
            ", where it was ",
            was,
            ".",
        )
    if found and not moved:
        size = found[0].detectable and amount(
            found[0].detectable, pairings[0].metric.unit_of_change
        )
        yield said(
            "no change is shown." + (f" One of about {size} would have been." if size else "")
        )
    if left_out or not found:
        yield said(
            f"no comparison for {where(left_out) or 'these models'}, for want of sound results on the same items."
        )


def _pairings(a: Side, b: Side, benchmark: str) -> list[Pairing]:
    metrics = [
        one for one in Scorecard.of(b.scorers[benchmark].metrics).main if a.has(benchmark, one)
    ]
    if not metrics or any(side.flaw(benchmark, metrics[0]) for side in (a, b)):
        return []
    return (
        []
        if too_few(askings([a, b], benchmark, metrics[0]))
        else [Pairing(a, b, benchmark, one) for one in metrics]
    )
