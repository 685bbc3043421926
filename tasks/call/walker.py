"""Goes down a tree of prompts, sending each follow-up as soon as its parent has its reply."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from ...conversations.requests import Request, Requests
from ...conversations.tree import Prompt
from ...schemas import Model
from .budget import Allowance
from .caller import Caller
from .outcomes import NoReply, Outcome, PromptKey, Visit
from .sessions import Sessions
from .suspects import Suspects


@dataclass(frozen=True, kw_only=True)
class Walker:
    """Walks the branches of one shard. A branch is an opening prompt with its follow-ups."""

    requests: Requests
    caller: Caller
    sessions: Sessions
    suspects: Suspects
    unanswerable: Mapping[PromptKey, NoReply]
    """The prompts that were rejected or refused when the shard last ran."""
    retry_unanswerable: bool

    async def walk(self, model: Model, root: Prompt, allowance: Allowance | None) -> list[Visit]:
        """Ask a model one branch, and return the requests that were reached, parents first."""
        return await self._visit(model, self.requests.request(model, root), allowance)

    async def walk_in_sessions(
        self, model: Model, root: Prompt, allowance: Allowance | None
    ) -> list[Visit]:
        """Ask a branch of an application that keeps its own history. Start over if that is lost.

        Returns the requests that were reached in the last session.
        """
        branch = self.sessions.begin(model, root)
        async with branch.lock:
            while True:
                session = self.requests.session_for(model, root, branch.settled)
                assert session is not None
                opening = self.requests.request(model, root, session=session)
                visits = await self._visit(model, opening, allowance)
                failure = session.failure
                if failure is None or not self.sessions.should_start_again(branch, failure):
                    self.sessions.end(branch, visits, failure)
                    return visits

    async def _visit(
        self, model: Model, request: Request, allowance: Allowance | None
    ) -> list[Visit]:
        """Get a request's outcome, and then those of all its follow-ups at once."""
        outcome = await self._outcome(model, request, allowance)
        visits = [Visit(request, outcome)]
        if isinstance(outcome, NoReply):
            return visits

        follow_ups = self.requests.follow_ups(model, request, outcome)
        if follow_ups:
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(self._visit(model, follow_up, allowance))
                    for follow_up in follow_ups
                ]
            for task in tasks:
                visits += task.result()
        return visits

    async def _outcome(
        self, model: Model, request: Request, allowance: Allowance | None
    ) -> Outcome:
        """Get a request's reply, unless it was refused before or its session rules it out."""
        prompt = request.prompt
        earlier_failure = self.unanswerable.get((model.name, prompt.prompt_id))
        if earlier_failure and not self.retry_unanswerable:
            return earlier_failure
        if request.session:
            reason = self.sessions.reason_not_to_send(model, request, request.session, allowance)
            if reason:
                return reason

        # A prompt that fails as it did before says nothing new about its participant.
        counts_as_failure = earlier_failure is None and self.suspects.counts_as_failure(
            request.to.model.name, prompt.item_id
        )
        return await self.caller.reply(request, allowance, counts_as_failure)
