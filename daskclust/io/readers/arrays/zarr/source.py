"""Read Zarr arrays: by streaming the chunk files of a local table, and otherwise by slicing."""

import os
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BytesCodec, ZstdCodec
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from daskclust.core.errors import import_extra
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import (
    BATCH_BYTES,
    GridMetadata,
    HasContainer,
    HasGridMetadata,
    HasIdentity,
    Region,
)
from daskclust.io.errors import translate_fetch_errors
from daskclust.io.readers.arrays.base import check_zarr_arrays
from daskclust.io.readers.arrays.layers import Layer, Stack, select_stack
from daskclust.io.readers.arrays.library_internals import encode_chunk_key
from daskclust.io.readers.arrays.rasters import RasterSource
from daskclust.io.readers.arrays.zarr import files
from daskclust.io.urls import get_local_path

_MAX_OPEN_CHUNKS = 32
_DECODER_BYTES = 3 * 2**20
_RAW_SERIALIZERS = (BytesCodec(endian="little"), BytesCodec(endian=None))


class ZarrSource(RasterSource, HasGridMetadata, HasIdentity, HasContainer):
    """The arrays of `stack`, which are `node` itself or its members."""

    _client_attributes = ("_metadata",)

    def __init__(self, node: Any, stack: Stack, metadata: GridMetadata, name: str) -> None:
        super().__init__(stack, name)
        self._metadata, self.path = metadata, get_local_path(node)
        self.is_local = isinstance(node.store, MemoryStore)
        self._returns_xarray = isinstance(node, zarr.Group) and not stack.layers[0].is_plain
        self._array = stack.layers[0].values
        self._stream_directory = get_local_path(self._array) if _can_stream(stack) else None
        with translate_fetch_errors(name):
            check_zarr_arrays(layer.values for layer in stack.layers)
            for layer in stack.layers:
                if count := files.count_absent_chunks(layer.values):
                    self.notes += (
                        f"Chunks not stored in {layer.name!r}: {count:,}. They read as its fill "
                        f"value, {layer.values.fill_value}.",
                    )

    @property
    def reader_bytes(self) -> int:
        if self._stream_directory is None:
            return super().reader_bytes
        return 2 * BATCH_BYTES + int(self._array.cdata_shape[1]) * _DECODER_BYTES

    def get_grid_metadata(self) -> GridMetadata:
        return self._metadata

    def get_identity(self) -> Any:
        variables: list[Any] = [*self._stack.layers, *self._metadata.coordinates.values()]
        digests = [files.compute_array_digest(variable.values) for variable in variables]
        return None if None in digests else digests

    def wrap_values(self, values: Any, name: str) -> Any:
        if not self._returns_xarray:
            return values
        import_extra("xarray", "Labelling a Zarr group with named dimensions")
        from daskclust.io.readers.arrays.xarray_objects import attach_coordinates

        return attach_coordinates(values, self._metadata, name)

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        with translate_fetch_errors(self.name):
            if self._stream_directory is None:
                yield from super().read(region)
            else:
                yield from self._stream_rows(Path(self._stream_directory), region[0])

    def _stream_rows(self, directory: Path, rows: slice) -> Iterator[Array]:
        """Decode chunk files batch by batch into one buffer.

        That takes half the time of slicing, which allocates three copies of every chunk, and its
        memory does not depend on the chunk size.
        """
        array, (height, width) = self._array, self._array.chunks
        batch_size = min(height, max(1, BATCH_BYTES // self.row_bytes))
        batch = np.empty((batch_size, self.n_features), self.dtype)
        decoded = batch if width == self.n_features else np.empty((batch_size, width), self.dtype)
        size = height * decoded[0].nbytes  # of a chunk, with its padding
        open_chunk: Any = zstd.open if array.compressors else open
        for index in range(rows.start // height, -(-rows.stop // height)):
            chunk_start, chunk_stop = index * height, min((index + 1) * height, self.shape[0])
            start, stop = max(rows.start, chunk_start), min(rows.stop, chunk_stop)
            keys = [encode_chunk_key(array, (index, x)) for x in range(array.cdata_shape[1])]
            with ExitStack() as stack:
                try:
                    chunks = [stack.enter_context(open_chunk(directory / x, "rb")) for x in keys]
                except FileNotFoundError:  # Zarr omits chunks that hold only the fill value
                    yield from super().read((slice(start, stop),))
                    continue
                for chunk in chunks:
                    chunk.seek((start - chunk_start) * decoded[0].nbytes)
                for row in range(start, stop, batch_size):
                    count = min(batch_size, stop - row)
                    for column, chunk in enumerate(chunks):
                        is_intact = chunk.readinto(decoded[:count].data) == decoded[:count].nbytes
                        if row + count == chunk_stop:  # reaching the end verifies zstd's checksum
                            is_intact &= chunk.seek(0, os.SEEK_END) == size
                        if not is_intact:
                            raise EOFError(f"{directory / keys[column]} is not {size:,} bytes long")
                        if decoded is not batch:
                            _copy_columns(decoded[:count], batch[:count, column * width :])
                    yield batch[:count]


class DaskZarrSource(ZarrSource):
    """The unmodified result of `da.from_zarr`, read from its store and not by its graph.

    That takes half the time and memory, needs few tasks, and lets a job resume.
    """

    def __init__(self, array: zarr.Array, row_chunks: tuple[int, ...]) -> None:
        layer = Layer("array", ("row", "feature"), array, {}, get_chunk_shape(array))
        stack = select_stack({layer.name: layer}, {}, Selection(), None)
        super().__init__(array, stack, GridMetadata(("row",)), "The input")
        self._row_chunks = row_chunks

    def wrap_values(self, values: Any, name: str) -> Any:
        return values.rechunk({0: self._row_chunks})


def get_chunk_shape(array: zarr.Array) -> tuple[int, ...]:
    """Return the largest chunk size per axis."""
    try:
        return array.chunks
    except NotImplementedError:  # a rectilinear grid; listing the sizes is linear in their count
        return tuple(max(sizes, default=1) for sizes in array.read_chunk_sizes)


def _can_stream(stack: Stack) -> bool:
    """Return whether `stack` is a table whose chunks are C-order files, raw or zstd-compressed."""
    layer, array = stack.layers[0], stack.layers[0].values
    is_matrix = len(layer.dims) == 2 and layer.dims[1:] == stack.feature_dims
    if len(stack.layers) > 1 or stack.bands or not is_matrix:
        return False
    try:
        has_plain_grid = array.shards is None and array.chunks[1] <= array.shape[1]
    except NotImplementedError:  # a rectilinear grid
        return False
    is_format_2 = array.serializer is None
    return bool(
        has_plain_grid
        and type(array.store) in (LocalStore, FsspecStore)
        and stack.packings[0].is_noop(array.dtype)
        and array.cdata_shape[1] <= _MAX_OPEN_CHUNKS
        and not array.filters
        and (array.order == "C" if is_format_2 else array.serializer in _RAW_SERIALIZERS)
        and list(map(_is_zstd, array.compressors)) in ([], [True])
    )


def _is_zstd(codec: Any) -> bool:
    return isinstance(codec, ZstdCodec) or getattr(codec, "codec_id", None) == "zstd"


def _copy_columns(source: Array, target: Array) -> None:
    # NumPy copies one void value per row several times as fast as a few numbers per row.
    width = min(source.shape[1], target.shape[1])
    row_dtype = np.dtype((np.void, width * source.itemsize))
    target[:, :width].view(row_dtype)[:] = source[:, :width].view(row_dtype)
