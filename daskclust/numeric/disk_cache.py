"""A disk cache of compiled kernels, which replaces Numba's.

Numba's cache tracks only a kernel's own file, has an index that processes overwrite concurrently,
has no checksum, and raises on I/O errors. A cache locator can change only the first of those.

Here an entry is one immutable file, named by a hash of the compiler's inputs and published by a
rename, so there is no index and no lock. An entry that cannot be read or fails its checksum is a
cache miss. There are no subdirectories, which one user could create and another not write to.
"""

import hashlib
import os
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

from numba import config

from daskclust.numeric.fingerprint import describe_value, hash_dependencies

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_HASH_DIGITS = 16


class DiskCache:
    """The entries of one kernel. The repr of `target` identifies the signature and the platform."""

    def __init__(self, function: FunctionType, user_directory: Path) -> None:
        self._function = function
        self._source_hash = hash_dependencies(function.__module__)[:_HASH_DIGITS]
        self._install_directory = Path(function.__globals__["__file__"]).with_name("__pycache__")
        self._user_directory = user_directory

    def read(self, target: object) -> bytes | None:
        file_name = self._get_file_name(target)
        for directory in _list_directories(self._install_directory, self._user_directory):
            with suppress(OSError):
                content = (directory / file_name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    return payload
        return None

    def write(self, target: object, payload: bytes) -> None:
        directory = _list_directories(self._install_directory, self._user_directory)[-1]
        path = directory / self._get_file_name(target)
        with suppress(OSError):
            _write_atomically(path, hashlib.sha256(payload).digest() + payload)
            # Other directories may hold the current entries of another installed version.
            if directory == self._install_directory:
                pattern = path.name.replace(self._source_hash, "*")
                for stale_path in set(directory.glob(pattern)) - {path}:
                    stale_path.unlink()

    def _get_file_name(self, target: object) -> str:
        function = self._function
        closure = [describe_value(cell.cell_contents) for cell in function.__closure__ or ()]
        variant = function.__qualname__, function.__code__.co_firstlineno, closure, target
        variant_hash = hashlib.sha256(repr(variant).encode()).hexdigest()[:_HASH_DIGITS]
        return f"{function.__module__}.{function.__name__}.{variant_hash}.{self._source_hash}.nbc"


@cache
def _list_directories(install_directory: Path, user_directory: Path) -> list[Path]:
    """List the directories to search: Numba's, in its order, up to the first writable one."""
    directories = []
    for name in vars(config)["CACHE_DIR"], install_directory, user_directory:
        if name and not str(name).startswith("~"):  # unexpanded for a user with no home directory
            directories.append(directory := Path(name).absolute())
            with suppress(OSError):
                directory.mkdir(parents=True, exist_ok=True)
                if os.access(directory, os.W_OK | os.X_OK):
                    break
    return directories


def _write_atomically(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary_path.write_bytes(content)
        temporary_path.chmod(0o644)  # the directory's permissions decide who shares the cache
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
