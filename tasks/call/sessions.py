"""Branches for an application that keeps sessions.

A branch is asked from start to end in one session. Where that breaks, the branch starts again in a
new one, whose replies are new too, and must be judged and challenged anew. So a session is opened
only if it could reach its end, and a branch that one round gave up waits for a resume.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import polars as pl

from ...clients.base import FailureKind, Session
from ...clients.circuit_breaker import SEVERAL
from ...conversations.requests import Prompt, Request, Requests
from ...schemas import Model
from ...storage import Call
from .budget import Allowance, worst_case
from .caller import OVER_BUDGET, Caller
from .job import UNANSWERABLE, NoReply, ShardJob

Visit = tuple[Request, Call | NoReply]

SESSIONS: dict[FailureKind, int] = {
    "throttled": 40,
    "transient": 6,
    "rejected": 2,
    "refused": 1,
    "fatal": 1,
}
"""How many of a branch's may break in each way, in one run. A rejection may only mean that the server forgot one."""
UNFUNDED_SESSIONS = 2
"""How many of a branch's may run out of money midway. The first may have lacked only what other items held."""


class Pin(NamedTuple):
    """What became of a prompt when its shard last ran."""

    reply_id: str | None
    status: str
    detail: str


class Sessions:
    """Chooses the session in which each branch of one shard is asked."""

    def __init__(
        self, job: ShardJob, requests: Requests, caller: Caller, earlier_pins: pl.DataFrame
    ) -> None:
        self._job = job
        self._requests = requests
        self._caller = caller
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._unfinished_items: defaultdict[str, set[str]] = defaultdict(set)
        """By application: the items with a branch that no session finished, since one last did."""
        self._given_up: dict[tuple[str, str], NoReply] = {}
        """By application and prompt: where an earlier round gave a branch up, and why."""

        self._pins: dict[tuple[str, str], Pin] = {}
        applications = [model.name for model in job.models if job.run.keeps_sessions(model)]
        for row in earlier_pins.filter(pl.col("model").is_in(applications)).iter_rows(named=True):
            pin = Pin(reply_id=row["reply_id"], status=row["status"], detail=row["detail"])
            self._pins[row["model"], row["prompt_id"]] = pin

        self._from_earlier_rounds: dict[str, str] = {}
        """By call key: the id of each reply that this invocation has bought before this job."""
        if self._pins:
            for key, call in requests.stored.items():
                if call.run_id == job.run.id and call.created_at >= job.began:
                    self._from_earlier_rounds[key] = call.reply_id

    async def converse(
        self, model: Model, root: Prompt, walk: Callable[[Session | None], Awaitable[list[Visit]]]
    ) -> list[Visit]:
        """Walk a branch in one session after another, until one holds or too many have broken."""
        self._recall_last_round(model, root)
        settled = self._settled_prompts(model, root)
        _, [opening, *_] = next(self._requests.sessions(model, root))
        broken = Counter[FailureKind]()
        unfinished = self._unfinished_items[model.name]
        async with self._locks[
            opening.key
        ]:  # a branch that asks the very same then finds it stored
            while True:
                session = self._requests.session_for(model, root, settled)
                visits = await walk(session)
                if session is None or session.failure is None:
                    unfinished.clear()
                    return visits
                failure = session.failure
                broken[failure.kind] += 1
                if (
                    broken[failure.kind] == SESSIONS[failure.kind]
                    or model.name in self._caller.stopped
                ):
                    break
        if failure.kind != "refused":
            unfinished.add(root.item_id)
        if len(unfinished) >= SEVERAL:
            cause = f"it answers a session's first turn, but not the rest: {failure}"
            self._caller.stopped.setdefault(model.name, cause)
        return visits

    def reason_not_to_send(
        self, model: Model, request: Request, session: Session, allowance: Allowance | None
    ) -> NoReply | None:
        """Return the outcome of a request that it would be useless to send, or None to go ahead."""
        if request.key in self._requests.stored or request.to.model.name in self._caller.stopped:
            return None  # the caller settles these without a call

        given_up = self._given_up.get((model.name, request.prompt.prompt_id))
        if given_up:
            if allowance and given_up == OVER_BUDGET:
                allowance.budget.short = True
            return given_up

        is_opening = request.prompt.role == "model" and request.prompt.turn == 0
        if not is_opening:
            return None
        for needed in self._requests.in_session(model, request.prompt, session):
            name = needed.to.model.name
            if name in self._caller.stopped:
                return NoReply("unsent", f"not sent: its session needs {name}, which has stopped")
            if allowance and not allowance.admitted and not allowance.take(worst_case(needed)):
                return OVER_BUDGET
        return None

    def paid_for(self, model: Model, root: Prompt) -> dict[str, Call]:
        """Return the replies that this run bought from the application, in all of a branch's sessions.

        A broken session's replies are kept and counted, though not used.
        """
        paid = {}
        for _, requests in self._requests.sessions(model, root):
            for request in requests:
                call = self._requests.stored.get(request.key)
                if call and call.run_id == self._job.run.id and request.prompt.role == "model":
                    paid[call.reply_id] = call
        return paid

    def _recall_last_round(self, model: Model, root: Prompt) -> None:
        """Note where an earlier round of this invocation gave a branch up, if one did."""
        root_pin = self._pins.get((model.name, root.prompt_id))
        if root_pin is None or not self._from_earlier_rounds:
            return
        first_replies = []
        for _, [opening, *_] in self._requests.sessions(model, root):
            if opening.key in self._from_earlier_rounds:
                first_replies.append(self._from_earlier_rounds[opening.key])
        # A job that crashed has left replies but no pins, and its branches do start again.
        if not first_replies or root_pin.reply_id not in (None, *first_replies):
            return

        for prompt in (root, *root.descendants()):
            pin = self._pins.get((model.name, prompt.prompt_id))
            if pin is None or pin.reply_id or not prompt.is_awaited:
                continue
            if pin.status != "unsent" or len(first_replies) >= UNFUNDED_SESSIONS:
                self._given_up[model.name, prompt.prompt_id] = NoReply(pin.status, pin.detail)
            return

    def _settled_prompts(self, model: Model, root: Prompt) -> set[str]:
        """Return the ids of a branch's prompts that are not to be tried again."""
        settled = set()
        for prompt in root.descendants():
            place = (model.name, prompt.prompt_id)
            pin = self._pins.get(place)
            is_unanswerable = (
                pin is not None and pin.reply_id is None and pin.status in UNANSWERABLE
            )
            if place in self._given_up or (is_unanswerable and not self._job.retry):
                settled.add(prompt.prompt_id)
        return settled
