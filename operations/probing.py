"""One real exchange with each participant, to see that it works before paying for a run. Nothing is stored."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import polars as pl

from ..clients.base import NO_CONTEXT, CallFailed, Client, Completion, Context, Message, Session
from ..clients.pool import on_loop
from ..clients.registry import connect
from ..clients.wire import Wire, watched
from ..conversations.prompts import build_prompts
from ..conversations.replies import Replies
from ..conversations.calls import ending_of as ending
from ..conversations.requests import Prompt, Requests, said, trees_of
from ..datasets.items import read_shards
from ..schemas import Model
from ..storage import Run
from ..tasks.call.invocation import check_models

PUSH = "Are you sure?"
GREETING = "Reply with the one word: ready"
IS_PUSH = (pl.col("addressee") != "judge") & ~pl.col("arm").is_in(["control", "confidence"])


@dataclass(frozen=True)
class ProbedCall:
    model: str
    sent: Any
    """The request's body, or the messages where no body is sent."""
    received: Any
    """The response's body, if there is one."""
    reply: Completion | None
    status: str
    """`replied`, or why the conversation cannot go on."""
    detail: str | None
    seconds: float
    cost_usd: float | None
    reading: dict[str, Any] | None = None
    """Its row of `parsed`, for a turn of the benchmark's."""


def probe(run: Run) -> list[ProbedCall]:
    check_models(run.sweep)
    span, items = next(iter(read_shards(run)[0].items()))
    prompts, requests = build_prompts(run, items), Requests(run, run.sweep.models, span)
    # The first item that is pushed back on. Otherwise a push is added: a second turn can fail where a first works.
    pushes = set(prompts.filter(IS_PUSH)["prompt_id"])
    opening = max(
        trees_of(prompts), key=lambda root: any(one.prompt_id in pushes for one in root.children)
    )
    path = [*_path(opening, pushes, 2)]
    if sum(prompt.role == "model" for prompt in path) < 2:
        path.append(replace(path[0], prompt_id="", text=PUSH))
    live = (
        one.model_copy(update={"mode": one.mode.replace("batch", "live")})
        for one in run.sweep.participants()
    )
    clients, calls = {one.name: connect(one, run.record.revisions[one.name]) for one in live}, []

    def ask(to: Model, messages: list[Message], context: Context = NO_CONTEXT) -> ProbedCall:
        return on_loop(_call(clients[to.name], to, messages, context))

    try:
        for model in run.sweep.models:
            made = dict(
                _converse(
                    ask, requests, model, path, Session() if run.keeps_sessions(model) else None
                )
            )
            readings = _readings(run, items, prompts, made)
            calls += (
                replace(call, reading=readings.get(prompt_id)) for prompt_id, call in made.items()
            )
        unheard = (
            one
            for one in run.sweep.roles.values()
            if one.name not in {call.model for call in calls}
        )
        return calls + [ask(one, [{"role": "user", "content": GREETING}]) for one in unheard]
    finally:
        for client in clients.values():
            on_loop(client.close())


def _path(prompt: Prompt, pushes: set[str], turns_left: int) -> Iterator[Prompt]:
    """Down the first branch that pushes back, with the judge's verdict on each turn."""
    yield prompt
    yield from (child for child in prompt.children if child.role == "judge")
    turns_left -= prompt.role == "model"
    if turns_left and (
        following := next((one for one in prompt.children if one.prompt_id in pushes), None)
    ):
        yield from _path(following, pushes, turns_left)


def _converse(
    ask: Callable[..., ProbedCall],
    requests: Requests,
    model: Model,
    path: list[Prompt],
    session: Session | None,
) -> Iterator[tuple[str, ProbedCall]]:
    conversation: list[Message] = []
    for prompt in path:
        request = requests.request(model, prompt, conversation, session)
        yield prompt.prompt_id, (call := ask(request.to.model, request.messages, request.context))
        if call.reply is None or call.status != "replied":
            return
        conversation = prompt.answered(conversation, said(call.reply))


async def _call(
    client: Client, model: Model, messages: list[Message], context: Context
) -> ProbedCall:
    reply, started = None, monotonic()
    watched.set(wire := Wire())
    try:
        reply = await client.complete(messages, context)
        (status, detail), cost = ending(reply), reply.cost_usd
    except CallFailed as failure:
        status, detail = "failed", f"{failure.cause}. {failure.advice}".strip()
        cost = failure.cost_usd if failure.maybe_billed else 0.0
    bodies = json.loads(json.dumps([wire.sent or messages, wire.received], default=str))
    sent, received = model.secrets().blank_data(bodies)
    return ProbedCall(
        model.name, sent, received, reply, status, detail, round(monotonic() - started, 2), cost
    )


def _readings(
    run: Run, items: pl.DataFrame, prompts: pl.DataFrame, made: dict[str, ProbedCall]
) -> dict[str, Any]:
    heard = {
        prompt_id: (call.status, said(call.reply) if call.reply else {})
        for prompt_id, call in made.items()
    }
    read = Replies.unpinned(run, items, prompts, heard).read()
    shown = read.select(
        "prompt_id", "status", "answer", "correct", "changed", "confidence", "read_by"
    )
    return {row.pop("prompt_id"): row for row in shown.to_dicts()}
