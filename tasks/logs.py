"""Decides where log records go while tasks run. Importing Prefect sends them all to the console."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def quiet_console() -> Iterator[None]:
    """Within the block, keep Prefect's logs off the console, and send ours to its server too.

    UNSWAYED_DEBUG=1 leaves them all on the console.
    """
    # Prefect makes its console's handler only as this module is imported.
    import prefect.main  # noqa: F401
    from prefect.logging.handlers import APILogHandler, PrefectConsoleHandler

    # A new function for each call, so that overlapping calls each remove their own filter.
    def reject(record: logging.LogRecord) -> bool:
        return False

    our_logger = logging.getLogger("unswayed")
    with ExitStack() as undo:
        if not any(isinstance(handler, APILogHandler) for handler in our_logger.handlers):
            to_server = APILogHandler()
            our_logger.addHandler(to_server)
            undo.callback(our_logger.removeHandler, to_server)
        if not os.environ.get("UNSWAYED_DEBUG"):
            for handler in logging.getLogger().handlers:
                if isinstance(handler, PrefectConsoleHandler):
                    handler.addFilter(reject)
                    undo.callback(handler.removeFilter, reject)
        yield
