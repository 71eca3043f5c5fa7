"""Read 2: label every row, add up exact totals, and write each block to the sink."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskclust.core.blocks import Block, Sink
from daskclust.core.model import Model, Totals
from daskclust.execution.graph import ProgressCallback
from daskclust.pipeline.assignment_cache.cache import AssignmentCache
from daskclust.pipeline.evaluation import Evaluator
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.reading import Batch, BlockReader


@dataclass(frozen=True)
class _LabellingPass:
    evaluator: Evaluator
    sink: Sink | None
    cache: AssignmentCache | None


def label_blocks(
    plan: ExecutionPlan,
    model: Model,
    sink: Sink | None = None,
    outputs: Sequence[str] = (),
    cache: AssignmentCache | None = None,
) -> Totals:
    """Write the `outputs` of the blocks that `sink` lacks. Return the totals of all blocks."""
    evaluator = Evaluator(model, outputs)
    labelling = _LabellingPass(evaluator, sink, cache and cache.attach(plan, evaluator))
    totals = plan.run_pass("label", _label_partition, operator.add, labelling)
    plan.executor.listener.labelled(totals)
    return totals


def _label_partition(
    reader: BlockReader,
    labelling: _LabellingPass,
    indices: range,
    inputs: Sequence[Any],
    report_progress: ProgressCallback,
) -> Totals:
    totals = Totals(np.zeros(labelling.evaluator.model.fit.n_clusters, np.int64))
    unread = []
    for block in map(reader.block_grid.get_block, indices):
        if block_totals := _try_label_without_reading(labelling, block):
            totals += block_totals
            report_progress(block.n_rows)
        else:
            unread.append(block.index)
    # `inputs` from a graph cover the whole partition, so it is read whole.
    for run in [indices] if inputs and unread else _split_into_runs(unread):
        batches = reader.read_batches(run, inputs, report_progress)
        for block, block_totals in _label_batches(labelling, batches):
            if block.index in unread:
                totals += block_totals
    return totals


def _try_label_without_reading(labelling: _LabellingPass, block: Block) -> Totals | None:
    """Return the totals of a block that is committed already or that the cache can label."""
    sink, cache = labelling.sink, labelling.cache
    if sink is None:
        return None
    if totals := sink.get_committed_totals(block):
        return totals
    if cached := cache and cache.lookup(block, labelling.evaluator):
        labels, totals = cached
        sink.write(block, {"labels": labels.reshape(block.shape)}, totals)
    return totals


def _label_batches(
    labelling: _LabellingPass, batches: Iterator[Batch]
) -> Iterator[tuple[Block, Totals]]:
    evaluator = labelling.evaluator
    for batch in batches:
        block = batch.block
        if batch.offset == 0:
            values, parts = evaluator.allocate(block.n_rows), []
        parts.append(evaluator.fill(batch.rows, values, batch.block_slice, batch.weight))
        if batch.ends_block:
            totals = sum(parts[1:], parts[0])
            if labelling.sink:
                shaped = {n: v.reshape(*block.shape, *v.shape[1:]) for n, v in values.items()}
                labelling.sink.write(block, shaped, totals)
            yield block, totals


def _split_into_runs(indices: list[int]) -> Iterator[range]:
    """Yield ascending `indices` as ranges of consecutive ones."""
    for _, pairs in itertools.groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in pairs]
        yield range(run[0], run[-1] + 1)
