"""Temporary files that hold decoded rows for the duration of a job."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np

from daskclust.core.errors import RunError
from daskclust.core.model import Array


class ScratchFile:
    """An unlinked temporary file, which is removed even if the process is killed."""

    def __init__(self) -> None:
        with translate_scratch_errors():
            self.file = tempfile.TemporaryFile()  # noqa: SIM115 - it outlives this call
        self.close = weakref.finalize(self, _close_file, self.file)
        self._lock = threading.Lock()

    def append(self, values: Array) -> None:
        with translate_scratch_errors():
            self.file.write(np.ascontiguousarray(values).data)
            self.file.flush()

    def read(self, offset: int, shape: tuple[int, int], dtype: Any) -> Array:
        values = np.empty(shape, dtype)
        with self._lock:
            self.file.seek(offset)
            self.file.readinto(values.data)
        return values


@contextmanager
def translate_scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot store the decoded table in {tempfile.gettempdir()}: {error.strerror}. "
            "Free disk space, or set TMPDIR to a directory with more free space."
        ) from error


def _close_file(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing fails to flush data that is no longer needed
        file.close()
