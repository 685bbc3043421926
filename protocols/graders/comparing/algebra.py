"""Algebraic comparison in a helper process, because SymPy can run for ever and a thread cannot be stopped."""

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


class _Helper:
    """Started on first use, and again after it has ended itself for running out of time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: str) -> str:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            assert self._process and self._process.stdin and self._process.stdout
            print(request, file=self._process.stdin, flush=True)
            reply = self._process.stdout.readline().strip()
            if not reply:
                self.stop()
            return reply

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), process:
                pass

    def _start(self) -> None:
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
        assert self._process.stdout
        if self._process.stdout.readline().strip() != "ready":
            self.stop()
            # Carrying on would mark every rearranged answer as unreadable.
            raise RuntimeError(
                f"The algebra helper did not start. To see why, run: {' '.join(command)}"
            )


_helper = _Helper()
atexit.register(_helper.stop)


@lru_cache(maxsize=65_536)
def equal(a: str, b: str, up_to_constant: bool, slack: float) -> bool | None:
    """None where time ran out, or a side could not be parsed."""
    return {"True": True, "False": False}.get(
        _helper.ask(json.dumps([a, b, up_to_constant, slack, SECONDS]))
    )
