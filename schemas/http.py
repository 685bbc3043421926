"""How an application behind an HTTP address is asked, and where its reply is."""

import re
from collections.abc import Iterator
from typing import Any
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
    """A JMESPath to the text or the message, in the response or in each server-sent event. `"@"` is all of it."""
    session: str | None = None
    """A JMESPath to the conversation's id, where the server makes it. The first request then sends an empty one."""

    @field_validator("reply", "session")
    @classmethod
    def _is_a_path(cls, path: str | None) -> str | None:
        try:
            return path if path is None else jmespath.compile(path).expression
        except JMESPathError:
            raise ValueError("is no JMESPath. Write it like data.text, or choices[0].message.") from None

    def names(self, url: str) -> set[str]:
        """Those of its placeholders."""
        return {name for _, text in _texts([url, self.headers, self.body]) for name in PLACEHOLDER.findall(text)}

    def check(self, url: str) -> None:
        """Raises ValueError, in words that quote no value. All of this is stored, so it can hold no secret."""
        if not re.match(r"https?://(\[[\w:]+\]|[\w.-]+)(:\d{1,5})?([/?]|$)", url):
            raise ValueError(
                "its address needs a plain host, with no placeholder or password. Name a secret's variable in "
                "api_key_env or headers_env, or write {{ env.NAME }} in the path, the query or the body."
            )
        for name, text in _texts([url, dict(parse_qsl(urlsplit(url).query)), self.headers, self.body]):
            if CREDENTIAL.search(name) and text and not PLACEHOLDER.search(text):
                raise ValueError(f"'{name}' would be stored in the lake. Write {{{{ env.NAME }}}} in its place.")
            if re.search(r"\{[{%]", PLACEHOLDER.sub("", text)):
                raise ValueError("a placeholder is a bare name, such as {{ message }}. It needs no filter or escaping.")
        if not (names := self.names(url)) & {"message", "messages"}:
            raise ValueError("it would never hear the user. Put {{ message }} or {{ messages }} in its http.body.")
        if self.session and "session" not in names:
            raise ValueError("http.session finds the session's id, but no {{ session }} sends it back.")


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each, with the key that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else ((name, one) for one in value):
            yield from _texts(part, key)
