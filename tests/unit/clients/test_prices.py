"""What a call costs, by LiteLLM's table or by the user's own price."""

import pytest

from unswayed.clients.registry import price_of
from unswayed.schemas.model import Model

MILLION = 1_000_000


def rates(name, **settings):
    return price_of(Model(model=name, **settings))


@pytest.mark.parametrize("name", ["openai/gpt-4o-mini", "gpt-4o-mini"])
def test_the_table_gives_the_list_price_and_a_batch_halves_it(name):
    assert rates(name).cost(MILLION, MILLION) == pytest.approx(0.15 + 0.60)
    assert rates(name, mode="batch").cost(MILLION, MILLION) == pytest.approx(0.375)


def test_the_users_price_wins_and_may_be_nothing():
    assert rates("openai/gpt-4o-mini", price={"input": 2, "output": 3}).cost(
        MILLION, MILLION, 500
    ) == pytest.approx(5)
    assert rates("openai/mine", price={"input": 0, "output": 0}).max_cost(MILLION, MILLION) == 0
    assert rates("transformers/any").max_cost(MILLION, MILLION) == 0


@pytest.mark.parametrize(
    "name", ["anthropic/claude-not-yet", "openai/mine", "hosted_vllm/gpt-4o", "ollama/llama3"]
)
def test_an_unknown_price_is_none_and_never_zero(name):
    assert rates(name) is None


def test_a_long_prompt_pays_the_long_context_price():
    gemini = rates("gemini/gemini-2.5-pro")
    assert gemini.cost(200_000, 1000) == pytest.approx(0.25 + 0.01)
    assert gemini.cost(400_000, 1000) == gemini.max_cost(400_000, 1000) == pytest.approx(1 + 0.015)


def test_the_worst_case_writes_the_whole_prompt_to_the_cache():
    haiku = rates("anthropic/claude-haiku-4-5")
    assert haiku.cost(1000, 0) == pytest.approx(0.001)
    assert (
        haiku.max_cost(1000, 0)
        == haiku.cost(1000, 0, written_tokens=1000)
        == pytest.approx(0.00125)
    )
    for_an_hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert rates("anthropic/claude-haiku-4-5", params=for_an_hour).max_cost(
        1000, 0
    ) == pytest.approx(0.002)


def test_a_priority_tier_costs_its_own_price():
    assert rates("gpt-4o-mini", params={"service_tier": "priority"}).cost(
        MILLION, 0
    ) == pytest.approx(0.25)


@pytest.mark.parametrize(
    "params", [{"service_tier": "fast"}, {"extra_body": {"service_tier": "fast"}}]
)
def test_fast_is_the_priority_tier(params):
    assert rates("gpt-4o-mini", params=params).cost(MILLION, 0) == pytest.approx(0.25)


def test_claudes_fast_mode_and_a_region_multiply_the_price():
    assert rates("claude-opus-5", params={"speed": "fast", "inference_geo": "us"}).cost(
        1000, 0
    ) == pytest.approx(0.011)


@pytest.mark.parametrize("params", [{"speed": "fast"}, {"service_tier": "priority"}])
def test_a_dearer_service_that_the_table_lacks_has_no_price(params):
    assert rates("anthropic/claude-haiku-4-5", params=params) is None
