"""One value per row, such as a mask or weights, read by region with any chunking."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.source import Coordinate, GridMetadata, Region, Source, get_grid_metadata
from daskclust.io.readers.arrays.axes import is_generated_dim
from daskclust.io.readers.arrays.dask_array import DaskSource
from daskclust.io.readers.arrays.feature_labels import decode_times, format_labels
from daskclust.io.readers.arrays.numpy_arrays import NumpySource
from daskclust.numeric.threads import split_range

_COORDINATE_BATCH_SIZE = 2**20
_COORDINATE_TOLERANCE = 0.05  # of the smallest step, for coordinates that were rounded to float32


class GridShapeError(InputError):
    """The values do not have the shape or the dimensions of the input's grid."""


class GridCoordinateError(InputError):
    """The values have the shape of the input's grid, but other coordinates."""


class GridValues:
    """The one feature of `values`, broadcast to the grid of `source`.

    `convert` validates and converts a 1-D batch. `name` is the option's, for messages.
    """

    def __init__(
        self, values: Source, source: Source, name: str, convert: Callable[[Array], Array]
    ) -> None:
        self._axes, self._convert = _match_axes(values, source, name), convert
        _check_coordinates(values, source, self._axes, name)
        # Threads cannot compute a cluster's collection, and workers cannot read a local source.
        if source.is_local if isinstance(values, DaskSource) else values.is_local > source.is_local:
            values = _load_values(values, convert)
        self.source = values
        self._lazy = values if isinstance(values, DaskSource) else None

    def load(self) -> GridValues:
        """Return the same values without a graph. A Dask collection is computed."""
        loaded = copy(self)
        if self._lazy:
            loaded.source, loaded._lazy = _load_values(self._lazy, self._convert), None
        return loaded

    def get_graph(self) -> Mapping[Hashable, Any]:
        return self._lazy.get_graph() if self._lazy else {}

    def get_keys(self, region: Region) -> list[Hashable]:
        """Return the keys of the graph that hold the values of `region`."""
        return self._lazy.get_keys(self._project(region)) if self._lazy else []

    def split_inputs(self, region: Region, inputs: Sequence[Any]) -> tuple[Any, Any]:
        """Split off the values of `get_keys(region)`, which end `inputs`."""
        count = self._lazy.count_chunks(self._project(region)) if self._lazy else 0
        return inputs[: len(inputs) - count], inputs[len(inputs) - count :]

    def read(self, region: Region, inputs: Sequence[Any]) -> ValueStream:
        """Return the values of `region` in row order. `inputs` are the values of its keys."""
        projected = self._project(region)
        batches = (self._convert(x[:, 0]) for x in self.source.read(projected, *inputs))
        if len(region) == 1:
            return ValueStream(batches)
        axes = [axis for axis in self._axes if axis is not None]
        shape = [part.stop - part.start for part in region]
        values = np.concatenate(list(batches)).reshape([shape[axis] for axis in axes])
        key = tuple(slice(None) if axis in axes else None for axis in range(len(region)))
        values = np.broadcast_to(values.transpose(np.argsort(axes))[key], shape)
        return ValueStream(iter([values.flatten()]))

    def _project(self, region: Region) -> Region:
        return tuple(slice(0, 1) if axis is None else region[axis] for axis in self._axes)


class ValueStream:
    """Consecutive 1-D arrays, which are consumed in batches of any length."""

    def __init__(self, arrays: Iterator[Array]) -> None:
        self._arrays, self._pending = arrays, np.empty(0)

    def take(self, count: int) -> Array:
        parts = []
        while count:
            if not len(self._pending):
                self._pending = next(self._arrays)
            parts.append(self._pending[:count])
            self._pending, count = self._pending[count:], count - len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def convert_mask(values: Array) -> Array:
    """Return where `values` are neither false, 0 nor NaN."""
    return values.copy() if values.dtype == bool else (values != 0) & (values == values)


def _load_values(values: Source, convert: Callable[[Array], Array]) -> Source:
    """Return a source of the converted values in memory."""
    template = convert(np.empty(0))
    if isinstance(values, NumpySource) and values.dtype == template.dtype:
        return values  # a copy would expand a memory map or a broadcast scalar
    if isinstance(values, DaskSource):
        array = np.asarray(values.map_chunks(lambda rows: convert(rows[:, 0]), template))
    else:
        batches = values.read(tuple(slice(0, size) for size in values.shape))
        array = np.concatenate([convert(rows[:, 0]) for rows in batches])
        values.close()
    return NumpySource(array.reshape(*values.shape, 1))


def _match_axes(values: Source, source: Source, name: str) -> list[int | None]:
    """Return the grid's axis for each axis of `values`, or None for one of length 1."""
    own, grid = (
        dict(zip(get_grid_metadata(x).dims, x.shape, strict=True)) for x in (values, source)
    )
    dims = [dim for dim, size in own.items() if size > 1]
    grid_dims = [dim for dim, size in grid.items() if size > 1]
    if any(dim in grid and not is_generated_dim(dim) for dim in dims):
        pairs = {dim: dim for dim in dims}
    elif len(own) == len(grid) and all(
        size in (1, x) for size, x in zip(values.shape, source.shape, strict=True)
    ):
        pairs = {dim: x for dim, x in zip(own, grid, strict=True) if dim in dims}
    elif len(dims) >= min(len(grid_dims), 2):  # a lone axis could be any axis of a raster
        pairs = dict(zip(dims[::-1], grid_dims[::-1], strict=False))
    else:
        pairs = {}
    is_complete = bool(pairs) or not grid_dims
    if not is_complete or any(grid.get(pairs.get(dim, "")) != own[dim] for dim in dims):
        raise GridShapeError(
            f"{name} has the shape {_format_shape(own)}, but the rows have the shape "
            f"{_format_shape(grid)}. Give one value per row."
        )
    return [list(grid).index(pairs[dim]) if dim in pairs else None for dim in own]


def _format_shape(sizes: Mapping[str, int]) -> str:
    return str(tuple(sizes.values()) if all(map(is_generated_dim, sizes)) else sizes)


def _check_coordinates(
    values: Source, source: Source, axes: Sequence[int | None], name: str
) -> None:
    own, grid = get_grid_metadata(values), get_grid_metadata(source)
    for dim, axis in zip(own.dims, axes, strict=True):
        if axis is None:
            continue
        pair = [*filter(None, [_get_coordinate(own, dim), _get_coordinate(grid, grid.dims[axis])])]
        if len(pair) < 2:
            continue
        for batch in split_range(source.shape[axis], _COORDINATE_BATCH_SIZE):
            actual, expected = (decode_times(np.asarray(x.values[batch]), x.attrs) for x in pair)
            if (differences := np.flatnonzero(_compare_coordinates(actual, expected))).size:
                labels = [format_labels(x[differences[:1]])[0] for x in (actual, expected)]
                raise GridCoordinateError(
                    f"The coordinate {dim!r} of {name} differs from the input's: it is {labels[0]} "
                    f"where the input has {labels[1]}. Align it first, as with reindex_like."
                )


def _get_coordinate(metadata: GridMetadata, dim: str) -> Coordinate | None:
    coordinate = metadata.coordinates.get(dim)
    return coordinate if coordinate and coordinate.dims == (dim,) else None


def _compare_coordinates(actual: Array, expected: Array) -> Array:
    """Return where the coordinates differ by more than rounding."""
    kinds = {actual.dtype.kind, expected.dtype.kind}
    if kinds <= set("iu") or kinds == {"M"}:
        return np.asarray(actual != expected)
    if not kinds <= set("iuf"):
        return np.asarray(np.array(format_labels(actual)) != format_labels(expected))
    steps = np.abs(np.diff(expected.astype(np.float64)))
    tolerance = _COORDINATE_TOLERANCE * min(steps[steps > 0].min(initial=np.inf), steps.sum())
    return ~np.isclose(actual, expected, rtol=0, atol=np.nan_to_num(tolerance), equal_nan=True)
