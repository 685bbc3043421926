"""Keeps a run within `budget_usd`, which is a hard cap.

The money is divided in three steps:

1. `Grants` gives each shard a limit, out of what the run has left.
2. The shard's `Budget` admits an item only if the worst case of all its calls fits in that limit.
3. The item's `Allowance` pays each call's worst case, and gets back what the call did not cost.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...clients.base import Completion
from ...clients.registry import price_of
from ...conversations.requests import Request
from ...schemas import BadInput, Model, Sweep
from ...storage import Span

# A reply that is not yet known is sent again in a follow-up, where a token may take several bytes.
BYTES_PER_TOKEN = 4
ROUNDING_USD = 1e-12


def check_budget_can_be_kept(sweep: Sweep) -> None:
    """Raise BadInput if the sweep has a budget, and a participant lacks a price or `max_tokens`.

    Its calls then have no worst case. One that is free needs no `max_tokens`.
    """
    if sweep.budget_usd is None:
        return
    for model in sweep.participants():
        rates = price_of(model)
        if rates is None and model.is_application:
            raise BadInput(
                f"{model.name}: budget_usd cannot see what an application spends. To cap only the "
                "other models, give it `price: {input: 0, output: 0}`."
            )
        if rates is None:
            raise BadInput(
                f"{model.name}: budget_usd needs a price, and none is known for {model.model} with "
                "its params. Add `price: {input: …, output: …}`, in dollars per million tokens."
            )
        is_free = rates.max_cost(1, 1) == 0
        if model.max_tokens is None and not is_free:
            raise BadInput(
                f"{model.name}: budget_usd needs a bound on the length of a reply. "
                "Add `params: {max_tokens: 1024}`."
            )


def worst_case(request: Request) -> float:
    """Return the most that a request can cost, in dollars. Its participant must have a price.

    Each byte of the request counts as a token. No tokenizer makes more tokens than bytes, and the
    request's own JSON outweighs any chat template.
    """
    rates = price_of(request.to.model)
    assert rates is not None
    unknown_tokens = sum(author.max_tokens or 0 for author in request.unknown_reply_authors)
    input_tokens = len(request.canonical) + BYTES_PER_TOKEN * unknown_tokens
    return rates.max_cost(input_tokens, request.longest_reply or 0)


def worst_case_if_known(request: Request) -> float | None:
    """Return the most that a request can cost, or None if its price or reply length is unknown.

    Either can be lacking only in a sweep with no budget.
    """
    rates = price_of(request.to.model)
    if rates is None:
        return None
    if request.longest_reply or rates.max_cost(1, 1) == 0:
        return worst_case(request)
    return None


def overrun_cause(model: Model, reply: Completion, reserved: float) -> str | None:
    """Return why the cap can no longer be kept, if a reply cost more than was reserved for it."""
    if (reply.cost_usd or 0) <= reserved + ROUNDING_USD:
        return None
    return (
        f"{model.name} was billed ${reply.cost_usd:.4f} for a call whose worst case was "
        f"${reserved:.4f} ({reply.input_tokens} tokens in and {reply.output_tokens} out, with "
        f"max_tokens {model.max_tokens}), an overrun that could break budget_usd. "
        "Check its max_tokens and its price"
    )


class Grants:
    """Shares out what is left of the cap among the shards of one round, `slots` at a time."""

    def __init__(self, cap: float, spent: Mapping[Span, float], slots: int) -> None:
        self._cap = cap
        self._committed = dict(spent)
        """By shard: what it has spent, or while it is running, the most that it may."""
        self._idle_slots = slots
        self._shards_waiting = len(spent)
        self._is_capped = False

    def grant(self, span: Span) -> float:
        """Set aside a share of the free money for a shard, and return its limit in dollars.

        The limit is the most that it may have spent by its end, over all the run's resumes. As that
        includes what the shard has spent already, a shard that is run twice is safe.
        """
        # After an item that did not fit, cheaper ones are kept out: the sample would favour them.
        if self._is_capped:
            free = 0.0
        else:
            free = max(0.0, self._cap - sum(self._committed.values()))
        self._committed[span] += free / min(self._idle_slots, self._shards_waiting)
        self._idle_slots -= 1
        self._shards_waiting -= 1
        return self._committed[span]

    def settle(self, span: Span, committed: float, is_capped: bool) -> None:
        """Replace a finished shard's grant with what it has spent, or still holds for a batch."""
        self._committed[span] = committed
        self._idle_slots += 1
        if is_capped:
            self._is_capped = True


class Budget:
    """Shares out one shard's spending limit among its items. Use it on one event loop only."""

    def __init__(self, free: float) -> None:
        self.free = free
        """The dollars that are neither spent nor held for an item."""
        self.is_capped = False
        """Whether an item did not fit, even once every earlier one had given back its change."""
        self.is_short = False
        """Whether some call was not sent for want of money."""
        self._allowances: dict[int, asyncio.Future[dict[str, Allowance]]] = {}
        """By item, then by model."""
        self._open_allowances = 0
        self._queue = asyncio.Lock()
        self._allowance_closed = asyncio.Event()

    async def admit(
        self, item: int, model: str, worst_cases: Callable[[], Mapping[str, float]]
    ) -> "Allowance":
        """Return a model's allowance for an item, waiting if other items hold the money.

        The first model to reach an item holds the money for every model. `worst_cases` gives each
        one's amount. It is called only when the item's turn comes, since a reply that arrives
        meanwhile may make the item cheaper.
        """
        if item not in self._allowances:
            # The other models wait on this future. In the queue, they could be stuck behind an
            # item that is waiting for the very money which they hold.
            allowances = asyncio.get_running_loop().create_future()
            self._allowances[item] = allowances
            async with self._queue:
                allowances.set_result(await self._hold(worst_cases()))
        by_model = await asyncio.shield(self._allowances[item])
        return by_model[model]

    def close(self, allowance: "Allowance") -> None:
        """Free what is left of an allowance, once its model has finished with the item."""
        if not allowance.is_in_batch:
            self.free += allowance.left
        self._open_allowances -= 1
        self._allowance_closed.set()

    async def _hold(self, costs: Mapping[str, float]) -> dict[str, "Allowance"]:
        """Set an item's money aside, all or nothing, and return each model's allowance.

        If it does not fit, this waits for other items to give money back, and caps the shard if too
        little comes.
        """
        total = sum(costs.values())
        while not self._fits(total) and self._open_allowances and not self.is_capped:
            self._allowance_closed.clear()
            await self._allowance_closed.wait()
        if not self._fits(total):
            self.is_capped = True

        self._open_allowances += len(costs)
        if self.is_capped and total > 0:
            return {model: Allowance(self, left=0.0, is_admitted=False) for model in costs}
        self.free -= total
        return {model: Allowance(self, left=cost) for model, cost in costs.items()}

    def _fits(self, usd: float) -> bool:
        return usd <= max(0.0, self.free)


@dataclass
class Allowance:
    """The money that is held for one model's calls on one item."""

    budget: Budget
    left: float
    is_admitted: bool = True
    """False if the item did not fit, and may make only calls that are free."""
    is_in_batch: bool = False
    """Whether some of its calls wait for a batch. What is left stays held for their follow-ups."""

    def permits(self, request: Request) -> bool:
        """Return whether a request may be tried: its item was admitted, or it is free.

        If not, the budget is marked `is_short`.
        """
        return self.is_admitted or self.take(worst_case(request))

    def take(self, usd: float) -> bool:
        """Deduct a call's worst case, `usd`, and return True; or False if it cannot be afforded.

        A retry after a lost reply needs more than was held, and gets that only from what is free.
        """
        shortfall = max(0.0, usd - self.left)
        is_covered = shortfall <= max(0.0, self.budget.free) + ROUNDING_USD
        if usd > 0 and not (self.is_admitted and is_covered):
            self.budget.is_short = True
            return False
        self.budget.free -= shortfall
        self.left += shortfall - usd
        return True

    def give_back(self, usd: float) -> None:
        """Put back the part of a call's worst case that the call did not cost."""
        self.left += usd
