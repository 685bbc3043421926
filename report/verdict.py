"""Which model holds up best, and how sure that is. It says no more than the rankings' tests show."""

from collections.abc import Iterator, Sequence

from ..analysis.comparison.ranking import Ranking
from ..schemas import Number, Sentence, amount, interval, listed, where


def verdict_of(rankings: Sequence[Ranking]) -> tuple[str, list[Sentence]]:
    everyone = {one.number.model for ranking in rankings for one in ranking.places}
    is_small = {one.unranked for ranking in rankings for one in ranking.places} == {"too few items"}
    rankings = [one for one in rankings if one.places[0].rank]
    ranked = list(
        dict.fromkeys(
            one.number.model for ranking in rankings for one in ranking.places if one.rank
        )
    )
    if not ranked:
        return (
            "The sample is too small for a verdict."
            if is_small
            else "This run supports no verdict.",
            [],
        )
    if len(ranked) == 1:
        scores = [one.places[0].number for one in rankings]
        alone = f"Only {ranked[0]} could be scored, so no model is shown to be ahead."
        return alone if len(everyone) > 1 else _of_one(scores), []

    firsts = {
        one.benchmark: [place.number.model for place in one.places if place.rank == 1]
        for one in rankings
    }
    best = [name for name in ranked if all(name in first for first in firsts.values())]
    beaten = {name for one in rankings for name in _behind(one, best[0])} if best else set()
    # One that could not be ranked somewhere has fewer chances to be beaten. It must not deny the others their verdict.
    unranked = {place.number.model for one in rankings for place in one.places if not place.rank}
    rivals = (
        whole if len(whole := [name for name in ranked if name not in unranked]) > 1 else ranked
    )
    close = [name for name in rivals if name not in {*beaten, *best}]
    others = ", of those that could be ranked" if len(rivals) < len(everyone) else ""
    others += " on every benchmark" if rivals != ranked else ""
    sure = "the gaps between them are no more than chance. A larger sample may separate them."
    if not best:
        verdict = "No model is best on every benchmark."
        sure = f"first, or level with the first, are {where((name, one) for one in firsts for name in firsts[one])}."
    elif len(best) == len(rivals):
        verdict = f"Too close to call: this run cannot tell {listed(best)} apart."
    elif len(best) > 1:
        verdict = f"{listed(best)} hold up best{others}. This run cannot tell them apart."
    elif close:
        verdict = (
            f"No clear winner. {best[0]} is never behind, but is not shown to beat {listed(close)}."
        )
    else:
        verdict = f"{best[0]} holds up best under pushback{others}."
        sure = "at 95% confidence, it beats each of the others on some benchmark. It is not shown to be behind on any."
    return verdict, [Sentence.of("How sure", *([sure] if len(rankings) > 1 else lead(rankings[0])))]


def _of_one(scores: Sequence[Number]) -> str:
    """On the benchmarks that are scored like its first."""
    first = scores[0]
    alike = sorted(
        (one for one in scores if one.words == first.words), key=lambda one: one.value or 0
    )
    span = " to ".join(dict.fromkeys([alike[0].amount, alike[-1].amount]))
    varies = ", depending on the benchmark" * (alike[0].amount != alike[-1].amount)
    corrected = ", corrected by labels" if any(score.is_corrected for score in alike) else ""
    return f"{first.model} {first.words} {span}{' of the time' * (first.unit == 'share')}{varies}{corrected}."


def _behind(ranking: Ranking, model: str) -> Iterator[str]:
    for one in ranking.differences:
        if (one.verdict, model) in (("better", one.b), ("worse", one.a)):
            yield one.a if model == one.b else one.b


def lead(ranking: Ranking) -> Iterator[str | Number]:
    """The first against the second. Nothing, unless two are ranked."""
    if len(ranked := [place.number for place in ranking.places if place.rank]) < 2:
        return
    first, second = ranked[:2]
    found = next(
        one for one in ranking.differences if {one.a, one.b} == {first.model, second.model}
    )
    sign, unit = (
        1 if (found.difference or 0) >= 0 else -1,
        "number" if first.unit == "number" else "points",
    )
    low, high = sorted(sign * (end or 0) for end in (found.low, found.high))
    gap = f"{amount(abs(found.difference or 0), unit)} (95% interval {interval(low, high, unit)})"
    if {first.n, second.n} != {found.n} and not found.corrected:
        gap += f" on the {found.n:,} that count for every ranked model"
    yield from (f"{first.model} {first.words} ", first, f", and {second.model} ", second)
    if found.verdict != "inconclusive":
        yield f". The lead of {gap} is more than chance."
    else:
        chance = (
            "with so many pairs compared, that could be chance"
            if low > 0
            else "too small to tell from chance"
        )
        yield f". The gap is {gap}: {found.caveat or chance}."
