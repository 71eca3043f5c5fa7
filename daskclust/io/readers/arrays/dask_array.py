"""Dask arrays, whose graph computes the chunks once per pass."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import dask
import numpy as np
from dask.task_spec import DataNode, Task

from daskclust.core.clients import get_active_client
from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.row_order import Probes, probe_chunk
from daskclust.core.selection import Selection
from daskclust.core.source import HasGraph, Region, Source
from daskclust.io.readers.arrays.base import (
    ArraySource,
    build_plain_names,
    check_zarr_arrays,
    split_by_partition,
)
from daskclust.io.readers.arrays.library_internals import find_original_zarr_array
from daskclust.io.readers.arrays.numpy_arrays import move_features_last
from daskclust.io.urls import get_local_path


class DaskSource(ArraySource, HasGraph):
    """Chunks of unknown length cost one more read, to count their rows."""

    _client_attributes: tuple[str, ...] = ("_array", "_graph", "_probes")

    def __init__(
        self, array: Any, feature_axis_count: int = 1, expected: Sequence[str] | None = None
    ) -> None:
        array, self._probes = resolve_chunk_sizes(array)
        grid_rank = array.ndim - feature_axis_count
        self.feature_names = build_plain_names(array.shape[grid_rank:], expected)
        array = merge_feature_axes(array, grid_rank)
        super().__init__(array.shape, array.dtype, tuple(map(max, array.chunks)), "The input")
        self._edges = [np.cumsum((0, *sizes)) for sizes in array.chunks[:-1]]
        self._array, self._column_chunk_count = array, array.numblocks[-1]

    def __deepcopy__(self, memo: Any) -> DaskSource:
        return self

    @cached_property
    def _graph(self) -> Mapping[Hashable, Any]:
        array = self._array
        if _has_annotations(array):
            return array.__dask_graph__()  # type: ignore[no-any-return]
        return dict(array.__dask_optimize__(array.__dask_graph__(), array.__dask_keys__()))

    def get_graph(self) -> Mapping[Hashable, Any]:
        return self._graph

    def get_probes(self) -> Probes:
        return self._probes

    def get_local_paths(self) -> list[str]:
        return [*super().get_local_paths(), *find_local_stores(self._graph)]

    def get_keys(self, region: Region) -> list[Hashable]:
        indices = itertools.product(*self._find_chunks(region), range(self._column_chunk_count))
        return [(self._array.name, *index) for index in indices]

    def count_chunks(self, region: Region) -> int:
        """Return the length of `get_keys(region)`, which a task cannot call."""
        return math.prod(map(len, self._find_chunks(region))) * self._column_chunk_count

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        overlaps, column_count = self._find_chunks(region), self._column_chunk_count
        keys = itertools.product(*(x.values() for x in overlaps), [slice(None)] * column_count)
        arrays = (_convert_chunk(chunk)[key] for chunk, key in zip(inputs, keys, strict=True))
        if len(region) == 1:
            for columns in itertools.batched(arrays, column_count, strict=True):
                yield columns[0] if column_count == 1 else np.hstack(columns)
        elif inputs:
            grid = np.fromiter(arrays, object).reshape(*map(len, overlaps), column_count)
            yield np.block(grid.tolist()).reshape(-1, self.n_features)

    def map_chunks(self, function: Callable[[Array], Array], template: Array) -> Any:
        array = self._array.rechunk({-1: -1})
        chunks = array.chunks[:-1] + tuple((size,) for size in template.shape[1:])
        return array.map_blocks(
            _apply_to_rows,
            function,
            chunks=chunks,
            drop_axis=None if template.ndim > 1 else len(self.shape),
            meta=template.reshape((0,) * len(chunks)),
            token="daskclust-predict",
        )

    def _find_chunks(self, region: Region) -> list[dict[int, slice]]:
        """Return, per axis, the slice of each non-empty chunk that overlaps `region`, by index."""
        return list(map(dict, map(split_by_partition, self._edges, region, strict=True)))


def open_dask_array(array: Any, selection: Selection, expected: Sequence[str] | None) -> Source:
    array, axis_count = move_features_last(array, selection)
    stored = find_original_zarr_array(array)
    if stored is None or (array.ndim, axis_count) != (2, 1) or _has_annotations(array):
        return DaskSource(array, axis_count, expected)
    from daskclust.io.readers.arrays.zarr.source import DaskZarrSource

    return DaskZarrSource(stored, array.chunks[0])


def merge_feature_axes(array: Any, grid_rank: int) -> Any:
    """Flatten the axes that follow the grid's, in a NumPy or Dask array. The grid's chunks stay."""
    if array.ndim <= grid_rank + 1:
        return array if array.ndim > grid_rank else array[..., None]
    inner_size = math.prod(array.shape[grid_rank + 1 :])
    if isinstance(array, np.ndarray):
        return array.reshape(*array.shape[:grid_rank], array.shape[grid_rank] * inner_size)
    return array.map_blocks(
        merge_feature_axes,
        grid_rank,
        chunks=(*array.chunks[:grid_rank], tuple(x * inner_size for x in array.chunks[grid_rank])),
        drop_axis=list(range(grid_rank + 1, array.ndim)),
        meta=np.empty((0,) * (grid_rank + 1), array.dtype),
    )


def compute_tasks(tasks: Sequence[Any], optimize_graph: bool = True) -> tuple[Any, ...]:
    """Compute on the active Client, if any. Like a pass, this overrides Dask's `scheduler`."""
    return tuple(dask.compute(*tasks, scheduler=get_active_client(), optimize_graph=optimize_graph))


def resolve_chunk_sizes(array: Any) -> tuple[Any, Probes]:
    """Return `array` with known chunk sizes, and the probes of the chunks computed for that."""
    if not np.isnan(array.shape).any():
        return array, {}
    import dask.array as da

    can_fuse = not _has_annotations(array)
    chunks = array.to_delayed(optimize_graph=can_fuse).ravel()
    results = compute_tasks([dask.delayed(_scan_chunk)(x) for x in chunks], can_fuse)
    shapes = np.reshape([shape for shape, _ in results], (*array.numblocks, array.ndim))
    sizes = tuple(
        tuple(np.moveaxis(shapes[..., axis], axis, 0).reshape(count, -1)[:, 0].tolist())
        for axis, count in enumerate(array.numblocks)
    )
    probes = {chunk.key: probe for chunk, (_, probe) in zip(chunks, results, strict=True)}
    return da.Array(array.__dask_graph__(), array.name, sizes, meta=array), probes


def find_local_stores(graph: Mapping[Any, Any]) -> list[str]:
    """Return the paths of the local Zarr arrays that the tasks of `graph` read."""
    return list(filter(None, map(get_local_path, check_zarr_arrays(_walk_literals(graph)))))


def _has_annotations(array: Any) -> bool:
    """Return whether a layer was built under `dask.annotate`. Fusing tasks drops annotations."""
    return any(layer.annotations for layer in array.__dask_graph__().layers.values())


def _scan_chunk(chunk: Any) -> tuple[tuple[int, ...], Array]:
    return chunk.shape, probe_chunk(chunk)


def _walk_literals(graph: Mapping[Any, Any]) -> Iterator[Any]:
    """Yield each distinct object among the data nodes and the nested arguments of tasks."""
    pending, seen = list(graph.values()), {}
    while pending:
        item = pending.pop()
        if isinstance(item, str | int | float | slice) or id(item) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, Task):
            pending += (*item.args, *item.kwargs.values())
        elif isinstance(item, DataNode):
            pending.append(item.value)
        elif isinstance(item, list | tuple | dict):
            pending += item.values() if isinstance(item, dict) else item
        else:
            yield item


def _convert_chunk(chunk: Any) -> Array:
    if np.ma.isMaskedArray(chunk):
        return np.ma.filled(chunk.astype(np.result_type(chunk.dtype, np.float32)), np.nan)
    if not isinstance(chunk, np.ndarray):
        raise InputError(f"The input's chunks are {type(chunk).__name__}; convert them to NumPy.")
    return np.asarray(chunk)


def _apply_to_rows(chunk: Any, function: Callable[[Array], Array]) -> Array:
    values = function(_convert_chunk(chunk).reshape(-1, chunk.shape[-1]))
    return values.reshape(*chunk.shape[:-1], *values.shape[1:])
