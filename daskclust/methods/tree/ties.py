"""Break the ties of rounded values and duplicate rows, which would form spurious density modes."""

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.model import Array

_MAX_ROWS_WITHOUT_JITTER = 10  # distinct rows
_MIN_LEVELS = 5  # a column with fewer distinct values is categorical, not rounded
_MIN_ROWS_AFTER_THINNING = 50


def break_ties(rows: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Jitter rounded columns of float64 `rows` in place, and thin by the median duplicate count.

    Return the indices, values and weights of the remaining rows.
    """
    if len(find_distinct_rows(rows).first) > _MAX_ROWS_WITHOUT_JITTER:
        steps = np.array([_estimate_rounding_step(values) for values in rows.T])
        if steps.any():
            rows += steps * np.random.default_rng(0).uniform(-0.5, 0.5, rows.shape)
    first, inverse = find_distinct_rows(rows)
    counts = np.bincount(inverse)
    stride = int(np.median(counts))
    if stride == 1 or len(first) < _MIN_ROWS_AFTER_THINNING:
        return np.arange(len(rows)), rows, weight
    order = np.argsort(inverse, kind="stable")
    occurrence = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.sort(order[occurrence % stride == 0])
    new_weight = np.bincount(inverse, weight) / np.bincount(inverse[kept])
    return kept, rows[kept], new_weight[inverse[kept]]


def _estimate_rounding_step(values: Array) -> float:
    levels = np.unique(values)
    if not _MIN_LEVELS <= len(levels) <= len(values) / 8:
        return 0.0
    gaps = np.diff(levels)
    step = float(np.median(gaps))
    return step if step < 1.5 * gaps.min() else 0.0
