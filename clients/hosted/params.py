"""The parameters that a hosted model is sent: the user's, over the defaults that it accepts."""

import re
from typing import Any

import litellm

from ...schemas import BadInput, Model
from .failures import fix_for
from .price_table import row_of

# Anthropic requires a limit. LiteLLM would send the model's maximum, which the SDK refuses to wait for unstreamed.
CLAUDE_MAX_TOKENS = 16_000
# Google's guide says that below 1 these may loop or reason worse.
HARMED_BY_COLD = re.compile(r"gemini-([3-9]|\d\d|(pro|flash|flash-lite)-latest)")
VENDORS_OWN = re.compile(r"(^|[/.])(claude|gemini|grok|gpt-([5-9]|\d\d(?!-turbo))|o\d)")
SELF_HOSTED = ("hosted_vllm", "ollama_chat", "lm_studio", "llamafile", "docker_model_runner")


def params_for(model: Model, provider: str, name: str) -> dict[str, Any]:
    params = {key: value for key, value in model.params.items() if value is not None}
    try:
        plain = mapped(provider, name, params)
    except Exception as error:
        culprit = next(
            (key for key in params if _accepts(provider, name, _without(params, key))), None
        )
        why = (
            str(getattr(error, "message", error))
            .partition("\n")[0]
            .partition("To drop")[0]
            .strip(" .")
        )
        fix = fix_for(culprit) if culprit else "Check this model's params."
        raise BadInput(
            f"{model.name}: the model refuses {culprit or 'its params'} ({why}). {fix}"
        ) from None
    thinking = (
        plain["thinking"] if isinstance(plain.get("thinking"), dict) else {"type": "disabled"}
    )
    is_claude = "claude" in name or provider == "anthropic"
    # Anthropic refuses a temperature beside thinking or top_p, which LiteLLM does not check.
    refused = is_claude and (thinking.get("type") != "disabled" or "top_p" in params)
    cold = {"temperature": 0, **params}
    wanted = not (
        "temperature" in model.params
        or refused
        or HARMED_BY_COLD.search(name)
        or is_new(model, provider, name)
    )
    if wanted and _accepts(provider, name, cold) and mapped(provider, name, cold) != plain:
        params = cold
    if (
        is_claude and not model.max_tokens and "budget_tokens" not in thinking
    ):  # to which LiteLLM fits a limit
        most = row_of(model.model).get("max_output_tokens") or CLAUDE_MAX_TOKENS
        params["max_tokens"] = min(CLAUDE_MAX_TOKENS, most)
    return params


def is_new(model: Model, provider: str, name: str) -> bool:
    """A hosted model that LiteLLM does not know. Most recent ones refuse a temperature; one's own server does not."""
    is_hosted = not model.base_url or VENDORS_OWN.search(name)
    return (
        bool(is_hosted)
        and provider not in SELF_HOSTED
        and not (row_of(model.model) or row_of(name))
    )


def mapped(provider: str, name: str, params: dict[str, Any]) -> dict[str, Any]:
    return litellm.get_optional_params(model=name, custom_llm_provider=provider, **params)


def _accepts(provider: str, name: str, params: dict[str, Any]) -> bool:
    try:
        mapped(provider, name, params)
    except Exception:
        return False
    return True


def _without(params: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name != key}
