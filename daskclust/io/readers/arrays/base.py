"""The base class of array sources, and the checks that their readers share."""

import bisect
import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import BATCH_BYTES, Region, Source
from daskclust.io.readers.arrays.dtypes import check_real_dtype
from daskclust.io.readers.arrays.feature_labels import SEPARATOR, FeatureAxis, split_names
from daskclust.io.readers.tables.columns import check_selection


class ArraySource(Source):
    """An array whose last axis holds the features. Subclasses define `_read_region` or `read`."""

    _client_attributes: tuple[str, ...] = ()  # large, and not pickled for tasks

    feature_labels: Sequence[tuple[str, ...]] = ()  # per feature, its variable and coordinates
    unused_variables: Sequence[str] = ()
    # If the reader applies the option nodata: the stored type, and whether it holds that value.
    stored_nodata: tuple[np.dtype[Any], bool] | None = None

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, chunks: tuple[int, ...] | None, name: str
    ) -> None:
        self.name, self.dtype = name, np.dtype(dtype)
        check_real_dtype(self.dtype, name)
        if 0 in shape:
            raise InputError(f"{name} is empty: its shape is {shape}.")
        self.shape, self.n_features = tuple(shape[:-1]), shape[-1]
        self.chunks = tuple(map(min, chunks or (1,) * len(shape), self.shape, strict=False))
        self.row_bytes = self.n_features * self.dtype.itemsize

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(self._client_attributes)

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        outer, *inner = region
        index_bytes = math.prod(axis.stop - axis.start for axis in inner) * self.row_bytes
        step = self.chunks[0] * max(1, BATCH_BYTES // (self.chunks[0] * index_bytes))
        for start in range(outer.start - outer.start % step, outer.stop, step):
            batch = slice(max(start, outer.start), min(start + step, outer.stop))
            yield self._read_region((batch, *inner)).reshape(-1, self.n_features)

    def _read_region(self, region: Region) -> Array:
        """Return the values of `region` in its shape, with more axes for the features."""
        raise NotImplementedError


def check_array_selection(selection: Selection, input_name: str, *allowed: str) -> None:
    common = "feature_dim", "exclude_columns", "categorical_columns"
    check_selection(selection, input_name, *common, *allowed)


def build_plain_names(
    sizes: Sequence[int], expected: Sequence[str] | None
) -> tuple[str, ...] | None:
    """Name the features of several unnamed axes, so that a model can verify each axis's length."""
    if len(sizes) < 2:
        return None
    pairs = zip(sizes, split_names(expected or (), len(sizes)), strict=True)
    names = (FeatureAxis.create(size).match(labels).names for size, labels in pairs)
    return tuple(map(SEPARATOR.join, itertools.product(*names)))


def split_by_partition(starts: Array, rows: slice) -> Iterator[tuple[int, slice]]:
    """Yield the index of each non-empty partition that `rows` overlaps, and the rows within it."""
    first = bisect.bisect_right(starts, rows.start) - 1
    for index in range(first, bisect.bisect_left(starts, rows.stop)):
        start, stop = map(int, starts[index : index + 2])
        if start < stop:
            yield index, slice(max(rows.start, start) - start, min(rows.stop, stop) - start)


def check_zarr_arrays(objects: Iterable[Any]) -> list[Any]:
    """Return the Zarr arrays that `objects` read. Raise InputError if a local one is missing."""
    if "zarr" not in sys.modules:
        return []
    from daskclust.io.readers.arrays.zarr.files import find_existing_arrays

    return find_existing_arrays(objects)


def build_unsupported_error(data: Any, detail: str = "") -> InputError:
    return InputError(
        f"Unsupported input type {type(data).__name__}{detail}. Expected one path, directory, glob "
        "or URL, a dense array of numbers, an xarray object or a data frame."
    )
