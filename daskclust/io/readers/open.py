"""Open an input with its selection applied: for a fit, or with the features of a model."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from daskclust.core.errors import ClusterWarning, InputError
from daskclust.core.model import Model
from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io.readers.arrays.axes import AmbiguousAxisError, parse_axis_index
from daskclust.io.readers.dispatch import open_reader
from daskclust.io.readers.filters import filter_source
from daskclust.io.readers.grid_inputs import open_mask
from daskclust.io.readers.grid_values import (
    GridCoordinateError,
    GridShapeError,
)


def open_source(
    data: Any, selection: Selection | None = None, expected: Sequence[str] | None = None
) -> Source:
    """Open a path, a URL, an array, a raster or a data frame.

    `expected` are a model's feature names. Unless `selection.columns` is set, they select and
    order the features of an input that names its own.
    """
    selection = selection or Selection()
    source = open_reader(data, selection, expected)
    return filter_source(source, selection, open_mask(selection.mask, data, source))


def open_model_input(
    data: Any, selection: Selection, model: Model, default_mask: Any = None
) -> Source:
    """Open `data` with the features of `model`, whose selection supplies the unset options.

    Without `selection.mask`, `default_mask` applies if `data` has its grid.
    """
    unset = {name: x for name, x in model.selection.items() if getattr(selection, name) is None}
    stored_dim = unset.pop("feature_dim", None)
    selection = replace(selection, **unset)
    source = _open_model_features(data, selection, model, stored_dim)
    mask = open_mask(selection.mask, data, source)
    if selection.mask is None:
        try:
            mask = open_mask(default_mask, data, source)
        except GridShapeError:
            pass
        except GridCoordinateError as error:
            warnings.warn(f"The mask is not applied. {error}", ClusterWarning, stacklevel=2)
    return filter_source(source, selection, mask, model)


def _open_model_features(data: Any, selection: Selection, model: Model, stored_dim: Any) -> Source:
    """Open `data` by the `stored_dim` of `model` if it fits, or else by its own feature axis."""
    names, stored_source = model.feature_names, None
    stored_dims = Selection(feature_dim=model.selection.get("feature_dim")).feature_dims
    if stored_dims and set(stored_dims) == set(selection.feature_dims or ()):
        selection = replace(selection, feature_dim=stored_dims)  # they define the features' order
    if stored_dim is not None:
        with suppress(InputError):
            stored_source = open_reader(data, replace(selection, feature_dim=stored_dim), names)
    if stored_source and _has_model_features(stored_source, selection, model):
        return stored_source
    try:
        return open_reader(data, selection, names)
    except InputError as error:
        if isinstance(error, AmbiguousAxisError):
            # The first and last lengths of an ambiguous shape differ, so at most one matches.
            for axis in (x for x in (0, -1) if error.shape[x] == model.n_features):
                return open_reader(data, replace(selection, feature_dim=axis), names)
        if stored_source is None:
            raise
        return stored_source  # the caller reports that its features differ


def _has_model_features(source: Source, selection: Selection, model: Model) -> bool:
    # An index yields to dimension names, and to the rows of a square matrix such as the centres.
    is_index = parse_axis_index(model.selection["feature_dim"]) is not None
    is_square = not source.feature_dims and source.shape == (source.n_features,)
    if is_index and (source.feature_dims or is_square):
        return False
    filtered = filter_source(source, replace(selection, nodata=None), model=model)
    return filtered.n_features == model.n_features
