"""Says, for `plan`, whether a sample is large enough to decide each of a gate's rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..analysis.gate.outlook import DISAGREEMENT, Prospect, prospects
from ..analysis.gate.rules import Rule
from ..schemas import Sweep, amount


@dataclass(frozen=True)
class Outlook:
    """Whether the sample is large enough to pass one limit or tolerance, for `plan --json`."""

    benchmark: str
    metric: str
    can_pass: bool
    """At best: with every item counted, and every one of them as good as it can be."""
    words: str


def outlook(sweep: Sweep, items: Mapping[str, int]) -> list[Outlook]:
    """Return whether each limit and tolerance can be passed, given each benchmark's item count."""
    return [
        Outlook(
            benchmark=prospect.rule.benchmark,
            metric=prospect.rule.metric.name,
            can_pass=prospect.can_pass,
            words=_describe_prospect(prospect),
        )
        for prospect in prospects(sweep, items)
    ]


def _describe_prospect(prospect: Prospect) -> str:
    """Say whether the sample can decide one gate rule, and if not, how many items that takes."""
    items = f"{prospect.items:,} items"
    rule = _describe_rule(prospect.rule)
    unit = prospect.rule.metric.unit
    match prospect.code:
        case "limit_needs_more_items":
            return (
                f"{items} cannot pass {rule}, however good the replies. "
                f"That takes at least {prospect.items_needed:,}."
            )
        case "limit_can_be_decided":
            return (
                f"{items} can decide {rule}. It passes at {amount(prospect.passes_at, unit)} or "
                f"better, and fails beyond {amount(prospect.fails_beyond, unit)}."
            )
        case "tolerance_is_zero":
            return f"no sample can pass {rule}. It can only fail."
        case "tolerance_needs_more_items":
            return (
                f"{items} cannot pass {rule}, even if nothing differs. "
                f"That takes about {prospect.items_needed:,}."
            )
        case "tolerance_needs_like_answers":
            return (
                f"{items} pass {rule} only if the two sides answer nearly alike. If they differ on "
                f"{DISAGREEMENT:.0%} of the items it will often be inconclusive, with fewer than "
                f"{prospect.items_needed:,}."
            )
        case "tolerance_can_be_decided":
            return f"{items} can decide {rule}."


def _describe_rule(rule: Rule) -> str:
    """Return a rule as a phrase, such as "a limit of 10.0% on cave_rate"."""
    metric = rule.metric
    if rule.is_limit:
        return f"a limit of {amount(rule.threshold, metric.unit)} on {metric.name}"
    return f"a tolerance of {amount(rule.threshold, metric.unit_of_change)} on {metric.name}"
