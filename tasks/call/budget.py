"""The hard cap. The run grants each shard a limit, and a shard admits an item only if its worst case fits whole."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...clients.base import Completion
from ...clients.registry import price_of
from ...conversations.requests import Request
from ...schemas import BadInput, Model, Sweep
from ...storage import Span

# Reply tokens that are not yet known are sent again in a follow-up, and each may take several bytes.
BYTES_PER_TOKEN = 4


def check_boundable(sweep: Sweep) -> None:
    if sweep.budget_usd is None:
        return
    for model in sweep.participants():
        rates = price_of(model)
        if rates is None and model.is_application:
            raise BadInput(
                f"{model.name}: budget_usd cannot see what an application spends. To cap only the other models, give "
                "it `price: {input: 0, output: 0}`."
            )
        if rates is None:
            raise BadInput(
                f"{model.name}: budget_usd needs a price, and none is known for {model.model} with its params. "
                "Add `price: {input: …, output: …}`, in dollars per million tokens."
            )
        if model.max_tokens is None and rates.worst(1, 1):
            raise BadInput(
                f"{model.name}: budget_usd needs a bound on the length of a reply. Add `params: {{max_tokens: 1024}}`."
            )


def worst_case(request: Request) -> float:
    """No tokenizer makes more tokens than bytes, and the request's own JSON outweighs any chat template."""
    rates = price_of(request.to.model)
    assert rates is not None
    unknown_tokens = sum(writer.max_tokens or 0 for writer in request.awaits)
    return rates.worst(
        len(request.canonical) + BYTES_PER_TOKEN * unknown_tokens, request.longest_reply or 0
    )


def bound(request: Request) -> float | None:
    """The worst case, or None where there is no price or no limit on the reply, as may be without a budget."""
    rates = price_of(request.to.model)
    return (
        worst_case(request) if rates and (request.longest_reply or not rates.worst(1, 1)) else None
    )


def overrun(model: Model, reply: Completion, reserved: float) -> str | None:
    """Why the cap can no longer be kept, if a reply cost more than its worst case."""
    if (reply.cost_usd or 0) <= reserved + 1e-12:
        return None
    return (
        f"{model.name} was billed ${reply.cost_usd:.4f} for a call whose worst case was ${reserved:.4f} "
        f"({reply.input_tokens} tokens in and {reply.output_tokens} out, with max_tokens {model.max_tokens}), an "
        "overrun that could break budget_usd. Check its max_tokens and its price"
    )


class Grants:
    """Shares out what is left of the cap among the shards that run at once."""

    def __init__(self, cap: float, spent: Mapping[Span, float], slots: int) -> None:
        self._cap, self._committed = cap, dict(spent)
        self._idle, self._waiting, self._capped = slots, len(spent), False

    def grant(self, span: Span) -> float:
        """The most that this shard may have spent by its end, over all resumes. A shard that is run twice is safe."""
        # After one item that did not fit, cheaper ones are not let in: the partial sample would favour them.
        free = 0.0 if self._capped else max(0.0, self._cap - sum(self._committed.values()))
        self._committed[span] += free / min(self._idle, self._waiting)
        self._idle, self._waiting = self._idle - 1, self._waiting - 1
        return self._committed[span]

    def settle(self, span: Span, committed: float, capped: bool) -> None:
        self._committed[span] = committed
        self._idle += 1
        self._capped |= capped


@dataclass
class Allowance:
    """What is held for one model's calls on one item."""

    budget: "Budget"
    left: float
    admitted: bool = True
    in_batch: bool = False
    """Some of its calls wait for a batch, so the rest stays held for their follow-ups."""

    def take(self, usd: float) -> bool:
        """A retry after a lost reply needs more than was held, and gets it only from what is free."""
        short = max(0.0, usd - self.left)
        if usd and (not self.admitted or short > max(0.0, self.budget.free) + 1e-12):
            self.budget.short = True
            return False
        self.budget.free -= short
        self.left += short - usd
        return True

    def give_back(self, usd: float) -> None:
        self.left += usd


class Budget:
    """One shard's money, on one event loop."""

    def __init__(self, free: float) -> None:
        self.free = free
        self.capped = False
        """An item did not fit, with nothing left to settle."""
        self.short = False
        """Some call was not sent for want of money."""
        self._allowances: dict[int, asyncio.Future[dict[str, Allowance]]] = {}
        self._open = 0
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()

    async def admit(
        self, item: int, model: str, worst_cases: Callable[[], Mapping[str, float]]
    ) -> Allowance:
        """The first model to reach an item holds its worst case for all of them."""
        if item not in self._allowances:
            # The others wait for this item and not in the queue, where one ahead could be waiting for their money.
            held = self._allowances[item] = asyncio.get_running_loop().create_future()
            async with self._queue:
                held.set_result(await self._hold(worst_cases()))
        return (await asyncio.shield(self._allowances[item]))[model]

    async def _hold(self, costs: Mapping[str, float]) -> dict[str, Allowance]:
        total = sum(costs.values())
        while total and total > self.free and self._open and not self.capped:
            self._settled.clear()
            await self._settled.wait()
        self.capped |= total > max(0.0, self.free)
        admitted = not (self.capped and total)
        self.free -= total * admitted
        self._open += len(costs)
        return {model: Allowance(self, cost * admitted, admitted) for model, cost in costs.items()}

    def close(self, allowance: Allowance) -> None:
        if not allowance.in_batch:
            self.free += allowance.left
        self._open -= 1
        self._settled.set()
