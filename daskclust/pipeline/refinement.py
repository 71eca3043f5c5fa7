"""Exact iterations of a method over all rows, one read each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskclust.core.chain import TransformChain
from daskclust.core.method import Refiner
from daskclust.core.model import Array, Fit
from daskclust.core.shared_options import MethodOptions
from daskclust.execution.graph import ProgressCallback
from daskclust.numeric.reductions import find_finite_rows
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.reading import BlockReader

Sums = dict[str, Array]


def refine_fit[O: MethodOptions](
    plan: ExecutionPlan,
    load_refiner: Callable[[], Refiner[O]],
    fit: Fit,
    transform: TransformChain,
    options: O,
) -> Fit:
    refiner = load_refiner()
    for pass_count in range(1, options.refine + 1):
        context = refiner.compute_totals, fit, transform
        sums = plan.run_pass("refine", _sum_partition, _add_sums, context)
        fit, has_converged = refiner.update_fit(fit, sums, options)
        fit = replace(fit, info={**fit.info, "refine_passes": pass_count})
        if has_converged:
            break
    return fit


def _sum_partition(
    reader: BlockReader,
    context: tuple[Callable[[Fit, Array, Array | None], Sums], Fit, TransformChain],
    indices: range,
    inputs: Sequence[Any],
    report_progress: ProgressCallback,
) -> Sums:
    compute_totals, fit, transform = context
    sums: Sums = {}
    for batch in reader.read_batches(indices, inputs, report_progress):
        rows, weight = transform.apply(batch.rows), batch.weight
        is_finite = find_finite_rows(rows)
        if not is_finite.all():
            rows, weight = rows[is_finite], None if weight is None else weight[is_finite]
        if len(rows):
            sums = _add_sums(sums, compute_totals(fit, rows, weight))
    return sums


def _add_sums(a: Sums, b: Sums) -> Sums:
    return {name: np.add(a[name], b[name]) for name in a} if a and b else a or b
