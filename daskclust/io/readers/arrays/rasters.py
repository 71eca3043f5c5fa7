"""Read a stack of layers as rows, and collect the coordinates that its labels inherit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.core.names import format_names
from daskclust.core.source import Coordinate, GridMetadata, Region
from daskclust.io.errors import translate_fetch_errors
from daskclust.io.readers.arrays.axes import is_generated_dim
from daskclust.io.readers.arrays.base import ArraySource, check_zarr_arrays
from daskclust.io.readers.arrays.dask_array import merge_feature_axes
from daskclust.io.readers.arrays.layers import Layer, Stack
from daskclust.io.readers.arrays.packing import NAT, Packing, parse_coordinate_packing

_CRS_ATTRS = ("crs", "crs_wkt", "spatial_ref", "epsg", "transform", "_CRS")
_CRS_PREFIXES = ("proj:", "spatial:")


class RasterSource(ArraySource):
    """A source that slices each layer, unpacks it and moves its features to the last axis."""

    def __init__(self, stack: Stack, name: str = "The input") -> None:
        layer_chunks = [dict(zip(x.dims, x.chunks or (), strict=False)) for x in stack.layers]
        chunks = tuple(max(sizes.get(dim, 1) for sizes in layer_chunks) for dim in stack.sizes)
        shape = (*stack.sizes.values(), sum(map(stack.count_features, stack.layers)))
        dtype = np.result_type(*(packing.dtype for packing in stack.packings))
        super().__init__(shape, dtype, chunks, name)
        describe_stack(self, stack)
        layers = [x._replace(attrs={}, encoding=None) for x in stack.layers]  # smaller to pickle
        self._stack = stack._replace(layers=layers, feature_labels=[])

    def _read_region(self, region: Region) -> Array:
        stack, arrays = self._stack, []
        indexers = stack.bands | dict(zip(stack.sizes, region, strict=True))
        shape = [axis.stop - axis.start for axis in region]
        for layer, packing in zip(stack.layers, stack.packings, strict=True):
            key = tuple(indexers.get(dim, slice(None)) for dim in layer.dims)
            # Zarr pairs several lists element by element, except in `oindex`.
            array = getattr(layer.values, "oindex", layer.values) if stack.bands else layer.values
            with translate_fetch_errors(self.name):
                values = np.asarray(array[key])
                check_zarr_arrays([layer.values])
            values = packing.unpack(values, select_band_nodata(packing, layer, key))
            arrays.append(expand_to_grid(values, layer, stack, shape))
        if len(arrays) == 1:
            return np.ascontiguousarray(arrays[0])
        return np.concatenate(arrays, axis=-1, out=np.empty((*shape, self.n_features), self.dtype))


def select_band_nodata(packing: Packing, layer: Layer, key: tuple[Any, ...]) -> Array | None:
    """Return the nodata value of each band of `layer.values[key]`, shaped to broadcast."""
    if layer.band_dim is None:
        return None
    values = np.array(packing.band_nodata)[key[layer.dims.index(layer.band_dim)]]
    return np.reshape(values, [-1 if dim == layer.band_dim else 1 for dim in layer.dims])


def expand_to_grid(values: Any, layer: Layer, stack: Stack, shape: Sequence[int]) -> Any:
    """Return the NumPy or Dask `values` of `layer` with `shape` and a last axis of features."""
    order = [*stack.sizes, *stack.feature_dims]
    values = values.transpose([layer.dims.index(dim) for dim in order if dim in layer.dims])
    values = values[tuple(slice(None) if dim in layer.dims else None for dim in stack.sizes)]
    values = merge_feature_axes(values, len(stack.sizes))
    shape = (*shape, stack.count_features(layer))
    return values if values.shape == shape else np.broadcast_to(values, shape)


def describe_stack(source: ArraySource, stack: Stack) -> None:
    """Set the attributes that describe the features of `source`, from its constructor."""
    source.feature_names, source.feature_labels = stack.feature_names, stack.feature_labels
    source.unused_variables, source.stored_nodata = stack.excluded_names, stack.stored_nodata
    source.notes = (*_build_notes(stack), *stack.notes)
    if not any(map(is_generated_dim, stack.feature_dims)):
        source.feature_dims = stack.feature_dims


def _build_notes(stack: Stack) -> tuple[str, ...]:
    """Return the summary's notes on missing values and excluded variables."""
    nodata = {float(x) for p in stack.packings for x in (*p.nodata, *p.band_nodata) if x == x}
    listing = ", ".join(f"{x:g}" for x in sorted(nodata - {float(NAT)}))
    notes = [f"Values taken as missing: {listing}."] if listing else []
    for layer, packing in zip(stack.layers, stack.packings, strict=True):
        if packing.is_bounded:
            low, high = packing.valid_range
            notes.append(f"Values of {layer.name!r} outside of [{low:g}, {high:g}] are missing.")
    if stack.excluded_names:
        notes.append(f"Variables left out: {format_names(stack.excluded_names)}.")
    return tuple(notes)


def build_grid_metadata(
    stack: Stack, coordinates: Mapping[str, Layer], group_attrs: Mapping[str, Any]
) -> GridMetadata:
    """Return the coordinates and CRS that apply to the grid of `stack`."""
    dims = tuple(stack.sizes)
    on_grid = {k: _build_coordinate(x) for k, x in coordinates.items() if set(x.dims) <= set(dims)}
    merged = dict(group_attrs)
    for layer in reversed(stack.layers):
        merged |= layer.attrs
    attrs = {key: value for key, value in merged.items() if is_crs_attr(key)}
    entries = (x for x in merged.get("zarr_conventions", ()) if isinstance(x, dict))
    if conventions := [x for x in entries if f"{x.get('name')}:".startswith(_CRS_PREFIXES)]:
        attrs["zarr_conventions"] = conventions
    if auxiliary := [name for name in on_grid if name not in dims]:
        attrs["coordinates"] = " ".join(auxiliary)
    if str(merged.get("grid_mapping", "")).partition(":")[0] in on_grid:
        attrs["grid_mapping"] = merged["grid_mapping"]
    return GridMetadata(dims, on_grid, attrs)


def is_crs_attr(key: str) -> bool:
    return key in _CRS_ATTRS or key.startswith(_CRS_PREFIXES)


def _build_coordinate(layer: Layer) -> Coordinate:
    # Bounds are not copied, and the encoding of _FillValue differs between Zarr formats.
    attrs = {key: x for key, x in layer.attrs.items() if key not in ("bounds", "_FillValue")}
    if layer.values.dtype.kind in "iuf":
        # A fill value of 0 is the default of Zarr format 2, and xarray decodes NAT by itself.
        packing = parse_coordinate_packing(layer.attrs, layer.values.dtype, repr(layer.name))
        if nodata := [x for x in packing.nodata if x not in (0, NAT)]:
            attrs["missing_value"] = nodata[0].item()
    return Coordinate(layer.dims, layer.values, attrs)
