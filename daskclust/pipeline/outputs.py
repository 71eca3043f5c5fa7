"""Per-row outputs in the input's own container: computed for data in memory, and otherwise lazy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from daskclust.core.blocks import Block
from daskclust.core.model import Array, Model, Totals
from daskclust.core.source import HasContainer, Source
from daskclust.io.readers.filtered import FilteredSource, RowFilter, list_readers
from daskclust.pipeline.evaluation import Evaluator
from daskclust.pipeline.labelling import label_blocks
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.reading import get_graph, get_keys, plan_block_grid


@dataclass(frozen=True)
class _ArraySink:
    name: str
    array: Array

    def get_committed_totals(self, block: Block) -> Totals | None:
        return None

    def write(self, block: Block, values: Mapping[str, Array], totals: Totals) -> None:
        self.array[block.region] = values[self.name]


def compute_output(plan: ExecutionPlan, model: Model, name: str) -> tuple[Any, Totals]:
    """Return the output `name` of an input in memory, and its totals."""
    source, template = plan.source, Evaluator(model, [name]).allocate(1)[name]
    array = np.empty(source.shape + template.shape[1:], template.dtype)
    plan = plan.replace_block_grid(plan_block_grid(source, template.nbytes))
    totals = label_blocks(plan, model, _ArraySink(name, array), [name])
    return _wrap_values(source, array, name), totals


def build_lazy_output(source: Source, model: Model, name: str, mask: Any = None) -> Any:
    """Return the output `name` as a Dask collection. `mask` is the value of that option."""
    evaluator = Evaluator(model, [name])
    template = evaluator.allocate(0)[name]
    reader: Any = list_readers(source)[0]
    if not hasattr(reader, "map_chunks"):
        values = _build_dask_array(source, evaluator, template)
    elif not isinstance(source, FilteredSource):
        values = reader.map_chunks(evaluator, template)
    else:
        function = partial(_evaluate_filtered, source.row_filter, evaluator)
        if not source.mask:
            values = reader.map_chunks(function, template)
        elif hasattr(reader, "align_mask"):  # a data frame
            aligned = mask if reader.is_aligned(mask) else reader.align_mask(source.mask)
            values = reader.map_chunks(function, template, aligned)
        else:  # a function of a chunk lacks the chunk's position in the mask
            chunks = reader.map_chunks(function, template).chunks
            values = _build_dask_array(source, evaluator, template).rechunk(chunks)
    return _wrap_values(source, values, name)


def _evaluate_filtered(row_filter: RowFilter, evaluator: Evaluator, rows: Array) -> Array:
    return evaluator(row_filter.apply(rows))


def _wrap_values(source: Source, values: Any, name: str) -> Any:
    return source.wrap_values(values, name) if isinstance(source, HasContainer) else values


def _build_dask_array(source: Source, evaluator: Evaluator, template: Array) -> Any:
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import DataNode, List, Task, TaskRef

    block_grid = plan_block_grid(source, template.itemsize * int(np.prod(template.shape[1:])))
    token = uuid4().hex
    name, setup_key = f"daskclust-predict-{token}", f"daskclust-setup-{token}"
    graph: dict[Any, Any] = {setup_key: DataNode(setup_key, (source, evaluator))}
    for index, coordinates in enumerate(np.ndindex(block_grid.counts)):
        key = (name, *coordinates, *[0] * (template.ndim - 1))
        block = block_grid.get_block(index)
        input_keys: list[Any] = get_keys(source, block.region)
        inputs = List(*map(TaskRef, input_keys))
        graph[key] = Task(key, _evaluate_block, TaskRef(setup_key), block, inputs)
    shape = source.shape + template.shape[1:]
    chunks = da.core.normalize_chunks(block_grid.block_shape + template.shape[1:], shape)
    input_graph: Any = get_graph(source)
    upstream = HighLevelGraph.merge(input_graph) if input_graph else HighLevelGraph({}, {})
    dependencies = {**upstream.dependencies, name: set(upstream.layers)}
    merged = HighLevelGraph({**upstream.layers, name: graph}, dependencies)
    return da.Array(merged, name, chunks, meta=template.reshape((0,) * len(shape)))


def _evaluate_block(setup: tuple[Source, Evaluator], block: Block, inputs: Sequence[Any]) -> Array:
    source, evaluator = setup
    values = np.concatenate([evaluator(rows) for rows in source.read(block.region, *inputs)])
    return values.reshape(*block.shape, *values.shape[1:])
