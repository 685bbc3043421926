"""A private Prefect server, for users who have none. It never outlives this process.

Prefect's own ephemeral server drops the task runs that it has not yet recorded at exit, hangs on Ctrl-C, and is
orphaned by a kill.
"""

import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from base64 import b64encode
from collections import deque
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout

from ...clients import OFFLINE
from ...schemas import Incomplete
from ...storage import home, writable
from ...storage.permissions import PRIVATE

STARTUP_SECONDS = 300
RECORDING_SECONDS = 60
DATABASE_FILES = ("prefect.db", "prefect.db-journal", "prefect.db-shm", "prefect.db-wal")
_last_ended: deque[UUID | None] = deque(maxlen=1)
_running: list[subprocess.Popen[bytes]] = []

# A server that only records one command's run need not spend its time looking for late, paused or scheduled ones.
_IDLE = (
    "CANCELLATION_CLEANUP",
    "CLEANUP_RECONCILER",
    "EVENT_PERSISTER",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
)
RECORDING_ONLY = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    **{
        f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false"
        for name in (*_IDLE, "REPOSSESSOR", "SCHEDULER", "TRIGGERS")
    },
}

# The read returns when this process closes the pipe or dies. SQLite needs no orderly shutdown.
_CHILD = """
import gc, os, runpy, threading
gc.set_threshold(100_000)
os.umask(0o077)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
runpy.run_module("prefect", run_name="__main__")
"""


def note_ended_task(task_run_id: UUID | None) -> None:
    """Note the task run that ended last. A private server must record it before this process exits."""
    _last_ended.append(task_run_id)


def password_file() -> Path:
    """Any user of this machine, and any web page, can reach a local port. Only this user can read the password."""
    folder = writable(home() / "prefect")
    with FileLock(folder / "password.lock", mode=PRIVATE.file_mode):
        file = folder / "password"
        file.touch(0o600)
        PRIVATE.restrict(file)
        if not file.read_text().strip():
            file.write_text(f"unswayed:{secrets.token_hex(16)}")
    return file


class PrivateServer:
    """It boots in the background. Those that do not `schedule` share one database, so that one UI shows every run."""

    def __init__(
        self, purpose: str, *, port: int = 0, ui: bool = False, schedules: bool = False
    ) -> None:
        self.password = password_file().read_text().strip()
        self.home = self._claim_home(purpose, schedules)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = port or probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        os.environ["no_proxy"] = (
            f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
        )
        # None of the user's server settings: this one has a scheduler, and must not touch their database.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")
        }
        environment |= {
            **OFFLINE,
            "PREFECT_HOME": str(self.home),
            "PREFECT_API_URL": f"{self.url}/api",
        }
        environment |= dict.fromkeys(
            ["PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"], self.password
        )
        environment["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = (
            f"{self.url},http://localhost:{self.port}"
        )
        arguments = [
            "server",
            "start",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--ui" if ui else "--no-ui",
        ]
        with (self.home / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _CHILD, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.home,
                env=environment | ({} if schedules else RECORDING_ONLY),
                start_new_session=True,  # Ctrl-C is for us; the server must stay to hear of it
            )
        _running.append(
            self._process
        )  # so that the pipe stays open until Prefect has flushed its logs at exit
        self._booting = threading.Thread(target=self._await_boot, args=[schedules], daemon=True)
        self._booting.start()

    def _claim_home(self, purpose: str, schedules: bool) -> Path:
        """Two schedulers would each post every alarm, so each keeps its claim. Others hold one while they boot."""
        for number in count(1):
            folder = home() / "prefect" / f"{purpose}-{number}"
            self._claim = FileLock(
                folder.with_suffix(".lock"), mode=PRIVATE.file_mode, thread_local=False
            )
            with suppress(Timeout):
                self._claim.acquire(timeout=0 if schedules else STARTUP_SECONDS)
                if not (folder / "started").exists():  # killed while it was creating its tables
                    for name in DATABASE_FILES:
                        (folder / name).unlink(missing_ok=True)
                PRIVATE.make_folder(folder)
                (folder / "server.log").touch(PRIVATE.file_mode)
                for name in (
                    ".",
                    "server.log",
                    *DATABASE_FILES,
                ):  # an earlier release left them open
                    PRIVATE.restrict(folder / name)
                return folder
        raise AssertionError

    def _ask(self, method: str, path: str, body: Any = None) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        login = b64encode(self.password.encode()).decode()
        headers = {"Content-Type": "application/json", "Authorization": f"Basic {login}"}
        try:
            connection.request(method, f"/api{path}", body and json.dumps(body), headers)
            return json.load(connection.getresponse())
        except (OSError, ValueError, http.client.HTTPException):
            return None
        finally:
            connection.close()

    def _await_boot(self, schedules: bool) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if self._ask("GET", "/health") is True:
                (self.home / "started").touch(0o600)
                break
            time.sleep(0.05)
        if not schedules:
            self._claim.release()

    def wait_until_ready(self) -> None:
        self._booting.join()
        if self._ask("GET", "/health") is not True:
            raise Incomplete(
                f"The private Prefect server is not running; {self.home / 'server.log'} says why. No call was made."
                f"\nDelete {self.home} and start again, or set PREFECT_API_URL to a server of your own."
            )

    def wait_until_recorded(self) -> None:
        """The server records task runs some time after they end, in order."""
        ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
        query = {"task_runs": {"id": {"any_": [*map(str, _last_ended)]}, "state": ended}}
        deadline = time.monotonic() + RECORDING_SECONDS
        while _last_ended and time.monotonic() < deadline and self._process.poll() is None:
            if self._ask("POST", "/task_runs/count", query) == 1:
                break
            time.sleep(0.05)
        _last_ended.clear()

    def wait(self) -> None:
        self._process.wait()
