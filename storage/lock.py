"""Named locks in a lake, which a dead process cannot keep.

In a folder a lock is the operating system's. On S3 it is a lease, which its holder keeps renewing.
"""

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

RETRY_SECONDS = 0.5
BEAT_SECONDS = 2
"""How often a lease is renewed."""
DEAD_AFTER_SECONDS = 12
"""A lease that has not been renewed for this long is taken over."""


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def locked(
    lake: Lake, name: str, *, wait: bool = True, stop: threading.Event | None = None
) -> Iterator[None]:
    """Hold the lock of this name within the block, first waiting for it or raising Busy.

    If another process has it, this waits. It raises Busy instead if `wait` is false, or once `stop`
    is set. On S3 it takes a few seconds to tell a holder from a killed one, even without `wait`.
    """
    with lake.explained_errors():
        lock = _make_lock(lake, f"locks/{name}")
        is_acquired = _try_to_acquire(lock)
        if not is_acquired and wait:
            log.info(
                "Another process holds %s. Waiting for it, so that nothing is paid twice.", name
            )
        while not is_acquired:
            if stop and stop.is_set():
                raise Busy(name)
            if not wait and _is_holder_alive(lock):
                raise Busy(name)
            time.sleep(RETRY_SECONDS)
            is_acquired = _try_to_acquire(lock)
    try:
        yield
    finally:
        lock.release()


def is_locked(lake: Lake, name: str) -> bool:
    """Return whether the lock of this name is held just now."""
    try:
        with locked(lake, name, wait=False):
            return False
    except Busy:
        return True


def _make_lock(lake: Lake, path: str) -> "FileLock | _Lease":
    """Return the kind of lock that suits the lake, not yet acquired."""
    if lake.folder is None:
        return _Lease(lake, path)
    access = lake.access
    access.make_folder(lake.folder / "locks")
    return FileLock(lake.folder / path, mode=access.file_mode)


def _try_to_acquire(lock: "FileLock | _Lease") -> bool:
    """Take a lock if it is free, and return whether it was."""
    try:
        lock.acquire(timeout=0)
    except (Timeout, AlreadyExistsError, PreconditionError, FileNotFoundError):
        return False
    return True


def _is_holder_alive(lock: "FileLock | _Lease") -> bool:
    """Return whether the process that has a lock is known to be running.

    The system frees a killed process's file lock, but its lease stays until it is taken over.
    """
    return not isinstance(lock, _Lease) or lock.was_seen_renewed


class _Lease:
    """A lock on S3: an object that its holder keeps rewriting.

    One that stops changing is taken over, so no two machines' clocks are compared.
    """

    def __init__(self, lake: Lake, path: str) -> None:
        self._store = lake.store
        self._path = path
        self._holder_id = uuid.uuid4().bytes
        self._e_tag: str | None = None
        """The version of the object that we last wrote or saw."""
        self._unchanged_since = 0.0
        self.was_seen_renewed = False
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._renew_until_released, daemon=True)

    def acquire(self, timeout: float) -> None:
        """Take the lease, or raise at once. `timeout` is only there to match FileLock."""
        try:
            self._write("create")
        except AlreadyExistsError:
            e_tag = self._store.head(self._path)["e_tag"]
            if e_tag != self._e_tag:
                self.was_seen_renewed = self._e_tag is not None
                self._e_tag = e_tag
                self._unchanged_since = time.monotonic()
            if time.monotonic() - self._unchanged_since < DEAD_AFTER_SECONDS:
                raise
            self._renew()
        self._heartbeat.start()

    def release(self) -> None:
        """Stop renewing the lease, and delete it."""
        self._released.set()
        self._heartbeat.join()
        with suppress(BaseError, OSError):
            self._renew()  # fails if the lease was lost, and then it is not ours to delete
            self._store.delete(self._path)

    def _renew(self) -> None:
        """Rewrite the lease's object. Raises if anyone else has changed it since we last saw it."""
        self._write({"e_tag": self._e_tag})

    def _renew_until_released(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(BaseError, OSError):
                self._renew()

    def _write(self, condition: Any) -> None:
        """Write our id to the object, if the condition holds, and remember its new version."""
        content = self._holder_id + uuid.uuid4().bytes  # new content gives a new e-tag
        try:
            self._e_tag = self._store.put(self._path, content, mode=condition)["e_tag"]
        except BaseError:
            # A write can be applied and still be answered with an error. What counts is whose id
            # the object holds.
            stored = self._store.get(self._path)
            e_tag = stored.meta["e_tag"]
            if not bytes(stored.bytes()).startswith(self._holder_id):
                raise
            self._e_tag = e_tag
