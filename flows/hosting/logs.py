"""Keeps tracebacks out of a flow run's log where nothing unexpected happened.

A regression must fail its flow run, and Prefect logs every failure as an unexpected exception.
"""

import logging

from ...schemas import UnswayedError


def log_our_failures_plainly() -> None:
    """Have Prefect log each of our own errors as its message alone."""
    for name in ("prefect.flow_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_as_its_own_message)


def _as_its_own_message(record: logging.LogRecord) -> bool:
    """Replace a record about one of our own errors by that error's message, which says it all."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, UnswayedError):
        record.msg = "%s"
        record.args = (str(error),)
        record.exc_info = None
        record.exc_text = None
    return True
