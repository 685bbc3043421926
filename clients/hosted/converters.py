"""LiteLLM's request builders and response readers, for bulk and batch modes, which carry the bytes themselves.

These are not LiteLLM's public interface, which is why its version is bounded. No other module may import such a name.
"""

import json
from typing import Any

import httpx
from litellm.litellm_core_utils.core_helpers import map_finish_reason
from litellm.llms.anthropic.chat.transformation import AnthropicConfig
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration as get_ssl_configuration
from litellm.types.utils import LlmProviders, ModelResponse
from litellm.utils import ProviderConfigManager

from ...schemas import BadInput
from ..base import Completion, Message
from .failures import from_status, lost
from .replies import completion_of, no_reply_in
from .route import SAMPLE, Route
from .turns import sendable

SPEAKS = {
    "bulk": (
        {"openai", "hosted_vllm"},
        "an OpenAI-compatible endpoint, written as openai/<model> with its api_base",
    ),
    "batch": ({"openai", "anthropic"}, "an openai/ or anthropic/ model"),
}


class Converter:
    """Raises BadInput unless it can build the very request that a live call would send."""

    def __init__(self, route: Route) -> None:
        self._route, model = route, route.model
        providers, needed = SPEAKS[model.mode]
        if route.provider not in providers:
            raise BadInput(
                f"{model.name}: mode {model.mode} needs {needed}. Otherwise use `mode: live`."
            )
        live = route.wire_example()
        # Parameters are mapped once, here. Doing so for every call is much of what a live call costs.
        self._params = {
            key: value for key, value in live.items() if key not in ("model", "messages")
        }
        self._config: Any = ProviderConfigManager.get_provider_chat_config(
            route.name, LlmProviders(route.provider)
        )
        if self._config is None or "messages" not in live or self.body(SAMPLE) != live:
            raise BadInput(
                f"{model.name}: LiteLLM does not send this model plain chat requests, which mode {model.mode} needs. "
                "Use `mode: live`."
            )

    def body(self, messages: list[Message]) -> dict[str, Any]:
        turns = sendable(self._route, messages)
        return self._config.transform_request(self._route.name, turns, dict(self._params), {}, {})

    def completion(self, body: Any) -> Completion:
        """Read the body of a 200. Raises CallFailed."""
        if not isinstance(self._config, AnthropicConfig):
            return read_chat(self._route, body)
        try:
            response = self._config.transform_parsed_response(
                body, httpx.Response(200), ModelResponse()
            )
        except Exception as error:
            raise no_reply_in(self._route, body, str(error)) from None
        return completion_of(self._route, response.model_dump(exclude_none=True, warnings=False))


def read_chat(route: Route, body: Any) -> Completion:
    """A body in OpenAI's format, in any mode. LiteLLM's own reader loses paid replies by being strict."""
    match body:
        case {"error": {"code": int(status)}} if 400 <= status < 500:
            raise from_status(route.model, status, json.dumps(body))
        case {"error": {"message": why} | str(why)} if why:
            raise lost(str(why))
        case {"choices": [{"finish_reason": str(said)} as choice, *_]} if (
            usual := map_finish_reason(said)
        ) != said:
            body = body | {
                "choices": [{"native_finish_reason": said} | choice | {"finish_reason": usual}]
            }
    return completion_of(route, body)
