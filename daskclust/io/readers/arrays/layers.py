"""Select the features among the named arrays of a Zarr group, xarray object or HDF5 file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.io.readers.arrays import axes, packing
from daskclust.io.readers.arrays.bands import select_features
from daskclust.io.readers.arrays.dtypes import check_real_dtype, is_real_dtype
from daskclust.io.readers.tables.columns import get_requested_names

_ROW_DIMS = ("row", "sample", "point", "obs", "observation")


class Layer(NamedTuple):
    """A variable or coordinate, independent of its storage format."""

    name: str
    dims: tuple[str, ...]
    values: Any  # has shape and dtype, and is indexed by slices and lists, orthogonally
    attrs: Mapping[str, Any]
    chunks: tuple[int, ...] | None = None
    is_plain: bool = False  # by default, its last axis holds the features
    axis_types: tuple[str | None, ...] = ()  # OME-Zarr's: "channel", "space" or "time"
    encoding: Mapping[str, Any] | None = None  # of an xarray variable
    band_dim: str | None = None
    band_nodata: tuple[Any, ...] = ()  # one value per index of `band_dim`

    @property
    def sizes(self) -> dict[Any, int]:
        return dict(zip(self.dims, self.values.shape, strict=True))


class Stack(NamedTuple):
    """The layers whose values are the features, each flattened over its `feature_dims`."""

    layers: list[Layer]
    packings: list[packing.Packing]  # one per layer
    sizes: dict[str, int]  # of the grid's dimensions
    feature_dims: tuple[str, ...]
    bands: dict[str, list[int]]  # by feature dimension, its indices unless it is read as stored
    feature_names: tuple[str, ...] | None
    feature_labels: list[tuple[str, ...]]  # per feature, its variable and coordinates
    excluded_names: list[str]
    stored_nodata: tuple[np.dtype[Any], bool] | None  # as in `ArraySource`
    notes: list[str]

    def count_features(self, layer: Layer) -> int:
        sizes = layer.sizes | {dim: len(indices) for dim, indices in self.bands.items()}
        return math.prod(sizes[dim] for dim in self.feature_dims if dim in layer.dims)


def find_referenced_names(attrs: Mapping[str, Any], *keys: str) -> list[str]:
    """Return the variable names that the CF attributes `keys` list."""
    values = (attrs.get(key) for key in keys)
    texts = (" ".join(map(str, x)) if isinstance(x, list | tuple) else str(x or "") for x in values)
    return " ".join(texts).replace(":", " ").split()


def find_coordinate_names(layers: Mapping[str, Layer], group_attrs: Mapping[str, Any]) -> set[str]:
    """Return the names of the layers that are coordinates by the CF conventions."""
    names = {name for name, layer in layers.items() if layer.dims in ((), (name,))}
    keys = ("coordinates", "grid_mapping", "bounds", "climatology")
    for attrs in (group_attrs, *(layer.attrs for layer in layers.values())):
        names.update(find_referenced_names(attrs, *keys))
    return names & set(layers)


def select_stack(
    variables: Mapping[str, Layer],
    coordinates: Mapping[str, Layer],
    selection: Selection,
    expected: Sequence[str] | None,
    default_to_all: bool = False,
) -> Stack:
    """Select the features. With `default_to_all`, several variables need no `selection`."""
    skipped = set(selection.exclude_columns or ()) - {selection.variable}
    candidates = {name: x for name, x in variables.items() if name not in skipped}
    if variables and not candidates:
        raise InputError(f"exclude_columns={selection.exclude_columns} leaves no variable.")
    default_to_all |= len(variables) > len(candidates) > 1  # an exclusion selects the others
    layers, is_by_name = _select_layers(candidates, selection, expected, default_to_all)
    selected = {layer.name for layer in layers}
    categorical = [x for x in selection.categorical_columns or () if x not in selected]
    if added := [candidates[name] for name in categorical if name in candidates]:
        layers, is_by_name = layers + added, True
    for layer in layers:
        check_real_dtype(layer.values.dtype, repr(layer.name))
    dims = _select_feature_dims(layers, selection, is_by_name)
    layers = [_assign_band_nodata(layer, dims, coordinates) for layer in layers]
    sizes = _get_grid_sizes(layers, dims)
    features = select_features(layers, dims, coordinates, selection, expected, is_by_name)
    packings, stored_nodata = _parse_packings(layers, selection.nodata)
    excluded = [name for name in variables if name not in {layer.name for layer in layers}]
    bands, names, labels, notes = features
    return Stack(
        layers, packings, sizes, dims, bands, names, labels, excluded, stored_nodata, notes
    )


def _select_layers(
    variables: Mapping[str, Layer],
    selection: Selection,
    expected: Sequence[str] | None,
    default_to_all: bool,
) -> tuple[list[Layer], bool]:
    """Return the layers, and whether the features are named after them."""
    present, columns, variable = list(variables), selection.columns, selection.variable
    if variable is not None:
        if variable in variables:
            return [variables[variable]], False
        raise InputError(f"The input has no variable {variable!r}. It has {format_names(present)}.")
    numeric = _find_data_variables(variables)
    requested_dims = (None,) if selection.feature_dims is None else selection.feature_dims
    multiband = [x for x in numeric if any(_match_feature_dims(x, dim) for dim in requested_dims)]
    if not multiband and axes.has_axis_index(selection):
        multiband = _find_highest_rank(numeric)
    single = next((x for x in (multiband, numeric, [*variables.values()]) if len(x) == 1), None)
    requested = [columns] if isinstance(columns, str) else columns or expected or ()
    # The feature "v[red]" belongs to the variable "v".
    requested = [x if x in variables else x.rpartition("[")[0] or x for x in requested]
    if requested and (not single or any(name in variables for name in requested)):
        names = get_requested_names(present, columns, expected and requested, "variable")
        return [variables[name] for name in names or ()], True
    if single and (multiband or not default_to_all):
        return single, False
    if not numeric:
        listing = format_names(present) or "none"
        raise InputError(f"The input has no numeric variable. It has {listing}.")
    if default_to_all:
        return numeric, True
    listing = ", ".join(f"{layer.name} ({', '.join(layer.dims)})" for layer in numeric[:30])
    raise InputError(
        f"The input has several variables: {listing}. Name those that are the features with "
        "--columns, or one that holds them all with --variable."
    )


def _find_data_variables(variables: Mapping[str, Layer]) -> list[Layer]:
    """Return the numeric variables, except times and the ancillary variables of others."""
    references = {
        (layer.name, name)
        for layer in variables.values()
        for name in find_referenced_names(layer.attrs, "ancillary_variables", "cell_measures")
    }
    ancillary = {name for owner, name in references if (name, owner) not in references}
    numeric = (layer for layer in variables.values() if is_real_dtype(layer.values.dtype))
    return [x for x in numeric if not (x.name in ancillary or packing.is_time(x.attrs))]


def _find_highest_rank(layers: Sequence[Layer]) -> list[Layer]:
    rank = max((len(layer.dims) for layer in layers), default=0)
    return [layer for layer in layers if len(layer.dims) == rank]


def _match_feature_dims(layer: Layer, requested: str | int | None) -> list[str]:
    if requested is not None:
        return [dim for dim in layer.dims if dim == requested]
    typed = zip(layer.dims, layer.axis_types, strict=False)
    return [dim for dim, kind in typed if kind == "channel"] or axes.find_feature_dims(layer.dims)


def _select_feature_dims(
    layers: Sequence[Layer], selection: Selection, is_by_name: bool
) -> tuple[str, ...]:
    requested = (None,) if selection.feature_dims is None else selection.feature_dims
    dims = tuple(filter(None, (_select_feature_dim(layers, x, is_by_name) for x in requested)))
    axes.check_distinct_dims(dims, selection)
    return dims


def _select_feature_dim(
    layers: Sequence[Layer], requested: str | int | None, is_by_name: bool
) -> str | None:
    matches = list({dim: None for x in layers for dim in _match_feature_dims(x, requested)})
    dims, first = list({dim: None for layer in layers for dim in layer.dims}), layers[0]
    if requested is not None and not matches:
        if axes.parse_axis_index(requested) is None:
            listing = format_names(dims)
            raise InputError(f"The input has no dimension {requested!r}. It has {listing}.")
        indexed = _find_highest_rank(layers)
        names = (x.dims[axes.select_feature_axis(x.values.shape, requested)] for x in indexed)
        matches = list(dict.fromkeys(names))
    if len(matches) == 1:
        return matches[0]
    if not matches:
        if is_by_name or len(dims) == 1 or set(first.axis_types) == {"space"}:
            return None
        is_table = len(dims) == 2 and (dims[0] in _ROW_DIMS or dims[0][:-1] in _ROW_DIMS)
        if first.is_plain or is_table:
            return first.dims[axes.select_feature_axis(first.values.shape, None)]
    raise InputError(
        f"The feature dimension of {first.name!r} may be any of {format_names(matches or dims)}. "
        "Name the dimension with --feature-dim, or rename it to 'band'. In a group or a Dataset, "
        "--columns instead takes each variable that it names as one feature."
    )


def _assign_band_nodata(
    layer: Layer, feature_dims: Sequence[str], coordinates: Mapping[str, Layer]
) -> Layer:
    """Match `nodatavals`, which lists a value for each band of the file, to the layer's bands."""
    values = np.ravel(layer.attrs.get("nodatavals", ())).tolist()
    if len(set(map(str, values))) <= 1:
        return layer
    # A band dimension that was indexed with a scalar remains as a scalar coordinate.
    scalars = [name for name, coordinate in coordinates.items() if not coordinate.dims]
    band_dims = axes.find_feature_dims(layer.dims) or axes.find_feature_dims(scalars)
    dim = [*(band_dims or feature_dims), ""][0]
    size = layer.sizes.get(dim, 1)
    # The coordinate counts the file's bands from 1, and is preserved by selection and reordering.
    band_ids = np.ravel(coordinates[dim].values[...]).tolist() if dim in coordinates else []
    if len(band_ids) == size and set(band_ids) <= set(range(1, len(values) + 1)):
        values = [values[int(band_id) - 1] for band_id in band_ids]
    if len(values) != size:
        raise InputError(
            f"{layer.name!r} has {len(values)} nodatavals for {size} bands, and no band coordinate "
            "that counts from 1 to match them. Set nodatavals to one value per band."
        )
    if size == 1:
        return layer._replace(attrs={**layer.attrs, "nodatavals": values})
    attrs = {key: value for key, value in layer.attrs.items() if key != "nodatavals"}
    return layer._replace(attrs=attrs, band_dim=dim, band_nodata=tuple(values))


def _parse_packings(
    layers: Sequence[Layer], nodata: float | None
) -> tuple[list[packing.Packing], tuple[np.dtype[Any], bool] | None]:
    """Return the values of `Stack.packings` and `Stack.stored_nodata`."""
    packings, first = list(map(_parse_layer_packing, layers)), layers[0]
    encoding = first.encoding or {}
    is_as_stored = packings[0].is_noop(first.values.dtype) and "dtype" not in encoding
    if nodata is None or (len(layers) == 1 and is_as_stored):  # then the rows are compared
        return packings, None
    added = []
    for layer in layers:
        attrs = packing.replace_nodata(layer.attrs, layer.values.dtype, nodata)
        added.append(_parse_layer_packing(layer._replace(attrs=attrs)).nodata)
    packings = [replace(x, nodata=x.nodata + y) for x, y in zip(packings, added, strict=True)]
    return packings, (np.dtype(encoding.get("dtype", first.values.dtype)), any(added))


def _parse_layer_packing(layer: Layer) -> packing.Packing:
    if layer.values.dtype == bool or str(layer.attrs.get("dtype")) == "bool":
        return packing.Packing(layer.values.dtype)  # a comparison keeps its operand's attributes
    arguments = (layer.values.dtype, repr(layer.name), layer.band_nodata)
    if layer.encoding is None:
        return packing.parse_packing(layer.attrs, *arguments)
    return packing.parse_decoded_packing(layer.attrs, layer.encoding, *arguments)


def _get_grid_sizes(layers: Sequence[Layer], feature_dims: Sequence[str]) -> dict[str, int]:
    """Return the grid of the layer with the most dimensions. All others must broadcast to it."""
    grids = [{dim: n for dim, n in x.sizes.items() if dim not in feature_dims} for x in layers]
    if not (sizes := max(grids, key=len)):
        listing = format_names(feature_dims)
        raise InputError(f"The input has no dimension but {listing}, so it is a single row.")
    for layer, grid in zip(layers, grids, strict=True):
        if not grid.items() <= sizes.items() or len(layer.sizes) < len(layer.dims):
            raise InputError(
                f"{layer.name!r} has the dimensions {layer.sizes}, which do not match the grid "
                f"{sizes}. Name variables of one grid with --columns."
            )
    return sizes
