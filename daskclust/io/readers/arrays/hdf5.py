"""An open h5py dataset or netCDF4 variable, read by slicing in this process."""

import os
import threading
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import GridMetadata, HasGridMetadata, HasIdentity
from daskclust.io.files import compute_digest
from daskclust.io.libraries import get_libraries
from daskclust.io.readers.arrays import axes
from daskclust.io.readers.arrays.base import check_array_selection
from daskclust.io.readers.arrays.dtypes import get_native_dtype
from daskclust.io.readers.arrays.layers import Layer, find_referenced_names, select_stack
from daskclust.io.readers.arrays.rasters import RasterSource, build_grid_metadata
from daskclust.io.urls import get_local_path

_NETCDF_LOCK = threading.Lock()  # the netCDF library is not thread-safe; h5py has its own lock
_NO_COORDINATE = "This is a netCDF dimension but not a netCDF variable"
_INTERNAL_ATTRS = ("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4")


class Hdf5Source(RasterSource, HasGridMetadata, HasIdentity):
    is_local = in_memory = True  # lazy labels would outlive the open file

    def __init__(self, data: Any, selection: Selection, expected: Sequence[str] | None) -> None:
        check_array_selection(selection, "an HDF5 or netCDF variable", "columns")
        is_h5py = "h5py" in get_libraries(data)
        if not (data.id.valid if is_h5py else data.group().isopen()):
            raise InputError(f"The file of this {type(data).__name__} is closed.")
        axes.check_rank(data.shape or (), "The input", selection)
        layer, coordinates = _describe_dataset(data) if is_h5py else _describe_variable(data)
        is_plain = len(layer.dims) == 2 or axes.is_last_dim_generated(layer.dims)
        layer = layer._replace(is_plain=is_plain)
        stack = select_stack({layer.name: layer}, coordinates, selection, expected)
        super().__init__(stack)
        self.path = get_local_path(data.file.filename if is_h5py else data.group().filepath())
        self._metadata = build_grid_metadata(stack, coordinates, {})
        self._dataset = data if is_h5py else None

    def get_grid_metadata(self) -> GridMetadata:
        return self._metadata

    def get_identity(self) -> str | None:
        """Return None unless the file's size and modification time reflect the dataset's values."""
        dataset = self._dataset
        if dataset is None or dataset.is_virtual or dataset.external:
            return None
        if dataset.file.mode != "r" or dataset.file.driver != "sec2":
            return None
        status = os.fstat(dataset.file.id.get_vfd_handle())
        return compute_digest({dataset.name: {"size": status.st_size, "mtime": status.st_mtime_ns}})


class _StoredValues:
    """The values of an h5py dataset, indexed by slices and lists in any order."""

    def __init__(self, variable: Any, dtype: Any) -> None:
        self._variable = variable
        self.shape = variable.shape
        self.dtype = get_native_dtype(np.dtype(object if dtype is str else dtype))

    def __getitem__(self, key: Any) -> Array:
        indexers = key if isinstance(key, tuple) else (key,)
        values = self._read(tuple(slice(None) if isinstance(x, list) else x for x in indexers))
        for axis, indexer in enumerate(indexers):
            if isinstance(indexer, list):
                values = values.take(indexer, axis)
        return values.astype(self.dtype, copy=False)

    def _read(self, key: tuple[Any, ...]) -> Array:
        return np.asarray(self._variable[key])


class _NetcdfValues(_StoredValues):
    def _read(self, key: tuple[Any, ...]) -> Array:
        variable = self._variable
        with _NETCDF_LOCK:
            mask, scale = variable.mask, variable.scale
            variable.set_auto_maskandscale(False)
            try:
                return np.asarray(variable[key or ...])
            finally:
                variable.set_auto_mask(mask)
                variable.set_auto_scale(scale)


def is_hdf5_object(data: Any) -> bool:
    """Return whether `data` is an h5py dataset or a netCDF4 variable."""
    libraries = get_libraries(data)
    is_hdf5 = "netCDF4" in libraries or ("h5py" in libraries and hasattr(data, "dims"))
    return is_hdf5 and hasattr(type(data), "shape") and hasattr(type(data), "__array__")


def _describe_dataset(dataset: Any) -> tuple[Layer, dict[str, Layer]]:
    """Return the layer and coordinates of an h5py dataset."""
    attrs = _read_attrs(dataset)
    names = [dim.label or (_get_scale_name(dim[0]) if len(dim) else "") for dim in dataset.dims]
    dims = axes.fill_dimension_names(
        names if any(names) else axes.read_dimension_names(attrs, dataset.shape) or names
    )
    coordinates = {
        dim: _build_dataset_layer(dim, (dim,), scale)
        for dim, size, scales in zip(dims, dataset.shape, dataset.dims, strict=True)
        for scale in scales.values()[:1]
        if scale.shape == (size,) and not _read_scale_label(scale).startswith(_NO_COORDINATE)
    }
    mapping_name = attrs.get("grid_mapping")
    mapping = dataset.parent.get(mapping_name) if isinstance(mapping_name, str) else None
    if getattr(mapping, "shape", None) == ():
        coordinates[str(mapping_name)] = _build_dataset_layer(str(mapping_name), (), mapping)
    return _build_dataset_layer("array", dims, dataset), coordinates


def _build_dataset_layer(name: str, dims: tuple[str, ...], dataset: Any) -> Layer:
    values = _StoredValues(dataset, dataset.dtype)
    return Layer(name, dims, values, _read_attrs(dataset), dataset.chunks)


def _read_attrs(dataset: Any) -> dict[str, Any]:
    keys = (key for key in dataset.attrs if not key.startswith(_INTERNAL_ATTRS))
    return {key: _decode_attr(dataset.attrs[key]) for key in keys}


def _decode_attr(value: Any) -> Any:
    """Return text as `str`, and an array of one item as that item, as netCDF4 does."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    if isinstance(value, np.ndarray) and value.dtype.kind in "OS":
        return [_decode_attr(item) for item in value.flat]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if type(value).__name__ == "Empty" else value


def _read_scale_label(scale: Any) -> str:
    return str(_decode_attr(scale.attrs.get("NAME")) or "")


def _get_scale_name(scale: Any) -> str:
    label = _read_scale_label(scale)
    is_name = label and not label.startswith(_NO_COORDINATE)
    return label if is_name else PurePosixPath(scale.name or "").name


def _describe_variable(variable: Any) -> tuple[Layer, dict[str, Layer]]:
    """Return the layer and coordinates of a netCDF4 variable."""
    layer = _build_variable_layer(variable)
    if layer.values.dtype.kind in "iuf" and layer.values.dtype.itemsize > 1:
        # Without the attribute, unwritten values hold the library's default for the type.
        layer = layer._replace(attrs={"_FillValue": variable.get_fill_value(), **layer.attrs})
    names = [*layer.dims, *find_referenced_names(layer.attrs, "coordinates", "grid_mapping")]
    siblings = variable.group().variables
    return layer, {x: _build_variable_layer(siblings[x]) for x in names if x in siblings}


def _build_variable_layer(variable: Any) -> Layer:
    attrs = {key: variable.getncattr(key) for key in variable.ncattrs()}
    chunks = tuple(sizes) if isinstance(sizes := variable.chunking(), list) else None
    values = _NetcdfValues(variable, variable.dtype)
    return Layer(variable.name, variable.dimensions, values, attrs, chunks)
