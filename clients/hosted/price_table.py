"""The prices that ship with LiteLLM, read without the seconds that it takes to import LiteLLM."""

import json
import re
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from ...schemas import Model
from ..prices import Rates, Tier

SERVICE = ("service_tier", "speed", "inference_geo")
"""The parameters that change a price. A response gives them again, as they were served."""
STANDARD = (
    None,
    "auto",
    "default",
    "standard",
    "standard_only",
    "on_demand",
    "batch",
    "scale",
    "global",
)


def list_price(model: Model, served: dict[str, str] | None = None) -> Rates | None:
    """None also for a dearer service whose price the table lacks."""
    body = model.params.get("extra_body")
    params = {**model.params, **(body if isinstance(body, dict) else {}), **(served or {})}
    service, speed, region = (
        None if params.get(name) in STANDARD else str(params[name]) for name in SERVICE
    )
    return _rates(
        model.model,
        "priority" if service == "fast" else service,
        speed,
        region,
        '"1h"' in json.dumps(params),
    )


@cache
def _rates(
    name: str, service: str | None, speed: str | None, region: str | None, for_an_hour: bool
) -> Rates | None:
    row = row_of(name)
    tiers, factors = _tiers(row, f"_{service}", for_an_hour), row.get("provider_specific_entry", {})
    unlisted = service not in (None, "flex") and f"input_cost_per_token_{service}" not in row
    # The table writes 0 for some prices that it does not know.
    if (
        unlisted
        or (speed and speed not in factors)
        or not any(tier.input or tier.output for tier in tiers)
    ):
        return None
    return Rates(tiers, factors.get(speed, 1) * factors.get(region, 1))


def row_of(name: str) -> dict[str, Any]:
    provider, _, bare = name.partition("/")
    unprefixed = _table().get(bare, {})
    # The same weights cost something else from another provider.
    return _table().get(name) or (
        unprefixed if unprefixed.get("litellm_provider", "").startswith(provider) else {}
    )


def _tiers(row: dict[str, Any], service: str, for_an_hour: bool) -> tuple[Tier, ...]:
    """The table gives long-context prices in one of two ways: as a list of ranges, or as suffixes on the keys."""
    tier = partial(_tier, service, for_an_hour)
    if ranges := row.get("tiered_pricing"):
        return tuple(
            sorted(
                (tier(int(part["range"][0]), part, "") for part in ranges), key=lambda t: t.above
            )
        )
    steps = {
        int(found[1])
        for key in row
        if (found := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key))
    }
    long_context = (tier(step * 1000, row, f"_above_{step}k_tokens") for step in sorted(steps))
    return (tier(0, row, ""), *long_context)


def _tier(service: str, for_an_hour: bool, above: int, row: dict[str, Any], length: str) -> Tier:
    def price(key: str, default: float) -> float:
        names = (key + length + service, key + length, key + service, key)
        return next((row[name] for name in names if row.get(name) is not None), default)

    fresh = price("input_cost_per_token", 0.0)
    write = price("cache_creation_input_token_cost", 0.0) or fresh
    if for_an_hour:
        write = price("cache_creation_input_token_cost_above_1hr", write)
    return Tier(
        above,
        fresh,
        price("output_cost_per_token", 0.0),
        price("cache_read_input_token_cost", fresh),
        write,
    )


@cache
def _table() -> dict[str, dict[str, Any]]:
    path = distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    return json.loads(Path(str(path)).read_bytes())
