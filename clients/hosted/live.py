"""`mode: live`: litellm.acompletion, for any provider that LiteLLM knows."""

import asyncio
from contextvars import ContextVar
from typing import Any

import litellm
import openai
from litellm.integrations.custom_logger import CustomLogger

from ..base import NO_CONTEXT, Completion, Context, Message
from ..wire import Wire, this_wire
from . import FIRST_SLOTS
from .converters import get_ssl_configuration, read_chat
from .failures import from_error
from .replies import completion_of, cut_off, no_reply_in
from .responses import input_items, is_response, restored
from .route import Route, as_sent
from .turns import characters, sendable


class LiveClient:
    def __init__(self, route: Route) -> None:
        self.sent_params = route.params
        self._route = route
        self.first_slots = FIRST_SLOTS
        self._arguments: dict[str, Any] = route.arguments() | {"api_key": route.key, "no-log": True}
        # LiteLLM's own client cannot take a query or a password in the address.
        if route.provider == "openai" and {"?", "@"} & set(route.base_url or ""):
            http = openai.DefaultAsyncHttpxClient(verify=get_ssl_configuration())
            self._arguments["client"] = openai.AsyncOpenAI(**route.sdk_options(), http_client=http)

    async def complete(self, messages: list[Message], context: Context = NO_CONTEXT) -> Completion:
        route, wire = self._route, this_wire()
        listening = _this_call.set((messages, wire))
        try:
            # The libraries' own timeout is between two bytes, so a server that trickles would never meet it.
            async with asyncio.timeout(route.model.timeout):
                response: Any = await litellm.acompletion(
                    messages=sendable(route, messages),
                    extra_headers=dict(route.headers) or None,
                    **self._arguments,
                )
        except Exception as error:
            failure = from_error(route.model, error, sent=wire.sent is not None)
            match wire.received:
                case {"choices": [_, *_]}:  # paid for, though LiteLLM could not read it
                    return read_chat(route, wire.received)
                case {"usage": dict()} if not wire.received.get("error"):
                    raise no_reply_in(
                        route, wire.received, failure.cause.removeprefix("no usable reply: ")
                    ) from None
            return cut_off(route, failure, characters(messages) // 4)
        finally:
            _this_call.reset(listening)
        if route.provider in ("openai", "hosted_vllm") and "choices" in (wire.received or ()):
            return read_chat(route, wire.received)
        chat = response.model_dump(exclude_none=True, warnings=False)
        return completion_of(
            route, restored(chat, wire.received) if is_response(wire.received) else chat
        )

    async def close(self) -> None:
        """LiteLLM's own connections belong to the process, and it closes them at exit."""
        if own := self._arguments.get("client"):
            await own.close()


class _Listener(CustomLogger):
    """Has each request before it leaves, and each response before LiteLLM reads it."""

    def log_pre_api_call(self, model: Any, messages: Any, kwargs: Any) -> None:
        if call := _this_call.get(None):
            turns, wire = call
            body = kwargs["additional_args"].get("complete_input_dict", {})
            if kwargs.get("custom_llm_provider") in ("openai", "azure") and isinstance(
                body.get("input"), list
            ):
                body["input"] = input_items(turns, body["input"])
            wire.sent = as_sent(body)
            kwargs["cache_hit"] = (
                True  # so that it works out no price: that is a fifth of a call, and we have our own
            )

    def log_post_api_call(
        self, kwargs: Any, response_obj: Any, start_time: Any, end_time: Any
    ) -> None:
        call, text = _this_call.get(None), kwargs["original_response"]
        if call and call[1].received is None and isinstance(text, str):
            call[1].hear(text)


_this_call: ContextVar[tuple[list[Message], Wire]] = ContextVar("this_call")
litellm.input_callback.append(_Listener())
