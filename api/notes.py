"""Prints the `unswayed` logger's messages on standard error, and logs a run's progress."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import NamedTuple

from ..report.text import printable
from ..tasks.runner import Progress

PROGRESS_SECONDS = 15

log = logging.getLogger("unswayed")


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print the `unswayed` logger's messages on standard error within the block.

    It does nothing if that logger already has a level, as where the calling program has set one.
    """
    if log.level:
        yield
        return
    handler = _StandardErrorHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = True


class _LoggedLine(NamedTuple):
    """The last progress line of a model: how many replies were done, and when it was logged."""

    done: int
    at: float


class ProgressLog:
    """Logs a line for each model now and then, and when it has finished."""

    def __init__(self) -> None:
        self._last: dict[str, _LoggedLine] = {}

    def __call__(self, progress: Progress) -> None:
        for model, (done, total) in progress.items():
            if self._is_due(model, done, total):
                self._last[model] = _LoggedLine(done, monotonic())
                log.info("%s: %s of %s replies", model, f"{done:,}", f"{total:,}")

    def _is_due(self, model: str, done: int, total: int) -> bool:
        """Return whether to log a model's count now.

        The first is logged. A later one must have changed, and be final or not too soon after the
        last.
        """
        last = self._last.get(model)
        if last is None:
            return True
        if done == last.done:
            return False
        return done == total or monotonic() - last.at >= PROGRESS_SECONDS
