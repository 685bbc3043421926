"""What makes two calls the same call. A change here makes users pay again."""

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
class Addressee:
    """A model as a call's key sees it: no label, secret, mode or speed setting."""

    model: Model
    revision: str | None
    epoch: str

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {
            "version": KEY_VERSION,
            "model": self.model.model,
            "endpoint": self.model.endpoint,
            "revision": self.revision,
            # Temperature 0 is the default, so writing it out asks for nothing new.
            "params": {
                name: value
                for name, value in self.model.params.items()
                if (name, value) != ("temperature", 0)
            },
            # The epoch is in the key so that tonight's run cannot be served last night's replies.
            "epoch": self.epoch,
            **({"release": self.model.version} if self.model.version is not None else {}),
            **(
                {"http": self.model.http.model_dump(exclude_defaults=True)}
                if self.model.http
                else {}
            ),
        }

    @property
    def series(self) -> str:
        return f"{slug(self.model.model)}-{digest(self.identity)[:16]}"

    def request(
        self, messages: Sequence[Message], repeat: int, context: Context = NO_CONTEXT
    ) -> str:
        """The canonical request, whose SHA-256 is the call's key."""
        request = {**self.identity, "messages": messages, "repeat": repeat}
        request |= {"item": context.item} if context.item else {}
        request |= {"session": context.session.name} if context.session else {}
        return json.dumps(request, sort_keys=True, separators=(",", ":"))


def check_entries(addressees: Sequence[Addressee]) -> None:
    """A key is stored. So it must hold no secret, and what it leaves out as one must not choose the model."""
    seen: dict[str, tuple[str, dict[str, str]]] = {}
    for addressee in addressees:
        model = addressee.model
        if name := next(_credentials(model.params), None) or (
            model.secrets().occur_in(model.params) and "a key"
        ):
            raise BadInput(
                f"{model.name}: its params hold {name}, which would be stored in the lake. "
                "Name a variable in api_key_env or headers_env instead."
            )
        query = parse_qsl(urlsplit(model.api_base or "").query)
        unsure = {
            name: value
            for name, value in query
            if SECRET_NAME.search(name) and not CREDENTIAL.search(name)
        }
        other, others = seen.setdefault(addressee.series, (model.name, unsure))
        why = f"{', '.join(unsure | others)} in api_base is taken for a credential, so it is no part of a call's key"
        if unsure != others:
            raise BadInput(
                f"{other} and {model.name} would share their replies: {why}. Give each its own `version`."
            )
        if unsure:
            log.warning(
                "%s: %s. If it chooses the model, change `version` whenever you change it.",
                model.name,
                why,
            )


def _credentials(params: Any) -> Iterator[str]:
    for part in params if isinstance(params, list) else ():
        yield from _credentials(part)
    for name, value in params.items() if isinstance(params, dict) else ():
        yield from (
            [name] if isinstance(value, str) and CREDENTIAL.search(name) else _credentials(value)
        )
