"""Opens a text file in the encoding that the dataset names. No other encoding is tried."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from ..schemas import BadInput
from .limits import MAX_ROW_CHARS, row_too_long

BYTE_ORDER_MARK = "\ufeff"


class WrongEncoding(BadInput):
    """A text file's bytes do not fit the encoding that it was read with."""


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a text file, past the byte order mark that Excel and Notepad may put first."""
    try:
        file = path.open(encoding=encoding)
    except LookupError:
        raise BadInput(
            f"unknown `encoding` '{encoding}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    with file:
        if file.read(1) != BYTE_ORDER_MARK:
            file.seek(0)
        yield file


def read_lines(name: str, path: Path, encoding: str) -> Iterator[str]:
    """Yield a text file's lines. Raises BadInput for one that is too long, or is not text."""
    with open_text(path, encoding) as file:
        read_line = partial(file.readline, MAX_ROW_CHARS + 1)
        for number, line in enumerate(iter(read_line, ""), 1):
            if len(line) > MAX_ROW_CHARS:
                raise row_too_long(f"{name}, line {number}")
            if "\0" in line:
                raise WrongEncoding(
                    f"{name}, line {number} holds a NUL character. "
                    "Remove it, or set `encoding: utf-16-le`."
                )
            yield line
