"""Exact nearest-neighbour search in a k-d tree.

The tree is searched in float32, eight bounding boxes or points at a time. That only prunes points,
with a tolerance for rounding; each remaining point is evaluated in float64.
"""

import numpy as np

from daskclust.core.model import MISSING, Array
from daskclust.neighbors.base import FLOAT32_EPS, FLOAT32_UNDERFLOW, ExactIndex
from daskclust.neighbors.kdtree_nodes import LEAF_SIZE, build_nodes
from daskclust.numeric import simd
from daskclust.numeric.jit import compile_inline, compile_strict_kernel
from daskclust.numeric.simd import LANES, discard_lane, load, mask_equal, multiply_add, subtract
from daskclust.numeric.threads import map_threads, split_range

# Clipping keeps squares within float32. It only shortens distances, so it prunes nothing.
_CLIP = 1e15
_ROWS_PER_BATCH = 1024
_PROBE_COUNT = 32


class KdTreeIndex(ExactIndex):
    def __init__(self, points: Array) -> None:
        super().__init__(points)
        origin = self._estimate_median()
        extent = np.sort(np.abs(self._sort_subsample() - origin).max(axis=1))
        scale = 1 / max(float(extent[len(extent) // 2] or extent[-1] or 1), 1e-100)
        shifted = self.points - origin
        shifted *= scale
        self._nodes = build_nodes(shifted.clip(-_CLIP, _CLIP, out=shifted).astype(np.float32))
        self._tree = self.points, origin, scale, *self._nodes

    def query(self, rows: Array, threads: int = 1) -> tuple[Array, Array]:
        rows, subset = self._prepare_rows(rows), np.empty(0, np.int32)
        indices, squared = np.empty((len(rows), 1), np.int32), np.empty((len(rows), 1))

        def search_batch(batch: slice) -> None:
            _search_tree(rows[batch], subset, self._tree, indices[batch], squared[batch])

        step = _ROWS_PER_BATCH if threads > 1 else max(len(rows), 1)
        map_threads(search_batch, split_range(len(rows), step), threads)
        return indices[:, 0], squared[:, 0]

    def find_neighbors(self, n_neighbors: int, threads: int = 1) -> tuple[Array, Array]:
        """Return indices and squared distances (m, n_neighbors) of each point's nearest others."""
        shape = len(self.points), n_neighbors
        indices, squared = np.empty(shape, np.int32), np.empty(shape)
        order = self._nodes.members[self._nodes.members >= 0]  # leaf order, for cache locality

        def search_batch(batch: slice) -> None:
            _search_tree(self.points, order[batch], self._tree, indices, squared)

        map_threads(search_batch, split_range(len(order), _ROWS_PER_BATCH), threads)
        return indices, squared

    def estimate_scan_fraction(self, n_neighbors: int) -> float:
        """Estimate the fraction of the points that a search for `n_neighbors` < m evaluates."""
        shape = len(self.points), n_neighbors
        probes = np.arange(0, shape[0], -(-shape[0] // _PROBE_COUNT), dtype=np.int32)
        indices, squared = np.empty(shape, np.int32), np.empty(shape)
        scan_count: int = _search_tree(self.points, probes, self._tree, indices, squared)
        return scan_count / len(probes) / shape[0]


@compile_inline
def _compute_box_distances(query: Array, bounds: Array, node: int) -> Array:
    total = zero = simd.splat(0)
    offset = node * len(query) * 2 * LANES
    for column in range(len(query)):
        x = simd.splat(query[column])
        below, above = subtract(load(bounds, offset), x), subtract(x, load(bounds, offset + LANES))
        gap = simd.maximum(simd.maximum(below, above), zero)
        total = multiply_add(gap, gap, total)
        offset += 2 * LANES
    return total


@compile_inline
def _compute_leaf_distances(query: Array, leaves: Array, leaf: int) -> tuple[Array, ...]:
    a = b = c = d = simd.splat(0)
    offset = leaf * len(query) * LEAF_SIZE
    for column in range(len(query)):
        x = simd.splat(query[column])
        to_a, to_b = subtract(x, load(leaves, offset)), subtract(x, load(leaves, offset + LANES))
        to_c = subtract(x, load(leaves, offset + 2 * LANES))
        to_d = subtract(x, load(leaves, offset + 3 * LANES))
        a, b = multiply_add(to_a, to_a, a), multiply_add(to_b, to_b, b)
        c, d = multiply_add(to_c, to_c, c), multiply_add(to_d, to_d, d)
        offset += LEAF_SIZE
    return a, b, c, d


@compile_strict_kernel
def _search_tree(rows: Array, subset: Array, tree: tuple, indices: Array, squared: Array) -> int:
    """Fill `indices` and `squared`, and return the number of points and boxes scanned.

    If `subset` is not empty, `rows` are the tree's points: search those, each excluding itself.
    """
    points, origin, scale, children, bounds, members, leaves, depth = tree
    columns, n_neighbors = rows.shape[1], indices.shape[1]
    one, last = np.uintp(1), np.uintp(n_neighbors - 1)
    query = np.empty(columns, np.float32)
    # The stack: each ancestor, and the distances to its unvisited children.
    path, pending = np.empty(depth, np.intp), np.empty(depth * LANES, np.float32)
    tolerance, scan_count = 1 + (columns + 8) * FLOAT32_EPS, 0
    for position in range(len(subset) or len(rows)):
        excluded = subset[position] if len(subset) else -1
        row = np.uintp(excluded if len(subset) else position)
        norm, zero_if_finite = 0.0, 0.0
        for column in range(columns):
            value = min(max((rows[row, column] - origin[column]) * scale, -_CLIP), _CLIP)
            query[column] = value
            norm += value * value
            zero_if_finite += rows[row, column] * 0.0
        if zero_if_finite != 0:
            indices[row, 0], squared[row, 0] = MISSING, np.nan
            continue
        slack = 2 * FLOAT32_EPS * np.sqrt(norm)
        limit, found_count, node, level = simd.splat(np.inf), 0, 0, 0
        boxes = _compute_box_distances(query, bounds, 0)
        while True:
            if not simd.mask_less(boxes, limit):
                if level == 0:
                    break
                level -= 1
                node, boxes = path[np.uintp(level)], load(pending, level * LANES)
                continue
            lane = simd.count_trailing_zeros(mask_equal(boxes, simd.reduce_minimum(boxes)))
            child, boxes = children[np.uintp(node), np.uintp(lane)], discard_lane(boxes, lane)
            scan_count += LEAF_SIZE
            if child > 0:
                path[np.uintp(level)] = node
                simd.store(pending, level * LANES, boxes)
                node, boxes, level = child, _compute_box_distances(query, bounds, child), level + 1
                continue
            a, b, c, d = _compute_leaf_distances(query, leaves, -1 - child)
            while True:
                lowest = simd.minimum(simd.minimum(a, b), simd.minimum(c, d))
                if not simd.mask_less(lowest, limit):
                    break
                lowest = simd.reduce_minimum(lowest)
                slot = simd.count_trailing_zeros(
                    mask_equal(a, lowest)
                    | mask_equal(b, lowest) << LANES
                    | mask_equal(c, lowest) << 2 * LANES
                    | mask_equal(d, lowest) << 3 * LANES
                )
                a, b = discard_lane(a, slot), discard_lane(b, slot - LANES)
                c, d = discard_lane(c, slot - 2 * LANES), discard_lane(d, slot - 3 * LANES)
                point = members[np.uintp(-1 - child), np.uintp(slot)]
                if point == excluded:
                    continue
                total = 0.0
                for column in range(columns):
                    difference = rows[row, column] - points[np.uintp(point), column]
                    total += difference * difference
                i = np.uintp(found_count)
                if found_count < n_neighbors:
                    found_count += 1
                elif (total, point) < (squared[row, last], indices[row, last]):
                    i = last
                else:
                    continue
                while i and (total, point) < (squared[row, i - one], indices[row, i - one]):
                    squared[row, i], indices[row, i] = squared[row, i - one], indices[row, i - one]
                    i -= one
                squared[row, i], indices[row, i] = total, point
                if found_count == n_neighbors:
                    radius = np.sqrt(squared[row, last]) * scale + slack
                    limit = simd.splat(radius * radius * tolerance + FLOAT32_UNDERFLOW)
    return scan_count
