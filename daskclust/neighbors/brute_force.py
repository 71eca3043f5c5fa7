"""Exact nearest-neighbour search by brute force.

Tiles of rows are scored against all points in float32. A row whose two best scores differ by less
than the rounding error, or are not finite, is searched again in float64. So the result depends on
neither the row's position in its batch nor the data's offset from the origin.
"""

import numpy as np

from daskclust.core.model import MISSING, Array
from daskclust.neighbors.base import FLOAT32_EPS, FLOAT32_OVERFLOW, FLOAT32_UNDERFLOW, ExactIndex
from daskclust.numeric import simd
from daskclust.numeric.jit import compile_inline, compile_kernel
from daskclust.numeric.reductions import find_nearest_point
from daskclust.numeric.simd import LANES, WIDE_LANES, maximum, minimum, multiply_add, store
from daskclust.numeric.simd import load_wide as load
from daskclust.numeric.simd import splat_wide as splat
from daskclust.numeric.threads import map_threads, split_range

# 3 vectors of rows by 4 points fill 12 vector registers with sums.
_TILE = 3 * WIDE_LANES
_GROUP = 4
_OPERATIONS_PER_BATCH = 2**24


class BruteForceIndex(ExactIndex):
    def __init__(self, points: Array) -> None:
        super().__init__(points)
        point_count, columns = self.points.shape
        self._origin = np.zeros(columns + LANES, np.float32)
        self._origin[:columns] = self._estimate_median().clip(-FLOAT32_OVERFLOW, FLOAT32_OVERFLOW)
        shifted = np.zeros((point_count + -point_count % _GROUP, columns))
        np.subtract(self.points, self._origin[:columns], out=shifted[:point_count])
        norms = np.einsum("ij,ij->i", shifted, shifted)
        # Padding and points that overflow float32 score infinity. Rows near the latter use float64.
        is_excluded = ~(norms < FLOAT32_OVERFLOW)
        is_excluded[point_count:] = True
        norms[is_excluded], shifted[is_excluded] = np.inf, 0
        self._norms = norms.astype(np.float32)
        grouped = shifted.reshape(-1, _GROUP, columns).transpose(0, 2, 1)
        self._packed = np.multiply(grouped, -2, dtype=np.float32, order="C").ravel()

    def query(self, rows: Array, threads: int = 1) -> tuple[Array, Array]:
        return self.query_with_margin(rows, threads)[:2]

    def query_with_margin(self, rows: Array, threads: int = 1) -> tuple[Array, Array, Array]:
        """Return the results of `query`, and each row's float32 margin.

        The margin is a lower bound on the second smallest squared distance minus the smallest.
        It is 0 for a near tie.
        """
        rows = self._prepare_rows(rows)
        prepared = self.points, self._origin.astype(rows.dtype), self._packed, self._norms
        nearest, squared = np.empty(len(rows), np.int32), np.empty(len(rows))
        margin = np.empty(len(rows), np.float32)

        def search_batch(batch: slice) -> None:
            _search_tiles(rows[batch], prepared, nearest[batch], squared[batch], margin[batch])

        step = len(rows) if threads == 1 else _OPERATIONS_PER_BATCH // (self.points.size + 256)
        map_threads(search_batch, split_range(len(rows), max(step, 4 * _TILE)), threads)
        return nearest, squared, margin


@compile_kernel
def _resolve_near_ties(
    rows: Array, points: Array, nearest: Array, squared: Array, margin: Array
) -> None:
    for row in range(len(rows)):
        if margin[row] > 0:
            continue
        zero_if_finite = 0.0
        for column in range(rows.shape[1]):
            zero_if_finite += rows[row, column] * 0.0
        if zero_if_finite != 0:
            nearest[row], squared[row] = MISSING, np.nan
        else:
            nearest[row], squared[row] = find_nearest_point(rows, row, points)


@compile_inline
def _fill_tile(rows: Array, start: int, origin: Array, tile: Array) -> None:
    """Store rows[start : start + _TILE] - origin in `tile`, in column-major order."""
    row_count, d = rows.shape
    if (start + _TILE) * d + LANES > row_count * d:  # vector loads would be out of bounds
        for row in range(min(_TILE, row_count - start)):
            for column in range(d):
                tile[column * _TILE + row] = rows[start + row, column] - origin[column]
        return
    for row in range(0, _TILE, LANES):
        for column in range(0, d, LANES):
            offset = (start + row) * d + column
            vectors = (
                simd.load_difference(rows, offset, origin, column),
                simd.load_difference(rows, offset + d, origin, column),
                simd.load_difference(rows, offset + 2 * d, origin, column),
                simd.load_difference(rows, offset + 3 * d, origin, column),
                simd.load_difference(rows, offset + 4 * d, origin, column),
                simd.load_difference(rows, offset + 5 * d, origin, column),
                simd.load_difference(rows, offset + 6 * d, origin, column),
                simd.load_difference(rows, offset + 7 * d, origin, column),
            )
            simd.store_transposed(tile, column * _TILE + row, _TILE, vectors)


@compile_inline
def _add_products(sums: tuple, x: tuple, factor: float) -> tuple:
    """Return sums + x * factor, for three vectors each."""
    y, (a, b, c) = splat(factor), sums
    return multiply_add(x[0], y, a), multiply_add(x[1], y, b), multiply_add(x[2], y, c)


@compile_inline
def _update_best(
    state: Array, lane: int, first: int, a: Array, b: Array, c: Array, d: Array
) -> None:
    """Merge the scores of points `first` to `first` + 3 into `state`."""
    min_ab, min_cd = minimum(a, b), minimum(c, d)
    score = minimum(min_ab, min_cd)
    runner_up = minimum(maximum(min_ab, min_cd), minimum(maximum(a, b), maximum(c, d)))
    index_ab = simd.select_less(b, a, splat(first + 1), splat(first))
    index_cd = simd.select_less(d, c, splat(first + 3), splat(first + 2))
    index = simd.select_less(min_cd, min_ab, index_cd, index_ab)
    best, second = load(state, lane), load(state, lane + _TILE)
    store(state, lane, minimum(score, best))
    store(state, lane + _TILE, minimum(maximum(score, best), minimum(runner_up, second)))
    best_index = load(state, lane + 2 * _TILE)
    store(state, lane + 2 * _TILE, simd.select_less(score, best, index, best_index))


@compile_kernel
def _search_tiles(
    rows: Array, prepared: tuple[Array, ...], nearest: Array, squared: Array, margin: Array
) -> None:
    points, origin, packed, norms = prepared
    row_count, columns = rows.shape
    tile = np.zeros((columns + LANES) * _TILE, np.float32)
    state = np.empty(4 * _TILE, np.float32)  # best score, second score, best index, squared norm
    relative_error = 2 * (columns + 4) * FLOAT32_EPS
    for start in range(0, row_count, _TILE):
        _fill_tile(rows, start, origin, tile)
        for lane in range(0, _TILE, WIDE_LANES):
            norm = splat(0)
            for column in range(columns):
                values = load(tile, column * _TILE + lane)
                norm = multiply_add(values, values, norm)
            store(state, lane, splat(np.inf))
            store(state, lane + _TILE, splat(np.inf))
            store(state, lane + 2 * _TILE, splat(0))
            store(state, lane + 3 * _TILE, norm)
        for first in range(0, len(norms), _GROUP):
            a0, b0 = splat(norms[np.uintp(first)]), splat(norms[np.uintp(first + 1)])
            c0, d0 = splat(norms[np.uintp(first + 2)]), splat(norms[np.uintp(first + 3)])
            a, b, c, d = (a0, a0, a0), (b0, b0, b0), (c0, c0, c0), (d0, d0, d0)
            for column in range(columns):
                x = (
                    load(tile, column * _TILE),
                    load(tile, column * _TILE + WIDE_LANES),
                    load(tile, column * _TILE + 2 * WIDE_LANES),
                )
                offset = first * columns + column * _GROUP
                a = _add_products(a, x, packed[np.uintp(offset)])
                b = _add_products(b, x, packed[np.uintp(offset + 1)])
                c = _add_products(c, x, packed[np.uintp(offset + 2)])
                d = _add_products(d, x, packed[np.uintp(offset + 3)])
            _update_best(state, 0, first, a[0], b[0], c[0], d[0])
            _update_best(state, WIDE_LANES, first, a[1], b[1], c[1], d[1])
            _update_best(state, 2 * WIDE_LANES, first, a[2], b[2], c[2], d[2])
        for lane in range(min(_TILE, row_count - start)):
            row = np.uintp(start + lane)
            point = np.uintp(np.int32(state[np.uintp(2 * _TILE + lane)]))
            distance = simd.compute_squared_distance(rows, row, points, point)
            # Bounds the squared norm of any point that could be nearer, and so its score's error.
            max_norm = 2 * (state[np.uintp(3 * _TILE + lane)] + distance)
            second = state[np.uintp(_TILE + lane)]
            gap = second - state[lane] - relative_error * max_norm - FLOAT32_UNDERFLOW
            nearest[row], squared[row] = point, distance
            margin[row] = gap if gap > 0 and max_norm < FLOAT32_OVERFLOW else 0
    _resolve_near_ties(rows, points, nearest, squared, margin)
