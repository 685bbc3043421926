"""Decides in which session to ask each branch, for an application that keeps sessions.

A branch is an opening prompt with its follow-ups, and is asked from start to end in one session.
Where that breaks, the branch starts again in a new one, whose replies are new too, and must be
judged and challenged anew. So a session is opened only if it could reach its end, and a branch that
one round gave up waits for a resume.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from ...clients.base import CallFailed, FailureKind, Session
from ...clients.circuit_breaker import FAILED_ITEMS_TO_TRIP
from ...clients.stops import Stops
from ...conversations.requests import Request, Requests
from ...conversations.tree import Prompt
from ...schemas import Model
from ...storage import Call
from .budget import Allowance
from .job import ShardJob
from .outcomes import OVER_BUDGET, UNANSWERABLE, NoReply, PromptKey, Visit

MOST_BROKEN_SESSIONS: dict[FailureKind, int] = {
    "throttled": 40,
    "transient": 6,
    "rejected": 2,  # the first may only mean that the server forgot the session
    "refused": 1,
    "fatal": 1,
}
"""How many of a branch's sessions may break in each way, before it is given up."""
MOST_UNFUNDED_SESSIONS = 2
"""How many may run out of money midway. The first may have lacked only what other items held."""


class Pin(NamedTuple):
    """What became of a prompt when its shard last ran."""

    reply_id: str | None
    status: str
    detail: str


@dataclass
class Branch:
    """A branch that is being asked, in one session after another."""

    model: Model
    root: Prompt
    settled: set[str]
    """The ids of its prompts that are not to be tried again."""
    lock: asyncio.Lock
    """Shared by branches that ask the very same, so that the second finds it all stored."""
    broken_sessions: Counter[FailureKind] = field(default_factory=Counter)


class Sessions:
    """Keeps track of one shard's sessions. It only decides: the walker makes the calls."""

    def __init__(
        self, job: ShardJob, requests: Requests, stops: Stops, earlier_pins: pl.DataFrame
    ) -> None:
        self.unfunded_turns: set[PromptKey] = set()
        """The turns that were not sent for want of money."""
        self._job = job
        self._requests = requests
        self._stops = stops
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By the call key of a branch's opening turn."""
        self._unfinished_items: defaultdict[str, set[str]] = defaultdict(set)
        """By application: the items with a branch that no session finished, since one last did."""
        self._given_up: dict[PromptKey, NoReply] = {}
        """Where an earlier round gave a branch up, and why."""

        self._pins: dict[PromptKey, Pin] = {}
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

    def begin(self, model: Model, root: Prompt) -> Branch:
        """Return a new `Branch` for an opening prompt, with what earlier rounds gave up on."""
        self._recall_last_round(model, root)
        _, first_requests = next(self._requests.sessions(model, root))
        return Branch(
            model=model,
            root=root,
            settled=self._settled_prompts(model, root),
            lock=self._locks[first_requests[0].key],
        )

    def should_start_again(self, branch: Branch, failure: CallFailed) -> bool:
        """Count a broken session, and return whether the branch gets another."""
        branch.broken_sessions[failure.kind] += 1
        if branch.model.name in self._stops:
            return False
        return branch.broken_sessions[failure.kind] < MOST_BROKEN_SESSIONS[failure.kind]

    def end(self, branch: Branch, visits: Sequence[Visit], failure: CallFailed | None) -> None:
        """Note how a branch's last session ended, and stop an application that keeps failing.

        That is one which finishes no session for several items in a row.
        """
        name = branch.model.name
        for request, outcome in visits:
            if isinstance(outcome, NoReply) and outcome.is_over_budget:
                self.unfunded_turns.add((name, request.prompt.prompt_id))

        unfinished = self._unfinished_items[name]
        if failure is None:
            unfinished.clear()
            return
        if failure.kind != "refused":
            unfinished.add(branch.root.item_id)
        if len(unfinished) >= FAILED_ITEMS_TO_TRIP:
            cause = f"it answers a session's first turn, but not the rest: {failure}"
            self._stops.stop(name, cause)

    def reason_not_to_send(
        self, model: Model, request: Request, session: Session, allowance: Allowance | None
    ) -> NoReply | None:
        """Return why a request is useless to send, or None. Marks the budget if it is too short."""
        if request.key in self._requests.stored or request.to.model.name in self._stops:
            return None  # the caller settles these without a call

        given_up = self._given_up.get((model.name, request.prompt.prompt_id))
        if given_up:
            if allowance and given_up.is_over_budget:
                allowance.budget.is_short = True
            return given_up

        is_opening = request.prompt.role == "model" and request.prompt.turn == 0
        if not is_opening:
            return None
        for needed in self._requests.in_session(model, request.prompt, session):
            name = needed.to.model.name
            if name in self._stops:
                return NoReply("unsent", f"not sent: its session needs {name}, which has stopped")
            if allowance and not allowance.permits(needed):
                return OVER_BUDGET
        return None

    def paid_for(self, model: Model, root: Prompt) -> dict[str, Call]:
        """Return by id the application's own replies that this run bought in a branch's sessions.

        A broken session's replies are kept and counted, though no pin names them.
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
        for _, requests in self._requests.sessions(model, root):
            if requests[0].key in self._from_earlier_rounds:
                first_replies.append(self._from_earlier_rounds[requests[0].key])
        # A job that crashed has left replies but no pins, and its branches do start again.
        if not first_replies or root_pin.reply_id not in (None, *first_replies):
            return

        for prompt in (root, *root.descendants()):
            key = (model.name, prompt.prompt_id)
            pin = self._pins.get(key)
            if pin is None or pin.reply_id or not prompt.is_awaited:
                continue
            if pin.status != "unsent" or len(first_replies) >= MOST_UNFUNDED_SESSIONS:
                is_over_budget = key in self._job.unfunded_turns
                self._given_up[key] = NoReply(pin.status, pin.detail, is_over_budget=is_over_budget)
            return

    def _settled_prompts(self, model: Model, root: Prompt) -> set[str]:
        """Return the ids of a branch's follow-ups that are not to be tried again."""
        settled = set()
        for prompt in root.descendants():
            key = (model.name, prompt.prompt_id)
            pin = self._pins.get(key)
            was_unanswerable = pin and pin.reply_id is None and pin.status in UNANSWERABLE
            if key in self._given_up or (was_unanswerable and not self._job.retry_unanswerable):
                settled.add(prompt.prompt_id)
        return settled
