"""Tells what kind of failure an HTTP error, or an HTTP library's exception, stands for.

It goes by the HTTP status, not by a library's exception classes: LiteLLM's differ from route to
route for one response, and so live, bulk and batch modes would not agree. The provider's words
choose a label and the advice. Whether rejections stop the model is for the circuit breaker to say.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ..schemas import Model
from .base import CallFailed, lost_reply

NO_CREDIT = re.compile(
    r"insufficient_(quota|credit|balance|funds)"
    r"|spend(ing)?[_ ]limit"
    r"|credit balance is too low"
    r"|billing_"
    r"|API usage limits"
    r"|budget_exceeded",
    re.IGNORECASE,
)
# Any talk of money in a 429. Not "quota" or "billing", which messages about a rate limit use too.
MONEY = re.compile(r"\b(credits?(?! card)|balance|funds|prepa(id|y))|spending cap", re.IGNORECASE)
PROMPT_TOO_LONG = re.compile(
    r"context[_ ](length|window|size|limit)"
    r"|(prompt|input) is too long"
    r"|string_above_max_length"
    r"|maximum model length"
    r"|input token count"
    r"|too many (input )?tokens",
    re.IGNORECASE,
)
PROMPT_FILTERED = re.compile(
    r"content[_ ]?(filter|policy|management|violat)|safety system|invalid_prompt|flagged",
    re.IGNORECASE,
)
# Google says how long to wait in the body: "retryDelay": "1.5s".
RETRY_DELAY = re.compile(r'retryDelay\W+(?P<seconds>\d+(\.\d+)?)s"')

THROTTLED_STATUSES = (429, 529)
TRANSIENT_CLIENT_STATUSES = (408, 409, 424, 425, 499)
GATEWAY_TIMEOUT_STATUSES = (504, 524)
"""The provider behind the gateway may have gone on to serve the request."""
LITELLM_OWN_STATUSES = (400, 401, 402, 403, 404, 429)
"""What LiteLLM reports with no HTTP error behind it: for its own checks, or an error in a 200."""

# Exception classes are matched by name, because httpx, httpx2 and aiohttp each have their own.
CONNECTION_ERRORS = {
    "ConnectError",
    "ConnectTimeout",
    "PoolTimeout",
    "ClientConnectorError",
    "ConnectionTimeoutError",
}
PROXY_ERRORS = {"ProxyError", "ClientHttpProxyError"}
TIMEOUT_ERRORS = {"TimeoutError", "TimeoutException"}

CHECK_PROXY = "Check the address and the password in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY."


def failure_from_status(
    model: Model, status: int, body: str, headers: Mapping[str, str] | None = None
) -> CallFailed:
    """Return the failure that an HTTP error stands for."""
    cause = f"HTTP {status}: {_message_in(body)}"
    if _is_out_of_credit(status, body):
        cause = f"the provider reports no credit left: {cause}"
        return CallFailed("fatal", cause, "Add credit or raise the limit.")
    if status in THROTTLED_STATUSES:
        return CallFailed("throttled", cause, retry_after=_retry_after(headers or {}, body))
    if status in TRANSIENT_CLIENT_STATUSES or status >= 500:
        return CallFailed(
            "transient",
            cause,
            retry_after=_retry_after(headers or {}, body),
            maybe_billed=status in GATEWAY_TIMEOUT_STATUSES,
        )
    if status == 401:
        return CallFailed("fatal", f"the provider refused access: {cause}", _advice_on_key(model))
    if status == 407:
        return CallFailed("fatal", f"the proxy refused access: {cause}", CHECK_PROXY)
    if status == 413 or PROMPT_TOO_LONG.search(body):
        return CallFailed("rejected", cause)
    if PROMPT_FILTERED.search(body):
        return CallFailed("refused", cause)
    if status in (403, 451):
        return CallFailed("refused", cause, _advice_on_key(model), denies_access=True)
    if status == 404:
        return CallFailed("rejected", cause, "Check its model and api_base.", denies_access=True)
    for param in ("temperature", *model.params):
        if re.search(rf"\b{re.escape(param)}\b", body):
            return CallFailed("rejected", cause, advice_on_param(param))
    return CallFailed("rejected", cause, "Check its model, api_base, api_version, params and key.")


def failure_from_error(model: Model, error: BaseException, *, was_sent: bool = True) -> CallFailed:
    """Return the failure that any exception of a client library stands for.

    `was_sent` is false if the exception came before the request left.
    """
    failure = _recognised_failure(model, error, was_sent)
    if failure is None:
        return lost_reply(_why_lost(model, error))
    return failure


def describe_error(model: Model, error: BaseException) -> str:
    """Return what a client library's exception says went wrong, for quoting in another failure."""
    failure = _recognised_failure(model, error, was_sent=True)
    if failure is None:
        return _why_lost(model, error)
    return failure.cause


def advice_on_param(param: str) -> str:
    """Return what to do about a parameter that a model refuses."""
    if param in ("max_tokens", "max_completion_tokens"):
        return "Lower it, or use the other of max_tokens and max_completion_tokens."
    return f"Change it, or leave it out with `params: {{{param}: null}}`."


def _recognised_failure(model: Model, error: BaseException, was_sent: bool) -> CallFailed | None:
    """Return the failure for an exception, or None if it shows only that the reply was lost."""
    chain: list[Any] = _chain_of(error)
    for cause in chain:
        # Only this class proves a real response: LiteLLM makes one up for a dropped connection too.
        if "HTTPStatusError" in _class_names([cause]):
            response = cause.response
            return failure_from_status(model, response.status_code, response.text, response.headers)

    classes = _class_names(chain)
    message = _innermost_message(error)
    unreachable = f"cannot connect to {_destination(model)}: {message}"
    if "SSLCertVerificationError" in classes:
        advice = "Name your authority's certificate file in SSL_CERT_FILE."
        return CallFailed("fatal", unreachable, advice)
    if PROXY_ERRORS & classes:
        is_denied = re.search(r"\b40[37]\b", message)
        kind = "fatal" if is_denied else "transient"
        return CallFailed(kind, f"the proxy opened no connection: {message}", CHECK_PROXY)
    if CONNECTION_ERRORS & classes:
        return CallFailed("transient", unreachable)
    if "ImportError" in classes:
        return CallFailed("fatal", f"LiteLLM lacks a package: {message}", "Install it.")

    status = getattr(error, "status_code", None)
    if status in LITELLM_OWN_STATUSES:
        return failure_from_status(model, status, str(getattr(error, "message", error)))
    if not was_sent and not TIMEOUT_ERRORS & classes:
        cause = f"LiteLLM could not make the request: {message}"
        return CallFailed("rejected", cause, "Check its credentials.")
    return None


def _why_lost(model: Model, error: BaseException) -> str:
    """Return why no reply came: a time-out, or else whatever the exception says."""
    if TIMEOUT_ERRORS & _class_names(_chain_of(error)):
        return f"none came within the timeout of {model.timeout:g} seconds"
    return str(getattr(error, "message", None) or _innermost_message(error))


def _chain_of(error: BaseException | None) -> list[BaseException]:
    """Return the exception and those that led to it, outermost first."""
    chain = []
    # A CallFailed in the chain would be an earlier attempt's.
    while error is not None and not isinstance(error, CallFailed):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _class_names(errors: list[BaseException]) -> set[str]:
    """Return the names of the exceptions' classes, and of all their base classes."""
    names = set()
    for error in errors:
        names.update(base.__name__ for base in type(error).__mro__)
    return names


def _innermost_message(error: BaseException) -> str:
    """Return the message of the deepest cause that has one, or else the error's class name.

    The outer exceptions say only "Connection error".
    """
    for cause in reversed(_chain_of(error)):
        if str(cause):
            return str(cause)
    return type(error).__name__


def _destination(model: Model) -> str:
    """Return what an error message calls the place to which a model's calls go."""
    if model.is_application:
        return "the application"
    return model.endpoint or "the provider"


def _is_out_of_credit(status: int, body: str) -> bool:
    """Return whether an HTTP error says that the account has run out of money."""
    if status == 402:
        return True
    if status < 500 and NO_CREDIT.search(body):
        return True
    return status == 429 and MONEY.search(body) is not None


def _advice_on_key(model: Model) -> str:
    """Return what to do about a key that was refused, which depends on where it came from."""
    if model.api_key_env:
        return f"Check the key in {model.api_key_env}, which api_key_env names."
    if model.base_url:
        return (
            "Name the variable that holds this address's key in api_key_env. A provider's usual "
            "key goes only to that provider, or to the address in its own variable."
        )
    return (
        "Check the key in the usual variable of the provider, or name another variable in "
        "api_key_env."
    )


def _message_in(body: str) -> str:
    """Return the message of an error in OpenAI's or Anthropic's format, or else the whole body."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["error"]["message"])
    return body


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the provider asks us to wait, in whichever way it says so."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delay = RETRY_DELAY.search(body)
    if delay:
        return float(delay["seconds"])
    return None
