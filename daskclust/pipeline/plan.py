"""Plan a job's threads, blocks and memory, and reject one that cannot fit, before any read."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from daskclust.core.blocks import BlockGrid
from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_CHUNK_BYTES, MAX_COLUMNS, MAX_MODEL_BYTES
from daskclust.core.method import Method, Resources
from daskclust.core.shared_options import MethodOptions
from daskclust.core.sizes import format_bytes
from daskclust.core.source import BATCH_BYTES, Source
from daskclust.execution.executor import Executor
from daskclust.execution.graph import MapReduce, ProgressCallback
from daskclust.execution.memory import get_available_bytes, require_memory
from daskclust.io.readers.filtered import get_float_type
from daskclust.io.readers.grid_values import GridValues
from daskclust.pipeline.reading import (
    MAX_OUTPUT_BYTES,
    BlockReader,
    plan_block_grid,
)
from daskclust.pipeline.row_cache import RowCache

_CANDIDATE_COPIES = 4  # of the sample, held by one reader while it merges its candidates


@dataclass(frozen=True)
class ExecutionPlan:
    """How every pass of one job reads its input."""

    executor: Executor
    reader: BlockReader
    threads: int  # of this process; fewer than the executor's if memory is short

    @property
    def source(self) -> Source:
        return self.reader.source

    @property
    def resources(self) -> Resources:
        return Resources(self.threads, get_available_bytes(self.executor.budget))

    def replace_block_grid(self, block_grid: BlockGrid) -> Self:
        return replace(self, reader=replace(self.reader, block_grid=block_grid))

    def run(self, job: MapReduce) -> Any:
        return self.executor.run(job, self.source.is_local, self.threads)

    def run_pass[Context, Result](
        self,
        name: str,
        work: Callable[[BlockReader, Context, range, Sequence[Any], ProgressCallback], Result],
        combine: Callable[[Result, Result], Result],
        context: Context,
    ) -> Result:
        """Call `work` on each partition of the blocks, and reduce the results with `combine`."""
        reader = self.reader
        task_count = self.executor.count_tasks(self.source.is_local, self.threads)
        partitions, graph = reader.partition_blocks(task_count), reader.get_graph()
        job = MapReduce(name, partial(_call, work), combine, (reader, context), partitions, graph)
        result: Result = self.run(job)
        if reader.weights:
            self.executor.row_order.require_stable("sample_weight cannot be matched to its rows.")
        if self.source.is_masked:
            self.executor.row_order.require_stable("mask cannot be matched to its rows.")
        return result


def plan_reading(
    source: Source,
    executor: Executor,
    weights: GridValues | None = None,
    sample_size: int = 0,
    fit_bytes: int | None = None,
) -> ExecutionPlan:
    """Plan passes on as many threads as memory allows.

    If a fit of `fit_bytes` follows, the remainder of a stated budget becomes a row cache.
    """
    _check_input_limits(source)
    executor.require_shared(source.get_local_paths(), source.is_local)
    threads, row_cache = executor.threads, None
    if not executor.is_on_cluster(source.is_local):
        output_bytes = min(MAX_OUTPUT_BYTES, 12 * source.n_rows)
        thread_bytes = source.reader_bytes + 4 * BATCH_BYTES
        thread_bytes += max(_estimate_sample_bytes(source, sample_size), output_bytes)
        hint = "Store the input in smaller chunks or lower sample_size"
        free_bytes = require_memory(executor.budget, thread_bytes, "Reading the input", hint)
        threads = min(threads, 1 + free_bytes // thread_bytes)
        if fit_bytes is not None and executor.budget and not source.in_memory:
            cache_bytes = free_bytes - (threads - 1) * thread_bytes - fit_bytes
            row_cache = RowCache(cache_bytes) if cache_bytes > 0 else None
    reader = BlockReader(source, plan_block_grid(source), weights, row_cache)
    return ExecutionPlan(executor, reader, threads)


def plan_fit[O: MethodOptions](
    source: Source,
    executor: Executor,
    method: Method[O],
    options: O,
    weights: GridValues | None = None,
) -> ExecutionPlan:
    """Plan the passes of a fit. Raise MemoryBudgetError if its sample is too large."""

    def estimate_bytes(row_count: int) -> int:
        fit_bytes = method.estimate_fit_bytes(options, row_count, source.max_encoded_width)
        return _estimate_sample_bytes(source, row_count) + fit_bytes

    sample_size = method.get_sampling_options(options, source.n_features).sample_size
    _check_input_limits(source)
    _check_model_limit(source, options.n_clusters)
    row_count = min(sample_size, source.n_rows)
    required_bytes = estimate_bytes(row_count)
    available_bytes = get_available_bytes(executor.budget, required_bytes)
    max_rows = bisect.bisect_right(range(1, row_count + 1), available_bytes, key=estimate_bytes)
    hint = f"Set sample_size to {max_rows:,} or fewer" if max_rows else "Free some memory"
    step = f"Fitting {method.name} on {row_count:,} rows"
    require_memory(executor.budget, required_bytes, step, hint)
    return plan_reading(source, executor, weights, row_count, required_bytes)


def _call(work: Callable[..., Any], common: tuple[BlockReader, Any], *arguments: Any) -> Any:
    return work(*common, *arguments)


def _estimate_sample_bytes(source: Source, sample_size: int) -> int:
    row_bytes = source.n_features * get_float_type(source.dtype)().itemsize + 32
    return _CANDIDATE_COPIES * min(sample_size, source.n_rows) * row_bytes


def _check_input_limits(source: Source) -> None:
    if source.n_features > MAX_COLUMNS:
        raise InputError(
            f"The input has {source.n_features:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that its last axis holds the features."
        )
    chunk_bytes = math.prod(source.chunks) * source.n_features * source.dtype.itemsize
    if chunk_bytes > MAX_CHUNK_BYTES:
        raise InputError(
            f"A chunk of whole rows holds {format_bytes(chunk_bytes)}, and the limit is "
            f"{format_bytes(MAX_CHUNK_BYTES)}. Store the input with fewer rows per chunk."
        )


def _check_model_limit(source: Source, n_clusters: int | str | None) -> None:
    byte_count = 8 * n_clusters * source.n_features if isinstance(n_clusters, int) else 0
    if byte_count > MAX_MODEL_BYTES:
        raise InputError(
            f"{n_clusters:,} centres take {format_bytes(byte_count)}, and a model's limit is "
            f"{format_bytes(MAX_MODEL_BYTES)}. Reduce n_clusters."
        )
