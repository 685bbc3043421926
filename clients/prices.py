"""What a call costs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..schemas import Model

BATCH_DISCOUNT = 0.5
CLAUDE_CACHE_WRITE = 1.25


@dataclass(frozen=True, slots=True)
class Tier:
    """US dollars per token, for calls whose prompt is longer than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True, slots=True)
class Rates:
    tiers: tuple[Tier, ...]
    """By prompt length, shortest first."""
    factor: float = 1.0

    def cost(
        self, input_tokens: int, output_tokens: int, cached_tokens: int = 0, written_tokens: int = 0
    ) -> float:
        """`input_tokens` includes those read from the provider's cache and those written to it."""
        tier = self._reached(input_tokens)[-1]
        fresh = max(input_tokens - cached_tokens - written_tokens, 0)
        prompt = (
            fresh * tier.input + cached_tokens * tier.cache_read + written_tokens * tier.cache_write
        )
        return self.factor * (prompt + output_tokens * tier.output)

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call with no more tokens than these can cost."""
        return self.factor * max(
            input_tokens * max(tier.input, tier.cache_read, tier.cache_write)
            + output_tokens * tier.output
            for tier in self._reached(input_tokens)
        )

    def _reached(self, input_tokens: int) -> list[Tier]:
        return [self.tiers[0], *(tier for tier in self.tiers[1:] if input_tokens > tier.above)]


def rates_of(model: Model, list_price: Callable[[Model], Rates | None]) -> Rates | None:
    """The user's price, else the model's own. None if there is neither: unknown is not free."""
    if price := model.price:
        cached = price.input if price.cached_input is None else price.cached_input
        written = price.input * (CLAUDE_CACHE_WRITE if "claude" in model.model else 1)
        rates = Rates(
            (Tier(0, price.input / 1e6, price.output / 1e6, cached / 1e6, written / 1e6),)
        )
    else:
        rates = list_price(model)
    return (
        replace(rates, factor=rates.factor * BATCH_DISCOUNT)
        if rates and model.mode == "batch"
        else rates
    )
