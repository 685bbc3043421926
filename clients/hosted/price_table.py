"""The prices that ship with LiteLLM, read without the seconds that it takes to import LiteLLM."""

import json
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from ...schemas import Model
from ..prices import Rates, Tier

TABLE_FILE = "litellm/model_prices_and_context_window_backup.json"
PRICE_PARAMS = ("service_tier", "speed", "inference_geo")
"""The parameters that change a price. A response gives them again, as they were served."""
STANDARD_VALUES = (
    "auto",
    "default",
    "standard",
    "standard_only",
    "on_demand",
    "batch",
    "scale",
    "global",
)
"""The values of those parameters that mean the ordinary price."""
LONG_CONTEXT_KEY = re.compile(r"input_cost_per_token_above_(?P<thousands>\d+)k_tokens")


def list_price(model: Model, served: dict[str, str] | None = None) -> Rates | None:
    """Return LiteLLM's prices for an entry, or None if it lacks the model or its tier or speed.

    `served` holds the `PRICE_PARAMS` that a response gives, which override the entry's own.
    """
    params: dict[str, Any] = dict(model.params)
    extra_body = model.params.get("extra_body")
    if isinstance(extra_body, dict):
        params.update(extra_body)
    if served:
        params.update(served)

    service = _unless_standard(params.get("service_tier"))
    if service == "fast":
        service = "priority"  # the table's name for it
    return _rates(
        model.model,
        service=service,
        speed=_unless_standard(params.get("speed")),
        region=_unless_standard(params.get("inference_geo")),
        # As in `cache_control: {ttl: 1h}`, which may stand at any depth.
        caches_for_an_hour='"1h"' in json.dumps(params),
    )


def table_row(name: str) -> dict[str, Any]:
    """Return the table's row for a model such as openai/gpt-4o, which is empty if it has none."""
    row = _table().get(name)
    if row:
        return row
    provider, _, bare_name = name.partition("/")
    row = _table().get(bare_name, {})
    # The same weights cost something else from another provider.
    if row.get("litellm_provider", "").startswith(provider):
        return row
    return {}


def _unless_standard(value: Any) -> str | None:
    """Return a price parameter's value as text, or None if it means the ordinary price."""
    if value is None or value in STANDARD_VALUES:
        return None
    return str(value)


@cache
def _rates(
    name: str, service: str | None, speed: str | None, region: str | None, caches_for_an_hour: bool
) -> Rates | None:
    """Return a model's prices for a service, a speed and a region, where None is the standard."""
    row = table_row(name)
    # Flex is cheaper, so where it is not listed the standard price is safe for a budget.
    if service not in (None, "flex") and f"input_cost_per_token_{service}" not in row:
        return None
    factors = row.get("provider_specific_entry", {})
    if speed and speed not in factors:
        return None
    tiers = _tiers(row, f"_{service}", caches_for_an_hour)
    # The table writes 0 for some prices that it does not know.
    if not any(tier.input or tier.output for tier in tiers):
        return None
    return Rates(tiers=tuple(tiers), factor=factors.get(speed, 1) * factors.get(region, 1))


def _tiers(row: dict[str, Any], service_suffix: str, caches_for_an_hour: bool) -> list[Tier]:
    """Return a row's prices for each length of prompt, shortest first.

    The table gives them in one of two ways: as a list of ranges, or as suffixes on the row's keys.
    """
    tiers = []
    if row.get("tiered_pricing"):
        for prices in row["tiered_pricing"]:
            above = int(prices["range"][0])
            tiers.append(_tier(prices, above, "", service_suffix, caches_for_an_hour))
    else:
        tiers.append(_tier(row, 0, "", service_suffix, caches_for_an_hour))
        for key in row:
            long_context = LONG_CONTEXT_KEY.fullmatch(key)
            if long_context:
                thousands = int(long_context["thousands"])
                length_suffix = f"_above_{thousands}k_tokens"
                above = thousands * 1000
                tiers.append(_tier(row, above, length_suffix, service_suffix, caches_for_an_hour))
    return sorted(tiers, key=lambda tier: tier.above)


def _tier(
    prices: dict[str, Any],
    above: int,
    length_suffix: str,
    service_suffix: str,
    caches_for_an_hour: bool,
) -> Tier:
    """Return one tier, taking each price from the most specific key that the table has for it."""

    def price(key: str, default: float) -> float:
        """Return the price under a key, with as many of the suffixes as are listed."""
        for suffix in (length_suffix + service_suffix, length_suffix, service_suffix, ""):
            if prices.get(key + suffix) is not None:
                return prices[key + suffix]
        return default

    input_price = price("input_cost_per_token", default=0.0)
    cache_write = price("cache_creation_input_token_cost", default=0.0) or input_price
    if caches_for_an_hour:
        cache_write = price("cache_creation_input_token_cost_above_1hr", default=cache_write)
    return Tier(
        above=above,
        input=input_price,
        output=price("output_cost_per_token", default=0.0),
        cache_read=price("cache_read_input_token_cost", default=input_price),
        cache_write=cache_write,
    )


@cache
def _table() -> dict[str, dict[str, Any]]:
    """Return LiteLLM's table of prices by model, which is read from its file once."""
    path = distribution("litellm").locate_file(TABLE_FILE)
    return json.loads(Path(str(path)).read_bytes())
