"""How an application behind an HTTP address is asked, and where its reply is."""

import re
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import Field, JsonValue, field_validator

from .secrets import CREDENTIAL
from .settings import Settings

# As in {{ message }} or {{ env.TOKEN }}. The group is the placeholder's name.
PLACEHOLDER = re.compile(r"\{\{\s*((?:env\.)?\w+)\s*\}\}")
# The start of an address with no login or placeholder in its host, as in https://bot.test:8443/.
_PLAIN_HOST = re.compile(r"https?://(\[[\w:]+\]|[\w.-]+)(:\d{1,5})?([/?]|$)")
_JINJA_TAG = re.compile(r"\{[{%]")


class Http(Settings):
    """The `http` block of a model entry."""

    body: JsonValue = None
    """Posted as JSON, with its placeholders filled in. Without one, the request is a GET."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers that hold no secret, or a placeholder."""
    reply: str
    """A JMESPath to the text or the message, in the response or in each event of a stream.
    `"@"` is all of it, or the usual place in a known stack's response."""
    session: str | None = None
    """A JMESPath to the conversation's id, where the server makes it. The first request then sends
    an empty one."""
    pieces: Literal["deltas", "snapshots", "messages"] | None = None
    """What a stream's events hold: deltas are joined as they are, only the last snapshot counts,
    and messages get a line each. Default: what its stack sends, or else deltas, unless they could
    be something else."""
    events: list[str] = Field(default_factory=list)
    """The events that hold the reply, by their name or by their data's `type` or `event`.
    Default: all but those about reasoning, tools, the user or progress."""
    end: str | None = None
    """A JMESPath that is true of a stream's last event, such as `type == 'done'`. A stream without
    it is tried again. Default: the end marker of its stack, if that is a known one."""

    @field_validator("reply", "session", "end")
    @classmethod
    def _check_path(cls, path: str | None) -> str | None:
        """Refuse a path that is no JMESPath."""
        if path is None:
            return None
        try:
            return jmespath.compile(path).expression
        except JMESPathError:
            raise ValueError(
                "is no JMESPath. Write it like data.text, or choices[0].message."
            ) from None

    def placeholders(self, url: str) -> set[str]:
        """Return the names of the placeholders in the address, the headers and the body."""
        names = set()
        for _, text in _texts([url, self.headers, self.body]):
            names.update(PLACEHOLDER.findall(text))
        return names

    def check(self, url: str) -> None:
        """Raise ValueError if the request could not work, or holds a secret, since it is stored.

        The message quotes no value.
        """
        if not _PLAIN_HOST.match(url):
            raise ValueError(
                "its address needs a plain host, with no placeholder or password. Name a secret's "
                "variable in api_key_env or headers_env, or write {{ env.NAME }} in the path, the "
                "query or the body."
            )
        query = dict(parse_qsl(urlsplit(url).query))
        for key, text in _texts([url, query, self.headers, self.body]):
            _check_text(key, text)

        placeholders = self.placeholders(url)
        if not placeholders & {"message", "messages"}:
            raise ValueError(
                "it would never hear the user. "
                "Put {{ message }} or {{ messages }} in its http.body."
            )
        if self.session and "session" not in placeholders:
            raise ValueError(
                "http.session finds the session's id, but no {{ session }} sends it back."
            )


def _check_text(key: str, text: str) -> None:
    """Raise ValueError if a text of the request is a credential, or holds a Jinja expression."""
    if CREDENTIAL.search(key) and text and not PLACEHOLDER.search(text):
        raise ValueError(
            f"'{key}' would be stored in the lake. Write {{{{ env.NAME }}}} in its place."
        )
    if _JINJA_TAG.search(PLACEHOLDER.sub("", text)):
        raise ValueError(
            "a placeholder is a bare name, such as {{ message }}. It needs no filter or escaping."
        )


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield (key, text) for each string in a JSON value, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for inner_key, part in value.items():
            yield from _texts(part, inner_key)
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, key)
