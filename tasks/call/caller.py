"""The one caller, for every participant. It sends a missing request once, within the budget, and stores the reply."""

import asyncio
import json
import logging
import uuid
from collections import Counter, defaultdict
from functools import partial
from textwrap import shorten
from time import monotonic

from ...clients.base import CallFailed, Client, SessionLost
from ...clients.pool import ClientPool
from ...clients.throttle import ModelStopped
from ...conversations.requests import Request, Requests
from ...storage import Call, Journal, Reservations, reservation
from .budget import Allowance, bound, overrun, worst_case
from .job import NoReply, ShardJob, paid_call

log = logging.getLogger(__name__)

OVER_BUDGET = NoReply("unsent", "not sent: it would not fit in budget_usd")
IN_BATCH = NoReply("unsent", "waiting for a batch")
INTERRUPTED = NoReply("unsent", "not sent: the run was stopped")
MOST_ROWS_NAMED = 10


class Caller:
    def __init__(self, job: ShardJob, pool: ClientPool, requests: Requests) -> None:
        self._job, self._pool, self._stored = job, pool, requests.stored
        caches = {one.name: job.run.cache(one) for one in requests.participants}
        self._journals = {
            name: cache.journal(job.span, job.run.id) for name, cache in caches.items()
        }
        self._reserved = {
            name: Reservations(job.run, job.span).journal(job.workload.stage, name)
            for name in caches
        }
        self._asked: dict[str, asyncio.Future[Call | NoReply]] = {}
        self.queued: defaultdict[str, list[Request]] = defaultdict(list)
        self.stopped = dict(job.stopped)
        self._last_served: defaultdict[str, float] = defaultdict(float)
        self._denials: list[tuple[float, Request, CallFailed]] = []
        self._named_rows: defaultdict[str, set[str]] = defaultdict(set)
        self.stopping = False
        self.bought = self.in_flight = 0

    @property
    def journals(self) -> list[Journal]:
        return [*self._journals.values(), *self._reserved.values()]

    def shut_out(self) -> dict[str, str]:
        """Participants whose last items were all denied, with the cause. Too few were left to stop them."""
        last = [
            denial
            for denial in self._denials
            if denial[0] > self._last_served[denial[1].to.model.name]
        ]
        items = Counter(
            name for name, _ in {(one.to.model.name, one.prompt.item_id) for _, one, _ in last}
        )
        causes = {
            one.to.model.name: f"its last calls failed ({why.cause}). {why.advice}"
            for _, one, why in last
        }
        return {name: cause for name, cause in causes.items() if items[name] > 1}

    async def reply(
        self, request: Request, allowance: Allowance | None, is_news: bool
    ) -> Call | NoReply:
        if known := self._stored.get(request.key) or self._job.refusals.get(request.key):
            return known
        if request.key in self._asked:
            return await asyncio.shield(self._asked[request.key])
        shared = self._asked[request.key] = asyncio.get_running_loop().create_future()
        shared.set_result(outcome := await self._call(request, allowance, is_news))
        return outcome

    async def _call(
        self, request: Request, allowance: Allowance | None, is_news: bool
    ) -> Call | NoReply:
        model = request.to.model
        if model.name in self.stopped:
            return NoReply("failed", self.stopped[model.name])
        if model.mode == "batch":
            if allowance and not allowance.take(worst_case(request)):
                return OVER_BUDGET
            if allowance:
                allowance.in_batch = True
            self.queued[model.name].append(request)
            return IN_BATCH
        if allowance and not allowance.admitted and not allowance.take(worst_case(request)):
            return OVER_BUDGET
        tokens = len(request.canonical) // 4 + (model.max_tokens or 0)
        client, throttle = self._pool.get(
            model, request.to.revision, self._job.share, self._job.run.sweep
        )
        try:
            attempt = partial(self._attempt, client, request, allowance, is_news)
            return await throttle.call(
                attempt, tokens=tokens, item=request.prompt.item_id, is_news=is_news
            )
        except _Unsent as unsent:
            return unsent.args[0]
        except CallFailed as failure:
            if failure.kind == "rejected" and model.is_function:
                self._name_row(request, failure)
            return NoReply.after(failure)
        except ModelStopped as stop:
            return NoReply("failed", self.stopped.setdefault(model.name, str(stop)))

    def _name_row(self, request: Request, failure: CallFailed) -> None:
        """Tell the user which question their function could not answer, once for each row."""
        name = request.to.model.name
        item_id = request.prompt.item_id
        named = self._named_rows[name]
        if item_id in named or len(named) >= MOST_ROWS_NAMED:
            return
        named.add(item_id)
        question = shorten(_question_of(request), 200, placeholder="…")
        log.warning('%s failed on "%s" (item %s): %s.', name, question, item_id, failure.cause)

    async def _attempt(
        self, client: Client, request: Request, allowance: Allowance | None, is_news: bool
    ) -> Call:
        model, reply_id = request.to.model, uuid.uuid4().hex
        reserved, ledger, session = (
            bound(request),
            self._reserved[model.name],
            request.context.session,
        )
        if session and (session.failure or session.heard != request.prompt.turn):
            session.failure = session.failure or CallFailed(
                "transient", "its session has not heard the earlier turns"
            )
            raise _Unsent(NoReply("failed", str(session.failure)))
        if self.stopping:
            raise _Unsent(INTERRUPTED)
        if model.name in self.stopped:
            raise _Unsent(NoReply("failed", self.stopped[model.name]))
        if allowance and not allowance.take(reserved or 0):
            raise _Unsent(OVER_BUDGET)
        self.in_flight, started = self.in_flight + 1, monotonic()
        try:
            if reserved != 0:
                ledger.append(reservation(reply_id, request.prompt.item_id, reserved))
            if reserved and allowance:  # the cap must hold even if this machine is lost
                await asyncio.get_running_loop().run_in_executor(self._pool.writer, ledger.flush)
            started = monotonic()
            completion = await client.complete(request.messages, request.context)
        except CallFailed as failure:
            if session and session.heard:  # an opening turn is tried again under a new id
                session.failure = failure
            if failure.denies_access and is_news:
                self._denials.append((started, request, failure))
            if (
                cost := failure.cost_usd if failure.maybe_billed else 0.0
            ) is not None and reserved != 0:
                ledger.append(
                    reservation(reply_id, request.prompt.item_id, cost, billed=bool(cost))
                )
                if allowance and reserved:
                    allowance.give_back(reserved - cost)
            if isinstance(failure, SessionLost):
                raise _Unsent(NoReply("failed", failure.cause)) from None
            raise
        finally:
            self.in_flight -= 1
        call = self._stored[request.key] = paid_call(
            completion,
            reply_id=reply_id,
            call_key=request.key,
            item_id=request.prompt.item_id,
            run_id=self._job.run.id,
            model=model.model,
            request=request.canonical,
            sent_params=json.dumps(client.sent_params),
            mode=model.mode,
            seconds=round(monotonic() - started, 3),
        )
        self._journals[model.name].append(call.row())
        self.bought += 1
        if session:
            session.heard += 1
        self._last_served[model.name] = max(self._last_served[model.name], started)
        if allowance and call.cost_usd is not None:
            allowance.give_back((reserved or 0) - call.cost_usd)
            if (
                cause := overrun(model, completion, reserved or 0)
            ) and model.name not in self.stopped:
                log.warning("%s.", cause)  # said even if this was the last call
                self.stopped |= {name: cause for name in self._journals if name not in self.stopped}
        return call


def _question_of(request: Request) -> str:
    """Return the row's own question or claim, or else the latest turn that was sent."""
    columns = request.prompt.context.get("item", {})
    return columns.get("question") or columns.get("claim") or request.messages[-1]["content"]


class _Unsent(Exception):
    """Leaves the throttle without counting as an answer or a failure."""
