"""`unswayed plan`."""

import json
from dataclasses import asdict

from ..operations.planning import DISAGREEMENT, Plan
from ..operations.probing import ProbedCall
from ..schemas import Incomplete, dollars, total
from .terminal import note, say, table


def print_plan(plan: Plan, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(plan)))
    else:
        _print_forecast(plan)
        _print_probe(plan.probe)
    if failed := [
        f"{call.model}: {call.detail}" for call in plan.probe if call.status != "replied"
    ]:
        raise Incomplete(
            "\n".join(["The probe did not get a whole reply from every model.", *failed])
        )


def _print_probe(calls: list[ProbedCall]) -> None:
    for call in calls:
        reply = call.reply
        say(f"\n{call.model}: {call.status} in {call.seconds:g} s (cost: {dollars(call.cost_usd)})")
        parts = {
            "sent": call.sent,
            "received": call.received,
            "text": reply and reply.message["content"],
        }
        if reply and reply.input_tokens is not None:
            parts["tokens"] = {
                "in": reply.input_tokens,
                "cached": reply.cached_tokens,
                "out": reply.output_tokens,
            }
        for name, value in (parts | {"read as": call.reading}).items():
            if value is not None:
                say(f"  {name:9}{json.dumps(value, ensure_ascii=False)}")
    if calls:
        say(
            f"\nThe probe's cost: {dollars(total(call.cost_usd for call in calls))}. Its replies are not stored."
        )


def _print_forecast(plan: Plan) -> None:
    note(*plan.notes)
    request = plan.request
    say(
        f"\nThe first request, to {request.model}{f' with {json.dumps(request.params)}' * bool(request.params)}:"
    )
    for message in request.messages:
        say(f"  [{message['role']}] " + message["content"].replace("\n", "\n  ") + "\n")
    counts = ("calls", "calls_cached", "input_tokens", "output_tokens")
    rows = [
        [
            one.model,
            *(f"{getattr(one, name):,}" for name in counts),
            dollars(one.cost_usd),
            dollars(one.worst_case_usd),
        ]
        for one in plan.models
    ]
    table(["model", "calls", "cached", "new tokens in", "out", "expected", "at most"], rows)
    for one in plan.models:
        say(f"{one.model}: assumes {one.assumption}.")
    budget = plan.budget_usd
    say(
        f"Expected cost: {dollars(plan.cost_usd)}."
        + (f" The cap is {dollars(budget)}." if budget else "")
        + "\n"
    )
    for one in plan.benchmarks:
        say(
            f"{one.benchmark}: {one.items:,} items give a rate to within {100 * one.margin:.1f} points, and "
            f"can show a difference of {100 * one.smallest_difference:.1f} points between two models."
        )
    say(
        f"That is four times in five, if the two differ on {DISAGREEMENT:.0%} of the items. "
        "A rate over fewer items, such as cave_rate, is less precise."
    )
    for gated in plan.gate:
        say(f"The gate on {gated.benchmark}: {gated.words}")
