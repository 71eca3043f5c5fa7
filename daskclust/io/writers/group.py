"""The Zarr group of a result, model or sample: checksummed arrays, and a manifest written last."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, ZstdCodec

from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_METADATA_BYTES, MAX_MODEL_BYTES
from daskclust.core.model import Array
from daskclust.core.sizes import format_bytes
from daskclust.core.version import __version__
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.io.filesystem import join_path
from daskclust.io.writers.checksums import add_checksum, compute_crc32, verify_checksum

FORMAT_VERSION = 2
METADATA_FILE = "zarr.json"
MANIFEST_KEY = "daskclust"  # the root attribute that describes the group and marks it as complete
STAGING_NAME = ".daskclust-unfinished"

_CHUNK_BYTES = 32 * 2**20
_TEXT_BYTES = 64  # the assumed size of a string, to choose chunks
# Blosc compresses labels twice as well and three times as fast as zstd alone, but has no checksum.
# A zstd frame around it adds one. GDAL 3.12 reads neither crc32c nor negative zstd levels.
_COMPRESSORS = (
    BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
    ZstdCodec(level=1, checksum=True),
)
# Format version 1 has crc32c instead of the zstd frame.
_CODECS = set(itertools.product(("bytes", "vlen-utf8"), ("blosc",), ("zstd", "crc32c")))
_KEY_ENCODING = {"name": "default", "configuration": {"separator": "/"}}
_NODE_FILE = re.compile(r"(.+?)/(zarr\.json|c(/\d+)*)")


def select_group_files(arrays: Iterable[str], files: Iterable[str]) -> list[str]:
    """Return the `files` that belong to a group of `arrays`. All others are the user's."""
    arrays = set(arrays)
    metadata = {METADATA_FILE} | {f"{name.rpartition('/')[0]}/{METADATA_FILE}" for name in arrays}
    matches = ((name, _NODE_FILE.fullmatch(name)) for name in files)
    return [name for name, match in matches if name in metadata or (match and match[1] in arrays)]


def attach_array(directory: Directory, name: str, metadata: Any, read_only: bool = False) -> Any:
    """Return the array with the given `metadata`, without a request to the store."""
    path = zarr.storage.StorePath(directory.open_store(read_only), name)
    # The fill value of labels is also a label, so every chunk is written and an absent one raises.
    config: Any = {"write_empty_chunks": True, "read_missing_chunks": False}
    return zarr.Array(zarr.AsyncArray(metadata, path, config=config))


class GroupWriter:
    """Writes arrays to `directory`, and lists them in `arrays` for the manifest."""

    def __init__(self, directory: Directory, arrays: Mapping[str, Any] | None = None) -> None:
        self.directory = directory
        self.arrays = dict(arrays or {})

    def create_array(self, name: str, shape: Any, dtype: Any, dims: Any, **settings: Any) -> Any:
        """Create an empty array. `settings` are further arguments of `zarr.create_array`."""
        settings.setdefault("chunks", _choose_chunks(shape, dtype))
        settings |= {"dimension_names": tuple(dims), "compressors": _COMPRESSORS, "zarr_format": 3}
        # In memory, since Zarr makes several requests and a hard link to create it in a store.
        metadata = zarr.create_array({}, shape=shape, dtype=dtype, **settings).metadata
        self._write_metadata(name, metadata.to_dict())
        array = attach_array(self.directory, name, metadata)
        self.arrays[name] = _get_layout(array)
        return array

    def write_array(self, name: str, values: Array, dims: Sequence[str]) -> None:
        """Write an array that `StoredGroup.load_arrays` verifies with one checksum."""
        self.create_array(name, values.shape, values.dtype, dims)[...] = values
        self.arrays[name]["crc32"] = compute_crc32(values)

    def write_manifest(self, kind: str, **content: Any) -> None:
        """Write the root in one request. `zarr.consolidate_metadata` would list and rewrite it."""
        manifest = {"format_version": FORMAT_VERSION, "kind": kind, "written_by": __version__}
        manifest = add_checksum({**manifest, "arrays": self.arrays, **content})
        group = {"zarr_format": 3, "node_type": "group", "attributes": {}}
        members = {name: _read_metadata(self.directory, name) for name in self.arrays}
        for name in sorted({name.rpartition("/")[0] for name in self.arrays} - {""}):
            self._write_metadata(name, group)
            members[name] = group
        consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
        root = {"attributes": {MANIFEST_KEY: manifest}, "consolidated_metadata": consolidated}
        self._write_metadata("", group | root)

    def _write_metadata(self, node: str, document: Any) -> None:
        self.directory.put(join_path(node, METADATA_FILE), json.dumps(document).encode())


@dataclass(frozen=True)
class StoredGroup:
    """A group that is validated against its manifest. Use it under `translate_read_errors`."""

    directory: Directory
    manifest: dict[str, Any]

    def open_array(self, name: str) -> Any:
        if {"", ".", ".."} & set(name.split("/")):
            raise ValueError(f"{name!r} is not a valid array name")
        document = _read_metadata(self.directory, name)
        if document is None:
            raise KeyError(name)
        if tuple(codec["name"] for codec in document["codecs"]) not in _CODECS:
            raise ValueError(f"{name} has unexpected codecs")
        array = attach_array(self.directory, name, document, read_only=True)
        is_big_endian = document["codecs"][0].get("configuration", {}).get("endian") == "big"
        if is_big_endian or array.metadata.to_dict()["chunk_key_encoding"] != _KEY_ENCODING:
            raise ValueError(f"{name} has an unexpected byte order or chunk key encoding")
        layout = _get_layout(array)
        if any(self.manifest["arrays"][name][key] != value for key, value in layout.items()):
            raise ValueError(f"{name} differs from the manifest in shape, chunks or dtype")
        files = (f"{name}/{file}" for file in (self.directory / name).list_files())
        if (chunk_count := len(select_group_files([name], files)) - 1) != array.nchunks:
            raise ValueError(f"{name} has {chunk_count} of its {array.nchunks} chunks")
        return array

    def load_arrays(self, prefix: str) -> dict[str, Array]:
        """Read each array whose name starts with `prefix`. The keys omit the prefix."""
        names = (name for name in self.manifest["arrays"] if name.startswith(prefix))
        arrays = {name.removeprefix(prefix): self.open_array(name) for name in names}
        size = sum(
            max(math.prod(array.shape), math.prod(array.chunks)) * array.dtype.itemsize
            for array in arrays.values()
        )
        if size > MAX_MODEL_BYTES:
            raise InputError(
                f"{self.directory} would take {format_bytes(size)} of memory, and the limit for a "
                f"model or sample is {format_bytes(MAX_MODEL_BYTES)}. Use a smaller sample_size."
            )
        loaded = {}
        for name, array in arrays.items():
            if array.dtype.kind not in "biuf":
                raise ValueError(f"{name} is not numeric")
            loaded[name] = np.require(array[...], array.dtype.newbyteorder("="), ["C", "A", "W"])
            if compute_crc32(loaded[name]) != self.manifest["arrays"][prefix + name]["crc32"]:
                raise ValueError(f"{name} does not match its checksum")
        return loaded


def read_manifest(directory: Directory) -> dict[str, Any] | None:
    """Return the manifest of a finished group, or None if `directory` has none."""
    with translate_read_errors(directory):
        document = _read_metadata(directory, "")
        manifest = (document or {}).get("attributes", {}).get(MANIFEST_KEY)
        if manifest is None:
            return None
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{directory} has format version {manifest['format_version']}, and daskclust "
                f"{__version__} reads up to version {FORMAT_VERSION}. Upgrade daskclust."
            )
        return verify_checksum(manifest)


def open_group(url: Any, *kinds: str) -> StoredGroup:
    directory, expected = Directory.from_location(url), " or ".join(kinds)
    manifest = read_manifest(directory)
    with translate_read_errors(directory):
        if manifest is not None and manifest["kind"] in kinds:
            return StoredGroup(directory, manifest)
        if manifest is not None:
            raise InputError(f"{directory} holds a {manifest['kind']}, not a {expected}.")
        if not directory.exists():
            raise InputError(f"{directory} does not exist. Give the path of a {expected}.")
        if (directory / STAGING_NAME).exists():
            raise InputError(f"{directory} is unfinished. Run the command that started it again.")
    raise InputError(f"{directory} is not a {expected} that daskclust wrote as a Zarr group.")


def _read_metadata(directory: Directory, node: str) -> Any:
    name = join_path(node, METADATA_FILE)
    content = directory.get(name, limit=MAX_METADATA_BYTES + 1)
    if content is not None and len(content) > MAX_METADATA_BYTES:
        raise ValueError(f"{name} is larger than {format_bytes(MAX_METADATA_BYTES)}")
    return None if content is None else json.loads(content)


def _get_layout(array: Any) -> dict[str, Any]:
    return {"shape": list(array.shape), "chunks": list(array.chunks), "dtype": array.dtype.name}


def _choose_chunks(shape: Sequence[int], dtype: Any) -> tuple[int, ...]:
    """Return chunks of about _CHUNK_BYTES that split only the first axis."""
    chunks = [max(size, 1) for size in shape]
    slice_bytes = (np.dtype(dtype).itemsize or _TEXT_BYTES) * math.prod(chunks[1:])
    return (min(chunks[0], max(_CHUNK_BYTES // slice_bytes, 1)), *chunks[1:]) if chunks else ()
