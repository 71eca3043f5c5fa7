"""An initial partition for the mixture: micro-clusters, merged by Gaussian likelihood."""

import numpy as np

from daskclust.algorithms.agglomeration import merge_by_criterion
from daskclust.algorithms.micro_clusters import label_micro_clusters
from daskclust.core.model import Array
from daskclust.methods.mixture.em import compute_pooled_variances
from daskclust.numeric.reductions import compute_cluster_means

_MAX_PARTNERS = 12  # a cluster may merge only with its nearest clusters
_PRIOR_ROWS = 3.0
_ROWS_PER_MICRO_CLUSTER = 15


def partition_by_merging(
    rows: Array, n_clusters: int, is_full: bool, rng: np.random.Generator, threads: int
) -> Array:
    """Return labels of at most `n_clusters` clusters, with full or diagonal covariances."""
    extra = min(max(2 * n_clusters, 18), 100, len(rows) // _ROWS_PER_MICRO_CLUSTER - n_clusters)
    labels = label_micro_clusters(rows, n_clusters + max(extra, 0), rng, threads)
    if (count := labels.max() + 1) <= n_clusters:
        return labels
    criterion = _LikelihoodCriterion(rows, labels, is_full)
    return merge_by_criterion(criterion, count, n_clusters).labels[labels]


class _LikelihoodCriterion:
    """A merge costs the log likelihood that it loses. Units are pooled standard deviations."""

    def __init__(self, rows: Array, labels: Array, is_full: bool) -> None:
        self._sizes = np.bincount(labels).astype(np.float64)
        weight = np.full(len(rows), 1 / len(rows))
        means = compute_cluster_means(rows, labels, weight, len(self._sizes))
        scale = np.sqrt(compute_pooled_variances(rows, weight, means[labels]))
        self._means, self._is_full = means / scale, is_full
        residuals = ((rows[labels == cluster] - mean) / scale for cluster, mean in enumerate(means))
        self._scatter = np.array([x.T @ x if is_full else (x * x).sum(axis=0) for x in residuals])
        self._deviance = self._compute_deviance(self._sizes, self._scatter)

    def compute_costs(self, cluster: int) -> Array:
        others = np.setdiff1d(np.flatnonzero(self._sizes), cluster, assume_unique=True)
        squared = ((self._means[others] - self._means[cluster]) ** 2).sum(axis=1)
        partners = others[np.argsort(squared, kind="stable")[:_MAX_PARTNERS]]
        costs = np.full(len(self._sizes), np.inf)
        costs[partners] = self._compute_deviance(*self._combine_moments(cluster, partners))
        return costs - self._deviance - self._deviance[cluster]

    def merge(self, kept: int, removed: int) -> None:
        sizes, means = self._sizes, self._means
        size, scatter = self._combine_moments(kept, np.array([removed]))
        means[kept] += (means[removed] - means[kept]) * sizes[removed] / size
        sizes[kept], sizes[removed], self._scatter[kept] = size[0], 0, scatter[0]
        self._deviance[kept] = self._compute_deviance(size, scatter)[0]

    def _combine_moments(self, cluster: int, partners: Array) -> tuple[Array, Array]:
        """Return the size and scatter matrix of the union of `cluster` with each of `partners`."""
        sizes = self._sizes[cluster] + self._sizes[partners]
        factor = np.sqrt(self._sizes[cluster] * self._sizes[partners] / sizes)
        gaps = (self._means[partners] - self._means[cluster]) * factor[:, None]
        between = gaps[:, :, None] * gaps[:, None, :] if self._is_full else gaps * gaps
        return sizes, self._scatter[cluster] + self._scatter[partners] + between

    def _compute_deviance(self, sizes: Array, scatter: Array) -> Array:
        """Return -2 times each cluster's log likelihood, its mixing proportion included."""
        columns = scatter.shape[1]
        if self._is_full:
            log_det = np.linalg.slogdet(scatter + _PRIOR_ROWS * np.eye(columns))[1]
        else:
            log_det = np.log(scatter + _PRIOR_ROWS).sum(axis=1)
        log_det = np.maximum(log_det, 0)  # rounding can make a very elongated cluster singular
        return sizes * (log_det - columns * np.log(sizes + _PRIOR_ROWS) - 2 * np.log(sizes))
