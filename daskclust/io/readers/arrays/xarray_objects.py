"""xarray arrays and datasets. Their labels are a DataArray with the same coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from daskclust.core.selection import Selection
from daskclust.core.source import GridMetadata, HasContainer, HasGridMetadata, Source
from daskclust.io.readers.arrays import rasters
from daskclust.io.readers.arrays.axes import is_last_dim_generated
from daskclust.io.readers.arrays.base import (
    ArraySource,
    build_unsupported_error,
    check_array_selection,
)
from daskclust.io.readers.arrays.dask_array import DaskSource
from daskclust.io.readers.arrays.dtypes import convert_to_numbers, get_native_dtype
from daskclust.io.readers.arrays.layers import Layer, Stack, find_coordinate_names, select_stack
from daskclust.io.readers.arrays.library_internals import encode_cf_variable, is_loaded
from daskclust.io.readers.tables.columns import find_unused_name
from daskclust.io.urls import get_local_path


class _XarraySource(ArraySource, HasGridMetadata, HasContainer):
    _grid: tuple[Stack, xr.Dataset]  # the Dataset has only the grid's coordinates and attributes
    _client_attributes = ("_grid", *DaskSource._client_attributes)

    def get_grid_metadata(self) -> GridMetadata:
        stack, dataset = self._grid
        indexes = dataset.xindexes
        coordinates = {
            str(name): _build_layer(name, _encode_coordinate(name, variable))
            for name, variable in dataset.variables.items()
            if not (name in indexes and name in dataset.dims and indexes.is_multi(name))
        }
        return rasters.build_grid_metadata(stack, coordinates, dataset.attrs)

    def wrap_values(self, values: Any, name: str) -> Any:
        stack, dataset = self._grid
        merged = {**dataset.attrs, **stack.layers[0].attrs}
        attrs = {k: x for k, x in merged.items() if rasters.is_crs_attr(k) or k == "grid_mapping"}
        return _build_data_array(values, dataset, tuple(stack.sizes), name, attrs)


class _UnchunkedSource(_XarraySource, rasters.RasterSource):
    is_local = True

    def __init__(self, stack: Stack, grid: xr.Dataset, path: str | None) -> None:
        super().__init__(stack)
        self._grid, self.path = (stack, grid), path
        self.in_memory = all(is_loaded(layer.values) for layer in stack.layers)


class _ChunkedSource(_XarraySource, DaskSource):
    def __init__(self, stack: Stack, grid: xr.Dataset, path: str | None) -> None:
        super().__init__(_build_dask_array(stack))
        self._grid, self.path = (stack, grid), path
        rasters.describe_stack(self, stack)


def open_xarray(data: Any, selection: Selection, expected: Sequence[str] | None) -> Source:
    if isinstance(data, xr.Variable):
        data = xr.DataArray(data)
    if isinstance(data, xr.DataArray):
        if data.dtype == object:
            data = data.copy(deep=False, data=convert_to_numbers(data.data))
        check_array_selection(selection, "a DataArray", "columns")
        name = find_unused_name(str(data.name or "array"), list(map(str, data.coords)))
        dataset, default_to_all = data.to_dataset(name=name), False
    elif isinstance(data, xr.Dataset | xr.DataTree):
        check_array_selection(selection, "a Dataset", "columns", "variable")
        dataset, default_to_all = data.to_dataset() if isinstance(data, xr.DataTree) else data, True
    else:
        raise build_unsupported_error(data)
    layers = {str(name): _build_layer(name, x) for name, x in dataset.variables.items()}
    coordinate_names = find_coordinate_names(layers, dataset.attrs)
    dataset = dataset.set_coords([x for x in dataset.data_vars if str(x) in coordinate_names])
    coordinates = {str(name): layers.pop(str(name)) for name in dataset.coords}
    stack = select_stack(layers, coordinates, selection, expected, default_to_all)
    grid = dataset.drop_vars(list(dataset.data_vars))
    grid = grid.drop_dims([dim for dim in grid.dims if str(dim) not in stack.sizes])
    is_chunked = any(layer.values.chunks for layer in stack.layers)
    return (_ChunkedSource if is_chunked else _UnchunkedSource)(stack, grid, get_local_path(data))


def attach_coordinates(values: Any, metadata: GridMetadata, name: str) -> xr.DataArray:
    """Return per-row `values` as a DataArray with the decoded coordinates of `metadata`."""
    variables = {
        key: (x.dims, np.asarray(x.values[...], get_native_dtype(x.values.dtype)), x.attrs)
        for key, x in metadata.coordinates.items()
    }
    grid = xr.decode_cf(xr.Dataset(coords=variables))
    attrs = {key: value for key, value in metadata.attrs.items() if key != "coordinates"}
    return _build_data_array(values, grid, metadata.dims, name, attrs)


def _build_data_array(
    values: Any, grid: xr.Dataset, dims: tuple[str, ...], name: str, attrs: dict[str, Any]
) -> xr.DataArray:
    extra_dim = find_unused_name("cluster", [*dims, *map(str, grid.variables)])
    return xr.DataArray(values, grid.coords, (*dims, extra_dim)[: values.ndim], name, attrs)


def _build_dask_array(stack: Stack) -> Any:
    """Return the unpacked layers as one Dask array, with the features on its last axis."""
    import dask.array as da

    arrays = []
    for layer, packing in zip(stack.layers, stack.packings, strict=True):
        key = tuple(stack.bands.get(dim, slice(None)) for dim in layer.dims)
        variable = layer.values[key] if stack.bands else layer.values
        values = variable.data if variable.chunks else variable.chunk("auto").data
        if not packing.is_noop(values.dtype):
            band_nodata: Any = rasters.select_band_nodata(packing, layer, key)
            if band_nodata is not None:
                sizes = zip(layer.dims, values.chunks, strict=True)
                chunks = tuple(x if dim == layer.band_dim else (1,) for dim, x in sizes)
                band_nodata = da.from_array(band_nodata, chunks)
            meta = np.empty(0, packing.dtype)
            values = da.map_blocks(packing.unpack, values, band_nodata, meta=meta)
        arrays.append(rasters.expand_to_grid(values, layer, stack, list(stack.sizes.values())))
    return da.concatenate(arrays, axis=-1)


def _build_layer(name: Any, variable: xr.Variable) -> Layer:
    dims, attrs, encoding = tuple(map(str, variable.dims)), dict(variable.attrs), variable.encoding
    if "grid_mapping" in encoding:
        attrs["grid_mapping"] = encoding["grid_mapping"]
    chunks = tuple(int(np.max(encoding.get("preferred_chunks", {}).get(dim, 1))) for dim in dims)
    is_plain = is_last_dim_generated(dims)
    return Layer(str(name), dims, variable, attrs, chunks, is_plain, encoding=encoding)


def _encode_coordinate(name: Any, variable: xr.Variable) -> Any:
    """Encode `variable` without the packing of its file, whose range its values may now exceed."""
    variable = variable.to_base_variable().drop_encoding()
    if isinstance(variable.dtype, np.dtype):
        variable = variable.astype(get_native_dtype(variable.dtype), copy=False)
    return encode_cf_variable(variable, name)
