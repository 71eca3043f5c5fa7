"""Flag outliers, and keep them from taking the clusters of real groups."""

from collections.abc import Callable
from functools import partial

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows
from daskclust.algorithms.separation import count_separated_clusters
from daskclust.core.errors import FitError
from daskclust.core.model import Array, Fit, Sample
from daskclust.neighbors.index import find_nearest, find_neighbors

type _FitFunction[Options] = Callable[[Sample, Options, int], Fit]  # the int is `threads`
_LANDMARKS = 128
_MIN_NEIGHBORS = 10
_FAR_FACTOR = 16  # times the squared distance to a landmark that 90% of the weight is within


def flag_outliers(
    rows: Array, is_far: Array, limit: float, n_neighbors: int, threads: int, max_ignored: int = 0
) -> Array:
    """Flag the far rows with fewer than `n_neighbors` far rows within the squared distance `limit`.

    If there are at most `max_ignored` such rows, none is flagged.
    """
    is_outlier = is_far.copy()
    if is_far.sum() > max(n_neighbors, max_ignored):
        is_outlier[is_far] = find_neighbors(rows[is_far], n_neighbors, threads)[1][:, -1] > limit
    return is_outlier & (is_outlier.sum() > max_ignored)


def fit_without_outliers[Options](
    fit: _FitFunction[Options], sample: Sample, options: Options, count: int | None, threads: int
) -> Fit:
    """Return the fit of `sample`, or that of its inliers if it has more separated clusters.

    A biased sample over-represents outliers. Each can take one of the `count` clusters, or
    pull a rare group's centre away.
    """
    full_fit = fit(sample, options, threads)
    if sample.whole or not count or count == 1:
        return full_fit
    count_separated = partial(count_separated_clusters, by_boundary=True)
    if (baseline := count_separated(sample.rows, sample.weight, full_fit.centers)) == count:
        return full_fit
    inliers = _drop_outliers(sample, threads)
    if len(inliers) == len(sample) or len(find_distinct_rows(inliers.rows).first) < count:
        return full_fit
    try:
        refit = fit(inliers, options, threads)
    except FitError:
        return full_fit
    separated = count_separated(inliers.rows, inliers.weight, refit.centers)
    return refit if separated > baseline else full_fit


def _drop_outliers(sample: Sample, threads: int) -> Sample:
    """Drop the isolated rows that are far from landmarks, which are spread by weight."""
    cumulative = np.cumsum(sample.weight)
    targets = cumulative[-1] * (np.arange(_LANDMARKS) + 0.5) / _LANDMARKS
    landmarks = sample.rows[np.searchsorted(cumulative, targets)]
    # Two sets, because a landmark may itself be an outlier.
    squared = np.maximum(*(find_nearest(landmarks[i::2], sample.rows, threads)[1] for i in (0, 1)))
    limit = _FAR_FACTOR * np.quantile(squared, 0.9, weights=sample.weight, method="inverted_cdf")
    return sample.take(~flag_outliers(sample.rows, squared > limit, limit, _MIN_NEIGHBORS, threads))
