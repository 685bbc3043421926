"""What a run says while it works, through the logger `unswayed`."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from ..report.text import plain
from ..tasks.runner import Progress

PROGRESS_SECONDS = 15
_log = logging.getLogger("unswayed")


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
