"""Count classes against labels in one map-reduce, whatever their containers and chunks."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from dask import is_dask_collection
from dask.core import flatten

from daskclust.algorithms.contingency import Contingency, count_contingency
from daskclust.core.errors import InputError
from daskclust.core.model import NOISE
from daskclust.core.row_order import RowOrder
from daskclust.core.source import Region
from daskclust.execution.executor import Executor, open_executor
from daskclust.execution.graph import MapReduce, Partition, merge_graphs
from daskclust.io.readers.arrays.dask_array import resolve_chunk_sizes
from daskclust.numeric.threads import split_range

_BLOCK_ROWS = 2**20
_BATCH_ROWS = 2**18  # bounds temporary arrays, whatever the chunk size


def contingency_table(truth: Any, labels: Any, *, unlabelled: Any = NOISE) -> Contingency:
    """Count the rows of each class in each cluster, reading both inputs once.

    The inputs have one shape, of any rank: NumPy, Dask, Zarr or xarray arrays, series or lists,
    of numbers or text. They are paired by position. A row is left out if its class is `unlabelled`
    (None keeps all), its label is -2, or either is NaN, None or empty text. Classes that are
    exactly -1 and 1 count as two classes.
    """
    if hasattr(truth, "dims") and set(truth.dims) == set(getattr(labels, "dims", ())):
        truth = truth.transpose(*labels.dims)
    with open_executor(has_graph=any(map(is_dask_collection, (truth, labels)))) as executor:
        table = _count_inputs(truth, labels, executor)
    if unlabelled != NOISE or table.classes.tolist() != [-1, 1]:
        table = table.drop_class(unlabelled)
    if table.n_rows == 0:
        raise InputError(
            "No row has both a class and a label, so there is nothing to score. "
            f"The class unlabelled={unlabelled!r}, the label -2 and missing values are left out."
        )
    return table


def _count_inputs(truth: Any, labels: Any, executor: Executor) -> Contingency:
    arrays = [_to_array(truth, "truth", executor), _to_array(labels, "labels", executor)]
    if arrays[0].shape != arrays[1].shape:
        raise InputError(
            f"truth has shape {arrays[0].shape} and labels has shape {arrays[1].shape}. "
            "Give one class and one label per row."
        )
    if not math.prod(arrays[0].shape):
        return count_contingency([], [])
    are_series = hasattr(truth, "map_partitions") and hasattr(labels, "map_partitions")
    if are_series and arrays[0].chunks == arrays[1].chunks:
        # One expression, so that a shuffle behind both series is computed once.
        settings = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
        pairs = truth.map_partitions(_join_series, labels, **settings).to_delayed()
        partitions = [Partition([(0, "f0"), (0, "f1")], 0, [pair.key]) for pair in pairs]
        job = MapReduce("count", _count_region, add, None, partitions, dict(pairs[0].dask))
        return executor.run(job, is_local=False)
    is_local = all(isinstance(array, np.ndarray) for array in arrays)
    table = executor.run(_build_job(arrays, executor.row_order), is_local)
    executor.row_order.require_stable(
        "Classes and labels cannot be paired by position.",
        ", or give both as Dask series of one data frame",
    )
    return table


def _to_array(values: Any, name: str, executor: Executor) -> Any:
    """Return a sliceable array of known shape. Only unknown chunk lengths are computed."""
    type_name = type(values).__name__
    if hasattr(values, "dims") and hasattr(values, "variable"):  # xarray
        values = values.variable if values.chunks is None else values.data
    elif hasattr(values, "to_dask_array"):
        values = _to_numpy_dtype(values).to_dask_array()
    elif hasattr(values, "keys") and not hasattr(values, "shape"):  # a group or a data set
        values = np.asarray(None)
    elif hasattr(values, "to_numpy") or not hasattr(values, "shape"):
        array = np.asarray(values)
        # NaN and numbers would become text in a list that also holds text.
        values = np.asarray(values, dtype=object) if array.dtype.kind in "US" else array
    if not values.shape:
        raise InputError(
            f"{name} must be an array, a series or a list, not a {type_name}. "
            "For a stored result, give zarr.open_group(path, mode='r')['labels']."
        )
    if is_dask_collection(values):
        values, probes = resolve_chunk_sizes(values)
        executor.row_order.record(probes)
    return values


def _to_numpy_dtype(series: Any) -> Any:
    return series if isinstance(getattr(series, "dtype", None), np.dtype) else series.astype(object)


def _build_job(arrays: Sequence[Any], row_order: RowOrder) -> MapReduce:
    """Make one partition per chunk of the coarser Dask array, or else per run of storage chunks."""
    if lazy := list(filter(is_dask_collection, arrays)):
        from dask.array.core import slices_from_chunks

        chunks = min(lazy, key=lambda array: array.npartitions).chunks
        regions = slices_from_chunks(chunks)
        arrays = [x.rechunk(chunks) if is_dask_collection(x) else x for x in arrays]
    else:
        regions = _split_stored(arrays)
    chunk_keys = [list(flatten(x.__dask_keys__())) for x in arrays if is_dask_collection(x)]
    # Chunks that were probed before rechunking are further inputs, so that they are probed again.
    probed = [[key for key in flatten(x.__dask_keys__()) if key in row_order] for x in lazy]
    partitions, count = [], len(regions)
    for i, region in enumerate(regions):
        keys = [side[i] for side in chunk_keys]
        for side in probed:
            keys += side[i * len(side) // count : (i + 1) * len(side) // count]
        sides = _defer_read(arrays[0], region, 0), _defer_read(arrays[1], region, len(lazy) - 1)
        partitions.append(Partition(sides, 0, keys))
    graphs: list[Any] = [x.__dask_graph__() if is_dask_collection(x) else {} for x in arrays]
    return MapReduce("count", _count_region, add, None, partitions, merge_graphs(*graphs))


def _split_stored(arrays: Sequence[Any]) -> list[Region]:
    shape = arrays[0].shape
    chunks = (getattr(x, "chunks", ()) or getattr(x, "encoding", {}).get("chunks") for x in arrays)
    regular = [chunk for chunk in chunks if chunk and len(chunk) == len(shape)]
    block = list(max(regular, key=math.prod, default=[1] * len(shape)))
    for axis in reversed(range(len(block))):
        block[axis] = min(block[axis] * max(1, _BLOCK_ROWS // math.prod(block)), shape[axis])
    return list(itertools.product(*map(split_range, shape, block, strict=True)))


def _defer_read(array: Any, region: Region, input_index: int) -> tuple[Any, Any]:
    """Return an array, or its index in the task's inputs, and the selection that the task reads."""
    if is_dask_collection(array):
        return input_index, ...
    is_slicing_free = isinstance(array, np.ndarray) or hasattr(array, "dims")
    return (array[region], ...) if is_slicing_free else (array, region)


def _count_region(context: None, sides: Any, inputs: Sequence[Any], callback: Any) -> Contingency:
    arrays = ((inputs[x] if isinstance(x, int) else x)[selection] for x, selection in sides)
    truth, labels = (np.asanyarray(array).ravel() for array in arrays)
    batches = split_range(len(truth), _BATCH_ROWS) or [slice(0)]
    return reduce(add, (count_contingency(truth[x], labels[x], unlabelled=None) for x in batches))


def _join_series(truth: Any, labels: Any) -> Any:
    return np.rec.fromarrays([np.asarray(_to_numpy_dtype(side)) for side in (truth, labels)])
