"""Fills in a request's placeholders, each escaped for its place."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from yarl import URL

from ...schemas.http import PLACEHOLDER

URL_PUNCTUATION = "%/:?&=@!$'()*+,;[]"


def filled_body(body: Any, values: Mapping[str, Any]) -> Any:
    """Return a request's body with its placeholders filled in, at any depth.

    A placeholder that stands alone keeps its value's type, so `messages` is a list.
    """
    if isinstance(body, dict):
        return {name: filled_body(part, values) for name, part in body.items()}
    if isinstance(body, list):
        return [filled_body(part, values) for part in body]
    if not isinstance(body, str):
        return body
    alone = PLACEHOLDER.fullmatch(body)
    if alone:
        return values[alone[1]]
    return _filled_text(body, values, escape=str)


def filled_headers(headers: Mapping[str, str], values: Mapping[str, Any]) -> dict[str, str]:
    """Return a request's headers with their placeholders filled in.

    What a header cannot hold, such as a line break, is percent-encoded.
    """
    return {name: _filled_text(text, values, _escape_for_header) for name, text in headers.items()}


def filled_address(template: str, values: Mapping[str, Any]) -> URL:
    """Return a request's address with its placeholders filled in, each percent-encoded.

    So no value can add a step to its path, or a field to its query.
    """
    address = ""
    for position, part in enumerate(PLACEHOLDER.split(template)):
        is_placeholder = position % 2 == 1
        if is_placeholder:
            address += quote(_as_text(values[part]), safe="").replace(".", "%2E")
        else:
            address += quote(part, safe=URL_PUNCTUATION)
    return URL(address, encoded=True)


def _filled_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str]) -> str:
    """Return a template filled in one pass, so that a placeholder within a value stays text."""
    return PLACEHOLDER.sub(lambda match: escape(_as_text(values[match[1]])), template)


def _as_text(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _escape_for_header(text: str) -> str:
    """Percent-encode whatever is not printable ASCII."""
    return re.sub(r"[^ -~]+", lambda match: quote(match[0]), text)
