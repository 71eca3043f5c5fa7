"""Open a mask or weights, from any input that has one value per row."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from daskclust.core.errors import DaskclustError, InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import Source, get_grid_metadata
from daskclust.io import urls
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.io.libraries import get_libraries
from daskclust.io.readers.arrays.axes import is_generated_dim
from daskclust.io.readers.dispatch import open_reader
from daskclust.io.readers.grid_values import (
    GridCoordinateError,
    GridValues,
    convert_mask,
)


def open_mask(mask: Any, data: Any, source: Source) -> GridValues | None:
    if mask is None or mask is True:
        return None
    values = open_grid_values(mask, source, "mask", convert_mask)
    are_indexed = all("pandas" in get_libraries(x) and hasattr(x, "iloc") for x in (mask, data))
    if are_indexed and not mask.index.equals(data.index):
        raise GridCoordinateError(
            "The index of mask differs from the input's. Reindex it, or pass mask.to_numpy() "
            "to apply it by position."
        )
    return values


def open_grid_values(
    data: Any, source: Source, name: str, convert: Callable[[Array], Array]
) -> GridValues:
    """Open the option `name`, which is an array, a column or a path with one value per row."""
    if hasattr(data, "to_dask_array"):
        data = data.astype(np.float64).to_dask_array()
    elif "pandas" in get_libraries(data) and data.ndim == 1 and data.dtype.kind in "biuf":
        data = data.to_numpy(np.float64, na_value=np.nan) if data.hasnans else data.to_numpy()
    try:
        values = open_reader(data, _ValueSelection(), None)
        values = _open_with_coordinates(data, values)
        if values.n_features > 1:
            raise InputError(f"It has {values.n_features:,} columns. Expected one.")
    except InputError as error:
        is_group = "--variable" in str(error)
        hint = f" For {name}, give the path of one variable, as in GROUP.zarr/NAME." * is_group
        cause = str(error).rpartition(" Name ")[0] if is_group else ""
        raise InputError(f"Cannot read {name}. {cause or error}{hint}") from error
    return GridValues(values, source, name, convert)


class _ValueSelection(Selection):
    """Opens an array without a feature dimension: each of its values is a row."""

    @property
    def feature_dims(self) -> tuple[str | int, ...]:
        return ()


def _open_with_coordinates(data: Any, values: Source) -> Source:
    """Reopen the path of a Zarr variable through its group, which holds its coordinates."""
    has_names = not all(map(is_generated_dim, get_grid_metadata(values).dims))
    if not (has_names and isinstance(data, str | os.PathLike)):
        return values
    group, _, variable = urls.resolve_location(data).rstrip("/").rpartition("/")
    from daskclust.io.readers.arrays.zarr.open import open_zarr_directory

    with suppress(DaskclustError), translate_read_errors(group):
        selection = _ValueSelection(variable=variable)
        return open_zarr_directory(Directory(group), selection, None) or values
    return values
