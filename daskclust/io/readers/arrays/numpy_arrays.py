"""NumPy arrays, and sequences and other objects that NumPy can convert."""

import math
from collections.abc import Buffer, Sequence
from itertools import chain
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import Region
from daskclust.io.readers.arrays import dtypes
from daskclust.io.readers.arrays.axes import check_rank, move_axes_last, select_feature_axes
from daskclust.io.readers.arrays.base import (
    ArraySource,
    build_plain_names,
    build_unsupported_error,
    check_array_selection,
)
from daskclust.io.urls import get_local_path

_MAX_AXES = 64  # NumPy's limit
_SEQUENCE_TYPES = (list, tuple, range)


class NumpySource(ArraySource):
    """An array in this process's memory. Masked values are missing."""

    is_local = in_memory = True

    def __init__(
        self, array: Array, feature_axis_count: int = 1, expected: Sequence[str] | None = None
    ) -> None:
        grid_rank = array.ndim - feature_axis_count
        shape, sizes = array.shape[:grid_rank], array.shape[grid_rank:]
        super().__init__((*shape, math.prod(sizes)), array.dtype, None, "The input")
        self.feature_names = build_plain_names(sizes, expected)
        self._array, self.dtype = array, dtypes.get_native_dtype(array.dtype)
        self.path = get_local_path(array)  # of a memory map
        if np.ma.isMaskedArray(array):
            self.dtype = np.result_type(self.dtype, np.float32)

    def _read_region(self, region: Region) -> Array:
        return np.asarray(np.ma.filled(self._array[region].astype(self.dtype, copy=False), np.nan))


def move_features_last(array: Any, selection: Selection) -> tuple[Any, int]:
    """Return an unnamed NumPy or Dask array with its feature axes last, and their count.

    That is `array` itself if those axes are last and the type is one of NumPy's own.
    """
    if not isinstance(getattr(array, "shape", None), tuple):
        raise build_unsupported_error(array)
    check_array_selection(selection, "a plain array")
    check_rank(array.shape, "The input", selection)
    indices = select_feature_axes(array.shape, selection)
    return move_axes_last(dtypes.convert_to_numbers(array), indices), len(indices)


def open_array_like(data: Any, selection: Selection, expected: Sequence[str] | None) -> NumpySource:
    array = data if isinstance(data, np.ndarray) else _convert_to_array(data)
    return NumpySource(*move_features_last(array, selection), expected)


def _convert_to_array(data: Any) -> Array:
    item_types = _find_item_types(data)
    # NumPy would index any other object item by item, which may not terminate.
    if unsupported := sorted(x.__name__ for x in item_types if not _is_convertible(x)):
        is_container = isinstance(data, _SEQUENCE_TYPES)
        raise build_unsupported_error(data, f" of {', '.join(unsupported)}" if is_container else "")
    is_masked = any(issubclass(x, np.ma.MaskedArray) for x in item_types)
    try:
        array = np.ma.asanyarray(data) if is_masked else np.asanyarray(data)
    except (TypeError, ValueError, RuntimeError) as error:  # ragged, sparse, or on a GPU
        raise build_unsupported_error(data, f" ({str(error).rstrip('.')})") from error
    if not array.ndim or not (dtypes.is_real_dtype(array.dtype) or array.dtype == object):
        raise build_unsupported_error(data, f" with dtype {array.dtype} and shape {array.shape}")
    return array


def _find_item_types(data: Any) -> set[type]:
    """Return the types of the items of nested lists and tuples, or else the type of `data`."""
    item_types: set[type] = set()
    sequences = [(data,)]
    for _ in range(_MAX_AXES):
        types = set(map(type, chain.from_iterable(sequences)))
        sequence_types = {x for x in types if issubclass(x, _SEQUENCE_TYPES)}
        item_types |= types - sequence_types
        if not sequence_types:
            return item_types
        nested = (x for x in chain.from_iterable(sequences) if type(x) in sequence_types)
        sequences = list({id(x): x for x in nested}.values())
    raise build_unsupported_error(data, f" with more than {_MAX_AXES} levels")


def _is_convertible(item_type: type) -> bool:
    if issubclass(item_type, str | bytes):
        return False
    protocols = ("__array__", "__array_interface__", "__array_struct__")
    has_protocol = any(hasattr(item_type, name) for name in protocols)
    return has_protocol or issubclass(item_type, (*dtypes.NUMBER_TYPES, Buffer))
