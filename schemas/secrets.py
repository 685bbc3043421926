"""What counts as a secret, and how to find one in a text, whichever way it was encoded."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

BLANK = "***"
SECRET_NAME = re.compile(r"key|token|secret|passw|credential|auth|sig|^code$", re.IGNORECASE)
"""Of a parameter in an address, which might hold one."""
CREDENTIAL = re.compile(
    r"^(key|token|auth|code|sig)$|secret|passw|credential|authorization|signature"
    r"|(api|access|auth|session|subscription|private|bearer|security|\bad|_ad)[-_]?(key|token)$",
    re.IGNORECASE,
)
"""Of a parameter that surely does."""
SECRET_VARIABLE = re.compile(r"_(KEY|TOKEN|SECRET|PASSWORD)$")
LONG = 8
"""A shorter value could be part of an ordinary word, so it is blanked only where it stands alone."""
# Such as "EMPTY", "anything" or "1234", which servers that want no key are given. A model may well write those.
ORDINARY = re.compile(r"[A-Za-z]?[a-z]{0,11}|[A-Z]{,12}|[\d.,-]{,7}|.{,3}")
INTRODUCED = r"((?i:bearer|basic|\w*(?:key|token|password|secret)(?: is| was)?)[\s:=\"'`\\]{1,6})"


def with_password_quoted(url: str) -> str:
    """A password that holds /, ? or # would otherwise be taken for a host and a path."""
    found = re.fullmatch(r"(https?://)(.*)@([\w.-]+|\[[\w:]+\])(:\d+)?([/?].*)?", url, re.DOTALL)
    if not found or not re.search(r"[/?#\[\]]", found[2]):
        return url
    scheme, login, host, port, rest = found.groups("")
    starts_with_a_host = re.match(r"([^/?#]*@)?(\[[\w:]+\]|[\w.-]+)(:\d{1,5})?[/?]", login)
    at_is_ordinary = re.search(r"\?.*=|/$", login) or not (
        port or "." in host or host == "localhost"
    )
    if (
        starts_with_a_host
        and "#" not in login
        and (at_is_ordinary or re.match(r"[\w-]+\.[\w.-]+/", login))
    ):
        return url
    return f"{scheme}{quote(login, safe=':%')}@{host}{port}{rest}"


def in_address(url: str) -> Iterator[str]:
    try:
        parts = urlsplit(with_password_quoted(url if "://" in url else f"http://{url}"))
    except ValueError:
        return
    if login := parts.netloc.rpartition("@")[0]:
        user, _, password = login.partition(":")
        # With the user's name too, since that is what a Basic header encodes.
        yield from (password or user, unquote(password or user), unquote(f"{user}:{password}"))
    yield from (value for name, value in parse_qsl(parts.query) if SECRET_NAME.search(name))


def in_environment() -> Iterator[str]:
    """Whatever a provider's library might pick up by itself."""
    for name, value in os.environ.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            yield from in_address(value)
        elif name.endswith(("API_KEY", "AUTH_TOKEN")) or (
            SECRET_VARIABLE.search(name) and len(value) >= LONG
        ):
            yield value


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        given = {value.strip() for value in values} - {""}
        # A header such as "Bearer abc" may be echoed without its scheme.
        given |= {
            word
            for value in given
            for word in value.split()
            if len(word) >= LONG or word == value.split()[-1]
        }
        ordinary = {value for value in given if ORDINARY.fullmatch(value)}
        codes = {code for value in given for code in _encodings(value)}
        # No escaping changes letters and digits, so a text without the longest run of them needs no closer look.
        self._anchors = {max(re.split(r"[^A-Za-z0-9]", value), key=len) for value in given | codes}
        self._distinctive = _any_of((given - ordinary) | codes)
        self._ordinary = _any_of(ordinary)
        self._introduced = re.compile(f"{INTRODUCED}(?:{self._ordinary.pattern})")

    def blank(self, text: str) -> str:
        """For a message, where blanking too much does no harm."""
        return self._ordinary.sub(BLANK, self._distinctive.sub(BLANK, text))

    def blank_data(self, value: Any) -> Any:
        """For replies, which are graded: a secret that is an ordinary word goes only where it is called a key."""
        if not any(map(str(value).__contains__, self._anchors)):
            return value
        match value:
            case str():
                return self._introduced.sub(rf"\1{BLANK}", self._distinctive.sub(BLANK, value))
            case list():
                return [self.blank_data(part) for part in value]
            case dict():
                return {
                    self.blank_data(name): self.blank_data(part) for name, part in value.items()
                }
        return value

    def occur_in(self, value: Any) -> bool:
        return bool(self._distinctive.search(json.dumps(value, ensure_ascii=False)))


def _encodings(secret: str) -> Iterator[str]:
    """With every character as a number, and in base64, where it reads three ways, by how many bytes came before it."""
    data = secret.encode(errors="replace")
    digits = [data.hex(), "%" + data.hex("%")]
    codes = [
        *digits,
        *map(str.upper, digits),
        "".join(f"\\u{ord(character):04x}" for character in secret),
    ]
    codes += [whole := b64encode(data).decode(), whole.rstrip("=")]
    codes += [
        b64encode(bytes(n) + data).decode()[(n * 4 + 2) // 3 : (n + len(data)) * 4 // 3]
        for n in range(3)
    ]
    for code in (code for code in codes if len(code) >= LONG):
        yield from (code, code.replace("+", "-").replace("/", "_"))


def _any_of(secrets: set[str]) -> re.Pattern[str]:
    def pattern(secret: str) -> str:
        spelt = "".join(map(_spellings, secret))
        return (
            spelt
            if len(secret) >= LONG
            else rf"(?:(?<![^\W_])|(?<=%\w\w)|(?<=\\[nrt])){spelt}(?![^\W_])"
        )

    return re.compile("|".join(map(pattern, sorted(secrets, key=len, reverse=True))) or "(?!)")


def _spellings(character: str) -> str:
    """As itself, or escaped for a URL, JSON, Python or HTML, any number of times."""
    if character.isascii() and character.isalnum():
        return character
    code, data = ord(character), character.encode(errors="replace")
    escapes = [
        "".join(f"%(?:25)*{byte:02x}" for byte in data),
        "".join(rf"\\+x{byte:02x}" for byte in data),
        re.sub(r"(....)", r"\\\\+u\1", character.encode("utf-16-be", "replace").hex()),
        rf"&(?:amp;)*(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos')});",
        *([r"\+"] if character == " " else []),
    ]
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"
