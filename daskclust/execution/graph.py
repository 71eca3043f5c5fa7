"""A map-reduce as a Dask graph: one task per partition, then a tree reduction in fixed order."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple
from uuid import uuid4

from dask.task_spec import DataNode, List, TaskRef

from daskclust.execution.dask_internals import create_task
from daskclust.numeric.threads import split_range

_FAN_IN = 4

ProgressCallback = Callable[[int], None]  # takes a row count, and raises if the job has stopped


class Partition(NamedTuple):
    """The input of one task."""

    part: Any  # small, since it is written into the graph
    row_count: int
    input_keys: Sequence[Any] = ()  # of `MapReduce.upstream`; `work` gets their values


class MapReduce(NamedTuple):
    """Call `work(context, part, inputs, report_progress)` per partition, and `combine` results."""

    name: str  # letters and hyphens only, or Dask's dashboard truncates it
    work: Callable[[Any, Any, Sequence[Any], ProgressCallback], Any]
    combine: Callable[[Any, Any], Any]
    context: Any  # sent once per worker
    partitions: Sequence[Partition]
    upstream: Mapping[Hashable, Any]  # the input's own Dask graph


class Graph(NamedTuple):
    tasks: Mapping[Any, Any]
    partition_keys: list[Any]
    result_key: Any


def build_graph(
    job: MapReduce,
    report_progress: ProgressCallback,
    embed: Callable[[Any], Any] = lambda function: DataNode(None, function),
) -> Graph:
    """Build the graph of `job`. `embed` converts each function that a task calls to a node."""
    token = uuid4().hex  # for a key that it still holds, a scheduler returns the old result
    context_key = f"daskclust-setup-{token}"
    tasks: dict[Any, Any] = {context_key: DataNode(context_key, job.context)}
    work, callback = embed(job.work), embed(report_progress)
    partition_keys = [(f"daskclust-{job.name}-{token}", i) for i in range(len(job.partitions))]
    key: Any
    for key, (part, _, input_keys) in zip(partition_keys, job.partitions, strict=True):
        arguments = TaskRef(context_key), part, List(*map(TaskRef, input_keys)), callback
        tasks[key] = create_task(key, work, *arguments, is_root=not input_keys)
    combine = embed(partial(reduce, job.combine))
    level: list[Any] = partition_keys
    depth = 0
    while len(level) > 1:
        groups = [level[group] for group in split_range(len(level), _FAN_IN)]
        level = [(f"daskclust-{job.name}-merge-{token}", depth, i) for i in range(len(groups))]
        for key, group in zip(level, groups, strict=True):
            tasks[key] = create_task(key, combine, List(*map(TaskRef, group)))
        depth += 1
    return Graph(merge_graphs(job.upstream, tasks), partition_keys, level[0])


def merge_graphs(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Return the union of two graphs, with the annotations of their layers."""
    if not (first and second):
        return first or second
    from dask.highlevelgraph import HighLevelGraph

    return HighLevelGraph.merge(first, second)
