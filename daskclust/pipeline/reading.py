"""Partition a Source into blocks, assign them to tasks and read them as float batches."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.blocks import Block, BlockGrid, count_rows
from daskclust.core.model import Array
from daskclust.core.source import BATCH_BYTES, HasGraph, Region, Source
from daskclust.execution.graph import Partition, ProgressCallback, merge_graphs
from daskclust.io.readers.filtered import FilteredSource, get_float_type, list_readers
from daskclust.io.readers.grid_values import GridValues
from daskclust.numeric.jit import to_kernel_layout
from daskclust.pipeline.row_cache import RowCache

MAX_OUTPUT_BYTES = 32 * 2**20  # of a block's labels and other per-row values
_BLOCK_BYTES = 16 * 2**20  # smaller chunks are joined up to this size, to amortize a task's cost
_MIN_BLOCK_COUNT = 16  # of a small input, for parallelism and for resuming
_MIN_BLOCK_ROWS = 2**13  # for an input that has no chunks of its own
_MAX_BLOCKS_PER_TASK = 64  # bounds the work that is lost with a worker
_MAX_BATCH_ROWS = 2**16


class Batch(NamedTuple):
    """Consecutive rows of one block: float32 or float64, C order, valid until the next batch."""

    block: Block
    offset: int
    rows: Array
    weight: Array | None = None  # the user's sample_weight

    @property
    def block_slice(self) -> slice:
        return slice(self.offset, self.offset + len(self.rows))

    @property
    def ends_block(self) -> bool:
        return self.block_slice.stop == self.block.n_rows

    def get_row_indices(self, shape: tuple[int, ...]) -> Array:
        """Return the rows' flat indices in an input whose grid has this `shape`."""
        corner = [part.start for part in self.block.region]
        start, stop = self.offset, self.offset + len(self.rows)
        if len(shape) == 1:
            return np.arange(corner[0] + start, corner[0] + stop)
        within = np.unravel_index(np.arange(start, stop), self.block.shape)
        return np.ravel_multi_index(tuple(map(np.add, within, corner, strict=True)), shape)


@dataclass(frozen=True)
class BlockReader:
    """What every task of a pass needs in order to read its blocks and their weights."""

    source: Source
    block_grid: BlockGrid
    weights: GridValues | None = None
    row_cache: RowCache | None = None

    def get_graph(self) -> Mapping[Hashable, Any]:
        weight_graph = self.weights.get_graph() if self.weights else {}
        return merge_graphs(get_graph(self.source), weight_graph)

    def partition_blocks(self, min_task_count: int) -> list[Partition]:
        """Give each task a range of block indices that starts at a chunk boundary."""
        grid, block_count = self.block_grid, len(self.block_grid)
        unit = -(-self.source.chunks[0] // grid.block_shape[0]) if len(grid.shape) == 1 else 1
        task_count = unit_count = -(-block_count // unit)
        # A task that depends on a graph holds all its blocks at once, so it gets one unit.
        if not self._get_keys(grid.get_block(0).region):
            rounds = -(-block_count // (min_task_count * _MAX_BLOCKS_PER_TASK))
            task_count = min(unit_count, min_task_count * rounds)
        starts = [unit * (unit_count * task // task_count) for task in range(task_count)]
        partitions = []
        for indices in map(range, starts, [*starts[1:], block_count], strict=True):
            regions = self._get_regions(indices)
            row_count = sum(map(count_rows, regions))
            partitions.append(Partition(indices, row_count, self._get_keys(regions[0])))
        return partitions

    def read_batches(
        self, indices: range, inputs: Sequence[Any], report_progress: ProgressCallback
    ) -> Iterator[Batch]:
        """Yield the rows of a partition in order. `inputs` are the values of its keys."""
        blocks = map(self.block_grid.get_block, indices)
        block, offset = next(blocks), 0
        batch_size = get_batch_size(self.source.max_encoded_width)
        for region in self._get_regions(indices):
            row_inputs, weights = inputs, None
            if self.weights:
                row_inputs, weight_inputs = self.weights.split_inputs(region, inputs)
                weights = self.weights.read(region, weight_inputs)
            arrays = _join_small_arrays(self.source.read(region, *row_inputs), batch_size)
            for rows in self.row_cache.read(region, arrays) if self.row_cache else arrays:
                while len(rows):
                    if offset == block.n_rows:
                        block, offset = next(blocks), 0
                    count = min(len(rows), block.n_rows - offset, batch_size)
                    weight = weights.take(count) if weights else None
                    yield Batch(block, offset, to_floats(rows[:count]), weight)
                    report_progress(count)
                    rows, offset = rows[count:], offset + count

    def _get_keys(self, region: Region) -> list[Hashable]:
        weight_keys = self.weights.get_keys(region) if self.weights else []
        return get_keys(self.source, region) + weight_keys

    def _get_regions(self, indices: range) -> list[Region]:
        """Return the regions to request. Adjacent blocks of a table are one request."""
        grid = self.block_grid
        if len(grid.shape) > 1:
            return [grid.get_block(index).region for index in indices]
        step = grid.block_shape[0]
        return [(slice(indices.start * step, min(indices.stop * step, grid.shape[0])),)]


def get_graph(source: Source) -> Mapping[Hashable, Any]:
    graphs = (x.get_graph() if isinstance(x, HasGraph) else {} for x in list_readers(source))
    return reduce(merge_graphs, graphs)


def get_keys(source: Source, region: Region) -> list[Hashable]:
    if isinstance(source, FilteredSource):
        mask_keys = source.mask.get_keys(region) if source.mask else []
        return get_keys(source.source, region) + mask_keys
    return source.get_keys(region) if isinstance(source, HasGraph) else []


def plan_block_grid(source: Source, extra_bytes_per_row: int = 0) -> BlockGrid:
    """Return blocks of whole chunks. A chunk is split only if its output would be too large."""
    max_rows = max(1, MAX_OUTPUT_BYTES // (4 + extra_bytes_per_row))
    min_rows = _MIN_BLOCK_ROWS if math.prod(source.chunks) == 1 else 1
    target_rows = min(
        _BLOCK_BYTES // (source.n_features * source.dtype.itemsize),
        max(source.n_rows // _MIN_BLOCK_COUNT, min_rows),
        max_rows,
    )
    block = list(map(min, source.chunks, source.shape, strict=True))
    for axis in reversed(range(len(block))):
        block[axis] = min(block[axis] * max(1, target_rows // math.prod(block)), source.shape[axis])
    for axis, size in enumerate(block):
        min_parts = min(-(-math.prod(block) // max_rows), size)
        parts = next((n for n in range(min_parts, 2 * min_parts) if size % n == 0), min_parts)
        block[axis] = -(-size // parts)
    return BlockGrid(source.shape, tuple(block))


def get_batch_size(width: int) -> int:
    return max(1, min(_MAX_BATCH_ROWS, BATCH_BYTES // (4 * width)))


def to_floats(rows: Array) -> Array:
    return to_kernel_layout(rows, get_float_type(rows.dtype))


def _join_small_arrays(arrays: Iterator[Array], batch_size: int) -> Iterator[Array]:
    """Concatenate small arrays, such as tiny chunks, since each batch has a fixed cost."""
    pending: list[Array] = []
    row_count = 0
    for rows in arrays:
        is_small = 8 * len(rows) < batch_size
        if pending and (not is_small or row_count + len(rows) > batch_size):
            yield np.concatenate(pending)
            pending, row_count = [], 0
        if is_small:
            pending.append(rows.copy())
            row_count += len(rows)
        else:
            yield rows
    if pending:
        yield np.concatenate(pending)
