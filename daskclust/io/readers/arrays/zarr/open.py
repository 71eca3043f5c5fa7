"""Open a Zarr array or group with the dimension names and coordinates that it declares."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from json import JSONDecodeError
from typing import Any

import zarr

from daskclust.core.errors import InputError
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io.directory import Directory
from daskclust.io.errors import describe_error, is_storage_error
from daskclust.io.filesystem import get_request_threads, has_protocol, list_directory
from daskclust.io.readers.arrays import axes
from daskclust.io.readers.arrays.base import build_unsupported_error, check_array_selection
from daskclust.io.readers.arrays.layers import Layer, find_coordinate_names, select_stack
from daskclust.io.readers.arrays.rasters import build_grid_metadata
from daskclust.io.readers.arrays.zarr.files import open_unconsolidated
from daskclust.io.readers.arrays.zarr.ome import find_multiscale, parse_multiscales
from daskclust.io.readers.arrays.zarr.source import ZarrSource, get_chunk_shape
from daskclust.io.urls import HTTP_PROTOCOLS
from daskclust.numeric.threads import map_threads

_METADATA_FILES = {"zarr.json", ".zgroup", ".zattrs", ".zmetadata"}
_NO_INDEX_STATUSES = (400, 401, 403, 405, 501)  # from web servers that do not list directories

ReadMembers = Callable[[zarr.Group], dict[str, Any]]


def open_zarr_directory(
    directory: Directory, selection: Selection, expected: Sequence[str] | None
) -> Source | None:
    """Open the array or group in `directory`. Return None if it has no Zarr metadata."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Both zarr.json")  # the newer format is read
        try:
            node = root = zarr.open(directory.open_store(read_only=True), mode="r")
            if isinstance(root, zarr.Group):
                node = open_unconsolidated(root.store, "", root.metadata.zarr_format)
            read_members = partial(_read_current_members, directory, root)
            return open_zarr(node, selection, expected, str(directory), read_members)
        except zarr.errors.NodeNotFoundError:
            return None
        except ValueError as error:
            is_explained = isinstance(error, InputError | JSONDecodeError | UnicodeError)
            if is_explained or is_storage_error(error):
                raise
            message = f"Zarr cannot use the metadata of {directory}: {describe_error(error)}."
            raise InputError(message) from None


def open_zarr(
    node: Any,
    selection: Selection,
    expected: Sequence[str] | None,
    name: str = "The input",
    read_members: ReadMembers = lambda group: dict(group.members()),
) -> Source:
    if isinstance(node, zarr.Array):
        check_array_selection(selection, "a Zarr array")
        axes.check_rank(node.shape, name, selection)
        layers = {"array": _add_ome_axes(_build_layer("array", node), name, selection)}
        group_attrs, coordinates = {}, {}
        expected = expected if len(selection.feature_dims or ()) > 1 else None
    elif isinstance(node, zarr.Group):
        check_array_selection(selection, "a Zarr group", "columns", "variable")
        node, arrays, selection = _select_group(node, name, selection, read_members)
        layers = {key: _build_layer(key, arrays[key]) for key in sorted(arrays)}
        if (key := selection.variable or "") in layers:
            layers[key] = _add_ome_axes(layers[key], name, selection)
        group_attrs = dict(node.attrs)
        coordinates = {x: layers.pop(x) for x in sorted(find_coordinate_names(layers, group_attrs))}
    else:
        raise build_unsupported_error(node)
    for key, layer in layers.items():  # a matrix without coordinates is a table, not an image
        if len(layer.dims) == 2 and not (coordinates or layer.axis_types):
            layers[key] = layer._replace(is_plain=True)
    stack = select_stack(layers, coordinates, selection, expected)
    return ZarrSource(node, stack, build_grid_metadata(stack, coordinates, group_attrs), name)


def _select_group(
    group: zarr.Group, name: str, selection: Selection, read_members: ReadMembers
) -> tuple[zarr.Group, dict[str, zarr.Array], Selection]:
    """Return the group of `selection.variable`, its arrays, and the selection relative to it.

    The default is the highest resolution of an OME-Zarr image, or the first group with arrays.
    """
    multiscales = parse_multiscales(group.attrs)
    if multiscales and selection.variable is None and selection.columns is None:
        selection = replace(selection, variable=multiscales[0].paths[0])
    path, _, variable = (selection.variable or "").strip("/").rpartition("/")
    if path:
        if not isinstance(subgroup := group.get(path), zarr.Group):
            raise InputError(f"{name} has no group {path!r}. Check --variable.")
        group, selection = subgroup, replace(selection, variable=variable)
    members = read_members(group)
    arrays = {key: node for key, node in members.items() if isinstance(node, zarr.Array)}
    if arrays or path:
        return group, arrays, selection
    if len(members) == 1:
        return _select_group(members.popitem()[1], name, selection, read_members)
    if paths := sorted(_walk_array_paths(members, read_members)):
        raise InputError(f"{name} has the arrays {format_names(paths)}. Name one with --variable.")
    raise InputError(f"{name} is a Zarr group without arrays.")


def _walk_array_paths(members: dict[str, Any], read_members: ReadMembers) -> Iterator[str]:
    for node in members.values():
        if isinstance(node, zarr.Array):
            yield node.path
        else:
            yield from _walk_array_paths(read_members(node), read_members)


def _read_current_members(directory: Directory, root: Any, group: zarr.Group) -> dict[str, Any]:
    """Open each member of `group` from its own metadata.

    Appending to an array leaves the consolidated copy of its shape stale. Consolidated metadata
    therefore supplies only the member names, for stores that cannot list a directory.
    """
    copies = (group, root.get(group.path) if group.path else root)
    consolidated = (x.metadata.consolidated_metadata for x in copies if isinstance(x, zarr.Group))
    names = {name for x in consolidated if x for name in x.metadata}
    system, path = directory.locate(group.path)
    try:
        names.update(list_directory(system, path))
    except Exception as error:
        has_no_index = getattr(error, "status", None) in _NO_INDEX_STATUSES
        if not (names and has_no_index and has_protocol(system, *HTTP_PROTOCOLS)):
            raise
    if group.metadata.consolidated_metadata is not None:
        group = open_unconsolidated(group.store, group.path, group.metadata.zarr_format)
    keys = sorted(names - _METADATA_FILES)
    nodes = map_threads(group.get, keys, get_request_threads(system))
    return {key: node for key, node in zip(keys, nodes, strict=True) if node is not None}


def _build_layer(name: str, array: zarr.Array) -> Layer:
    attrs: dict[str, Any] = dict(array.attrs)
    names = getattr(array.metadata, "dimension_names", None)
    if not any(names or ()):
        names = axes.read_dimension_names(attrs, array.shape)
    has_xarray_dims = attrs.pop("_ARRAY_DIMENSIONS", None) is not None
    if has_xarray_dims and array.metadata.zarr_format == 2 and array.dtype.kind in "iuf":
        attrs.setdefault("_FillValue", array.fill_value)  # where xarray and GDAL store nodata
    dims = axes.fill_dimension_names(names or [None] * array.ndim)
    is_plain = not names or axes.is_last_dim_generated(dims)
    return Layer(name, dims, array, attrs, get_chunk_shape(array), is_plain)


def _add_ome_axes(layer: Layer, name: str, selection: Selection) -> Layer:
    """Give a resolution level of an OME-Zarr image the axes that its group declares."""
    # With an index, the input opens even if the parent directory of its store is unreadable.
    has_index = axes.has_axis_index(selection)
    if (has_index and not layer.values.path) or axes.find_feature_dims(layer.dims):
        return layer
    if (multiscale := find_multiscale(layer.values, name)) is None:
        return layer
    return layer._replace(dims=multiscale.dims, axis_types=multiscale.axis_types, is_plain=False)
