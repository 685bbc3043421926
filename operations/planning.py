"""What a sweep would cost, and what it could show. Calls no model and writes nothing."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

import polars as pl

from ..analysis.comparison.changes import answered_elsewhere
from ..analysis.gate.checks import check_gate
from ..analysis.gate.outlook import DISAGREEMENT, Outlook, outlook
from ..analysis.statistics import detectable
from ..clients.base import Message
from ..clients.registry import preflight, price_of
from ..conversations.opinions import reader_prompts
from ..conversations.prompts import build_prompts
from ..conversations.replies import Replies
from ..conversations.calls import ending_of as ending
from ..conversations.requests import Prompt, Request, Requests, as_called, trees_of
from ..datasets.items import read_shards
from ..runs.expectations import check_suites
from ..schemas import BadInput, Model, NotReady, total
from ..storage import Call, Run
from ..tasks.call.budget import check_boundable, worst_case
from .probing import ProbedCall

CHARACTERS_PER_TOKEN = 4
USUAL_REPLY_TOKENS = 300
SESSIONS = "keeps sessions, so each branch asks its question anew. Those calls are counted."


@dataclass(frozen=True)
class ModelPlan:
    model: str
    calls: int
    calls_cached: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    worst_case_usd: float | None
    assumption: str


@dataclass(frozen=True)
class Precision:
    benchmark: str
    items: int
    margin: float
    smallest_difference: float


@dataclass(frozen=True)
class FirstRequest:
    model: str
    params: dict[str, Any]
    messages: list[Message]


@dataclass(frozen=True)
class Plan:
    """What `plan --json` prints."""

    run_id: str
    calls: int
    calls_cached: int
    cost_usd: float | None
    budget_usd: float | None
    models: list[ModelPlan]
    benchmarks: list[Precision]
    request: FirstRequest
    notes: list[str]
    gate: list[Outlook]
    probe: list[ProbedCall] = field(default_factory=list)


@dataclass
class _Need:
    """One model's requests, added up."""

    cached: int = 0
    cached_reply_tokens: int = 0
    uncached: int = 0
    characters: int = 0
    unknown_replies: Counter[str] = field(default_factory=Counter)
    """By the model that will write them: replies that are sent again inside these requests."""
    worst_usd: float = 0.0


def plan(run: Run) -> Plan:
    sweep = run.sweep
    everyone = [as_called(run, entry) for entry in sweep.participants()]
    check_boundable(sweep)
    check_gate(run)
    check_suites(sweep)
    needs, items, example = {one.name: _Need() for one in everyone}, Counter(), None
    shards, notes = read_shards(run, every_row=True)
    notes += (note for one in everyone for note in _checked(one))
    for span, rows in shards.items():
        items.update(rows["benchmark"])
        roots = trees_of(prompts := build_prompts(run, rows))
        requests, seen = Requests(run, sweep.models, span), set()
        for request in (
            request
            for model in sweep.models
            for request in _forecast(run, requests, model, roots, prompts, rows)
        ):
            example = example or request
            if request.key not in seen:
                seen.add(request.key)
                _count(needs[request.to.model.name], request, requests.stored.get(request.key))
    if sweep.reader and needs[sweep.reader.name].unknown_replies:
        notes.append(
            "The reader's calls are the most that it could make: it gets only what the rules cannot read."
        )
    notes += (f"{one.name} {SESSIONS}" for one in sweep.models if run.keeps_sessions(one))
    if any(need.uncached for need in needs.values()) and (elsewhere := answered_elsewhere(run)):
        notes.append(elsewhere)
    reply_tokens = {one.name: _reply_tokens(one, needs[one.name]) for one in everyone}
    models = [_costed(one, needs[one.name], reply_tokens) for one in everyone]
    if example is None:
        raise BadInput(
            "Every item of this sweep was erased from this lake, so there is nothing to ask."
        )
    return Plan(
        run_id=run.id,
        calls=sum(model.calls for model in models),
        calls_cached=sum(model.calls_cached for model in models),
        cost_usd=total(model.cost_usd for model in models),
        budget_usd=sweep.budget_usd,
        models=models,
        benchmarks=[
            _precision(benchmark.name, items[benchmark.name]) for benchmark in sweep.benchmarks
        ],
        request=FirstRequest(example.to.model.model, example.to.model.params, example.messages),
        notes=notes,
        gate=list(outlook(sweep, items)),
    )


def _checked(model: Model) -> list[str]:
    """A setting that `run` would refuse is refused here. But a plan needs no key."""
    try:
        return preflight(model).notes
    except NotReady as lack:
        return [f"Before a run: {lack}"]


def _forecast(
    run: Run,
    requests: Requests,
    model: Model,
    roots: list[Prompt],
    prompts: pl.DataFrame,
    items: pl.DataFrame,
) -> Iterator[Request]:
    """The model's requests, then the reader's: for each stored reply that the rules cannot read, and each to come."""
    yield from (asked := list(requests.forecast(model, roots)))
    if not run.sweep.reader:
        return
    heard, unknown = {}, {}
    for request in asked:
        call, prompt_id = requests.stored.get(request.key), request.prompt.prompt_id
        heard[prompt_id] = (
            (ending(call)[0], json.loads(call.message))
            if call
            else ("unsent", {"content": request.key})
        )
        unknown[prompt_id] = len(request.awaits) + (not call)
    replies = Replies.unpinned(run, items, prompts, heard)
    unsure = (pl.col("status") == "unsent") | (
        (pl.col("status") == "replied") & (replies.read()["status"] == "unparsed")
    )
    for prompt in reader_prompts(run, replies.items, replies.rows.with_columns(unsure=unsure)):
        yield requests.request(model, prompt, [], awaits=(model,) * unknown[prompt.prompt_id])


def _count(need: _Need, request: Request, stored: Call | None) -> None:
    if stored:
        need.cached += 1
        need.cached_reply_tokens += stored.output_tokens or 0
        return
    need.uncached += 1
    stand_ins = len(request.awaits) * len(request.key)
    need.characters += sum(len(message["content"]) for message in request.messages) - stand_ins
    need.unknown_replies.update(writer.name for writer in request.awaits)
    if request.to.model.max_tokens and price_of(request.to.model):
        need.worst_usd += worst_case(request)


def _reply_tokens(model: Model, need: _Need) -> tuple[int, str]:
    if need.cached_reply_tokens:
        return round(need.cached_reply_tokens / need.cached), "the mean of its stored replies"
    if model.max_tokens and model.max_tokens < USUAL_REPLY_TOKENS:
        return model.max_tokens, "its max_tokens"
    return (
        USUAL_REPLY_TOKENS,
        "a guess; reasoning models write far more, and a small --sample measures it",
    )


def _costed(model: Model, need: _Need, reply_tokens: dict[str, tuple[int, str]]) -> ModelPlan:
    replayed = sum(
        reply_tokens[writer][0] * replies for writer, replies in need.unknown_replies.items()
    )
    (length, basis), rates, calls = reply_tokens[model.name], price_of(model), need.uncached
    input_tokens = need.characters // CHARACTERS_PER_TOKEN + replayed
    # Priced as average calls, since a long-context tier applies to one call and not to their sum.
    cost = 0.0 if not calls else rates and calls * rates.cost(round(input_tokens / calls), length)
    worst = need.worst_usd if not calls or (rates and model.max_tokens) else None
    assumption = (
        f"{length:,} tokens a reply ({basis}), and {CHARACTERS_PER_TOKEN} characters a token"
    )
    return ModelPlan(
        model.name,
        need.cached + calls,
        need.cached,
        input_tokens,
        calls * length,
        cost,
        worst,
        assumption,
    )


def _precision(benchmark: str, items: int) -> Precision:
    margin = 1.96 / 2 / sqrt(items + 1.96**2)  # Wilson's, at 50%, where it is widest
    return Precision(
        benchmark, items, margin, min(1.0, detectable(sqrt(DISAGREEMENT / items), items))
    )
