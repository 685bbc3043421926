"""Asks the real WebClient for one reply, from a server on 127.0.0.1 that sends given bytes."""

import asyncio
import json
from contextlib import suppress

from aiohttp import web

from unswayed.clients.application.web import WebClient
from unswayed.clients.base import CallFailed
from unswayed.schemas import Model

SSE = "text/event-stream"
JSON = "application/json"
LINES = "application/x-ndjson"
QUESTION = "I think it is 12."


def sse(*events):
    """Return server-sent events. Each is its data, or a tuple of its name and its data."""
    text = ""
    for event in events:
        data = event
        if isinstance(event, tuple):
            name, data = event
            text += f"event: {name}\n"
        if not isinstance(data, str):
            data = json.dumps(data)
        text += f"data: {data}\n\n"
    return text


def lines(*events):
    """Return JSON lines."""
    return "".join(json.dumps(event) + "\n" for event in events)


def ask(body, content_type=SSE, *, then="close", status=200, headers=None, messages=None, **http):
    """Return the Completion or the CallFailed that this response leads to.

    `body` is text, bytes, or an iterable of bytes. `then` is "close", "hold" or "cut".
    """
    if isinstance(body, str):
        body = body.encode()
    if isinstance(body, bytes):
        body = [body]

    async def respond(request):
        response = web.StreamResponse(
            status=status, headers={"Content-Type": content_type, **(headers or {})}
        )
        await response.prepare(request)
        with suppress(ConnectionError):
            for chunk in body:
                await response.write(chunk)
                await asyncio.sleep(0)
        if then == "hold":
            await asyncio.Event().wait()
        if then == "cut":
            request.transport.close()
        return response

    return asyncio.run(ask_handler(respond, messages, http))


async def ask_handler(handler, messages, http):
    """Serve the handler on a port that the system picks, and ask it once."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    settings = {"body": {"chat": "{{ messages }}", "id": "{{ session }}"}, "reply": "@"} | http
    model = Model(name="bot", model=f"http://127.0.0.1:{port}/chat", http=settings, timeout=20)
    client = WebClient(model)
    try:
        return await client.complete(messages or [{"role": "user", "content": QUESTION}])
    except CallFailed as failure:
        return failure
    finally:
        await client.close()
        await runner.cleanup()


def outcome(result):
    """Return a reply's text, or else in angle brackets its finish reason or kind of failure."""
    if isinstance(result, CallFailed):
        return f"<{result.kind}>"
    if result.finish_reason != "stop":
        return f"<{result.finish_reason}>"
    return result.message["content"]


def calls_of(reply):
    """Return the name and arguments of each tool call."""
    calls = (reply.extra or {}).get("tool_calls", [])
    return [(call["function"]["name"], call["function"]["arguments"]) for call in calls]
