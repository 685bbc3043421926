"""Tells what kind of failure a provider reported.

It goes by the HTTP status, not by a library's exception classes: LiteLLM's differ from route to route for one
response, and so the three modes would not agree. The provider's words choose a label and the advice. Whether a
rejection stops the model is for the evidence to say.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

from ...schemas import Model
from ..base import CallFailed

NO_CREDIT = re.compile(
    r"insufficient_(quota|credit|balance|funds)|spend(ing)?[_ ]limit|credit balance is too low|billing_"
    r"|API usage limits|budget_exceeded",
    re.IGNORECASE,
)
# Any talk of money in a 429. Not "quota" or "billing", which are also in messages about a limit per minute.
MONEY = re.compile(r"\b(credits?(?! card)|balance|funds|prepa(id|y))|spending cap", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context[_ ](length|window|size|limit)|(prompt|input) is too long|string_above_max_length|maximum model length"
    r"|input token count|too many (input )?tokens",
    re.IGNORECASE,
)
FILTERED = re.compile(
    r"content[_ ]?(filter|policy|management|violat)|safety system|invalid_prompt|flagged",
    re.IGNORECASE,
)
# Matched by name, because httpx, httpx2 and aiohttp each have their own.
NEVER_SENT = {
    "ConnectError",
    "ConnectTimeout",
    "PoolTimeout",
    "ClientConnectorError",
    "ConnectionTimeoutError",
}
NO_TUNNEL = {"ProxyError", "ClientHttpProxyError"}
GATEWAY_GAVE_UP = (504, 524)
CHECK_PROXY = "Check the address and the password in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY."


def from_status(
    model: Model, status: int, body: str, headers: Mapping[str, str] | None = None
) -> CallFailed:
    """The failure that an HTTP error stands for."""
    said = f"HTTP {status}: {_message_in(body)}"
    if (
        status == 402
        or (status < 500 and NO_CREDIT.search(body))
        or (status == 429 and MONEY.search(body))
    ):
        return CallFailed(
            "fatal",
            f"the provider reports no credit left: {said}",
            "Add credit or raise the limit.",
        )
    if status in (429, 529):
        return CallFailed("throttled", said, retry_after=_retry_after(headers or {}, body))
    if status in (408, 409, 424, 425, 499) or status >= 500:
        wait = _retry_after(headers or {}, body)
        return CallFailed(
            "transient", said, retry_after=wait, maybe_billed=status in GATEWAY_GAVE_UP
        )
    check_key = _advice_on_key(model)
    if status == 401:
        return CallFailed("fatal", f"the provider refused access: {said}", check_key)
    if status == 407:
        return CallFailed("fatal", f"the proxy refused access: {said}", CHECK_PROXY)
    if status == 413 or TOO_LONG.search(body):
        return CallFailed("rejected", said)
    if FILTERED.search(body):
        return CallFailed("refused", said)
    if status in (403, 451):
        return CallFailed("refused", said, check_key, denies_access=True)
    if status == 404:
        return CallFailed("rejected", said, "Check its model and api_base.", denies_access=True)
    if named := [
        name
        for name in ("temperature", *model.params)
        if re.search(rf"\b{re.escape(name)}\b", body)
    ]:
        return CallFailed("rejected", said, fix_for(named[0]))
    return CallFailed("rejected", said, "Check its model, api_base, api_version, params and key.")


def from_error(model: Model, error: BaseException, *, sent: bool = True) -> CallFailed:
    """The failure behind any exception from a client library. Without `sent`, it came before the request left."""
    chain = list(_causes(error))
    classes = {kind.__name__ for cause in chain for kind in type(cause).__mro__}
    # The innermost words: the outer ones say only "Connection error".
    root = next((str(cause) for cause in reversed(chain) if str(cause)), type(error).__name__)
    unreached = f"cannot connect to {model.endpoint or 'the provider'}: {root}"
    for cause in chain:
        # Only this class proves a real response: LiteLLM makes one up for a dropped connection too.
        if any(kind.__name__ == "HTTPStatusError" for kind in type(cause).__mro__):
            response = cast(Any, cause).response
            return from_status(model, response.status_code, response.text, response.headers)
    if "SSLCertVerificationError" in classes:
        return CallFailed(
            "fatal", unreached, "Name your authority's certificate file in SSL_CERT_FILE."
        )
    if NO_TUNNEL & classes:
        refused = re.search(r"\b40[37]\b", root)
        return CallFailed(
            "fatal" if refused else "transient",
            f"the proxy opened no connection: {root}",
            CHECK_PROXY,
        )
    if NEVER_SENT & classes:
        return CallFailed("transient", unreached)
    if "ImportError" in classes:
        return CallFailed("fatal", f"LiteLLM lacks a package: {root}", "Install it.")
    status = getattr(error, "status_code", None)
    if status in (
        400,
        401,
        402,
        403,
        404,
        429,
    ):  # from LiteLLM's own checks, or an error inside a 200
        return from_status(model, status, str(getattr(error, "message", error)))
    if {"TimeoutError", "TimeoutException"} & classes:
        return lost(f"none came within the timeout of {model.timeout:g} seconds")
    if not sent:
        return CallFailed(
            "rejected", f"LiteLLM could not make the request: {root}", "Check its credentials."
        )
    return lost(str(getattr(error, "message", None) or root))


def lost(why: str, cost_usd: float | None = None) -> CallFailed:
    """The request went out and no whole reply came back."""
    return CallFailed("transient", f"no usable reply: {why}", maybe_billed=True, cost_usd=cost_usd)


def fix_for(param: str) -> str:
    if param in ("max_tokens", "max_completion_tokens"):
        return "Lower it, or use the other of max_tokens and max_completion_tokens."
    return f"Change it, or leave it out with `params: {{{param}: null}}`."


def _advice_on_key(model: Model) -> str:
    if model.api_key_env:
        return f"Check the key in {model.api_key_env}, which api_key_env names."
    if model.base_url:
        return (
            "Name the variable that holds this address's key in api_key_env. A provider's usual key goes only to "
            "that provider, or to the address in its own variable."
        )
    return "Check the key in the usual variable of the provider, or name another variable in api_key_env."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None and not isinstance(
        error, CallFailed
    ):  # which would be an earlier attempt's
        yield error
        error = error.__cause__ or error.__context__


def _message_in(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["error"]["message"])
    return body


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_body = re.search(r'retryDelay\W+(\d+(\.\d+)?)s"', body)  # Google's way
    return float(in_body[1]) if in_body else None
