"""The cut points of each grid sampler along one axis, as indices of a histogram's edges.

Per bin, `counts` sums the rows' weights and `variances` their squares.
"""

from itertools import pairwise

import numpy as np

from daskclust.core.model import Array

_MIN_Z_SCORE = 3
_TAIL_DENSITY_RATIO = 0.05


def compute_equal_cuts(counts: Array, variances: Array, merge_ratio: float) -> list[int]:
    return list(range(1, len(counts)))


def compute_variable_cuts(counts: Array, variances: Array, merge_ratio: float) -> list[int]:
    """Merge the adjacent intervals of closest density while their ratio is within `merge_ratio`."""
    edges = list(range(len(counts) + 1))
    cumulative = np.concatenate([[0], np.cumsum(counts)])
    while len(edges) > 2:
        density = (np.diff(cumulative[edges]) + 1) / np.diff(edges)
        ratios = np.maximum(density[1:] / density[:-1], density[:-1] / density[1:])
        if ratios.min() > merge_ratio:
            break
        del edges[ratios.argmin() + 1]
    return edges[1:-1]


def compute_adaptive_cuts(counts: Array, variances: Array, merge_ratio: float) -> list[int]:
    """Cut at significant density minima, then split the sparse tails off each interval."""
    edges = [0, *_find_minima(counts, variances, 0), len(counts)]
    cuts = set(edges)
    for start, stop in pairwise(edges):
        interval = counts[start:stop]
        dense = np.flatnonzero(interval >= _TAIL_DENSITY_RATIO * interval.mean())
        cuts |= {start + int(dense[0]), start + int(dense[-1]) + 1}
    return sorted(cuts)[1:-1]


def _find_peaks(values: Array) -> Array:
    """Return per bin the lower of the maxima to its left and to its right."""
    left, right = np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1]
    return np.asarray(np.minimum(left, right))


def _find_minima(counts: Array, variances: Array, offset: int) -> list[int]:
    if len(counts) < 3:
        return []
    peak, noise = _find_peaks(counts), np.sqrt(_find_peaks(variances) + variances + 1)
    scores = np.where(counts <= peak / 2, (peak - counts) / noise, 0)
    first = last = int(scores.argmax())
    if scores[first] < _MIN_Z_SCORE:
        return []
    while scores[last + 1] == scores[first]:  # the last bin is its own peak, and scores 0
        last += 1
    cut = (first + last + 1) // 2
    left = _find_minima(counts[:cut], variances[:cut], offset)
    return [*left, offset + cut, *_find_minima(counts[cut:], variances[cut:], offset + cut)]
