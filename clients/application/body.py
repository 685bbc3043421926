"""Receives a response's body as text, up to a limit on its size."""

import asyncio
import codecs
import io
from collections.abc import AsyncGenerator

import aiohttp

from ..base import lost_reply, unreadable
from .worker import MAX_REPLY_BYTES

MAX_ERROR_BYTES = 2**20
# Parsing takes far longer than receiving. So past this size, what arrives is handed on only when
# the response pauses or ends, and one that never ends reaches the limit without being parsed.
EAGER_BYTES = 2**17
PAUSE_SECONDS = 0.25


async def receive_text(response: aiohttp.ClientResponse) -> AsyncGenerator[str]:
    """Yield the body as text, in parts, with each line ending turned into a line feed.

    It is decoded by its declared charset. Raises CallFailed if that fails, or if it is too large.
    """
    charset = _charset_of(response)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(charset)(), translate=True)
    async for part in _receive_bytes(response.content):
        try:
            text = decoder.decode(part)
        except UnicodeError:
            raise unreadable(f"it is not {charset}. Declare its charset in Content-Type") from None
        yield text
    try:
        text = decoder.decode(b"", final=True)
    except UnicodeError:
        raise lost_reply(f"it ends in the middle of a {charset} character") from None
    yield text


async def receive_error(response: aiohttp.ClientResponse) -> str:
    """Return the start of an HTTP error's body. It is only quoted, so odd bytes are escaped."""
    try:
        body = await response.content.readexactly(MAX_ERROR_BYTES)
    except asyncio.IncompleteReadError as shorter:
        body = shorter.partial
    return body.decode(_charset_of(response), "backslashreplace")


def _charset_of(response: aiohttp.ClientResponse) -> str:
    """Return the declared charset, or UTF-8. Raises CallFailed if there is no such charset."""
    charset = response.charset or "utf-8"
    try:
        "".encode(charset)  # unlike codecs.lookup, this refuses "zlib" and the like
    except (LookupError, ValueError):
        raise unreadable(f"HTTP {response.status} with an unknown charset, {charset}") from None
    return charset


async def _receive_bytes(content: aiohttp.StreamReader) -> AsyncGenerator[bytearray]:
    """Yield the body's bytes in parts. Raises CallFailed once they exceed MAX_REPLY_BYTES.

    aiohttp decompresses them a little at a time.
    """
    size = 0
    held = bytearray()
    while not content.at_eof():
        if held:
            chunk = await _read_unless_paused(content)
        else:
            chunk = await content.readany()
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            megabytes = MAX_REPLY_BYTES // 2**20
            raise unreadable(f"it is over the limit of {megabytes} MB for one response")
        held += chunk
        if size <= EAGER_BYTES or not chunk:
            yield held
            held = bytearray()
    # A body that was cut short ends as a whole one does, but leaves this error behind.
    error = content.exception()
    if error:
        raise error
    yield held


async def _read_unless_paused(content: aiohttp.StreamReader) -> bytes:
    """Return the next bytes, or none if the response pauses."""
    pause = asyncio.timeout(PAUSE_SECONDS)
    try:
        async with pause:
            return await content.readany()
    except TimeoutError:
        if not pause.expired():  # it is the model's own timeout
            raise
        return b""
