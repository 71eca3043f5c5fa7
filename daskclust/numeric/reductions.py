"""Single-pass reductions over a batch of rows."""

import numpy as np

from daskclust.core.model import MISSING, NOISE, Array
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.simd import compute_squared_distance


@compile_kernel
def count_labels(labels: Array, squared: Array, sizes: Array) -> tuple[int, int, float]:
    """Add label counts to `sizes` (k,). Return the noise count, missing count and inertia."""
    noise_count, missing_count, inertia = 0, 0, 0.0
    for row in range(len(labels)):
        label = labels[row]
        if label == NOISE:
            noise_count += 1
        elif label == MISSING:
            missing_count += 1
        else:
            sizes[np.uintp(label)] += 1
            inertia += squared[row]
    return noise_count, missing_count, inertia


@compile_kernel
def find_finite_rows(rows: Array) -> Array:
    """Return a mask of the rows that hold neither NaN nor infinity."""
    is_finite = np.empty(len(rows), np.bool_)
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += rows[row, column] * np.float32(0)
        is_finite[row] = total == 0
    return is_finite


@compile_kernel
def find_nearest_point(rows: Array, row: int, points: Array) -> tuple[int, float]:
    nearest, min_squared = 0, np.inf
    for point in range(len(points)):
        squared = compute_squared_distance(rows, row, points, point)
        if squared < min_squared:
            nearest, min_squared = point, squared
    return nearest, min_squared


def compute_cluster_sums(
    rows: Array, labels: Array, weight: Array, n_clusters: int
) -> tuple[Array, Array]:
    """Return weighted float64 sums (n_clusters, d) and total weights. Skip negative labels."""
    sums, totals = np.zeros((n_clusters, rows.shape[1])), np.zeros(n_clusters)
    _add_rows(rows, labels.astype(np.int32, copy=False), weight, sums, totals)
    return sums, totals


def compute_cluster_means(rows: Array, labels: Array, weight: Array, n_clusters: int) -> Array:
    """Return weighted means (n_clusters, d), with zeros for an empty cluster."""
    sums, totals = compute_cluster_sums(rows, labels, weight, n_clusters)
    return np.divide(sums, totals[:, None], out=sums, where=totals[:, None] > 0)


@compile_kernel
def _add_rows(rows: Array, labels: Array, weight: Array, sums: Array, totals: Array) -> None:
    for row in range(len(rows)):
        label, row_weight = labels[row], weight[row]
        if label >= 0:
            totals[label] += row_weight
            for column in range(rows.shape[1]):
                sums[label, column] += row_weight * rows[row, column]
