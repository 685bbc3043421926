"""OpenLineage events for each stage, where the official client is installed and a transport is configured."""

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


@cache
def _emitter() -> "Emitter | None":
    # The client looks in these places too; but finding nothing there, it would print its events to the console.
    files = (Path("openlineage.yml"), Path("~/.openlineage/openlineage.yml").expanduser())
    variables = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")
    if not any(name.startswith(variables) for name in os.environ) and not any(
        file.is_file() for file in files
    ):
        return None
    try:
        from .lineage_events import Emitter

        return Emitter()
    except ImportError:
        log.warning(
            'OpenLineage is configured, but its client is not installed: `pip install ".[lineage]"`.'
        )
    except Exception as error:
        log.warning(
            "OpenLineage's configuration cannot be used, so no events are sent: %s",
            type(error).__name__,
        )
    return None


@contextmanager
def lineage(run: Run, stage: Stage) -> Iterator[None]:
    emitter, attempt = _emitter(), str(uuid.uuid4())
    if emitter is None:
        yield
        return
    emitter.emit("START", attempt, run, stage)
    try:
        yield
    except BaseException as error:
        emitter.emit("FAIL" if isinstance(error, Exception) else "ABORT", attempt, run, stage)
        raise
    emitter.emit("COMPLETE", attempt, run, stage)
