"""File operations on a local disk or an object store."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fsspec import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from daskclust.core.errors import InputError
from daskclust.io import errors, filesystem, urls
from daskclust.io.errors import translate_read_errors, translate_write_errors
from daskclust.numeric.threads import map_threads

# Calls a function on partitions of a list of file names, possibly on other machines.
Distributor = Callable[[Callable[[Sequence[str]], None], Sequence[str]], None]


@dataclass(frozen=True)
class Directory:
    """An absolute path or URL. It holds no connection, so any worker can use a pickled copy.

    A `name` is relative to it. The empty name stands for the path itself, which may be a file.
    """

    url: str

    @classmethod
    def from_location(cls, location: Any) -> Directory:
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise InputError(f"Expected a path or a URL, not {location!r:.60}.")
        url = urls.resolve_location(location)
        if urls.has_password(url):
            raise InputError(
                f"The URL of {urls.redact_url(url)} contains a password. Remove it, and pass "
                "credentials through the environment of every worker."
            )
        return cls(os.path.realpath(url) if urls.is_local(url) else url.rstrip("/"))

    def __truediv__(self, name: str) -> Directory:
        url = Path(self.url, name) if self.is_local else filesystem.join_path(self.url, name)
        return Directory(str(url))

    def __str__(self) -> str:
        return urls.redact_url(self.url)

    @property
    def is_local(self) -> bool:
        return urls.is_local(self.url)

    @property
    def name(self) -> str:
        return Path(self.url).name if self.is_local else self.url.rpartition("/")[2]

    @property
    def parent(self) -> Directory:
        url = Path(self.url).parent if self.is_local else self.url.rpartition("/")[0]
        return Directory(str(url))

    def locate(self, name: str = "") -> tuple[Any, str]:
        """Return the fsspec file system and the path in it, which has "/" as its separator."""
        if self.is_local:  # url_to_fs would parse "::" in a local name as a chain of URLs
            return LocalFileSystem(auto_mkdir=True), Path(self.url, name).as_posix()
        urls.register_secrets(self.url)
        with errors.translate_connect_errors(self):
            system, path = url_to_fs((self / name).url)
        system.invalidate_cache()  # other processes write here too
        return system, path

    def open_store(self, read_only: bool = False) -> Any:
        from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
        from zarr.storage import LocalStore

        from daskclust.io.zarr_store import StrictFsspecStore

        if self.is_local:
            return LocalStore(self.url, read_only=read_only)
        # Given a URL, Zarr opens a session per thread and never closes it, which warns at exit.
        system, path = self.locate()
        wrapper = AsyncFileSystemWrapper(system, asynchronous=True)
        return StrictFsspecStore(wrapper, read_only, path, allowed_exceptions=(IsADirectoryError,))

    def get_info(self) -> filesystem.FileInfo | None:
        return filesystem.get_info(*self.locate())

    def is_file(self) -> bool:
        return (self.get_info() or {}).get("type") == "file"

    def exists(self) -> bool:
        with translate_read_errors(self):
            return self.get_info() is not None

    def check_writable(self) -> None:
        """Raise OSError if a local path cannot be created. An object store raises on writing."""
        if self.is_local:
            ancestor = next(filter(Path.exists, Path(self.url).parents), Path(self.url))
            if not ancestor.is_dir():
                raise NotADirectoryError(f"{ancestor} is not a directory")
            if not os.access(ancestor, os.W_OK):
                raise PermissionError(errno.EACCES, f"{ancestor} is read-only")

    def list_names(self) -> list[str]:
        return sorted(filesystem.list_directory(*self.locate()))

    def list_files(self) -> dict[str, int]:
        """Map each file at any depth to its size. A symbolic link is a file and is not followed."""
        if not self.is_local:
            files = filesystem.list_files(*self.locate())
            return {name: info["size"] for name, info in files.items()}
        sizes: dict[str, int] = {}
        for parent, _, names in Path(self.url).walk(on_error=_raise_unless_not_found):
            prefix = parent.relative_to(self.url)
            sizes |= {(prefix / name).as_posix(): (parent / name).lstat().st_size for name in names}
        return sizes

    def get(self, name: str, limit: int | None = None) -> bytes | None:
        """Return the first `limit` bytes of a file, or None if there is no such file."""
        system, path = self.locate(name)
        info = filesystem.get_info(system, path)
        if info is not None and info["type"] == "file":  # reading a pipe might block forever
            end = None if limit is None else min(limit, info["size"])
            with errors.suppress_not_found():
                return bytes(system.cat_file(path, end=end)) if end != 0 else b""
        return None

    def put(self, name: str, content: bytes) -> None:
        """Write a file atomically."""
        system, path = self.locate(name)
        if not self.is_local:
            system.pipe_file(path, content)
            return
        temporary_path = f"{path}.{uuid.uuid4().hex}.partial"
        try:
            system.pipe_file(temporary_path, content)
            os.replace(temporary_path, path)
        except BaseException:
            with suppress(OSError):
                os.remove(temporary_path)
            raise

    def move(
        self, names: Sequence[str], destination: Directory, distribute: Distributor | None = None
    ) -> None:
        """Move each file atomically. An object store copies it and keeps the original."""
        (system, path), destination_path = self.locate(), destination.locate()[1]
        if self.is_local:
            for name in names:
                Path(destination_path, name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(Path(path, name), Path(destination_path, name))
        elif distribute:
            distribute(partial(self.move, destination=destination), names)
        elif names:
            copies = [f"{destination_path}/{name}" for name in names]
            with translate_write_errors(destination):
                system.copy([f"{path}/{name}" for name in names], copies, on_error="raise")

    def remove(self, names: Sequence[str]) -> None:
        """Remove files, and the subdirectories that they leave empty."""
        system, path = self.locate()
        if self.is_local:
            for name in names:
                Path(path, name).unlink(missing_ok=True)
            parents = {parent for name in names for parent in Path(name).parents[:-1]}
            for parent in sorted(parents, reverse=True):
                (self / parent.as_posix()).remove_if_empty()
            return
        paths = [f"{path}/{name}" for name in names]
        # `rm` removes in bulk, but expands the paths as globs and does not report failures.
        if len(paths) > filesystem.MAX_CONCURRENT_REQUESTS and not any(map(glob.has_magic, paths)):
            with suppress(FileNotFoundError):
                system.rm(paths)
            paths = [f"{path}/{name}" for name in set(names).intersection(self.list_files())]
        remove_file = errors.suppress_not_found()(system.rm_file)
        map_threads(remove_file, paths, filesystem.get_request_threads(system))

    def remove_all(self) -> None:
        if not self.is_local:
            self.remove(list(self.list_files()))
        elif os.path.isdir(self.url) and not os.path.islink(self.url):
            shutil.rmtree(self.url, ignore_errors=True)  # a cancelled task may still be writing
        else:
            Path(self.url).unlink(missing_ok=True)

    def remove_if_empty(self) -> None:
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.url)


def _raise_unless_not_found(error: OSError) -> None:
    if not errors.is_not_found(error):
        raise error
