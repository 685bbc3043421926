"""`mode: bulk`: the same requests as live, on one aiohttp session, for servers that are faster than LiteLLM."""

import json
from base64 import b64encode
from functools import cached_property

import aiohttp
from yarl import URL

from ..base import NO_CONTEXT, Completion, Context, Message
from ..connections import connections
from ..wire import this_wire
from . import FIRST_SLOTS
from .converters import Converter, get_ssl_configuration
from .credentials import NO_KEY
from .failures import from_error, from_status
from .replies import cut_off
from .route import Route
from .turns import characters


class BulkClient:
    def __init__(self, route: Route) -> None:
        self.sent_params = route.params
        self.first_slots = FIRST_SLOTS
        self._route = route
        self._converter = Converter(route)
        base = URL(route.base_url or "https://api.openai.com/v1")
        path = base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = base.with_user(None).with_path(path, keep_query=True)
        self._headers = {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {route.key or NO_KEY}",
        }
        self._headers = {
            name.lower(): value for name, value in (self._headers | route.headers).items()
        }
        if base.user:
            self._headers["authorization"] = (
                "Basic " + b64encode(f"{base.user}:{base.password or ''}".encode()).decode()
            )
        self._tls = get_ssl_configuration()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return connections(
            self._route.model.timeout, self._route.proxy, tls=self._tls, headers=self._headers
        )

    async def complete(self, messages: list[Message], context: Context = NO_CONTEXT) -> Completion:
        model, wire = self._route.model, this_wire()
        wire.sent = self._converter.body(messages)
        try:
            async with self._session.post(
                self._url, data=json.dumps(wire.sent).encode()
            ) as response:
                wire.received = text = (await response.read()).decode(errors="replace")
            if response.status < 300:
                wire.received = json.loads(text)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise from_error(model, error) from None
        if response.status < 300:
            return self._converter.completion(wire.received)
        failure = from_status(model, response.status, text, response.headers)
        return cut_off(self._route, failure, characters(messages) // 4)

    async def close(self) -> None:
        await self._session.close()
