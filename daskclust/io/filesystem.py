"""Strict calls on fsspec file systems.

`exists`, `isfile`, `find`, `glob` and `walk` in fsspec, like their `os` and `pathlib` counterparts,
report a failed request as an absent file. Here only a definite "not found" means absent.
"""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from fsspec.spec import AbstractBufferedFile

from daskclust.io.errors import suppress_not_found, wrap_storage_errors
from daskclust.io.urls import HTTP_PROTOCOLS

FileInfo = dict[str, Any]  # as fsspec's `info` returns it

MAX_CONCURRENT_REQUESTS = 16

# Their `find` lists a whole prefix with one paginated request, and raises if that fails.
_OBJECT_STORE_PROTOCOLS = ("s3", "gs", "gcs", "abfs")
_CONTENT_KEYS = ("ETag", "etag", "generation", "blob_id", "Content-MD5", "Digest", "CRC")
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "Last-Modified", "modify", "created")


def has_protocol(system: Any, *protocols: str) -> bool:
    supported = (system.protocol,) if isinstance(system.protocol, str) else system.protocol
    return not set(supported).isdisjoint(protocols)


def get_request_threads(system: Any) -> int:
    """Return how many threads may use `system` at once. Only async back ends are thread-safe."""
    return MAX_CONCURRENT_REQUESTS if system.async_impl else 1


def get_info(system: Any, path: str) -> FileInfo | None:
    """Return the metadata of `path`, following symbolic links, or None if it does not exist."""
    with suppress_not_found():
        return _get_local_info(path) if has_protocol(system, "file") else system.info(path)
    return None


@contextmanager
def open_file(system: Any, path: str, **settings: Any) -> Iterator[IO[bytes]]:
    """Open a file for reading. A failed request is a storage error, also if a decoder makes it."""
    with wrap_storage_errors():
        file = system.open(path, "rb", **settings)
    if isinstance(file, AbstractBufferedFile):
        file.read = wrap_storage_errors()(file.read)
    with file:  # this frame keeps `system` alive: a collected archive closes its files
        yield file


def get_version(info: FileInfo) -> str | None:
    """Return text that changes when the file is rewritten, or None if the store gives none."""
    if modified := parsedate_tz(info.get("Last-Modified", "")):
        # HTTP dates count whole seconds, so a rewrite within the same second would not show.
        remaining_seconds = mktime_tz(modified) + 1 - time.time()
        time.sleep(remaining_seconds if 0 < remaining_seconds <= 1 else 0)
    versions = map(info.get, _CONTENT_KEYS + _TIME_KEYS)
    return next((f"{info['size']} {value}" for value in versions if value not in (None, "")), None)


def list_directory(system: Any, path: str) -> dict[str, FileInfo | None]:
    """Map each name in a directory to its metadata, which is None for a local entry.

    A directory that does not exist is empty.
    """
    listing = []
    with suppress_not_found():
        if has_protocol(system, "file"):
            with os.scandir(path) as entries:
                return {entry.name: None for entry in entries}
        listing = system.ls(path, detail=True)
    infos = {_get_relative_path(path, info["name"]).rstrip("/"): info for info in listing}
    # An HTTP index page also links to its parent and to other sort orders.
    separators = set("/?#" if has_protocol(system, *HTTP_PROTOCOLS) else "/")
    return {
        name: info
        for name, info in infos.items()
        if name not in ("", ".", "..") and separators.isdisjoint(name)
    }


def list_files(
    system: Any, root: str, should_include: Callable[[str], bool] = bool, filtered_depth: int = 0
) -> dict[str, FileInfo]:
    """Map the POSIX path, relative to `root`, of each file below it to its metadata.

    Symbolic links are followed unless they lead to an enclosing directory; a broken one has the
    type "other". `should_include` prunes files and directories by their relative path. An
    object store lists the first `filtered_depth` levels one by one, and all deeper ones at once.
    """
    is_object_store = has_protocol(system, *_OBJECT_STORE_PROTOCOLS)

    def walk(relative: str, enclosing: tuple[Path, ...]) -> Iterator[tuple[str, FileInfo]]:
        directory = join_path(root, relative)
        if is_object_store and len(enclosing) >= filtered_depth:
            for path, info in system.find(directory, detail=True).items():
                name = _get_relative_path(root, path)
                is_object = path != directory and not path.endswith("/")  # no directory placeholder
                if is_object and all(map(should_include, accumulate(name.split("/"), join_path))):
                    yield name, info
            return
        resolved = Path(directory)
        if has_protocol(system, "file"):
            resolved = resolved.resolve()
            if any(path.is_relative_to(resolved) for path in enclosing):
                return
        for entry, listed_info in list_directory(system, directory).items():
            if should_include(name := join_path(relative, entry)):
                info = listed_info or get_info(system, join_path(root, name)) or {"type": "other"}
                if info["type"] == "directory":
                    yield from walk(name, (*enclosing, resolved))
                else:
                    yield name, info

    return dict(walk("", ()))


def join_path(directory: str, name: str) -> str:
    """Join two fsspec paths, which use "/" on every platform. Either may be empty."""
    return f"{directory.rstrip('/')}/{name}" if directory and name else directory or name


def _get_relative_path(directory: str, path: str) -> str:
    return f"{path.lstrip('/')}/".removeprefix(f"{directory.strip('/')}/").removesuffix("/")


def _get_local_info(path: str) -> FileInfo:
    status = os.stat(path)
    kind = {stat.S_IFDIR: "directory", stat.S_IFREG: "file"}.get(stat.S_IFMT(status.st_mode))
    return {"type": kind or "other", "size": status.st_size, "mtime": status.st_mtime_ns}
