"""Exact nearest-neighbour search in an inverted file (IVF), for wide points in separate groups.

A tree prunes little there, and brute force is several times faster per point. So a row is compared
only with the inverted list of its nearest centroid. If the row is at distance r from the centroid
and s from the best point of that list, no point farther than r + s from the centroid is nearer.
The few rows for which such a point may be outside the list are compared with all points.
"""

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.base import ExactIndex
from daskclust.neighbors.brute_force import BruteForceIndex
from daskclust.numeric.reductions import compute_cluster_sums

_LIST_COUNT = 64
_LIST_RADIUS = 2.4  # in median distances from a centroid to the points nearest to it
_RELATIVE_ERROR = 1e-6  # of distances computed by a matrix product


class IvfIndex(ExactIndex):
    """`scan_fraction` estimates the cost of a query, as a fraction of brute force."""

    def __init__(self, points: Array) -> None:
        self.fallback = BruteForceIndex(points)
        self.points = points = self.fallback.points
        self._quantizer = BruteForceIndex(_compute_centroids(points))
        assigned, squared = self._quantizer.query(points)
        shifted, centroids = points - points[0], self._quantizer.points - points[0]
        norms = np.einsum("ij,ij->i", shifted, shifted)
        self._lists: list[Array] = []
        self._radii = np.empty(len(centroids))  # each list holds every point within its radius
        for i, products in enumerate(centroids @ shifted.T):
            bounds = (norms + centroids[i] @ centroids[i]) * (1 - _RELATIVE_ERROR) - 2 * products
            own = np.sort(squared[assigned == i])
            is_member = bounds <= (_LIST_RADIUS**2 * own[len(own) // 2] if len(own) else 0)
            is_member[bounds.argmin()] = True
            self._lists.append(np.flatnonzero(is_member).astype(np.int32))
            self._radii[i] = np.sqrt(bounds[~is_member].min(initial=np.inf))
        self._list_indexes: dict[int, BruteForceIndex] = {}  # built on first use
        sizes = np.array([len(members) for members in self._lists])
        self.scan_fraction = float(sizes[assigned].mean() + 2 * _LIST_COUNT) / len(points)

    def query(self, rows: Array, threads: int = 1) -> tuple[Array, Array]:
        nearest, squared = self._quantizer.query(rows, threads)
        assigned = nearest.astype(np.int8)  # a type that NumPy sorts in linear time
        order = np.argsort(assigned, kind="stable")
        starts = np.searchsorted(assigned[order], np.arange(len(self._lists) + 1))
        unverified = [order[:0]]
        for i in np.flatnonzero(np.diff(starts)).tolist():
            batch, members = order[starts[i] : starts[i + 1]], self._lists[i]
            if i not in self._list_indexes:
                self._list_indexes[i] = BruteForceIndex(self.points[members])
            index, best = self._list_indexes[i].query(rows.take(batch, axis=0), threads)
            unverified.append(batch[np.sqrt(squared[batch]) + np.sqrt(best) >= self._radii[i]])
            nearest[batch], squared[batch] = members[index], best
        batch = np.concatenate(unverified)
        nearest[batch], squared[batch] = self.fallback.query(rows.take(batch, axis=0), threads)
        return nearest, squared


def _compute_centroids(points: Array) -> Array:
    """Run one Lloyd iteration from evenly spaced points."""
    seeds = points[:: -(-len(points) // _LIST_COUNT)]
    labels, _ = BruteForceIndex(seeds).query(points)
    sums, counts = compute_cluster_sums(points, labels, np.ones(len(points)), len(seeds))
    return sums[counts > 0] / counts[counts > 0, None]
