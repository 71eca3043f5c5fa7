"""Build a k-d tree with eight children per node, so that one vector tests their bounding boxes."""

from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.simd import LANES

LEAF_SIZE = 4 * LANES


class Nodes(NamedTuple):
    """Node 0 is the root. Unused slots hold infinity, and so are always pruned."""

    children: Array  # (nodes, LANES) int32: a node's index, or -1 - a leaf's index
    bounds: Array  # (nodes, d, 2, LANES) float32: each child's minimum and maximum
    members: Array  # (leaves, LEAF_SIZE) int32: point indices, -1 in unused slots
    leaves: Array  # (leaves, d, LEAF_SIZE) float32: those points in column-major order
    depth: int


def build_nodes(points: Array) -> Nodes:
    """Build the tree of finite float32 `points` (n, d), n >= 1."""
    point_count, columns = points.shape
    order = np.arange(point_count, dtype=np.int32)
    # A bottom-level node has more than LEAF_SIZE points, and every other has eight children.
    max_node_count = point_count // LEAF_SIZE + point_count // (LANES - 1) + 1
    offsets = np.empty((max_node_count, LANES + 1), np.int32)
    levels = np.ones(len(offsets), np.int32)
    offsets = offsets[: _partition_points(points, order, offsets, levels)]
    sizes = np.diff(offsets)
    is_node, is_leaf = sizes > LEAF_SIZE, (sizes > 0) & (sizes <= LEAF_SIZE)
    children = np.zeros(sizes.shape, np.int32)
    children[is_node] = np.arange(1, len(offsets))
    children[is_leaf] = -1 - np.arange(is_leaf.sum())
    is_used = np.arange(LEAF_SIZE) < sizes[is_leaf][:, None]
    positions = offsets[:, :-1][is_leaf][:, None] + np.arange(LEAF_SIZE, dtype=np.int32)
    members = np.where(is_used, order.take(positions, mode="clip"), np.int32(-1))
    bounds = np.full((len(offsets), columns, 2, LANES), np.inf, np.float32)
    leaves = np.full((len(members), columns, LEAF_SIZE), np.inf, np.float32)
    nodes = Nodes(children, bounds, members, leaves, int(levels.max()))
    _fill_nodes(points, nodes)
    return nodes


@compile_kernel
def _split_points(points: Array, order: Array, start: int, stop: int, moments: Array) -> int:
    """Split order[start:stop] on the column of highest variance. Return the split position."""
    columns, first = points.shape[1], order[start]
    for column in range(columns):
        moments[0, column] = moments[1, column] = 0
    for position in range(start, stop):
        point = np.uintp(order[position])
        for column in range(columns):
            delta = np.float64(points[point, column] - points[first, column])
            moments[0, column] += delta
            moments[1, column] += delta * delta
    axis, max_scatter = 0, -1.0
    for column in range(columns):
        scatter = moments[1, column] - moments[0, column] ** 2 / (stop - start)
        if scatter > max_scatter:
            axis, max_scatter = column, scatter
    # The mean, unlike the median, tends to fall between groups, which keeps boxes tight.
    mean = points[first, axis] + moments[0, axis] / (stop - start)
    middle = start
    for position in range(start, stop):
        point = order[position]
        order[position], order[middle] = order[middle], point
        middle += points[point, axis] < mean
    return middle if start < middle < stop else (start + stop) // 2


@compile_kernel
def _partition_points(points: Array, order: Array, offsets: Array, levels: Array) -> int:
    """Permute `order` so that child c of node i is its slice offsets[i, c : c + 2]. Count nodes."""
    moments = np.empty((2, points.shape[1]))
    offsets[0, 0], offsets[0, 1] = 0, len(points)
    node, node_count = 0, 1
    while node < node_count:
        for child in range(2, LANES + 1):
            offsets[node, child] = offsets[node, 1]
        for child_count in range(1, LANES):
            largest, size = 0, 0
            for child in range(child_count):
                if offsets[node, child + 1] - offsets[node, child] > size:
                    largest, size = child, offsets[node, child + 1] - offsets[node, child]
            if size <= LEAF_SIZE:
                break
            start, stop = offsets[node, largest], offsets[node, largest + 1]
            middle = _split_points(points, order, start, stop, moments)
            for child in range(child_count, largest, -1):
                offsets[node, child + 1] = offsets[node, child]
            offsets[node, largest + 1] = middle
        for child in range(LANES):
            if offsets[node, child + 1] - offsets[node, child] > LEAF_SIZE:
                offsets[node_count, 0] = offsets[node, child]
                offsets[node_count, 1] = offsets[node, child + 1]
                levels[node_count] = levels[node] + 1
                node_count += 1
        node += 1
    return node_count


@compile_kernel
def _fill_nodes(points: Array, nodes: Nodes) -> None:
    children, bounds, members, leaves, _ = nodes
    for node in range(len(children) - 1, -1, -1):  # children come after their parents
        for lane in range(LANES):
            child = children[node, lane]
            for column in range(points.shape[1] if child else 0):
                low, high = np.inf, -np.inf
                for slot in range(LANES if child > 0 else LEAF_SIZE):
                    if child > 0 and children[child, slot]:
                        low = min(low, bounds[child, column, 0, slot])
                        high = max(high, bounds[child, column, 1, slot])
                    elif child < 0 and members[-1 - child, slot] >= 0:
                        value = points[members[-1 - child, slot], column]
                        leaves[-1 - child, column, slot] = value
                        low, high = min(low, value), max(high, value)
                bounds[node, column, 0, lane], bounds[node, column, 1, lane] = low, high
