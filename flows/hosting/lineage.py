"""Emits OpenLineage events for each stage, if the official client is installed and configured."""

import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...runs.stages import Stage
from ...storage import Run

if TYPE_CHECKING:
    from .lineage_events import Emitter

log = logging.getLogger(__name__)

CONFIG_VARIABLES = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")
CONFIG_FILES = ("openlineage.yml", "~/.openlineage/openlineage.yml")


@contextmanager
def lineage(run: Run, stage: Stage) -> Iterator[None]:
    """Emit an event as the stage within the block starts, and another for how it ends."""
    emitter = _emitter()
    if emitter is None:
        yield
        return
    attempt = str(uuid.uuid4())
    emitter.emit("START", attempt, run, stage)
    try:
        yield
    except BaseException as error:
        emitter.emit("FAIL" if isinstance(error, Exception) else "ABORT", attempt, run, stage)
        raise
    emitter.emit("COMPLETE", attempt, run, stage)


@cache
def _emitter() -> "Emitter | None":
    """Return this process's emitter, or None if OpenLineage is not configured or cannot be used."""
    if not _is_configured():  # the client would then print its events to the console
        return None
    try:
        from .lineage_events import Emitter  # it needs an optional extra

        return Emitter()
    except ImportError:
        log.warning(
            "OpenLineage is configured, but its client is not installed: "
            '`pip install ".[lineage]"`.'
        )
    except Exception as error:
        log.warning(
            "OpenLineage's configuration cannot be used, so no events are sent: %s",
            type(error).__name__,
        )
    return None


def _is_configured() -> bool:
    """Return whether there is a setting in any of the places where the client looks for one."""
    if any(name.startswith(CONFIG_VARIABLES) for name in os.environ):
        return True
    return any(Path(file).expanduser().is_file() for file in CONFIG_FILES)
