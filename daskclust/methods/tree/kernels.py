"""Kernels over the edges of a spanning tree, which are (m, 2) int32 row indices."""

import numpy as np

from daskclust.algorithms.union_find import find_root
from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel


@compile_kernel
def measure_branches(
    rows: Array, weight: Array, radius: Array, edges: Array, costs: Array, min_size: int, out: Array
) -> None:
    """Merge along `edges`, which are sorted by `costs`, and measure the two branches of each.

    A branch's mode is its row of minimum `radius`. `out` (3, m, 2) receives the branch's size and,
    if both have `min_size` rows, the count and weight of those within the edge's cost of the mode.
    """
    parent, size = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    next_row = np.empty(len(rows), np.int32)  # each branch is a circular linked list
    for row in range(len(rows)):
        parent[row], size[row], next_row[row] = row, 1, row
    for edge in range(len(edges)):
        a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        out[0, edge, 0], out[0, edge, 1] = size[a], size[b]
        for side in range(2 if min(size[a], size[b]) >= min_size else 0):
            mode = row = b if side else a
            for _ in range(size[mode]):
                squared = 0.0
                for column in range(rows.shape[1]):
                    squared += (rows[row, column] - rows[mode, column]) ** 2
                if np.sqrt(squared) <= costs[edge]:
                    out[1, edge, side] += 1
                    out[2, edge, side] += weight[row]
                row = next_row[row]
        if radius[b] < radius[a]:
            a, b = b, a
        parent[b], size[a] = a, size[a] + size[b]
        next_row[a], next_row[b] = next_row[b], next_row[a]


@compile_kernel
def rank_balanced_edges(edges: Array, inequality: float, order: Array) -> None:
    """Fill `order` with the merge order of `edges`, which are sorted by length.

    While the Gini index of the component sizes exceeds `inequality`, only an edge incident to a
    smallest component is eligible.
    """
    row_count = len(edges) + 1
    parent, size = np.empty(row_count, np.int32), np.empty(row_count, np.int32)
    next_edge = np.empty(row_count, np.int32)  # links the unused edges; the last entry is the head
    size_counts, distinct = np.zeros(row_count + 1, np.int64), np.empty(row_count + 1, np.int32)
    for row in range(row_count):
        parent[row], size[row], next_edge[row] = row, 1, (row + 1) % row_count
    head, distinct_count, gini_numerator = row_count - 1, 1, 0
    size_counts[1], distinct[0] = row_count, 1  # `distinct` lists the sizes that occur
    min_size, cursor = 1, head
    for step in range(row_count - 1):
        previous = head
        if gini_numerator > inequality * (row_count - step - 1) * row_count:
            previous = cursor
            while True:
                edge = next_edge[previous]
                a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
                if min(size[a], size[b]) == min_size:
                    break
                previous = edge
            cursor = previous
        edge = next_edge[previous]
        next_edge[previous], order[step] = next_edge[edge], edge
        a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        merged = size[a] + size[b]
        if size_counts[merged] == 0:
            distinct[distinct_count], distinct_count = merged, distinct_count + 1
        for changed, sign in ((np.intp(size[a]), -1), (np.intp(size[b]), -1), (merged, 1)):
            size_counts[changed] += sign
            for i in range(distinct_count):
                gini_numerator += sign * size_counts[distinct[i]] * abs(distinct[i] - changed)
        kept_count = 0
        for i in range(distinct_count):
            if size_counts[distinct[i]]:
                distinct[kept_count], kept_count = distinct[i], kept_count + 1
        distinct_count, parent[b], size[a] = kept_count, a, merged
        if edge == cursor or size_counts[min_size] == 0:
            cursor = head
        while size_counts[min_size] == 0:
            min_size += 1
