"""Walks one shard's trees, so that a follow-up leaves as soon as its parent's reply is stored."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from time import monotonic

import polars as pl

from ...clients.base import Message, Session
from ...clients.circuit_breaker import SEVERAL
from ...clients.pool import ClientPool, on_loop, pool_of
from ...conversations.requests import Prompt, Request, Requests, said
from ...schemas import LEFT, Incomplete, Model, Usage
from ...schemas.tables import FRAMES
from ...storage import Call, Reservations, from_parquet
from .batches import enqueue
from .budget import Allowance, Budget, worst_case
from .caller import Caller
from .job import UNANSWERABLE, NoReply, ShardJob, ShardResult, marker_path
from .sessions import Sessions, Visit
from .usage import count_lost, count_replies

WATCH_SECONDS = 0.5
# After a stop, replies that are nearly here are worth a short wait: they are paid for.
GRACE_SECONDS = 2.0


def run_job(job: ShardJob) -> ShardResult:
    run, span = job.run, job.span
    with pool_of(job.invocation) as pool:
        walk = _Walk(job, pool)
        try:
            on_loop(walk.everything())
        finally:
            for journal in walk.caller.journals:
                journal.close()
            for cache in run.caches(*(model.name for model in job.models)):
                cache.compact(span, run.id)
        return walk.finish()


def _earlier_pins(job: ShardJob) -> Iterator[pl.DataFrame]:
    yield FRAMES["pins"].to_frame()
    for model in job.models:
        path = job.run.path(job.workload.table, job.span, model.name)
        if data := job.run.lake.find(job.run.outputs.staged(path)) or job.run.lake.find(path):
            with suppress(pl.exceptions.PolarsError):  # damaged, and about to be replaced
                yield from_parquet(data, "pins")


class _Walk:
    def __init__(self, job: ShardJob, pool: ClientPool) -> None:
        run, earlier = job.run, pl.concat(_earlier_pins(job))
        self._job, self._pool = job, pool
        self._items: defaultdict[str, defaultdict[str, list[Prompt]]] = defaultdict(
            lambda: defaultdict(list)
        )
        """By item, then by model."""
        for name, roots in job.workload.prompts(job).items():
            for root in roots:
                self._items[root.item_id][name].append(root)
        self._requests = Requests(run, job.models, job.span, set(earlier["reply_id"].drop_nulls()))
        self.caller = Caller(job, pool, self._requests)
        settled = earlier.filter(pl.col("reply_id").is_null(), pl.col("status").is_in(UNANSWERABLE))
        self._unanswerable = {
            row[:2]: NoReply(*row[2:])
            for row in settled["model", "prompt_id", "status", "detail"].rows()
        }
        ids, answered = list(self._items), self._requests.items_answered
        self._among_answered = {
            name: {
                near
                for i, item in enumerate(ids)
                if item in items
                for near in ids[i : i + SEVERAL + 1]
            }
            for name, items in answered.items()
        }
        self._suspected: dict[str, str] = {}
        self._sessions = Sessions(job, self._requests, self.caller, earlier)
        self._budget = (
            None
            if job.limit_usd is None
            else Budget(job.limit_usd - Reservations(run, job.span).spent())
        )
        self._pins: dict[str, list[tuple[str | None, ...]]] = {
            model.name: [] for model in job.models
        }
        self._used: defaultdict[str, dict[str, Call]] = defaultdict(dict)
        self._usage = {one.name: Usage() for one in self._requests.participants}
        for model in job.models:
            pool.answered[model.name, job.span] = 0

    async def everything(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                workers = []
                for model in self._job.models:
                    items = iter(enumerate(self._items.values()))
                    # Twice the ceiling keeps the throttle full while some items wait to retry.
                    count = min(2 * model.concurrency, len(self._items))
                    workers += [group.create_task(self._work(model, items)) for _ in range(count)]
                await self._watch(asyncio.gather(*workers, return_exceptions=True))
        except ExceptionGroup as errors:
            while isinstance(errors, ExceptionGroup):
                errors = errors.exceptions[0]
            raise errors from None

    async def _watch(self, working: asyncio.Future[list[BaseException | None]]) -> None:
        """Flush the journals, and stop when the run says so, from whichever machine."""

        def check_in() -> bool:
            for journal in self.caller.journals:
                journal.flush()
            return (
                self._job.run.lake.find(marker_path(self._job.run)) == self._job.invocation.encode()
            )

        while not (await asyncio.wait([working], timeout=WATCH_SECONDS))[0]:
            if not await asyncio.get_running_loop().run_in_executor(self._pool.writer, check_in):
                self.caller.stopping, deadline = True, monotonic() + GRACE_SECONDS
                while self.caller.in_flight and monotonic() < deadline:
                    await asyncio.sleep(0.05)
                raise Incomplete("The run was stopped.")

    async def _work(
        self, model: Model, items: Iterator[tuple[int, Mapping[str, list[Prompt]]]]
    ) -> None:
        for index, roots in items:
            held = self._budget and await self._budget.admit(
                index, model.name, partial(self._worst_cases, roots)
            )
            async with asyncio.TaskGroup() as branches:
                for root in roots[model.name]:
                    branches.create_task(self._converse(model, root, held))
            if held:
                held.budget.close(held)

    def _worst_cases(self, roots: Mapping[str, list[Prompt]]) -> dict[str, float]:
        seen, costs = set(self.caller.stopped), {}
        for model in self._job.models:
            costs[model.name] = 0.0
            for request in self._requests.forecast(model, roots[model.name]):
                settled = request.key in self._requests.stored or request.key in self._job.refusals
                if not settled and seen.isdisjoint(
                    [request.key, model.name, request.to.model.name]
                ):
                    seen.add(request.key)
                    costs[model.name] += worst_case(request)
        return costs

    async def _converse(self, model: Model, root: Prompt, held: Allowance | None) -> None:
        walk = partial(self._visit, model, root, [], held=held)
        has_sessions = self._job.run.keeps_sessions(model)
        for request, outcome in await (
            self._sessions.converse(model, root, walk) if has_sessions else walk(None)
        ):
            self._record(model, request, outcome)
        self._used[model.name] |= self._sessions.paid_for(model, root) if has_sessions else {}

    async def _visit(
        self,
        model: Model,
        prompt: Prompt,
        conversation: list[Message],
        session: Session | None,
        held: Allowance | None,
    ) -> list[Visit]:
        """This prompt, and all that follow from its reply."""
        request = self._requests.request(model, prompt, conversation, session)
        outcome = before = self._unanswerable.get((model.name, prompt.prompt_id))
        if outcome is None or self._job.retry:
            # Where the cache answers the rest, the few prompts that always fail come in a row, and prove nothing.
            is_news = (
                not before and prompt.item_id not in self._among_answered[request.to.model.name]
            )
            outcome = None
            if session:
                outcome = self._sessions.reason_not_to_send(model, request, session, held)
            if outcome is None:
                outcome = await self.caller.reply(request, held, is_news)
        later = []
        if isinstance(outcome, Call) and prompt.children and prompt.ending(outcome)[0] == "replied":
            so_far = prompt.answered(conversation, said(outcome))
            async with asyncio.TaskGroup() as group:
                later = [
                    group.create_task(self._visit(model, one, so_far, session, held))
                    for one in prompt.children
                ]
        return [(request, outcome), *(visit for task in later for visit in task.result())]

    def _record(self, model: Model, request: Request, outcome: Call | NoReply) -> None:
        call, name = outcome if isinstance(outcome, Call) else None, request.to.model.name
        status, detail = (
            outcome[:2] if isinstance(outcome, NoReply) else request.prompt.ending(outcome)
        )
        if isinstance(outcome, NoReply) and outcome.if_all_fail:
            self._suspected[name] = outcome.if_all_fail
        if call:
            self._used[name][call.reply_id] = call
        if detail:
            self._usage[name].problems[detail] += 1
        self._pin(model, request.prompt, call, status, detail)
        for later in request.prompt.descendants() if status != "replied" else ():
            self._pin(
                model,
                later,
                None,
                "unsent" if status in LEFT else "skipped",
                f"an earlier turn: {detail}",
            )

    def _pin(
        self, model: Model, prompt: Prompt, call: Call | None, status: str, detail: str | None
    ) -> None:
        reply = (call.reply_id, call.sha256) if call else (None, None)
        self._pins[model.name].append(
            (self._job.run.id, model.name, prompt.prompt_id, *reply, status, detail)
        )
        self._usage[self._requests.addressee(model, prompt).name].statuses[status] += 1
        if status in LEFT:
            self._usage[model.name].left += 1
        else:
            self._pool.answered[model.name, self._job.span] += 1

    def finish(self) -> ShardResult:
        job, result = (
            self._job,
            ShardResult(self._job.span, stopped=self.caller.stopped, bought=self.caller.bought),
        )
        for name, pins in self._pins.items():
            rows = pl.DataFrame(pins, schema=FRAMES["pins"], orient="row").sort("prompt_id")
            result.output.files.append(job.run.write(job.workload.table, rows, job.span, name))
        counted: set[str] = set()
        for name, usage in self._usage.items():
            count_replies(usage, list(self._used[name].values()), counted, job)
            count_lost(usage, name, job)
            counted.update(self._used[name])
        result.output.usage, result.suspected, result.shut_out = (
            self._usage,
            self._suspected,
            self.caller.shut_out(),
        )
        result.queued = {
            name: enqueue(job, name, requests) for name, requests in self.caller.queued.items()
        }
        if self._budget and job.limit_usd is not None:
            result.committed_usd = job.limit_usd - self._budget.free
            result.capped, result.short = self._budget.capped, self._budget.short
        return result
