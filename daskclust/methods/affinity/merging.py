"""Merge the exemplars' clusters into a requested number of clusters."""

import numpy as np

from daskclust.algorithms import agglomeration
from daskclust.algorithms.agglomeration import BALANCED_POWER, Merges, MicroClusters
from daskclust.core.model import Array
from daskclust.methods.affinity.distances import compute_squared_norms
from daskclust.methods.affinity.exemplars import TIE_TOLERANCE
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.reductions import compute_cluster_means
from daskclust.numeric.simd import compute_squared_distance


def merge_clusters(rows: Array, weight: Array, labels: Array, target: int, by_ward: bool) -> Merges:
    """Merge the clusters of `labels`, which are consecutive from 0, until `target` remain."""
    if (count := labels.max() + 1) <= target:
        return Merges(np.arange(count), np.empty(0))
    rows = np.subtract(rows, np.median(rows, axis=0), order="C")
    means = compute_cluster_means(rows, labels, weight, count)
    squared = compute_squared_norms(rows - means[labels])
    clusters = agglomeration.summarize_clusters(rows, weight, means, labels, squared)
    if by_ward:
        return agglomeration.merge_by_ward(clusters, target, BALANCED_POWER)[1]
    criterion = _ExemplarCriterion(rows, labels, clusters)
    return agglomeration.merge_by_criterion(criterion, count, target)


class _ExemplarCriterion:
    """A merge costs the two clusters' mean squared distances to their joint medoid, averaged."""

    def __init__(self, rows: Array, labels: Array, clusters: MicroClusters) -> None:
        self._rows, self._labels, self._clusters = rows, labels.astype(np.int64), clusters

    def compute_costs(self, cluster: int) -> Array:
        means, weight, variance, _ = self._clusters
        others = np.flatnonzero((weight > 0) & (np.arange(len(weight)) != cluster))
        fraction = (weight / (weight[cluster] + weight))[:, None]
        joint_means = means[cluster] + fraction * (means - means[cluster])
        medoids, costs = np.empty(len(weight), np.int64), np.full(len(weight), np.inf)
        _find_joint_medoids(self._rows, self._labels, joint_means, cluster, others, medoids)
        points = self._rows[medoids[others]]
        own_cost = variance[cluster] + compute_squared_norms(points - means[cluster])
        other_cost = variance[others] + compute_squared_norms(points - means[others])
        costs[others] = (own_cost + other_cost) / 2
        return costs

    def merge(self, kept: int, removed: int) -> None:
        agglomeration.merge_pair(self._clusters, kept, removed)
        self._labels[self._labels == removed] = kept


@compile_kernel
def _find_joint_medoids(
    rows: Array, labels: Array, joint_means: Array, cluster: int, others: Array, medoids: Array
) -> None:
    """Fill `medoids[other]` with the row of `cluster` or `other` nearest to their joint mean."""
    minima = np.full(len(joint_means), np.inf)
    for row in range(len(rows)):
        is_member = labels[row] == cluster
        for index in range(len(others) if is_member else 1):
            other = others[index] if is_member else labels[row]
            squared = compute_squared_distance(rows, row, joint_means, other)
            if squared < minima[other] * (1 - TIE_TOLERANCE):
                minima[other], medoids[other] = squared, row
