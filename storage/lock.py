"""Locks that a dead process cannot keep."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from .lake import Lake

log = logging.getLogger(__name__)

BEAT_SECONDS = 2
DEAD_AFTER_SECONDS = 12


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def locked(
    lake: Lake, name: str, *, wait: bool = True, stop: threading.Event | None = None
) -> Iterator[None]:
    """Raises Busy where it is not to `wait`, or is told to `stop` waiting."""
    path = f"locks/{name}"
    with lake.plain_errors():
        if lake.folder:
            access = lake.access
            access.make_folder(lake.folder / "locks")
            lock = FileLock(lake.folder / path, mode=access.file_mode)
        else:
            lock = _Lease(lake, path)
        taken = _try(lock)
        if not taken and wait:
            log.info(
                "Another process holds %s. Waiting for it, so that nothing is paid twice.", name
            )
        while not taken:
            if not wait or (stop and stop.is_set()):
                raise Busy(name)
            time.sleep(0.5)
            taken = _try(lock)
    try:
        yield
    finally:
        lock.release()


def _try(lock: "FileLock | _Lease") -> bool:
    with suppress(Timeout, AlreadyExistsError, PreconditionError, FileNotFoundError):
        lock.acquire(timeout=0)
        return True
    return False


class _Lease:
    """An object that its holder keeps rewriting. One that stops changing is taken over, with no clocks compared."""

    def __init__(self, lake: Lake, path: str) -> None:
        self._store, self._path, self._holder = lake.store, path, uuid.uuid4().bytes
        self._e_tag: str | None = None
        self._unchanged_since = 0.0
        self._released = threading.Event()
        self._beat = threading.Thread(target=self._keep, daemon=True)

    def acquire(self, timeout: float) -> None:
        try:
            self._write("create")
        except AlreadyExistsError:
            seen = self._store.head(self._path)["e_tag"]
            if seen != self._e_tag:
                self._e_tag, self._unchanged_since = seen, time.monotonic()
            if time.monotonic() - self._unchanged_since < DEAD_AFTER_SECONDS:
                raise
            self._renew()
        self._beat.start()

    def _renew(self) -> None:
        self._write({"e_tag": self._e_tag})

    def _write(self, mode: Any) -> None:
        try:
            self._e_tag = self._store.put(self._path, self._holder + uuid.uuid4().bytes, mode=mode)[
                "e_tag"
            ]
        except BaseError:
            # A write can be applied and still be answered with an error. What counts is whose name the object holds.
            found = self._store.get(self._path)
            e_tag = found.meta["e_tag"]
            if not bytes(found.bytes()).startswith(self._holder):
                raise
            self._e_tag = e_tag

    def _keep(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(BaseError, OSError):
                self._renew()

    def release(self) -> None:
        self._released.set()
        self._beat.join()
        with suppress(BaseError, OSError):
            self._renew()  # fails if the lease was lost, and then it is not ours to delete
            self._store.delete(self._path)
