"""Stops a command at its nth change to the lake.

`is_cut_short` does it with an exception, and `is_killed` with SIGKILL in a process of its own.
"""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from unswayed.storage import Lake


class Killed(BaseException):
    pass


def _raise():
    raise Killed


@contextmanager
def stopping_at(nth, stop=_raise):
    """Call `stop` before each write, move or deletion in a lake, once `nth` have been made."""
    changes = itertools.count()

    def counted(method):
        def change(*arguments):
            if next(changes) >= nth:
                stop()
            return method(*arguments)

        return change

    with pytest.MonkeyPatch.context() as patch:
        for name in ("put", "delete", "move"):
            patch.setattr(Lake, name, counted(getattr(Lake, name)))
        yield


def is_cut_short(nth, upkeep):
    """Apply some upkeep, and return whether it was stopped before it had finished."""
    try:
        with stopping_at(nth):
            upkeep.apply()
    except Killed:
        return True
    return False


def is_killed(nth, *arguments):
    """Run a command as a process, and return whether it was killed before it had finished."""
    command = [sys.executable, __file__, str(nth), *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode in (0, -signal.SIGKILL), ended.stderr
    return ended.returncode != 0


if __name__ == "__main__":
    from unswayed.cli.main import main

    with stopping_at(int(sys.argv.pop(1)), lambda: os.kill(os.getpid(), signal.SIGKILL)):
        main()
