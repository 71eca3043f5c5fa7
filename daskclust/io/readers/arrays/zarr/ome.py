"""OME-Zarr: the axes and resolution levels that an image group's `multiscales` lists."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import zarr
from zarr.errors import ContainsArrayError
from zarr.storage import FsspecStore, LocalStore

from daskclust.core.errors import InputError
from daskclust.io.readers.arrays.zarr.files import open_unconsolidated
from daskclust.io.urls import redact

_MAX_LEVEL_DEPTH = 2  # a level's path is like "0" or "scale0/image"
_LEVEL_NAME = re.compile(r"s?\d+")
_AXIS_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


class Multiscale(NamedTuple):
    paths: list[str]  # of the levels, from the highest resolution to the lowest
    dims: tuple[str, ...]
    axis_types: tuple[str | None, ...]


def parse_multiscales(attrs: Mapping[str, Any]) -> list[Multiscale]:
    """Return the images that a group's attributes describe, in versions 0.1 to 0.5."""
    ome = attrs.get("ome")
    entries = (ome if isinstance(ome, dict) else attrs).get("multiscales")
    multiscales = []
    for entry in entries if isinstance(entries, list) else ():
        try:
            paths = [level["path"].strip("/") for level in entry["datasets"]]
            # Before version 0.4 an axis is a name, and before 0.3 there are always five.
            axes = [
                axis if isinstance(axis, dict) else {"name": axis}
                for axis in entry.get("axes", "tczyx")
            ]
            dims = tuple(str(axis["name"]) for axis in axes)
            types = tuple(axis.get("type") or _AXIS_TYPES.get(axis["name"]) for axis in axes)
        except KeyError, TypeError, AttributeError:  # other conventions use this attribute too
            continue
        if paths:
            multiscales.append(Multiscale(paths, dims, types))
    return multiscales


def find_multiscale(array: zarr.Array, name: str) -> Multiscale | None:
    """Return the image that lists `array` as a level, by searching its parent groups."""
    for store, group_path, level_path in _iter_ancestors(array):
        if array.ndim < 3 and not _LEVEL_NAME.fullmatch(level_path):
            break  # avoid a request for a plain table
        try:
            group = open_unconsolidated(store, group_path, array.metadata.zarr_format)
        except FileNotFoundError, ContainsArrayError:
            break
        except Exception as error:  # each back end has error classes of its own
            raise InputError(
                f"Cannot read the parent group of {name}, which may name its axes "
                f"({redact(str(error))}). Retry, or pass an index as feature_dim (--feature-dim)."
            ) from None
        for multiscale in parse_multiscales(group.attrs):
            if level_path in multiscale.paths and len(multiscale.dims) == array.ndim:
                return multiscale
    return None


def _iter_ancestors(array: zarr.Array) -> Iterator[tuple[Any, str, str]]:
    """Yield the store and path of each enclosing directory, and the array's path from there."""
    store, path, parts = array.store, array.path, list[str]()
    for _ in range(_MAX_LEVEL_DEPTH):
        if path:
            path, _, child = path.rpartition("/")
        elif isinstance(store, LocalStore):
            root = Path(store.root).resolve()
            store, child = LocalStore(root.parent, read_only=True), root.name
        elif isinstance(store, FsspecStore):
            parent, _, child = store.path.rstrip("/").rpartition("/")
            if not parent or parent.endswith(":/"):  # the root of a bucket or host
                return
            store = type(store)(store.fs, True, parent, store.allowed_exceptions)
        else:
            return
        parts.insert(0, child)
        yield store, path, "/".join(parts)
