"""Has a helper process, `algebra_helper.py`, compare two expressions with SymPy.

It takes a process because SymPy can run for ever, and a thread cannot be stopped.
"""

from __future__ import annotations

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

SECONDS = 10.0
"""How long one comparison may take before its result counts as unsure."""

_RESULTS = {"True": True, "False": False}


class _HelperProcess:
    """The helper, which starts on first use, and again after it has run out of time and ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: str) -> str:
        """Send the helper one line, and return its reply. That is empty if the helper has ended."""
        with self._lock:
            process = self._process
            if process is None or process.poll() is not None:
                process = self._start()
            print(request, file=process.stdin, flush=True)
            reply = _read_line(process)
            if not reply:
                self.stop()
            return reply

    def stop(self) -> None:
        """End the helper, if it is running."""
        process = self._process
        if process is None:
            return
        self._process = None
        process.kill()
        # Leaving a process's `with` block closes its pipes and waits for it.
        with suppress(OSError), process:
            pass

    def _start(self) -> subprocess.Popen[str]:
        """Start a new helper, and wait until it has loaded SymPy."""
        self.stop()
        # Run by path, so that neither the caller's __main__ nor this package is imported again.
        command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_helper.py"))]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        if _read_line(self._process) != "ready":
            self.stop()
            # Carrying on would mark every rearranged answer as unreadable.
            raise RuntimeError(
                f"The algebra helper did not start. To see why, run: {' '.join(command)}"
            )
        return self._process


def _read_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    return process.stdout.readline().strip()


_helper = _HelperProcess()
atexit.register(_helper.stop)


@lru_cache(maxsize=65_536)
def equal(a: str, b: str, up_to_constant: bool, slack: float) -> bool | None:
    """Say whether two LaTeX expressions are equal. None if time ran out or one cannot be parsed.

    With `up_to_constant` they may differ by a constant, as two antiderivatives do. Their values may
    also be `slack` apart, for a decimal that was rounded.
    """
    request = json.dumps([a, b, up_to_constant, slack, SECONDS])
    return _RESULTS.get(_helper.ask(request))
