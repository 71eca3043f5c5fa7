"""The k-nearest-neighbour graph of a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.index import find_neighbors


@dataclass(frozen=True)
class KnnGraph:
    """Two or more rows, each with its K nearest other rows."""

    rows: Array  # (n, d)
    weight: Array  # (n,) the input rows that each represents
    neighbors: Array  # (n, K) int32, nearest first
    squared: Array  # (n, K) their squared distances

    @cached_property
    def distances(self) -> Array:
        return np.sqrt(self.squared)

    def get_radius(self, n_neighbors: int) -> Array:
        """Return each row's distance to its neighbour number min(n_neighbors, K)."""
        return np.sqrt(self.squared[:, :n_neighbors][:, -1])


def build_knn_graph(rows: Array, weight: Array, n_neighbors: int, threads: int) -> KnnGraph:
    """Build the graph with K = min(n_neighbors, n - 1)."""
    return KnnGraph(rows, weight, *find_neighbors(rows, min(n_neighbors, len(rows) - 1), threads))


def list_edges(neighbors: Array, mask: Array) -> Array:
    """Return the pairs (row, neighbour) that `mask` (n, K) selects, as (m, 2) int32."""
    positions = np.flatnonzero(mask)
    return np.stack([positions // mask.shape[1], neighbors.take(positions)], 1, dtype=np.int32)
