"""The two sequential passes of MBSAS: one selects seed rows, and one assigns the other rows."""

import numpy as np

from daskclust.algorithms.outliers import fit_without_outliers
from daskclust.algorithms.rows import to_unit_length
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.mbsas import MbsasOptions
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.reductions import find_nearest_point

_MAX_BISECTIONS = 30


def fit(sample: Sample, options: MbsasOptions, resources: Resources) -> Fit:
    count = options.max_cluster_count if options.threshold is None else None  # None: no refit
    return fit_without_outliers(_fit_sample, sample, options, count, resources.threads)


def _fit_sample(sample: Sample, options: MbsasOptions, threads: int) -> Fit:
    rows, weight = sample.rows.astype(np.float64, order="C"), sample.weight
    threshold = options.threshold
    if threshold is None:
        threshold = _estimate_threshold(rows, sample, options)
    seeds = _select_seeds(rows, threshold, options.max_cluster_count)
    centers = rows[seeds]
    _update_means(np.delete(rows, seeds, 0), np.delete(weight, seeds), centers, weight[seeds])
    if options.metric == "cosine":
        centers = to_unit_length(centers)
    centers = centers[np.unique(find_nearest(centers, sample.rows, threads)[0])]
    warnings = []
    if len(centers) < (options.n_clusters or 0):
        warnings.append(
            f"MBSAS found {len(centers)} clusters, not n_clusters={options.n_clusters}, with "
            f"threshold={threshold:.4g}. Reduce threshold or n_clusters."
        )
    return Fit("centers", {"centers": centers}, {}, {"threshold": threshold}, True, tuple(warnings))


def _estimate_threshold(rows: Array, sample: Sample, options: MbsasOptions) -> float:
    """Return the RMS distance to the mean, or bisect if it gives too few or too many seeds."""
    centered = rows - rows[0]
    centered -= np.average(centered, axis=0, weights=sample.weight)
    squared = np.einsum("ij,ij->i", centered, centered)
    threshold = float(np.sqrt(np.average(squared, weights=sample.weight)))
    target = options.max_cluster_count
    count = len(_select_seeds(rows, threshold, target + 1))
    if options.n_clusters and count < target:
        low, high = 0.0, threshold
    elif count > target and not sample.whole:
        # Otherwise the first rows take every cluster, and a rare group at the end gets none.
        low, high = threshold, 2 * float(np.sqrt(squared.max()))
    else:
        return threshold
    for _ in range(_MAX_BISECTIONS):
        threshold = (low + high) / 2
        if (count := len(_select_seeds(rows, threshold, target + 1))) == target:
            return threshold
        low, high = (threshold, high) if count > target else (low, threshold)
    return low


@compile_kernel
def _select_seeds(rows: Array, threshold: float, max_count: int) -> Array:
    """Return the indices of the rows that are farther than `threshold` from all earlier seeds."""
    seeds, count = np.empty(min(max_count, len(rows)), np.int64), 0
    points = np.empty((len(seeds), rows.shape[1]))
    for row in range(len(rows)):
        if count == len(seeds):
            break
        if np.sqrt(find_nearest_point(rows, row, points[:count])[1]) > threshold:
            for column in range(rows.shape[1]):
                points[count, column] = rows[row, column]
            seeds[count] = row
            count += 1
    return seeds[:count]


@compile_kernel
def _update_means(rows: Array, weight: Array, centers: Array, totals: Array) -> None:
    """Add each row in turn to its nearest centre, whose weight so far is in `totals`."""
    for row in range(len(rows)):
        cluster = find_nearest_point(rows, row, centers)[0]
        totals[cluster] += weight[row]
        fraction = weight[row] / totals[cluster]
        for column in range(rows.shape[1]):
            centers[cluster, column] += fraction * (rows[row, column] - centers[cluster, column])
