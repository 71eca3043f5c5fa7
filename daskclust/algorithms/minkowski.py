"""The weighted Minkowski dissimilarity, and the centres and feature weights that minimise it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskclust.algorithms.minkowski_kernels import add_power_sums, search_tiles, update_bounds
from daskclust.algorithms.roots import find_roots
from daskclust.core.model import Array, Fit
from daskclust.numeric.threads import map_threads, split_range
from daskclust.numeric.tiles import TILE, pad_columns, to_tiles

_VALUES_PER_BATCH = 2**16


@dataclass(frozen=True)
class Measure:
    """D(x, c) = sum over used columns of w^beta * (|x - v|^p + eta/2 * (x/|x| - v/|v|)²).

    Except in `assign`, rows are float64, labels are int32, and no cluster is empty.
    """

    used: Array  # (d,) whether a column varies
    p: float = 2.0
    beta: float | None = None  # None: all columns keep equal weights
    eta: float = 0.0
    dispersion_offset: float = 1.0

    @classmethod
    def from_rows(cls, rows: Array, **parameters: float) -> Self:
        """Use the columns that are not constant in `rows`, or all if none varies."""
        is_varying = np.asarray((rows != rows[0]).any(axis=0))
        return cls(is_varying if is_varying.any() else ~is_varying, **parameters)

    @classmethod
    def from_fit(cls, fit: Fit) -> Self:
        parameters = (fit.info[name] for name in ("p", "beta", "eta", "dispersion_offset"))
        return cls(fit.arrays["used"].astype(bool), *parameters)

    def create_equal_weights(self, n_clusters: int) -> Array:
        return np.tile(self.used / self.used.sum(), (n_clusters, 1))

    def assign(
        self, rows: Array, centers: Array, feature_weights: Array, threads: int = 1
    ) -> tuple[Array, Array]:
        """Return the label of least D and the squared Euclidean distance, or MISSING and NaN."""
        factors = feature_weights ** (self.beta or 0)
        arrays = centers, factors, self.compute_directions(centers), factors * (self.eta / 2)
        clusters = tuple(map(pad_columns, arrays))
        labels, squared = np.empty(len(rows), np.int32), np.empty(len(rows))

        def search_batch(batch: slice) -> None:
            tiles = to_tiles(rows[batch])
            directions = to_tiles(self.compute_directions(rows[batch])) if self.eta else tiles[:0]
            search_tiles(tiles, directions, clusters, float(self.p), labels[batch], squared[batch])

        batch_rows = TILE * (1 + _VALUES_PER_BATCH // (TILE * rows.shape[1]))
        map_threads(search_batch, split_range(len(rows), batch_rows), threads)
        return labels, squared

    def compute_directions(self, points: Array) -> Array:
        """Return unit vectors within the used columns; zero for a zero vector."""
        with np.errstate(invalid="ignore"):  # a row with an infinite value has no direction
            masked = points * self.used.astype(np.float64)
            length = np.sqrt(np.einsum("ij,ij->i", masked, masked))
            masked /= np.where(length > 0, length, 1)[:, None]
        return np.asarray(masked)

    def compute_distances(self, rows: Array, centers: Array) -> Array:
        """Return unweighted sums of |x - v|^p, to one centre or to one centre per row."""
        return np.asarray((np.abs(rows - centers) ** self.p).sum(axis=1))

    def compute_centers(self, rows: Array, labels: Array, weight: Array, count: int) -> Array:
        """Return, for `count` clusters and each column, the v with the least sum of |x - v|^p."""
        low = np.full((count, rows.shape[1]), np.inf)
        update_bounds(rows, labels, low, high := -low)

        def compute_slope(centers: Array) -> Array:
            return compute_power_sums(rows, labels, weight, centers, self.p)[0]

        if self.p == 2:  # relative to `low`, so that a constant column is exact
            return low - compute_slope(low) / np.bincount(labels, weight, count)[:, None]
        return find_roots(compute_slope, low, high)

    def compute_dispersions(
        self, rows: Array, labels: Array, weight: Array, centers: Array
    ) -> Array:
        """Return, per cluster and column, the members' summed terms of D without w^beta."""
        dispersions = compute_power_sums(rows, labels, weight, centers, self.p)[1]
        if self.eta:
            dispersions += self.eta / 2 * self.sum_directions(rows, labels, weight, centers)[1]
        return dispersions

    def sum_directions(self, rows: Array, labels: Array, weight: Array, centers: Array) -> Array:
        """Return the weighted sums (2, k, d) of v/|v| - x/|x| and of its square."""
        directions = self.compute_directions(rows)
        return compute_power_sums(directions, labels, weight, self.compute_directions(centers), 2)

    def compute_weights(self, dispersions: Array) -> Array:
        """Return feature weights, from ratios of at most 1 so that beta near 1 cannot overflow."""
        weights = self.create_equal_weights(len(dispersions))
        if self.beta is not None:
            shifted = dispersions[:, self.used]
            shifted += self.dispersion_offset * shifted.mean(axis=1, keepdims=True)
            minimum = shifted.min(axis=1, keepdims=True)
            ratio = np.divide(minimum, shifted, out=np.ones_like(shifted), where=shifted > minimum)
            powered = ratio ** (1 / (self.beta - 1))
            weights[:, self.used] = powered / powered.sum(axis=1, keepdims=True)
        return weights


def compute_power_sums(
    rows: Array, labels: Array, weight: Array, centers: Array, p: float
) -> Array:
    """Return the weighted sums (2, k, d) of sign(v - x) |v - x|^(p-1) and of |v - x|^p."""
    sums, rows = np.zeros((2, *centers.shape)), np.require(rows, np.float64, ["C", "A", "W"])
    add_power_sums(rows, labels, weight, centers, float(p), sums)
    return sums
