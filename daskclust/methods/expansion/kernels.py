"""Propagate labels from seed rows to their neighbours. Time O(n² d), memory O(n d).

`columns` is the rows' transpose (d, n) in float64, so that distances vectorise in any d.
"""

import numpy as np

from daskclust.algorithms.union_find import find_root, flatten_forest
from daskclust.core.model import Array
from daskclust.numeric.jit import compile_inline, compile_strict_kernel

UNLABELLED = -1


@compile_inline
def _compute_distances(columns: Array, row: int, row_count: int, squared: Array) -> None:
    """Fill `squared` with the distances from `row` to the first `row_count` rows."""
    for other in range(row_count):
        squared[other] = 0
    for column in range(len(columns)):
        values, value = columns[column], columns[column, row]
        for other in range(row_count):
            squared[other] += (values[other] - value) ** 2


@compile_strict_kernel
def expand_cluster(columns: Array, seed: int, radius: float, min_pts: int, labels: Array) -> None:
    """Propagate the label of `seed` through every row that has `min_pts` rows within `radius`."""
    row_count = len(labels)
    squared, queue = np.empty(row_count), np.empty(row_count, np.intp)
    queue[0], head, size = seed, 0, 1
    while head < size:
        _compute_distances(columns, queue[head], row_count, squared)
        head, neighbor_count = head + 1, 0
        for other in range(row_count):
            neighbor_count += squared[other] <= radius * radius
        for other in range(row_count if neighbor_count >= min_pts else 0):
            if squared[other] <= radius * radius and labels[other] == UNLABELLED:
                labels[other], queue[size] = labels[seed], other
                size += 1


@compile_strict_kernel
def expand_all_clusters(
    columns: Array, seeds: Array, core: Array, scale: Array, labels: Array
) -> None:
    """Run Prim's algorithm from labelled, ascending `seeds`. It permutes `columns` and `scale`.

    The step from i to x costs max(squared distance, core[i]) * max(scale[i], scale[x]).
    """
    remaining = len(labels)
    # Unlabelled rows are kept at the front of these arrays and of `columns` and `scale`.
    rows, source = np.empty(remaining, np.intp), np.zeros(remaining, np.intp)
    cost, squared = np.empty(remaining), np.empty(remaining)
    ranks = cost.view(np.int64)  # ordered as the costs are, and their minimum vectorises
    for i in range(remaining):
        rows[i], cost[i] = i, np.inf
    for step in range(len(labels)):
        if step < len(seeds):
            selected = seeds[len(seeds) - 1 - step]  # from the end, so that none has moved yet
        else:
            min_rank, selected, lowest_row = ranks[0], 0, len(labels)
            for i in range(remaining):
                min_rank = min(min_rank, ranks[i])
            for i in range(remaining):
                if ranks[i] == min_rank and rows[i] < lowest_row:
                    selected, lowest_row = i, rows[i]
            labels[lowest_row] = labels[source[selected]]
        remaining -= 1
        row, row_scale = rows[selected], scale[selected]
        rows[selected], source[selected] = rows[remaining], source[remaining]
        cost[selected], scale[selected] = cost[remaining], scale[remaining]
        for values in columns:
            values[selected], values[remaining] = values[remaining], values[selected]
        _compute_distances(columns, remaining, remaining, squared)
        min_squared = core[row]
        for i in range(remaining):
            step_cost = max(squared[i], min_squared) * max(row_scale, scale[i])
            source[i] = row if step_cost < cost[i] else source[i]
            cost[i] = min(step_cost, cost[i])


@compile_strict_kernel
def merge_until_majority(
    edges: Array, labels: Array, weight: Array, half_weight: Array, parent: Array
) -> None:
    """Merge rows along `edges` (m, 2) until a component exceeds the `half_weight` of its label.

    `parent` starts as the identity and ends as each row's root. A root's `weight` ends as its sum.
    """
    is_done = np.zeros(len(half_weight), np.bool_)
    for edge in range(len(edges)):
        a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        if not is_done[labels[a]]:
            if a != b:
                a, b = (b, a) if weight[a] < weight[b] else (a, b)
                parent[b] = a
                weight[a] += weight[b]
            is_done[labels[a]] = weight[a] > half_weight[labels[a]]
    flatten_forest(parent)
