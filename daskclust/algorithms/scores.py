"""Internal scores of labels on weighted rows, which need no true classes.

Rows with a negative label are left out. A score that needs two clusters is NaN without them.
"""

import numpy as np

from daskclust.algorithms.agreement import compute_adjusted_rand_index
from daskclust.algorithms.contingency import count_contingency
from daskclust.algorithms.subsampling import rescale_weights
from daskclust.core.model import Array
from daskclust.numeric.reductions import compute_cluster_means
from daskclust.numeric.threads import split_range

_BATCH_VALUES = 2**20
_MAX_MEAN_REPEATS = 50


def compute_silhouette(rows: Array, labels: Array, weight: Array, max_rows: int = 5000) -> float:
    """Return the weighted mean silhouette, estimated from a subsample beyond `max_rows` rows."""
    rows, labels, weight, totals = _sort_clustered(rows, labels, weight)
    if len(totals) < 2:
        return np.nan
    if len(rows) > max_rows:
        kept = _sample_clusters(labels, max_rows)
        rows, labels, weight = rows[kept], labels[kept], rescale_weights(labels, weight, kept)
        totals = np.bincount(labels, weight)
    starts, values = np.searchsorted(labels, np.arange(len(totals))), np.zeros(len(rows))
    for batch in split_range(len(rows), max(1, _BATCH_VALUES // len(rows))):
        distances = np.sqrt(compute_squared_distances(rows[batch], rows))
        index, own = np.arange(len(distances)), labels[batch]
        distances[index, index + batch.start] = 0
        sums = np.add.reduceat(distances * weight, starts, axis=1)
        others = totals[own] - weight[batch]
        inside = np.divide(sums[index, own], others, out=np.zeros(len(index)), where=others > 0)
        sums[index, own] = np.inf
        outside = (sums / totals).min(axis=1)
        larger = np.maximum(inside, outside)
        np.divide(outside - inside, larger, out=values[batch], where=(others > 0) & (larger > 0))
    return float(np.average(values, weights=weight))


def compute_davies_bouldin(rows: Array, labels: Array, weight: Array) -> float:
    rows, labels, weight, totals = _sort_clustered(rows, labels, weight)
    if len(totals) < 2:
        return np.nan
    centers = compute_cluster_means(rows, labels, weight, len(totals))
    spread = np.bincount(labels, weight * np.linalg.norm(rows - centers[labels], axis=1)) / totals
    max_ratios = []
    for label, center in enumerate(centers):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (spread + spread[label]) / np.linalg.norm(centers - center, axis=1)
        max_ratios.append(np.delete(ratios, label).max())
    return float(np.mean(max_ratios))


def compute_calinski_harabasz(rows: Array, labels: Array, weight: Array) -> float:
    rows, labels, weight, totals = _sort_clustered(rows, labels, weight)
    if not 2 <= len(totals) < totals.sum():
        return np.nan
    centers = compute_cluster_means(rows, labels, weight, len(totals))
    between = totals @ ((centers - totals @ centers / totals.sum()) ** 2).sum(axis=1)
    within = weight @ ((rows - centers[labels]) ** 2).sum(axis=1)
    degrees_of_freedom_ratio = (totals.sum() - len(totals)) / (len(totals) - 1)
    return float(between / within * degrees_of_freedom_ratio) if within else np.inf


def compute_weighted_agreement(labels: Array, others: Array, weight: Array) -> float:
    """Return the adjusted Rand index, with each row repeated in proportion to its weight."""
    repeats = np.rint(weight / max(weight.min(), weight.mean() / _MAX_MEAN_REPEATS)).astype(int)
    table = count_contingency(labels.repeat(repeats), others.repeat(repeats), unlabelled=None)
    return compute_adjusted_rand_index(table)


def compute_squared_distances(points: Array, rows: Array) -> Array:
    """Return all (points, rows) pairs by GEMM, which is accurate only near the origin."""
    squared = -2 * points @ rows.T
    squared += np.einsum("ij,ij->i", points, points)[:, None]
    squared += np.einsum("ij,ij->i", rows, rows)
    return np.asarray(np.maximum(squared, 0, out=squared))


def subtract_median(rows: Array) -> Array:
    """Return `rows` as float64, minus the median of about 64 of them."""
    return np.subtract(rows, np.median(rows[:: len(rows) // 64 + 1], axis=0), dtype=np.float64)


def _sort_clustered(rows: Array, labels: Array, weight: Array) -> tuple[Array, Array, Array, Array]:
    """Return the scored rows by label, their labels from 0, and weights per row and per cluster."""
    kept = np.flatnonzero((labels >= 0) & (weight > 0))
    kept = kept[np.argsort(labels[kept], kind="stable")]
    labels, weight = np.unique(labels[kept], return_inverse=True)[1], weight[kept]
    rows = subtract_median(rows[kept]) if len(kept) else rows[kept]
    return rows, labels, weight, np.bincount(labels, weight)


def _sample_clusters(sorted_labels: Array, count: int) -> Array:
    """Allocate `count` rows by the square root of cluster size, and at least two per cluster."""
    sizes = np.bincount(sorted_labels)
    allocation = np.maximum(count * np.sqrt(sizes) / np.sqrt(sizes).sum(), 2)
    order = np.lexsort((np.random.default_rng(0).random(len(sorted_labels)), sorted_labels))
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[rank < allocation[sorted_labels]]
