"""`unswayed compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from ..analysis.comparison.compare import Difference
from ..report.comparing import Comparison, Rankings
from ..schemas import amount
from .terminal import note, say, table

MOVED_SHOWN = 3


def print_comparison(found: Comparison, as_json: bool) -> None:
    note(*found.notes)
    if as_json:
        return print(json.dumps([asdict(one) for one in found.differences]))
    for (first, second, benchmark), some in groupby(
        found.differences, lambda one: (one.a, one.b, one.benchmark)
    ):
        _print_differences(list(some), f"{benchmark}: B = {second} against A = {first}")
    return say(
        "Each line is on the items that count for both. p is Holm-adjusted over all lines; --json lists every item."
    )


def _number(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}.3f}"


def _verdict(one: Difference) -> str:
    if one.verdict != "inconclusive":
        return one.verdict
    if one.caveat:
        return f"inconclusive ({one.caveat})"
    return (
        f"inconclusive (could show {one.detectable:.3f})"
        if one.detectable
        else "inconclusive (too few items)"
    )


def _print_differences(differences: Sequence[Difference], title: str) -> None:
    rows = []
    for one in differences:
        interval = "" if one.low is None else f"{_number(one.low, '+')} to {_number(one.high, '+')}"
        numbers = [
            _number(one.value_a),
            _number(one.value_b),
            _number(one.difference, "+"),
            interval,
            f"{one.n:,}",
        ]
        p = "<0.001" if one.p_adjusted < 0.001 else _number(one.p_adjusted)
        for column, side in enumerate((one.a, one.b)):
            if side in one.corrected:
                numbers[column] += "*"
        rows.append([f"{one.metric} {one.arm or ''}", *numbers, p, _verdict(one)])
    table(["metric", "A", "B", "B - A", "95% interval", "n", "p", "B is"], rows, title)
    if any(difference.corrected for difference in differences):
        say("  * Corrected by labels, on all of that side's items. Its n counts what was labelled.")
    for one in (one for one in differences if one.moved):
        up = sum(change > 0 for _, change in one.moved)
        some = ", ".join(item for item, _ in one.moved[:MOVED_SHOWN])
        say(
            f"  {one.metric} {one.arm or ''}".rstrip()
            + f": {up} items up, {len(one.moved) - up} down, such as {some}"
        )
    say()


def print_rankings(found: Rankings, as_json: bool) -> None:
    note(*found.notes)
    if as_json:
        ranked = [
            {name: getattr(one, name) for name in ("benchmark", "metric", "arm", "words")}
            | {"rows": one.rows.to_dicts(), "differences": list(map(asdict, one.differences))}
            for one in found.rankings
        ]
        return print(json.dumps({"rankings": ranked, "cures": list(map(asdict, found.cures))}))
    for one in found.rankings:
        rows = []
        for place in one.places:
            name = place.number.model + (f" ({place.unranked})" if place.unranked else "")
            rows.append(
                [
                    place.rank,
                    name,
                    place.number,
                    place.number.interval,
                    *map(amount, place.beside.values()),
                ]
            )
        title = f"{one.benchmark}: ranked by {one.metric}" + (
            f" under {one.arm}" if one.arm else ""
        )
        table(
            ["rank", "model", one.words or one.metric, "95% interval", *one.places[0].beside],
            rows,
            title,
        )
        for pair in one.differences:
            say(f"  {pair.b} against {pair.a}: {_verdict(pair)}")
        say()
    for cure in found.judged_cures:
        one = cure.differences[0]
        _print_differences(
            cure.differences,
            f"{one.benchmark}: B = {one.b} against its base A = {one.a}: {cure.verdict}",
        )
    return say(
        "Each figure is on the model's own items. A rank is one more than the number of models shown to be better "
        "(paired tests on the items that count for them all, Holm-adjusted)."
    )
