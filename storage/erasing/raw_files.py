"""Finds a text in the bytes of a file, whichever format and encoding a dataset may have."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator

import polars as pl

from ...schemas import Invalid
from .text_pattern import LONGEST_TEXT, Match, TextPattern

PIECE_LENGTH = 1_000_000
"""A long file is searched in pieces of this many characters."""
OVERLAP = 10 * LONGEST_TEXT
"""The pieces overlap, so that a text is whole in one of them, however it is escaped."""

_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
_GZIP_MAGIC = b"\x1f\x8b"
_UNREADABLE = (
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    RuntimeError,  # an archive with a password
)


def find_in_file(pattern: TextPattern, data: bytes) -> Match | None:
    """Return the first match in a file's content. Raises Invalid if the file is damaged."""
    try:
        for text in _texts_of_file(data):
            for start in range(0, len(text), PIECE_LENGTH):
                match = pattern.find(text[start : start + PIECE_LENGTH + OVERLAP])
                if match:
                    return match
    except _UNREADABLE as error:
        raise Invalid(f"The file cannot be read: {error}") from None
    return None


def may_hold(pattern: TextPattern, data: bytes) -> bool:
    """Return whether a file holds the text, or is too damaged to tell."""
    try:
        return find_in_file(pattern, data) is not None
    except Invalid:
        return True


def _texts_of_file(data: bytes) -> Iterator[str]:
    """Yield a file's content as text, unpacking it first if it is Parquet or an archive."""
    if data.startswith(_PARQUET_MAGIC):
        for rows in pl.read_parquet(io.BytesIO(data)).iter_slices():
            yield repr(rows.rows()).replace("\\xa0", " ")  # repr escapes a no-break space
    elif data.startswith(_ZIP_MAGIC):  # a workbook
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from _texts_of_file(archive.read(name))
    elif data.startswith(_GZIP_MAGIC):
        yield from _texts_of_file(gzip.decompress(data))
    elif data.isascii() and b"\0" not in data:
        yield data.decode()
    else:
        # Nothing records a file's encoding, so it is searched in each usual one.
        for encoding in ("utf-8", "cp1252", "utf-16"):
            yield data.decode(encoding, errors="replace")
