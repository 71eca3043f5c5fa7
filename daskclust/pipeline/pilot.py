"""The pilot: a few runs of rows at fixed offsets, from which the sampler builds its strata."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskclust.core.blocks import Block, BlockGrid, count_rows
from daskclust.core.model import Array, Sample
from daskclust.core.source import Region, Source, record_categories
from daskclust.execution.executor import Executor
from daskclust.execution.graph import MapReduce, Partition, ProgressCallback
from daskclust.io.readers.filtered import list_readers
from daskclust.pipeline.plan import ExecutionPlan, plan_reading
from daskclust.pipeline.reading import Batch, get_graph, get_keys, to_floats

_RUN_COUNT = 6
_MIN_ROWS, _MAX_ROWS = 256, 2**15
_MAX_VALUES = 2**22
_MAX_INPUT_FRACTION = 1 / 16


def read_pilot(plan: ExecutionPlan) -> Sample:
    """Return rows that depend on the input's size but not on its chunks. Some may hold NaN."""
    source, total = plan.source, plan.source.n_rows
    row_count = min(
        _MAX_ROWS, _MAX_VALUES // source.max_encoded_width, int(total * _MAX_INPUT_FRACTION)
    )
    length = max(1, min(max(row_count, _MIN_ROWS), total) // _RUN_COUNT)
    spacing = (total - length) // (_RUN_COUNT - 1)
    # Many chunks start at a multiple of a power of two, and a chunk is decoded from its start.
    step = 1 << max(spacing.bit_length() - 2, 0)
    starts = {run * spacing // step * step for run in range(_RUN_COUNT - 1)} | {total - length}
    partitions = [
        Partition((region, run), count_rows(region), get_keys(source, region))
        for run in (range(start, start + length) for start in sorted(starts))
        for region in _find_regions(plan.reader.block_grid, run)
    ]
    # A reader may decode far more rows than a run, so the limit on categories applies here too.
    recorder = record_categories(source, {})
    job = MapReduce("pilot", _read_run, operator.add, recorder, partitions, get_graph(source))
    indices, rows = map(np.concatenate, zip(*plan.run(job), strict=True))
    order = np.argsort(indices)
    return Sample(rows[order], indices[order], np.ones(len(rows)), whole=False)


def check_mask_order(source: Source, executor: Executor) -> None:
    """Raise InputError if `source` is a masked Dask frame whose row order varies between reads."""
    if source.is_masked and hasattr(list_readers(source)[0], "plan_copy"):
        read_pilot(plan_reading(source, executor))
        executor.row_order.require_stable("mask cannot be matched to its rows.")


def _find_regions(grid: BlockGrid, run: range) -> list[Region]:
    """Return regions that cover the rows of `run`, each within one block of a raster."""
    if len(grid.shape) == 1:
        return [(slice(run.start, run.stop),)]
    coordinates = np.array(np.unravel_index(np.arange(run.start, run.stop), grid.shape))
    blocks = np.ravel_multi_index(tuple(coordinates // np.c_[list(grid.block_shape)]), grid.counts)
    boxes = (coordinates[:, blocks == block] for block in np.unique(blocks))
    return [tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in box) for box in boxes]


def _read_run(
    source: Source,
    part: tuple[Region, range],
    inputs: Sequence[Any],
    report_progress: ProgressCallback,
) -> list[tuple[Array, Array]]:
    region, run = part
    result, offset = [], 0
    for rows in source.read(region, *inputs):
        indices = Batch(Block(0, region), offset, rows).get_row_indices(source.shape)
        is_in_run = (indices >= run.start) & (indices < run.stop)
        result.append((indices[is_in_run], to_floats(rows[is_in_run])))
        offset += len(rows)
        report_progress(len(rows))
    return result
