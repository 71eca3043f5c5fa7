"""Dispatch an input to its reader. A reader's libraries are imported only when it is needed."""

import os
from collections.abc import Sequence
from typing import Any

from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io import urls
from daskclust.io.libraries import get_libraries
from daskclust.io.readers.arrays.dask_array import open_dask_array
from daskclust.io.readers.arrays.hdf5 import Hdf5Source, is_hdf5_object
from daskclust.io.readers.arrays.numpy_arrays import open_array_like
from daskclust.io.readers.locations import open_location
from daskclust.io.readers.tables.table_objects import (
    is_table_object,
    is_text_array,
    open_table_object,
)


def open_reader(data: Any, selection: Selection, expected: Sequence[str] | None) -> Source:
    libraries = get_libraries(data)
    if isinstance(data, str | os.PathLike):
        return open_location(urls.resolve_location(data), selection, expected)
    if "zarr" in libraries:
        from daskclust.io.readers.arrays.zarr.open import open_zarr

        return open_zarr(data, selection, expected)
    if "xarray" in libraries:
        from daskclust.io.readers.arrays.xarray_objects import open_xarray

        return open_xarray(data, selection, expected)
    if "dask" in libraries and hasattr(data, "map_partitions") and hasattr(type(data), "dtypes"):
        from daskclust.io.readers.tables.dask_frame import DaskFrameSource

        return DaskFrameSource(data.to_frame() if data.ndim == 1 else data, selection, expected)
    if "dask" in libraries:
        return open_dask_array(data, selection, expected)
    if is_table_object(data) or is_text_array(data, selection):
        return open_table_object(data, selection, expected)
    if is_hdf5_object(data):
        return Hdf5Source(data, selection, expected)
    return open_array_like(data, selection, expected)
