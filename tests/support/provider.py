"""A model provider on 127.0.0.1 that speaks OpenAI's and Anthropic's formats, and keeps the bill.

    with Provider(lambda request: "Final Answer: AGREE") as provider:
        provider.fault = lambda request: faults.QUOTA

The api_base of an openai/ model is `provider.url + "/v1"`. For anthropic/ and azure/ models it is
`provider.url`.
"""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

import provider_faults as faults
from aiohttp import web
from provider_batches import Batches
from provider_faults import Fault
from provider_formats import Malformed, Reply, Request, check, error_body, read_request, reply_body

__all__ = ["Billed", "Fault", "Provider", "Reply", "Request", "faults"]

FORMAT_BY_PATH = {"/v1/messages": "anthropic", "/v1/responses": "responses"}


@dataclass(frozen=True)
class Billed:
    """One line of the provider's bill."""

    request: Request
    text: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    batch_id: str | None


class Provider:
    """The server. Every setting is a plain attribute, and may be changed while it runs.

    habit(request)      gives a reply's text, or a Reply
    fault(request)      gives a Fault or None, for a batch's lines too
    admit()             says whether the rate limit, which is never announced, lets a live call in
    batch_seconds       is how long after its creation a batch ends
    batch_fault(batch)  may give a Fault for the call that creates a batch. DROPPED and HANG create
                        the batch and lose the response

    See provider_batches.Batch for ending a batch early.
    """

    def __init__(
        self,
        habit,
        *,
        latency=0.0,
        fault=None,
        admit=None,
        batch_seconds=0.0,
        batch_fault=None,
        port=0,
        tls=None,
    ):
        self.port = port
        self.tls = tls
        self.habit = habit
        self.latency = latency
        self.fault = fault
        self.admit = admit
        self.batch_seconds = batch_seconds
        self.batch_fault = batch_fault
        self.batch_create_delay = 0.0  # between creating a batch and saying so
        self.on_batch = None  # called with each new Batch, before it is processed
        self.requests: list[Request] = []
        self.ledger: list[Billed] = []
        self.batches = []
        self.in_flight = 0
        self.peak_in_flight = 0
        self.refused = 0

    def __enter__(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/{prefix:.*}chat/completions", self._chat)
        app.router.add_post("/v1/messages", self._chat)
        app.router.add_post("/v1/responses", self._chat)
        # Gemini's, for its errors only.
        app.router.add_post("/{prefix:.*}:generateContent", self._chat)
        app.add_routes(Batches(self).routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="provider", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def fault_for(self, request):
        """Record a request, and decide whether it fails."""
        self.requests.append(request)
        try:
            check(request)
        except Malformed as error:
            return Fault(400, str(error))
        fault = self.fault(request) if self.fault else None
        if fault is None:
            return None
        fault = fault.in_format(request.format)
        message = fault.message.replace("{key}", request.key).replace("{model}", request.model)
        return replace(fault, message=message)

    def answer(self, request):
        """Ask the habit, bill for its reply, and return the body."""
        reply = self.habit(request)
        if not isinstance(reply, Reply):
            reply = Reply(reply)
        if reply.input_tokens is None:
            characters = len(request.system or "")
            characters += sum(len(turn["content"]) for turn in request.messages)
            reply = replace(reply, input_tokens=max(characters // 4 + 1, reply.cached_tokens))
        if reply.output_tokens is None:
            written = len((reply.text or "") + (reply.thinking or "")) // 4 + 1
            reply = replace(reply, output_tokens=min(written, request.max_tokens or written))
        billed = Billed(
            request=request,
            text=reply.text,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cached_tokens=reply.cached_tokens,
            batch_id=request.batch_id,
        )
        self.ledger.append(billed)
        return reply_body(request, reply)

    async def deliver(self, http, format, body, fault):
        """Send a body, or what the fault makes of it."""
        match fault:
            case None:
                return web.json_response(body)
            case Fault(delivery="error_body"):
                return web.json_response(error_body(format, 500, fault.message))
            case Fault(delivery="no_choices"):
                return web.json_response(
                    {"id": "empty", "object": "chat.completion", "model": "", "choices": []}
                )
            case Fault(delivery="cut_off"):
                return web.Response(text=json.dumps(body)[:-40], content_type="application/json")
            case Fault(delivery="trickle"):
                response = web.StreamResponse()
                await response.prepare(http)
                with suppress(ConnectionError):
                    while True:
                        await response.write(b" ")
                        await asyncio.sleep(0.05)
                return response
            case Fault(delivery="raw"):
                return web.Response(status=fault.status, text=fault.message)
            case Fault(delivery="hang" | "drop"):
                while fault.delivery == "hang" and http.transport:
                    await asyncio.sleep(0.02)
                if http.transport:
                    http.transport.abort()
                return web.Response()
        headers = {} if fault.retry_after is None else {"Retry-After": f"{fault.retry_after:g}"}
        body = error_body(format, fault.status, fault.message, fault.code)
        return web.json_response(body, status=fault.status, headers=headers)

    async def _chat(self, http):
        """Answer one live request."""
        format = FORMAT_BY_PATH.get(http.path, "openai")
        try:
            request = read_request(format, await http.json(), http.headers, http.path_qs)
        except ConnectionError:  # the client was killed while it was sending
            return web.Response(status=400)
        fault = self.fault_for(request)
        if self.admit and not self.admit():
            self.refused += 1
            fault = Fault(429, "Too many requests.")
        if fault and fault.status != 200:
            return await self.deliver(http, format, None, fault)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            body = self.answer(request) if fault is None or fault.billed else None
            if self.latency:
                await asyncio.sleep(self.latency)
            return await self.deliver(http, format, body, fault)
        finally:
            self.in_flight -= 1

    async def _listen(self):
        await self._runner.setup()
        await web.TCPSite(
            self._runner, "127.0.0.1", self.port, backlog=1024, ssl_context=self.tls
        ).start()
        self.url = f"http{'s' if self.tls else ''}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _shut_down(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
