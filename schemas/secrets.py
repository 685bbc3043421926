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
"""What a secret is replaced by."""

SECRET_NAME = re.compile(r"key|token|secret|passw|credential|auth|sig|^code$", re.IGNORECASE)
"""Finds the name of a query parameter that might hold a secret, such as `routing_key`."""

CREDENTIAL = re.compile(
    r"""
      ^(key|token|auth|code|sig)$
    | secret|passw|credential|authorization|signature
    | (api|access|auth|session|subscription|private|bearer|security|\bad|_ad) [-_]? (key|token)$
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""Finds the name of a parameter or a header that surely holds a secret, such as `api-key`."""

SECRET_VARIABLE = re.compile(r"_(KEY|TOKEN|SECRET|PASSWORD)$")
"""Finds the name of an environment variable that holds a secret, such as HF_TOKEN."""

LONG_SECRET = 8
"""A shorter secret could be part of an ordinary word, so it is blanked only where it is alone."""

# Servers that want no key are given a dummy one, which a model may well write in a reply.
_ORDINARY_WORD = re.compile(
    r"""
      [A-Za-z]?[a-z]{0,11}  # anything
    | [A-Z]{,12}            # EMPTY
    | [\d.,-]{,7}           # 1234
    | .{,3}
    """,
    re.VERBOSE,
)
# Words that announce a secret, such as `Bearer `, `api_key=` or `the password is "`.
_ANNOUNCING_WORD = r"(?i:bearer|basic|\w*(?:key|token|password|secret)(?: is| was)?)"
_ANNOUNCEMENT = rf"{_ANNOUNCING_WORD}[\s:=\"'`\\]{{1,6}}"

# The start of a word, which may follow an escape such as %20 or \n, and its end.
_WORD_START = r"(?:(?<![^\W_])|(?<=%\w\w)|(?<=\\[nrt]))"
_WORD_END = r"(?![^\W_])"
_MATCHES_NOTHING = "(?!)"

# A name, or an IPv6 address in brackets.
_HOST = r"(?:[\w.-]+|\[[\w:]+\])"
# As in https://user:pass/word@example.com:8443/v1. The login runs to the last @ before a host.
_ADDRESS_WITH_LOGIN = re.compile(
    rf"(?P<scheme>https?://)(?P<login>.*)@(?P<host>{_HOST})(?P<port>:\d+)?(?P<rest>[/?].*)?",
    re.DOTALL,
)


def with_password_quoted(url: str) -> str:
    """Return the address with its login percent-encoded, if it needs that.

    A password that holds /, ? or # would otherwise be taken for a host and a path.
    """
    address = _ADDRESS_WITH_LOGIN.fullmatch(url)
    if not address or not re.search(r"[/?#\[\]]", address["login"]):
        return url
    scheme, login, host, port, rest = address.groups(default="")
    if _is_at_sign_in_path(login, host, port):
        return url
    return f"{scheme}{quote(login, safe=':%')}@{host}{port}{rest}"


def _is_at_sign_in_path(before: str, host: str, port: str) -> bool:
    """Return whether an address's last @ is in its path or query, as in example.com/run/@cf/llama.

    `before` is the text before the @. `host` and `port` are what looks like those after it.
    """
    starts_with_a_host = re.match(rf"([^/?#]*@)?{_HOST}(:\d{{1,5}})?[/?]", before)
    if not starts_with_a_host or "#" in before:
        return False
    if re.search(r"\?.*=|/$", before):  # the @ is in a query's value, or starts a step of the path
        return True
    if re.match(r"[\w-]+\.[\w.-]+/", before):  # the address starts with a domain name
        return True
    is_followed_by_a_real_host = bool(port) or "." in host or host == "localhost"
    return not is_followed_by_a_real_host


def secrets_in_address(url: str) -> Iterator[str]:
    """Yield the secrets in an address: its password, and any in its query."""
    if "://" not in url:
        url = f"http://{url}"
    try:
        parts = urlsplit(with_password_quoted(url))
    except ValueError:
        return
    login = parts.netloc.rpartition("@")[0]
    if login:
        user, _, password = login.partition(":")
        yield password or user
        yield unquote(password or user)
        yield unquote(f"{user}:{password}")  # this is what a Basic header encodes
    for name, value in parse_qsl(parts.query):
        if SECRET_NAME.search(name):
            yield value


def secrets_in_environment() -> Iterator[str]:
    """Yield the secrets that a provider's library might pick up from the environment by itself."""
    for name, value in os.environ.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            yield from secrets_in_address(value)
        elif _is_secret_variable(name, value):
            yield value


def _is_secret_variable(name: str, value: str) -> bool:
    if name.endswith(("API_KEY", "AUTH_TOKEN")):
        return True
    return SECRET_VARIABLE.search(name) is not None and len(value) >= LONG_SECRET


class Secrets:
    """A set of secrets, which can be found and blanked in any of their usual encodings."""

    def __init__(self, values: Iterable[str]) -> None:
        secrets = set()
        for value in values:
            secrets.update(_secret_parts(value))
        encoded = set()
        for secret in secrets:
            encoded.update(_encodings(secret))
        ordinary = {secret for secret in secrets if _ORDINARY_WORD.fullmatch(secret)}

        self._distinctive = _pattern_for((secrets - ordinary) | encoded)
        self._ordinary = _pattern_for(ordinary)
        self._announced = re.compile(f"({_ANNOUNCEMENT})(?:{self._ordinary.pattern})")
        # No escaping changes letters and digits, so a text that lacks each secret's longest run of
        # them needs no closer look.
        self._longest_runs = {_longest_alphanumeric_run(secret) for secret in secrets | encoded}

    def blank_message(self, text: str) -> str:
        """Return an error message with every secret blanked, even one that is an ordinary word.

        In a message, blanking too much does no harm.
        """
        return self._ordinary.sub(BLANK, self._distinctive.sub(BLANK, text))

    def blank_data(self, value: Any) -> Any:
        """Return a reply, or any other JSON value, with its secrets blanked.

        Replies are graded, so a secret that is an ordinary word is blanked only where the text
        calls it a key.
        """
        if not self._may_occur_in(str(value)):
            return value
        if isinstance(value, str):
            return self._announced.sub(rf"\1{BLANK}", self._distinctive.sub(BLANK, value))
        if isinstance(value, list):
            return [self.blank_data(part) for part in value]
        if isinstance(value, dict):
            return {self.blank_data(name): self.blank_data(part) for name, part in value.items()}
        return value

    def occur_in(self, value: Any) -> bool:
        """Return whether a JSON value holds a secret, other than one that is an ordinary word."""
        return bool(self._distinctive.search(json.dumps(value, ensure_ascii=False)))

    def _may_occur_in(self, text: str) -> bool:
        """Return False if a quick test shows that the text holds no secret, and otherwise True."""
        # This is asked of every reply, and `map` is faster than a generator.
        return any(map(text.__contains__, self._longest_runs))


def _secret_parts(value: str) -> list[str]:
    """Return a secret, its long words and its last word: "Bearer abc" may be echoed as "abc"."""
    words = value.split()
    if not words:
        return []
    long_words = [word for word in words if len(word) >= LONG_SECRET]
    return [value.strip(), *long_words, words[-1]]


def _longest_alphanumeric_run(text: str) -> str:
    return max(re.split(r"[^A-Za-z0-9]", text), key=len)


def _encodings(secret: str) -> Iterator[str]:
    """Yield the secret in hex, in percent escapes, in JSON escapes and in base64."""
    data = secret.encode(errors="replace")
    in_hex = data.hex()
    in_percents = "%" + data.hex("%")
    in_json_escapes = "".join(f"\\u{ord(character):04x}" for character in secret)
    forms = [in_hex, in_hex.upper(), in_percents, in_percents.upper(), in_json_escapes]
    for form in forms + _base64_forms(data):
        if len(form) >= LONG_SECRET:
            yield form
            yield form.replace("+", "-").replace("/", "_")  # base64 as it is written in a URL


def _base64_forms(data: bytes) -> list[str]:
    """Return how the data reads in base64, by itself and within longer data.

    Base64 writes three bytes as four characters. So within longer data it reads in one of three
    ways, by how many bytes came before it, and its first and last characters are not its alone.
    """
    whole = b64encode(data).decode()
    forms = [whole, whole.rstrip("=")]
    for offset in range(3):
        shifted = b64encode(bytes(offset) + data).decode()
        start = (offset * 4 + 2) // 3
        end = (offset + len(data)) * 4 // 3
        forms.append(shifted[start:end])
    return forms


def _pattern_for(secrets: set[str]) -> re.Pattern[str]:
    """Return a pattern that finds any of the secrets, however they are escaped, longest first."""
    alternatives = []
    for secret in sorted(secrets, key=len, reverse=True):
        pattern = "".join(_character_pattern(character) for character in secret)
        if len(secret) < LONG_SECRET:
            pattern = _WORD_START + pattern + _WORD_END
        alternatives.append(pattern)
    return re.compile("|".join(alternatives) or _MATCHES_NOTHING)


def _character_pattern(character: str) -> str:
    """Return a pattern for a character: as it is, or escaped once or several times over."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    utf8 = character.encode(errors="replace")
    utf16_units = character.encode("utf-16-be", "replace").hex(" ", 2).split()
    entity = codepoint2name.get(code, "apos")
    # The examples are those of a slash.
    escapes = [
        "".join(f"%(?:25)*{byte:02x}" for byte in utf8),  # in a URL: %2f or %252f
        "".join(rf"\\+x{byte:02x}" for byte in utf8),  # in Python: \x2f
        "".join(rf"\\+u{unit}" for unit in utf16_units),  # in JSON: \u002f
        rf"&(?:amp;)*(?:#0*{code}|#x0*{code:x}|{entity});",  # in HTML: &#47; or &amp;#x2f;
    ]
    if character == " ":
        escapes.append(r"\+")
    after_backslashes = rf"\\{{0,7}}{re.escape(character)}"  # / or \/ or \\\/
    return f"(?:(?i:{'|'.join(escapes)})|{after_backslashes})"
