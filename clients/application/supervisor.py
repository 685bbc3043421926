"""Runs a command, and leaves none of its processes behind: `supervisor.py PARENT_PID COMMAND...`.

It ends them all when the command ends, when the parent is gone, or on SIGTERM. It is a process of
its own because neither a killed run nor a function that is stuck in C code can clean up.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

POLL_SECONDS = 0.02
# Between SIGTERM and SIGKILL. In that time multiprocessing's tracker frees any shared memory.
GRACE_SECONDS = 1.0
KILL_SECONDS = 5.0
PR_SET_CHILD_SUBREAPER = 36
CANNOT_EXECUTE = 126  # a shell's exit code for this


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, as a daemon does. Linux only."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    """Return the ids of this process's children, where /proc tells them."""
    pids = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            # The line reads: id (name) state parent ...
            parent = file.read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                pids.append(int(file.parent.name))
    return pids


def reap() -> dict[int, int]:
    """Collect the children that have ended, and return their exit codes by id."""
    codes = {}
    with suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                break
            codes[pid] = os.waitstatus_to_exitcode(status)
    return codes


def signal_all(group: int, number: int) -> bool:
    """Signal the command's process group and all our children. Return whether there were any."""
    reap()
    were_any = False
    for target in [-group, *children()]:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
            were_any = True
    return were_any


def end_all(group: int) -> None:
    """Ask every descendant to end, then kill those that have not."""
    if not signal_all(group, signal.SIGTERM):
        return
    # Signal 0 only asks who is left. A killed child leaves its children to us, for the next round.
    for number, seconds in ((0, GRACE_SECONDS), (signal.SIGKILL, KILL_SECONDS)):
        deadline = time.monotonic() + seconds
        while signal_all(group, number) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def supervise(parent: int, command: list[str]) -> int:
    """Run the command, end all its processes, and return its exit code.

    As in a shell, that is 128 plus the signal's number if a signal ended it.
    """
    signals_received = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals_received.append(received))
    adopt_orphans()
    try:
        process = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"{command[0]} cannot be run: {error.strerror}.", file=sys.stderr)
        return CANNOT_EXECUTE

    code = None
    while code is None and not signals_received and os.getppid() == parent:
        time.sleep(POLL_SECONDS)
        code = reap().get(process.pid)
    end_all(process.pid)
    if code is None:
        return 128 + signal.SIGTERM
    if code < 0:
        return 128 - code
    return code


if __name__ == "__main__":
    sys.exit(supervise(int(sys.argv[1]), sys.argv[2:]))
