"""Exact nearest-neighbour search by matrix products, for rows so wide that a tree prunes nothing.

A float32 product minus its rounding error is a lower bound on each distance. Only points whose
bound is below the best distance so far are evaluated in float64.
"""

import numpy as np

from daskclust.core.model import MISSING, Array
from daskclust.neighbors.base import FLOAT32_EPS, FLOAT32_OVERFLOW, FLOAT32_UNDERFLOW, ExactIndex
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.simd import compute_squared_distance
from daskclust.numeric.threads import map_threads, split_range

_PRODUCTS_PER_BATCH = 2**21


class GemmIndex(ExactIndex):
    def __init__(self, points: Array) -> None:
        super().__init__(points)
        self._origin = self._estimate_median()
        self._shifted, self._norms = self._translate_rows(self.points)

    def query(self, rows: Array, threads: int = 1) -> tuple[Array, Array]:
        indices, squared = self._search(self._prepare_rows(rows), 1, threads, excludes_self=False)
        return indices[:, 0], np.where(indices[:, 0] == MISSING, np.nan, squared[:, 0])

    def find_neighbors(self, n_neighbors: int, threads: int = 1) -> tuple[Array, Array]:
        """Return indices and squared distances (m, n_neighbors) of each point's nearest others."""
        return self._search(self.points, n_neighbors, threads, excludes_self=True)

    def _search(
        self, rows: Array, n_neighbors: int, threads: int, excludes_self: bool
    ) -> tuple[Array, Array]:
        shape = len(rows), n_neighbors
        indices, squared = np.full(shape, MISSING, np.int32), np.full(shape, np.inf)

        def search_batch(batch: slice) -> None:
            shifted, norms = self._translate_rows(rows[batch])
            bounds = shifted @ self._shifted.T, norms, self._norms
            first = batch.start if excludes_self else len(self.points)
            _select_nearest(rows[batch], self.points, first, bounds, indices[batch], squared[batch])

        step = max(_PRODUCTS_PER_BATCH // max(self.points.shape), 32)
        map_threads(search_batch, split_range(len(rows), step), threads)
        return indices, squared

    def _translate_rows(self, rows: Array) -> tuple[Array, Array]:
        """Return float32 rows - origin, and their squared norms minus the rounding error."""
        shifted = rows - self._origin
        norms = np.einsum("ij,ij->i", shifted, shifted)
        bounds = norms * (1 - (rows.shape[1] + 8) * FLOAT32_EPS) - FLOAT32_UNDERFLOW
        overflows = ~(norms < FLOAT32_OVERFLOW)
        # A row that overflows float32 is compared with every point, and a missing row with none.
        shifted[overflows] = 0
        bounds[overflows] = np.where(np.isfinite(norms[overflows]), -np.inf, np.nan)
        return shifted.astype(np.float32), bounds


@compile_kernel
def _select_nearest(
    rows: Array, points: Array, first: int, bounds: tuple, indices: Array, squared: Array
) -> None:
    """Fill `indices` and `squared` by insertion sort. Row i skips point `first` + i."""
    products, row_norms, point_norms = bounds
    last = indices.shape[1] - 1
    for row in range(len(rows)):
        row_products, norm, limit = products[row], row_norms[row], np.inf
        for point in range(len(points)):
            if norm + point_norms[point] - 2 * row_products[point] < limit and point != first + row:
                distance, i = compute_squared_distance(rows, row, points, point), last
                if distance < limit:
                    while i > 0 and distance < squared[row, i - 1]:
                        squared[row, i], indices[row, i] = squared[row, i - 1], indices[row, i - 1]
                        i -= 1
                    squared[row, i], indices[row, i] = distance, point
                    limit = squared[row, last]
