"""Compute a Dask data frame once, so that a table output pairs each id with its own label."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from daskclust.core.row_order import RowOrder
from daskclust.core.source import Source
from daskclust.execution.executor import Executor
from daskclust.execution.graph import MapReduce, Partition, ProgressCallback
from daskclust.io.readers.filtered import FilteredSource
from daskclust.io.readers.tables.source import HasLazyColumns
from daskclust.io.writers.staging import Scratch
from daskclust.pipeline.pilot import check_mask_order


def copy_if_lazy(source: Source, scratch: Scratch, executor: Executor) -> Source:
    """Return a copy in `scratch` of a Dask frame with non-feature columns, or else `source`."""
    if isinstance(source, FilteredSource):
        check_mask_order(source, executor)  # reads of the copy would hide a varying order
        return source.replace_source(copy_if_lazy(source.source, scratch, executor))
    if not isinstance(source, HasLazyColumns):
        return source
    if (plan := executor.call_with_scheduler(lambda: source.plan_copy(scratch))) is None:
        return source
    executor.require_shared(source.get_local_paths(), is_local=False)
    copier, delayed = plan
    # The partitions' own lengths are known only after the copy, so progress counts their mean.
    mean_rows = source.n_rows // len(delayed)
    partitions = [Partition(mean_rows, mean_rows, [partition.key]) for partition in delayed]
    graph = dict(delayed[0].dask)
    job = MapReduce("copy", _copy_partition, operator.add, copier, partitions, graph)
    # Later passes see only the row order of the copy, so that of the frame is not recorded.
    stored = replace(executor, row_order=RowOrder()).run(job, is_local=False)
    return copier.open_copy(source, stored)


def _copy_partition(
    copier: Any, row_count: int, inputs: Sequence[Any], report_progress: ProgressCallback
) -> Any:
    stored = copier.write(*inputs)
    report_progress(row_count)
    return stored
