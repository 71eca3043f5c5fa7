"""The files of a Zarr array: whether they exist, and a digest that detects a rewrite."""

import math
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from fsspec.implementations.local import LocalFileSystem
from zarr.storage import FsspecStore, LocalStore

from daskclust.core.errors import InputError
from daskclust.io import filesystem
from daskclust.io.errors import translate_read_errors
from daskclust.io.files import compute_digest
from daskclust.io.readers.arrays import library_internals
from daskclust.io.urls import HTTP_PROTOCOLS, redact_url
from daskclust.numeric.threads import map_threads

_METADATA_FILES = {2: (".zarray", ".zattrs"), 3: ("zarr.json",)}  # by Zarr format


def open_unconsolidated(store: Any, path: str, zarr_format: Any) -> zarr.Group:
    """Open a group that reads each member's own metadata."""
    return zarr.open_group(
        store, mode="r", path=path, zarr_format=zarr_format, use_consolidated=False
    )


def find_existing_arrays(objects: Iterable[Any]) -> list[zarr.Array]:
    """Return the Zarr arrays among `objects`, including those behind lazy xarray variables.

    Raise if this process cannot see a local one, which Zarr would read as its fill value.
    """
    unwrapped = map(library_internals.get_wrapped_array, objects)
    arrays = [x for x in unwrapped if isinstance(x, zarr.Array)]
    for array in arrays:
        name = _METADATA_FILES[array.metadata.zarr_format][0]
        try:
            if directory := _get_local_directory(array):
                (directory / name).stat()
        except FileNotFoundError, NotADirectoryError:
            raise InputError(
                f"The Zarr array {directory} was removed, or is not visible on "
                f"{socket.gethostname()}: {name} does not exist there."
            ) from None
    return arrays


def count_absent_chunks(array: zarr.Array) -> int:
    """Return how many chunk files a local array lacks. Zarr reads each as the fill value."""
    if (directory := _get_local_directory(array)) is None:
        return 0
    return max(math.prod(_get_file_grid_shape(array)) - _count_chunk_files(directory), 0)


def compute_array_digest(array: zarr.Array) -> str | None:
    """Return a digest of the metadata of the array's files, or None if its store has no files."""
    store = array.store
    if isinstance(store, LocalStore):
        system, root = LocalFileSystem(), Path(store.root, array.path).as_posix()
    elif isinstance(store, FsspecStore):
        system = getattr(store.fs, "sync_fs", store.fs)
        system.invalidate_cache()
        if system is store.fs:
            system = library_internals.BlockingFileSystem(system)
        root = filesystem.join_path(store.path, array.path)
    else:
        return None
    with translate_read_errors(redact_url(root)):
        files = _list_array_files(system, root, array)
        if broken := [name for name, info in files.items() if info["type"] == "other"]:
            raise FileNotFoundError(f"{broken[0]} is a broken symbolic link")
        return compute_digest(files) if files else None


def _list_array_files(system: Any, root: str, array: zarr.Array) -> dict[str, Any]:
    if filesystem.has_protocol(system, "file"):
        return filesystem.list_files(system, root)
    # An HTTP index has no file metadata, and a bucket may allow reading but not listing.
    if not filesystem.has_protocol(system, *HTTP_PROTOCOLS):
        with suppress(PermissionError, NotImplementedError):
            return filesystem.list_files(system, root)
    array = zarr.open_array(array.store_path, mode="r")  # its shape may have changed
    indices = np.ndindex(_get_file_grid_shape(array))
    names = [*_METADATA_FILES[array.metadata.zarr_format]]
    names += (library_internals.encode_chunk_key(array, index) for index in indices)
    paths = [filesystem.join_path(root, name) for name in names]
    threads = filesystem.get_request_threads(system)
    infos = map_threads(partial(filesystem.get_info, system), paths, threads)
    return {name: info for name, info in zip(names, infos, strict=True) if info}


def _count_chunk_files(directory: str | Path) -> int:
    count = 0
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.name == "c" or entry.name[-1].isdigit():
                if entry.is_symlink():
                    entry.stat()  # raises for a dangling link, which Zarr treats as an absent chunk
                count += _count_chunk_files(entry.path) if entry.is_dir() else 1
    return count


def _get_local_directory(array: zarr.Array) -> Path | None:
    store = array.store
    if isinstance(store, FsspecStore) and filesystem.has_protocol(store.fs, "file"):
        return Path(store.path, array.path)
    return Path(store.root, array.path) if isinstance(store, LocalStore) else None


def _get_file_grid_shape(array: zarr.Array) -> tuple[int, ...]:
    """Return the number of chunk files, or shard files, along each axis."""
    try:
        steps = array.shards or array.chunks
    except NotImplementedError:  # a rectilinear grid; listing the sizes is linear in their count
        return tuple(map(len, array.write_chunk_sizes))
    return tuple(-(-size // step) for size, step in zip(array.shape, steps, strict=True))
