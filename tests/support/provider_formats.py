"""OpenAI's and Anthropic's chat formats, as the loopback provider reads and writes them."""

import hashlib
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

OPENAI_MESSAGE_FIELDS = {
    "role",
    "content",
    "name",
    "refusal",
    "audio",
    "tool_calls",
    "function_call",
}
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Malformed(Exception):
    """A request that the real endpoint would answer with a 400."""


@dataclass(frozen=True)
class Request:
    """One chat request, the same in both formats and in batches."""

    format: str  # openai, anthropic or responses
    model: str
    system: str | None
    messages: list[dict[str, str]]
    body: dict = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    path: str = ""
    batch_id: str | None = None

    @property
    def max_tokens(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")

    @property
    def key(self):
        headers = self.headers
        return (
            headers.get("x-api-key")
            or headers.get("api-key")
            or headers.get("authorization", "").split(" ")[-1]
        )


@dataclass(frozen=True)
class Reply:
    """What a habit answers. Finish reasons use OpenAI's words; any other word is sent as it is."""

    text: str | None
    finish_reason: str = "stop"
    thinking: str | None = None
    model: str | None = None
    input_tokens: int | None = None  # includes the cached ones
    output_tokens: int | None = None
    cached_tokens: int = 0
    # Fields to put in the body as they are, and in OpenAI's choice and message.
    body: dict = field(default_factory=dict)
    choice: dict = field(default_factory=dict)
    message: dict = field(default_factory=dict)


def read_request(format, body, headers, path="", batch_id=None):
    given = [turn for turn in body.get("messages") or body.get("input", []) if "role" in turn]
    turns = [{"role": turn["role"], "content": _text(turn.get("content"))} for turn in given]
    system = [_text(body["system"])] if body.get("system") else []
    system += [turn["content"] for turn in turns if turn["role"] in ("system", "developer")]
    messages = [turn for turn in turns if turn["role"] not in ("system", "developer")]
    return Request(
        format=format,
        model=body.get("model", ""),
        system="\n".join(system) or None,
        messages=messages,
        body=body,
        headers=headers,
        path=path,
        batch_id=batch_id,
    )


def check(request):
    """Raise Malformed where the strictest real endpoint would refuse the request."""
    allowed = OPENAI_MESSAGE_FIELDS if request.format == "openai" else {"role", "content"}
    for turn in request.body.get("messages", []):
        unknown = turn.keys() - allowed
        if unknown:
            raise Malformed(f"messages: unexpected fields {sorted(unknown)}")
        if isinstance(turn.get("content"), list):
            _check_signatures(turn["content"])
    for item, following in pairwise(request.body.get("input", [])):
        if item.get("type") == "reasoning" and "id" not in following:
            raise Malformed(
                "Item of type 'reasoning' was provided without its required following item."
            )
    if not request.messages and "contents" not in request.body:
        raise Malformed("messages: at least one message is required")
    if request.format == "anthropic" and not request.max_tokens:
        raise Malformed("max_tokens: Field required")
    if (
        "temperature" in request.body
        and request.headers.get("anthropic-version", "") > "2023-06-01"
    ):
        raise Malformed("temperature: not supported in this API version")


def _check_signatures(blocks):
    for block in blocks:
        if block["type"] == "thinking" and block.get("signature") != signature(block["thinking"]):
            raise Malformed("messages: invalid `signature` in `thinking` block")


def signature(thinking):
    return hashlib.sha256(thinking.encode(errors="replace")).hexdigest()


def reply_body(request, reply):
    """Return the body of a 200. The reply's token counts are already filled in."""
    writers = {
        "openai": _openai_reply,
        "anthropic": _anthropic_reply,
        "responses": _responses_reply,
    }
    return writers[request.format](request, reply) | reply.body


def error_body(format, status, message, code=None):
    if format == "anthropic":
        error = {"type": ANTHROPIC_ERRORS.get(status, "api_error"), "message": message}
        return {"type": "error", "error": error, "request_id": None}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _text(content):
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


def _openai_reply(request, reply):
    message = {"role": "assistant", "content": reply.text, "refusal": None} | reply.message
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model or request.model,
        "choices": [
            {"index": 0, "message": message, "finish_reason": reply.finish_reason, "logprobs": None}
            | reply.choice
        ],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _responses_reply(request, reply):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": reply.model or request.model,
        "output": [
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "content": [text],
            }
        ],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _anthropic_reply(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.thinking:
        content.insert(
            0,
            {
                "type": "thinking",
                "thinking": reply.thinking,
                "signature": signature(reply.thinking),
            },
        )
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": reply.model or request.model,
        "content": content,
        "stop_reason": STOP_REASONS.get(reply.finish_reason, reply.finish_reason),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": reply.output_tokens,
        },
    }
