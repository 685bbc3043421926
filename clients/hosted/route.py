"""A hosted model's settings, resolved through LiteLLM: provider, address, credentials and parameters."""

import atexit
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import litellm
from litellm.types.utils import CallTypes
from litellm.utils import return_raw_request

from ...schemas import BadInput, Model, NotReady
from ..network import proxy_for
from ..prices import Rates, rates_of
from ..quiet import hide_quoted_responses
from .credentials import OPENAI_LIKE, credentials_for
from .params import is_new, mapped, params_for
from .price_table import SERVICE, list_price, row_of

litellm.suppress_debug_info = True
litellm.drop_params = False  # the environment can switch this on
if "LITELLM_LOG" not in os.environ:
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
atexit.register(
    hide_quoted_responses
)  # LiteLLM's own handler, which runs after this one, can still set them off

SAMPLE = [{"role": "user", "content": "Is water wet?"}]
# These join the turns into one prompt, and some report a cut-off reply as finished.
CHAT_INSTEAD = {
    "ollama": "ollama_chat",
    "vllm": "hosted_vllm",
    "sagemaker": "sagemaker_chat",
    "azure_text": "azure",
    "text-completion-openai": "openai",
    "text-completion-codestral": "codestral",
}
NOTICE = timedelta(days=90)


@dataclass(frozen=True)
class Route:
    model: Model
    provider: str
    name: str
    """The model's name without the provider's prefix."""
    params: dict[str, Any]
    base_url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)

    @classmethod
    def of(cls, model: Model) -> "Route":
        """Raises BadInput for whatever would fail every call."""
        try:
            name, provider, usual_key, usual_url = litellm.get_llm_provider(
                model.model, api_base=model.base_url
            )
        except Exception:
            raise BadInput(
                f"{model.name}: LiteLLM knows no provider for '{model.model}'. Write it as provider/model, such as "
                "openai/gpt-5.4-mini. For a server of your own, use openai/<its name for the model> with api_base."
            ) from None
        if provider in ("azure", "hosted_vllm") and not model.base_url:
            raise BadInput(
                f"{model.name}: {provider}/ models need the address of your endpoint. Set api_base."
            )
        if (
            provider != "openai"
            and model.mode != "bulk"
            and "@" in urlsplit(model.base_url or "").netloc
        ):
            raise BadInput(
                f"{model.name}: LiteLLM cannot send a password in api_base to {provider}/. Use headers_env."
            )
        if provider in CHAT_INSTEAD:
            raise BadInput(
                f"{model.name}: {provider}/ would join a conversation's turns into one prompt. "
                f"Write {CHAT_INSTEAD[provider]}/{name}, with a model that chats."
            )
        params = params_for(model, provider, name)
        if provider.startswith("vertex_ai") and not (
            find_spec("google") and find_spec("google.auth")
        ):
            raise NotReady(
                f"{model.name}: Vertex AI needs google-auth. Run `pip install google-cloud-aiplatform`."
            )
        credentials = credentials_for(model, provider, name, usual_key)
        url = model.base_url or usual_url
        return cls(
            model=model,
            provider=provider,
            name=name,
            params=params,
            base_url=url,
            key=credentials.key,
            headers=credentials.headers,
            proxy=proxy_for(url or f"https://api.{provider}.com"),
        )

    def rates(self, response: dict[str, Any]) -> Rates | None:
        """For the service that a response says it got, which may not be the one that was asked for."""
        got = {name: response[name] for name in SERVICE if isinstance(response.get(name), str)}
        return rates_of(self.model, lambda model: list_price(model, got))

    @cached_property
    def marks_cache(self) -> bool:
        """Claude caches only what is marked. OpenAI, Gemini and others do so unasked."""
        takes_marks = self.provider in (
            "anthropic",
            "bedrock",
            "vertex_ai",
            "azure_ai",
            "openrouter",
        )
        by_hand = any(name.startswith("cache_control") for name in self.params)
        known_not_to = (row := row_of(self.model.model)) and not row.get("supports_prompt_caching")
        return (
            self.model.prompt_cache
            and takes_marks
            and "claude" in self.name
            and not (by_hand or known_not_to)
        )

    def notes(self) -> Iterator[str]:
        model, today = self.model, date.today()
        if (end := row_of(model.model).get("deprecation_date")) and end <= str(today + NOTICE):
            verb = "was" if end <= str(today) else "is"
            yield f"{model.name}: the provider's date for shutting down {self.name} {verb} {end}. Choose a later model."
        if "temperature" not in model.params and is_new(model, self.provider, self.name):
            yield (
                f"{model.name}: LiteLLM does not know this model, so no temperature is sent. "
                "If it accepts one, set `params: {temperature: 0}`."
            )

    def arguments(self) -> dict[str, Any]:
        """For litellm.completion, apart from the messages and the credentials."""
        address = {"api_base": self.model.base_url, "api_version": self.model.api_version}
        given = {name: value for name, value in address.items() if value}
        return {
            "model": self.model.model,
            "timeout": self.model.timeout,
            "max_retries": 0,
            **given,
            **self.params,
        }

    def sdk_options(self) -> dict[str, Any]:
        """For a provider's own SDK, which would add its paths after a query in the address."""
        address, _, query = (self.base_url or "").partition("?")
        where = {
            "base_url": address or None,
            "default_query": dict(parse_qsl(query)),
            "default_headers": self.headers,
        }
        # An SDK's own retry of a request whose response was lost would pay for it twice.
        return {**where, "api_key": self.key, "timeout": self.model.timeout, "max_retries": 0}

    def wire_example(self) -> dict[str, Any]:
        """The body that LiteLLM would send for a sample message. Nothing is sent."""
        if self.provider not in {*OPENAI_LIKE, "azure", "anthropic", "gemini", "mistral"}:
            # Others may sign in, or look the model up, just to build a request.
            return {"mapped_params": mapped(self.provider, self.name, self.params)}
        return as_sent(self._captured["raw_request_body"])

    def wire_headers(self) -> dict[str, str]:
        """The headers that LiteLLM would add, with its credentials masked."""
        return self._captured["raw_request_headers"]

    @cached_property
    def _captured(self) -> dict[str, Any]:
        captured = return_raw_request(
            CallTypes.completion, {**self.arguments(), "messages": [*map(dict, SAMPLE)]}
        )
        if not captured.get("raw_request_body"):
            why = str(captured.get("error")).partition("\n")[0]
            raise BadInput(
                f"{self.model.name}: LiteLLM cannot build a request ({why}). Check this model's params."
            )
        return dict(captured)


def as_sent(body: Any) -> Any:
    """OpenAI's SDK unwraps `extra_body`."""
    if not isinstance(body, dict):
        return body
    return {name: value for name, value in body.items() if name != "extra_body"} | (
        body.get("extra_body") or {}
    )
