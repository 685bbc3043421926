"""What a run says while it works, through the logger `unswayed`; and how text stays text on its way out."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import polars as pl

from ..tasks.runner import Progress

PROGRESS_SECONDS = 15
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_log = logging.getLogger("unswayed")


def plain(value: Any) -> str:
    """Text from a model or a file, without the characters that would drive a terminal."""
    return _CONTROL.sub("\ufffd", "" if value is None else str(value).replace("\r\n", "\n"))


def inert(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = pl.col(pl.String)
    risky = text.str.contains(r"^[\t\r]|^\s*[=+\-@]") & ~text.str.contains(r"^[-+]?[\d.]+$")
    return frame.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text))


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(plain(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def showing_notes() -> Iterator[None]:
    """On standard error, unless the program has given our logger a level of its own."""
    if _log.level:
        yield
        return
    _log.addHandler(handler := _StandardError())
    _log.setLevel(logging.INFO)
    _log.propagate = False
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(logging.NOTSET)
        _log.propagate = True


def progress_lines() -> Callable[[Progress], None]:
    """A line for each model, now and then."""
    said: dict[str, tuple[int, float]] = {}

    def write(now: Progress) -> None:
        for model, (done, total) in now.items():
            before, when = said.get(model, (-1, -PROGRESS_SECONDS))
            if done != before and (done == total or monotonic() - when >= PROGRESS_SECONDS):
                said[model] = done, monotonic()
                _log.info("%s: %s of %s replies", model, f"{done:,}", f"{total:,}")

    return write
