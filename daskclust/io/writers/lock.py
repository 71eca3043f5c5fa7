"""Locks that admit one run at a time to an output. A killed run does not block the next."""

import os
import threading
import time
import uuid
from contextlib import suppress

from filelock import FileLock, Timeout

from daskclust.core.errors import RunError
from daskclust.io.directory import Directory

LOCK_NAME = "lock"
HEARTBEAT_SECONDS = 2.0  # some object stores allow one write per second to a key
MAX_MISSED_HEARTBEATS = 5


class DiskLock:
    """An operating system lock, which is released when its process ends."""

    def __init__(self, directory: Directory) -> None:
        self._lock = FileLock((directory / LOCK_NAME).url, blocking=False, thread_local=False)

    def acquire(self) -> bool:
        with suppress(Timeout):
            self._lock.acquire()
        return self._lock.is_locked

    def verify(self) -> None:
        """Do nothing: this lock cannot expire."""

    def release(self) -> None:
        with suppress(OSError):  # Windows cannot unlink an open file; filelock does so on release
            os.unlink(self._lock.lock_file)
        self._lock.release()


class Lease:
    """A lock for object stores: a numbered object that its holder rewrites as a heartbeat.

    The highest number holds the lease. If its heartbeat stops, another run creates the next
    number with a conditional write, which succeeds for one run only. No clocks are compared.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory / LOCK_NAME
        self._token = uuid.uuid4().hex
        self._name = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._renew, name="daskclust-lease", daemon=True)

    def acquire(self) -> bool:
        name, content = self._read_latest()
        for _ in range(MAX_MISSED_HEARTBEATS if name else 0):
            time.sleep(HEARTBEAT_SECONDS)
            if self._read_latest() != (name, content):
                return False
        self._name = f"{int(name or 0) + 1:08d}"
        system, path = self._directory.locate(self._name)
        try:
            system.pipe_file(path, self._token.encode(), mode="create")
        except FileExistsError:
            if not self._is_held():  # the client may have repeated a request that took effect
                return False
        self._thread.start()
        return True

    def verify(self) -> None:
        if not self._is_held():
            raise RunError(
                "Another run took over the output while this one was stalled or disconnected. "
                "This run stops, and the other finishes the job."
            )

    def release(self) -> None:
        self._stop.set()
        self._thread.join()
        if self._is_held():
            self._directory.remove(self._directory.list_names())

    def _read_latest(self) -> tuple[str, bytes | None]:
        name = max(filter(str.isdigit, self._directory.list_names()), default="")
        return name, self._directory.get(name) if name else None

    def _is_held(self) -> bool:
        name, content = self._read_latest()
        return name == self._name and (content or b"").startswith(self._token.encode())

    def _renew(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            with suppress(Exception):  # a permanent failure also fails the job's own writes
                if self._is_held():
                    self._directory.put(self._name, f"{self._token} {uuid.uuid4()}".encode())
