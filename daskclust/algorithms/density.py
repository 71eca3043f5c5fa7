"""Estimates of intrinsic dimension and density from a kNN graph of distinct rows."""

from functools import cached_property

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.graph import KnnGraph

_TINY = np.finfo(np.float64).tiny


class DensityEstimate:
    def __init__(self, graph: KnnGraph) -> None:
        self.graph = graph
        logs = np.log(np.maximum(graph.squared, _TINY))
        # Levina and Bickel's estimate per row, and its median.
        log_ratios = logs[:, -1:] - logs
        self.inverse_dimensions = log_ratios.sum(axis=1) / (2 * max(logs.shape[1] - 1, 1))
        dimension = 1 / max(np.median(self.inverse_dimensions), _TINY)
        varying_count = (graph.rows != graph.rows[0]).any(axis=0).sum()
        self.dimension = float(np.clip(dimension, 1, varying_count))

    @cached_property
    def local_weight(self) -> Array:
        """The total weight of each row and its neighbours."""
        return np.asarray(self.graph.weight + self.graph.weight[self.graph.neighbors].sum(axis=1))

    @cached_property
    def log_density(self) -> Array:
        """The input's smoothed log density, up to a constant. Weights cancel the sampling bias."""
        neighbors = self.graph.neighbors
        squared_radius = np.maximum(self.graph.squared[:, -1], _TINY)
        raw = np.log(self.local_weight) - self.dimension / 2 * np.log(squared_radius)
        return np.asarray((raw + raw[neighbors].sum(axis=1)) / (neighbors.shape[1] + 1))

    def compute_noise_thresholds(self, labels: Array) -> Array:
        """Return the squared distance from each row beyond which a row is not in its cluster.

        It is a multiple of the distance to the row's farthest neighbour with the same label.
        Distances vary less in a high dimension, so the multiple is smaller there.
        """
        neighbors, squared = self.graph.neighbors, self.graph.squared
        farthest = np.where(labels[neighbors] == labels[:, None], squared, 0).max(axis=1)
        factor = (1 + 4 / np.sqrt(self.dimension)) ** 2
        return np.where(farthest > 0, farthest * factor, squared[:, 0] / 4)
