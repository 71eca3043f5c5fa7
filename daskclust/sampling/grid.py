"""Strata from a grid over the columns, or over the principal components of many columns."""

import math

import numpy as np

from daskclust.algorithms.pca import compute_deviations, compute_principal_axes
from daskclust.algorithms.rows import compute_inlier_range
from daskclust.core.model import Array, Sample
from daskclust.core.shared_options import SamplingOptions
from daskclust.sampling.cuts import compute_adaptive_cuts, compute_equal_cuts, compute_variable_cuts
from daskclust.sampling.kernels import assign_grid_strata

_SAMPLERS = {  # the default n_bins, and the function that chooses the cuts
    "grid": (10, compute_equal_cuts),
    "variable-grid": (32, compute_variable_cuts),
    "adaptive-grid": (64, compute_adaptive_cuts),
}
_MAX_AXES = 8
_MIN_WEIGHT_RATIO = 1e-9  # of the maximum weight
_MIN_STRATA, _MAX_STRATA = 2**13, 2**16  # larger grids are hashed, which bounds memory


class GridStrata:
    def __init__(self, pilot: Sample, options: SamplingOptions) -> None:
        # The minimum weight becomes 1, so a rare group in a biased pilot still forms a mode.
        weight = pilot.weight / max(pilot.weight.min(), _MIN_WEIGHT_RATIO * pilot.weight.max())
        axes = _choose_axes(pilot.rows, weight)
        cuts = [_cut_axis(pilot.rows @ axis, weight, options) for axis in axes]
        max_count = int(np.clip(options.sample_size, _MIN_STRATA, _MAX_STRATA))
        for count in range(len(axes), 0, -1):
            sizes = [len(axis_cuts) + 1 for axis_cuts in cuts[:count]]
            width = -(-max(sizes) // 4) * 4
            padded = np.array([np.r_[x, [np.inf] * (width - len(x))] for x in cuts[:count]])
            self.count = min(math.prod(sizes), max_count)
            slots = max_count if math.prod(sizes) > max_count else 0
            self._grid = np.ascontiguousarray(axes[:count]), padded, np.array(sizes), slots
            seen = np.unique(self.assign(pilot.rows))
            if count <= 2 or len(seen) <= min(options.sample_size, len(pilot)) / 4:
                break
        self.is_unseen = np.ones(self.count, bool)
        self.is_unseen[seen] = False

    def assign(self, rows: Array) -> Array:
        strata = np.empty(len(rows), np.int32)
        assign_grid_strata(rows, *self._grid, strata)
        return strata


def _choose_axes(rows: Array, weight: Array) -> Array:
    """Return unit vectors by decreasing variance: the columns if they are few, or else by PCA."""
    clipped = np.clip(rows, *compute_inlier_range(rows, weight), dtype=np.float64)
    if rows.shape[1] > _MAX_AXES:
        return compute_principal_axes(clipped, weight, _MAX_AXES)
    scatter = (compute_deviations(clipped, weight) ** 2).sum(axis=0)
    return np.eye(rows.shape[1])[np.argsort(-scatter, kind="stable")]


def _cut_axis(values: Array, weight: Array, options: SamplingOptions) -> Array:
    bin_count, compute_cuts = _SAMPLERS[options.sampler]
    bin_count = options.n_bins or bin_count
    low, high = map(float, compute_inlier_range(values, weight))
    edges = np.linspace(low, high, bin_count + 1)
    inner = []
    if high > low:
        counts, variances = (np.histogram(values, edges, weights=w)[0] for w in (weight, weight**2))
        inner = compute_cuts(counts, variances, options.merge_ratio)
    # Rows beyond the inlier range get their own strata, even if the pilot has none.
    margin = max((high - low) / bin_count / 2, 1e-9 * max(abs(low), abs(high)), 1e-300)
    return np.array([low - margin, *edges[inner], high + margin])
