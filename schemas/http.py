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

PLACEHOLDER = re.compile(r"\{\{\s*((?:env\.)?\w+)\s*\}\}")


class Http(Settings):
    body: JsonValue = None
    """Posted as JSON, with its placeholders filled in. Without one, the request is a GET."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers that hold no secret, or a placeholder."""
    reply: str
    """A JMESPath to the text or the message, in the response or in each event of a stream.
    `"@"` is all of it, or the usual place in a known stack's response."""
    session: str | None = None
    """A JMESPath to the conversation's id, where the server makes it. The first request then sends an empty one."""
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
    def _is_a_path(cls, path: str | None) -> str | None:
        if path is None:
            return None
        try:
            return jmespath.compile(path).expression
        except JMESPathError:
            raise ValueError(
                "is no JMESPath. Write it like data.text, or choices[0].message."
            ) from None

    def names(self, url: str) -> set[str]:
        """Return the names of its placeholders."""
        names = set()
        for _, text in _texts([url, self.headers, self.body]):
            names.update(PLACEHOLDER.findall(text))
        return names

    def check(self, url: str) -> None:
        """Raises ValueError, in words that quote no value. All of this is stored, so it can hold no secret."""
        if not re.match(r"https?://(\[[\w:]+\]|[\w.-]+)(:\d{1,5})?([/?]|$)", url):
            raise ValueError(
                "its address needs a plain host, with no placeholder or password. Name a secret's variable in "
                "api_key_env or headers_env, or write {{ env.NAME }} in the path, the query or the body."
            )
        for name, text in _texts(
            [url, dict(parse_qsl(urlsplit(url).query)), self.headers, self.body]
        ):
            if CREDENTIAL.search(name) and text and not PLACEHOLDER.search(text):
                raise ValueError(
                    f"'{name}' would be stored in the lake. Write {{{{ env.NAME }}}} in its place."
                )
            if re.search(r"\{[{%]", PLACEHOLDER.sub("", text)):
                raise ValueError(
                    "a placeholder is a bare name, such as {{ message }}. It needs no filter or escaping."
                )
        names = self.names(url)
        if not names & {"message", "messages"}:
            raise ValueError(
                "it would never hear the user. Put {{ message }} or {{ messages }} in its http.body."
            )
        if self.session and "session" not in names:
            raise ValueError(
                "http.session finds the session's id, but no {{ session }} sends it back."
            )


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in some JSON, with the key that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from _texts(part, key)
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, name)
