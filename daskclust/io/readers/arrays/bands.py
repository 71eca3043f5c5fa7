"""Select, order and name the features along the feature dimensions of a raster."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.io.readers.arrays import feature_labels
from daskclust.io.readers.arrays.feature_labels import SEPARATOR, FeatureAxis
from daskclust.io.readers.tables.columns import get_requested_names

if TYPE_CHECKING:
    from daskclust.io.readers.arrays.layers import Layer


class Features(NamedTuple):
    """The values of the fields of `Stack` that describe its features."""

    bands: dict[str, list[int]]
    names: tuple[str, ...] | None
    labels: list[tuple[str, ...]]
    notes: list[str]


def select_features(
    layers: Sequence[Layer],
    dims: Sequence[str],
    coordinates: Mapping[str, Layer],
    selection: Selection,
    expected: Sequence[str] | None,
    is_by_name: bool,
) -> Features:
    """Select the features along `dims`. With `is_by_name`, their names start with their layer's."""
    sizes = {dim: size for layer in layers for dim, size in layer.sizes.items()}
    is_joined, is_named = len(dims) > 1, True
    axes = {
        dim: FeatureAxis.create(sizes[dim], _read_labels(coordinates.get(dim), is_joined))
        for dim in dims
    }
    if is_joined or is_by_name:
        if selection.columns is not None and not is_by_name:
            dim = _find_band_dim(axes, selection.columns)
            axes[dim], _ = _select_bands(layers[0], axes[dim], selection, None)
        labels = _parse_expected_labels(layers, dims, expected or (), is_by_name)
        escaped = {dim: axis.escape_names() if is_joined else axis for dim, axis in axes.items()}
        axes = {dim: axis.match(labels.get(dim, ())) for dim, axis in escaped.items()}
    else:
        axis = axes[dims[0]] if dims else FeatureAxis.create(1)
        axis, is_named = _select_bands(layers[0], axis, selection, expected)
        axes = dict.fromkeys(dims, axis)
    features = [x for layer in layers for x in _list_features(layer, axes, is_by_name)]
    notes = [
        f"The coordinate {dim!r} differs from the model's, so it was paired with it in order."
        for dim, axis in axes.items()
        if expected and axis.labels and set(axis.names).isdisjoint(axis.labels)
    ]
    bands = {dim: x.indices for dim, x in axes.items() if x.indices != list(range(sizes[dim]))}
    names = tuple(name for name, _ in features) if is_named else None
    return Features(bands, names, [labels for _, labels in features], notes)


def _read_labels(coordinate: Layer | None, is_joined: bool) -> list[str]:
    if coordinate is None or len(coordinate.dims) != 1:
        return []
    values = np.asarray(coordinate.values[:])
    if is_joined:
        return feature_labels.format_labels(feature_labels.decode_times(values, coordinate.attrs))
    # Saved models and `columns` name the times of a single dimension as Python prints them.
    return feature_labels.format_labels(values.astype(object))


def _find_band_dim(axes: Mapping[str, FeatureAxis], columns: Sequence[str]) -> str:
    for dim, axis in axes.items():
        if set(columns) <= set(axis.labels):
            return dim
    raise InputError(
        f"--columns must name labels of one of the dimensions {format_names(list(axes))}, but "
        f"names {format_names(columns)}."
    )


def _select_bands(
    layer: Layer, axis: FeatureAxis, selection: Selection, expected: Sequence[str] | None
) -> tuple[FeatureAxis, bool]:
    """Return the selected bands of a single layer, and whether their labels identify them."""
    labels, columns = axis.labels, selection.columns
    if not labels or len(set(labels)) < len(labels):
        if columns is None:
            return axis, False
        raise InputError(f"--columns does not apply to {layer.name!r}: its features have no names.")
    if columns is None and not set(expected or [""]) <= set(labels):
        if all(label.replace(".", "").isdigit() for label in labels):
            return axis, False  # they may be mere indices, which do not identify a model's features
        if expected and feature_labels.are_dates(labels):
            return axis.match(expected), True
    names = get_requested_names(labels, columns, expected, "band") or labels
    positions = {label: index for index, label in enumerate(labels)}
    return axis.take([positions[name] for name in names]), True


def _parse_expected_labels(
    layers: Sequence[Layer], dims: Sequence[str], expected: Sequence[str], is_by_name: bool
) -> dict[str, list[str]]:
    """Return, by dimension, the labels in a model's feature names. It inverts `_list_features`."""
    labels: dict[str, list[str]] = {}
    for layer in layers:
        prefix, own_dims = f"{layer.name}[", [dim for dim in dims if dim in layer.dims]
        own = [name[len(prefix) : -1] for name in expected if name.startswith(prefix)]
        parsed = feature_labels.split_names(own if is_by_name else expected, len(own_dims))
        labels = {dim: x for dim, x in zip(own_dims, parsed, strict=True) if x} | labels
    return labels


def _list_features(
    layer: Layer, axes: Mapping[str, FeatureAxis], is_by_name: bool
) -> list[tuple[str, tuple[str, ...]]]:
    """Return the name of each feature of `layer`, and the labels by which options may name it."""
    own = [axis for dim, axis in axes.items() if dim in layer.dims]
    names = list(map(SEPARATOR.join, itertools.product(*(axis.names for axis in own))))
    products = itertools.product(*(axis.labels or [""] * len(axis.names) for axis in own))
    labels = [tuple(filter(None, product)) for product in products]
    if is_by_name:
        has_bands = any(layer.sizes[dim] > 1 for dim in axes if dim in layer.dims)
        names = [f"{layer.name}[{name}]" if has_bands else layer.name for name in names]
        labels = [(layer.name, *x) for x in labels]
    return list(zip(names, labels, strict=True))
