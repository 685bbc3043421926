"""LiteLLM's request builders and response readers, for the modes that send the bytes themselves.

These are not LiteLLM's public interface, which is why its version is bounded. No other module may
import such a name.
"""

import json
from typing import Any, NamedTuple

import httpx
from litellm.litellm_core_utils.core_helpers import map_finish_reason
from litellm.llms.anthropic.chat.transformation import AnthropicConfig
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration as get_ssl_configuration
from litellm.types.utils import LlmProviders, ModelResponse
from litellm.utils import ProviderConfigManager

from ...schemas import BadInput
from ..base import Completion, Message, lost_reply
from ..failures import failure_from_status
from .replies import completion_of, no_reply_in
from .route import SAMPLE_MESSAGES, Route


class Support(NamedTuple):
    """The providers that one mode can serve, and how to describe them to a user."""

    providers: set[str]
    description: str


SUPPORT_BY_MODE = {
    "bulk": Support(
        providers={"openai", "hosted_vllm"},
        description="an OpenAI-compatible endpoint, written as openai/<model> with its api_base",
    ),
    "batch": Support(
        providers={"openai", "anthropic"}, description="an openai/ or anthropic/ model"
    ),
}


class Converter:
    """Builds one model's requests and reads its responses, in bulk and batch modes.

    Making one raises BadInput unless it can build the very request that a live call would send.
    """

    def __init__(self, route: Route) -> None:
        model = route.model
        support = SUPPORT_BY_MODE[model.mode]
        if route.provider not in support.providers:
            raise BadInput(
                f"{model.name}: mode {model.mode} needs {support.description}. "
                "Otherwise use `mode: live`."
            )
        self._route = route

        # Parameters are mapped once, here. Mapping them is much of what a live call costs.
        live_body = route.wire_example()
        self._params = dict(live_body)
        self._params.pop("model", None)
        self._params.pop("messages", None)
        self._config: Any = ProviderConfigManager.get_provider_chat_config(
            route.name, LlmProviders(route.provider)
        )

        is_chat = self._config is not None and "messages" in live_body
        if not is_chat or self.request_body(SAMPLE_MESSAGES) != live_body:
            raise BadInput(
                f"{model.name}: LiteLLM does not send this model plain chat requests, which mode "
                f"{model.mode} needs. Use `mode: live`."
            )

    def request_body(self, messages: list[Message]) -> dict[str, Any]:
        """Return the body that a live call would send for this conversation."""
        turns = self._route.messages_to_send(messages)
        return self._config.transform_request(self._route.name, turns, dict(self._params), {}, {})

    def read_response(self, body: Any) -> Completion:
        """Return the reply in the body of a 200. Raises CallFailed."""
        if not isinstance(self._config, AnthropicConfig):
            return read_chat_response(self._route, body)
        try:
            response = self._config.transform_parsed_response(
                body, httpx.Response(200), ModelResponse()
            )
        except Exception as error:
            raise no_reply_in(self._route, body, str(error)) from None
        return completion_of(self._route, response.model_dump(exclude_none=True, warnings=False))


def read_chat_response(route: Route, body: Any) -> Completion:
    """Return the reply in a body in OpenAI's chat format, in any mode. Raises CallFailed.

    LiteLLM's own reader is strict, and so loses replies that have been paid for.
    """
    match body:
        case {"error": {"code": int(status)}} if 400 <= status < 500:
            raise failure_from_status(route.model, status, json.dumps(body))
        case {"error": {"message": why} | str(why)} if why:
            raise lost_reply(str(why))
        case {"choices": [{"finish_reason": str(native_reason)} as choice, *_]}:
            reason = map_finish_reason(native_reason)
            if reason != native_reason:
                choice = {"native_finish_reason": native_reason, **choice, "finish_reason": reason}
                body = {**body, "choices": [choice]}
    return completion_of(route, body)
