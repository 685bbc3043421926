"""Builds a call's key, which decides whether a stored reply can be reused.

A change here makes users pay again.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..schemas import BadInput, Model
from ..schemas.secrets import CREDENTIAL, SECRET_NAME
from ..storage import digest, slug
from .base import NO_CONTEXT, Context, Message

KEY_VERSION = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KeyedModel:
    """A model as a call's key sees it: no label, secret, mode or speed setting."""

    model: Model
    revision: str | None
    epoch: str

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Return the part of a call's key that all of this model's calls share."""
        params = dict(self.model.params)
        # Temperature 0 is the default, so writing it out asks for nothing new.
        if params.get("temperature") == 0:
            del params["temperature"]

        identity = {
            "version": KEY_VERSION,
            "model": self.model.model,
            "endpoint": self.model.endpoint,
            "revision": self.revision,
            "params": params,
            # The epoch is in the key so that tonight's run cannot be served last night's replies.
            "epoch": self.epoch,
        }
        if self.model.version is not None:
            identity["release"] = self.model.version
        if self.model.http:
            identity["http"] = self.model.http.model_dump(exclude_defaults=True)
        return identity

    @property
    def series(self) -> str:
        """Return the name under which the lake keeps the calls that share this identity."""
        return f"{slug(self.model.model)}-{digest(self.identity)[:16]}"

    def canonical_request(
        self, messages: Sequence[Message], repeat: int, context: Context = NO_CONTEXT
    ) -> str:
        """Return a whole request as JSON with sorted keys. Its SHA-256 is the call's key."""
        request = {**self.identity, "messages": messages, "repeat": repeat}
        if context.item:
            request["item"] = context.item
        if context.session:
            request["session"] = context.session.name
        return json.dumps(request, sort_keys=True, separators=(",", ":"))


def check_call_keys(addressees: Sequence[KeyedModel]) -> None:
    """Raise BadInput if a call's key would hold a secret, or fail to tell two entries apart.

    A key is stored, so it leaves out whatever in an address may be a secret. What it leaves out
    must not choose the model.
    """
    first_in_series: dict[str, Model] = {}
    for addressee in addressees:
        model = addressee.model
        _refuse_secret_params(model)
        _check_possible_secrets(model, first_in_series.setdefault(addressee.series, model))


def _refuse_secret_params(model: Model) -> None:
    """Raise BadInput if the entry's params hold a credential, by its name or by its value."""
    secret = next(_credential_names(model.params), None)
    if secret is None and model.secrets().occur_in(model.params):
        secret = "a key"
    if secret is not None:
        raise BadInput(
            f"{model.name}: its params hold {secret}, which would be stored in the lake. "
            "Name a variable in api_key_env or headers_env instead."
        )


def _credential_names(params: Any) -> Iterator[str]:
    """Yield the name of each parameter, at any depth, that is named as a credential is."""
    if isinstance(params, list):
        for part in params:
            yield from _credential_names(part)
    elif isinstance(params, dict):
        for name, value in params.items():
            if isinstance(value, str) and CREDENTIAL.search(name):
                yield name
            else:
                yield from _credential_names(value)


def _check_possible_secrets(model: Model, twin: Model) -> None:
    """Warn of query parameters left out of the call key. Raises BadInput if the twin's differ.

    `twin` is the first entry whose calls have the same keys, which may be this entry itself.
    """
    own = _possible_secrets(model)
    twins = _possible_secrets(twin)
    names = ", ".join(own | twins)
    why = f"{names} in api_base is taken for a credential, so it is no part of a call's key"
    if own != twins:
        raise BadInput(
            f"{twin.name} and {model.name} would share their replies: {why}. "
            "Give each its own `version`."
        )
    if own:
        log.warning(
            "%s: %s. If it chooses the model, change `version` whenever you change it.",
            model.name,
            why,
        )


def _possible_secrets(model: Model) -> dict[str, str]:
    """Return the query parameters of `api_base` that might be secrets, such as `routing_key`."""
    parameters = {}
    for name, value in parse_qsl(urlsplit(model.api_base or "").query):
        if SECRET_NAME.search(name) and not CREDENTIAL.search(name):
            parameters[name] = value
    return parameters
