"""From a provider's response, in OpenAI's chat format, to the reply that is stored."""

import re
from typing import Any

from pydantic import ValidationError

from ..base import CallFailed, Completion, unreadable
from .failures import lost
from .route import Route

# LiteLLM reports all of these as an ordinary stop.
BROKE_OFF = re.compile(
    r"error$|abort|cancel|fail|malformed|insufficient_system|missing_thought", re.IGNORECASE
)
# OpenAI's 400 for a reply whose reasoning used up the limit.
OUT_OF_TOKENS = re.compile(
    r"max_tokens or model output limit was reached|higher max_(completion_)?tokens", re.IGNORECASE
)
# With the text, these make the turn that is replayed. A provider wants its signed reasoning back unchanged.
TURN = (
    "content",
    "reasoning_content",
    "refusal",
    "thinking_blocks",
    "reasoning_items",
    "output_items",
)
COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


def completion_of(route: Route, response: Any) -> Completion:
    """Raises CallFailed if the response holds no finished reply."""
    match response:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            pass
        case _:
            raise no_reply_in(route, response, "it has no message")
    choice, message = _flat(choice), _flat(message)
    usage, said = _usage(route, response), str(choice.get("finish_reason", "stop"))
    native = choice.get("native_finish_reason") or (
        None if said in ("stop", "length", "content_filter") else said
    )
    if native and BROKE_OFF.search(str(native)):
        raise lost(f"the provider broke off with finish reason '{native}'", usage.get("cost_usd"))

    message.setdefault("reasoning_content", message.get("reasoning"))
    turn = {name: message.get(name) for name in TURN if message.get(name) or name == "content"}
    if signatures := message.get("thought_signatures"):
        turn["provider_specific_fields"] = {"thought_signatures": signatures}
    refused = said == "content_filter" or (turn.get("refusal") and not turn["content"])
    extra = {
        **_rest(response, "id", "object", "created", "model", "choices", "usage"),
        **_rest(choice, "index", "message", "finish_reason", "native_finish_reason"),
        **_rest(message, "role", "reasoning", "thought_signatures", *TURN),
        **_rest(
            {
                "reasoning_tokens": _count(
                    response, "completion_tokens_details", "reasoning_tokens"
                )
                or None
            }
        ),
        **_rest({"usage": _rest(_mapping(response.get("usage")), *COUNTS)}),
    }
    finish_reason = "content_filter" if refused else "length" if said == "length" else "stop"
    try:
        return Completion(turn, finish_reason, native, response.get("model"), **usage, extra=extra)
    except ValidationError:
        raise no_reply_in(route, response, "its content is not text") from None


def no_reply_in(route: Route, response: Any, why: str) -> CallFailed:
    """One that counts its tokens was served whole, and would be the same again. Any other may be a passing fault."""
    usage = _usage(route, _mapping(response))
    return unreadable(why, usage["cost_usd"]) if usage else lost(why)


def cut_off(route: Route, failure: CallFailed, prompt_tokens: int) -> Completion:
    """The reply that an error stands for, if it says only that the tokens ran out. Otherwise raises it."""
    if failure.kind != "rejected" or not OUT_OF_TOKENS.search(failure.cause):
        raise failure
    choice = {"message": {"content": ""}, "finish_reason": "length"}
    return completion_of(
        route, {"choices": [choice], "usage": {"prompt_tokens": max(prompt_tokens, 1)}}
    )


def _usage(route: Route, response: dict[str, Any]) -> dict[str, Any]:
    read = _count(response, "prompt_tokens") or _count(response, "input_tokens")
    if not read:  # LiteLLM fills in zeros where the server gave no counts
        return {}
    wrote = _count(response, "completion_tokens") or _count(response, "output_tokens")
    reasoning = _count(response, "completion_tokens_details", "reasoning_tokens") or _count(
        response, "reasoning_tokens"
    )
    # Some count reasoning beside the completion and not in it. The total shows that, or else its size does.
    wrote = max(
        wrote + (reasoning if reasoning > wrote else 0), _count(response, "total_tokens") - read
    )
    match response:
        case {"choices": [{"finish_reason": "length"}]} if not wrote:
            wrote = route.model.max_tokens or 0
    cached = _count(response, "prompt_tokens_details", "cached_tokens")
    newly_cached = _count(response, "prompt_tokens_details", "cache_write_tokens")
    rates = route.rates(response | _mapping(response.get("usage")))
    cost = rates and rates.cost(read, wrote, min(cached, read), newly_cached)
    return {"input_tokens": read, "cached_tokens": cached, "output_tokens": wrote, "cost_usd": cost}


def _count(response: dict[str, Any], *path: str) -> int:
    found: Any = response
    for name in ("usage", *path):
        found = _mapping(found).get(name)
    if found is None or (type(found) is int and 0 <= found < 10**12):
        return found or 0
    return int(float(str(found))) if re.fullmatch(r"\d{1,12}(\.\d*)?", str(found)) else 0


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _flat(part: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM moves the fields that it does not know aside."""
    known = {name: value for name, value in part.items() if value is not None}
    return _mapping(known.pop("provider_specific_fields", None)) | known


def _rest(part: dict[str, Any], *taken: str) -> dict[str, Any]:
    """What is not `taken` and says something."""
    return {
        name: value for name, value in part.items() if name not in taken and _says_something(value)
    }


def _says_something(value: Any) -> bool:
    return any(map(_says_something, value.values())) if isinstance(value, dict) else bool(value)
