"""Validity measures: whether a fuzzy fit has collapsed, and which number of clusters is best."""

import numpy as np

from daskclust.core.model import Array
from daskclust.methods.fuzzy.kernels import FuzzyRows, compute_memberships, split_rows
from daskclust.neighbors.index import find_nearest

_SUBSAMPLE_ROWS = 8192
_MIN_CRISPNESS = 0.05  # 0 if all memberships are equal, 1 if all are 0 or 1
_MIN_CENTER_GAP = 0.01  # relative to the RMS distance of the centres' rows


def detect_collapse(data: FuzzyRows, centers: Array, m: float) -> tuple[bool, Array]:
    """Return whether the fit has collapsed, and the mask of centres that are nearest to a row.

    It has if a centre has no rows, two centres coincide, or the memberships are nearly equal.
    """
    count, weight = len(centers), data.weight
    if count == 1:
        return False, np.ones(1, bool)
    if (step := len(weight) // _SUBSAMPLE_ROWS) > 1:  # a subsample can rule out a collapse
        result = detect_collapse(FuzzyRows(data.rows[::step], weight[::step]), centers, m)
        if not result[0]:
            return result
    labels, squared = find_nearest(centers, data.rows, data.threads)
    sizes = np.bincount(labels, weight, count)
    variance = np.bincount(labels, weight * squared, count) / np.where(sizes > 0, sizes, 1)
    min_gaps = _MIN_CENTER_GAP**2 * variance
    has_duplicate = any(
        (_compute_gaps(centers, i) <= np.minimum(min_gaps[:i], min_gaps[i])).any()
        for i in range(1, count)
    )
    crispness = (count * data.compute_partition_coefficient(centers, m) - 1) / (count - 1)
    return crispness < _MIN_CRISPNESS or has_duplicate or not sizes.all(), sizes > 0


def compute_xie_beni(rows: Array, weight: Array, centers: Array, m: float) -> float:
    """Return the mean of u² × squared distance, over the minimum squared gap between centres."""
    min_gap = min((_compute_gaps(centers, i).min() for i in range(1, len(centers))), default=0)
    if min_gap == 0:
        return np.inf
    total = 0.0
    for batch in split_rows(rows, centers.size):
        residuals = rows[batch, None] - centers
        squared = np.einsum("ijk,ijk->ij", residuals, residuals)
        u = compute_memberships(rows[batch], centers, m)
        total += weight[batch] @ (u**2 * squared).sum(axis=1)
    return float(total / weight.sum() / min_gap)


def _compute_gaps(centers: Array, index: int) -> Array:
    """Return the squared distances from `centers[index]` to each earlier centre."""
    return np.asarray(((centers[:index] - centers[index]) ** 2).sum(axis=1))
