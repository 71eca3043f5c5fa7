"""The option `pca`: project rows on principal axes, and on the directions of rare groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.algorithms.pca import Decomposition, compute_spectrum
from daskclust.algorithms.rare_groups import (
    find_grouped_cuts,
    find_hidden_groups,
    find_rare_groups,
    is_outside_axes,
)
from daskclust.core.model import Array, Sample
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import compile_kernel, to_kernel_layout
from daskclust.numeric.reductions import find_finite_rows
from daskclust.numeric.threads import split_range
from daskclust.transforms.validation import check_count, check_floats

_AUTOMATIC_COUNT = 64  # "auto" leaves rows alone unless they have over twice as many columns
_SPECTRUM_SIZE = 256  # the axes that are computed, which is also the most that "auto" keeps
_FLAT_RATIO = 1.25  # between variances that differ only by chance
_VALUES_PER_BATCH = 2**18  # centred values stay in the processor's cache for the product
_MIN_BATCH_ROWS = 128  # fewer would not repay reading the axes
_MEDIAN_ROWS = 255
_LENGTH_QUANTILE = 0.98  # for the fit, deviations are shortened to twice this quantile


@dataclass(frozen=True)
class Projection(Transform):
    """Maps a row to axes @ (row - center), and a row that is not finite to NaN."""

    name = "pca"

    center: Array  # (d,) float64
    axes: Array  # (m, d) float64, orthonormal
    rare_count: int  # the last axes, which follow rare groups instead of variance

    def validate(self, n_features: int) -> None:
        check_floats("center", self.center, (n_features,))
        check_floats("axes", self.axes, (max(np.size(self.axes) // n_features, 1), n_features))
        check_count("rare_count", self.rare_count, 0, len(self.axes))

    def get_output_names(self, names: Sequence[str]) -> Sequence[str]:
        return [f"component {index}" for index in range(len(self.axes))]

    def describe(self, names: Sequence[str]) -> str:
        suffix = f" ({self.rare_count} for rare groups)" if self.rare_count else ""
        return f"reduce {len(names)} columns to {len(self.axes)} by PCA{suffix}"

    def apply(self, rows: Array) -> Array:
        points = np.empty((len(rows), len(self.axes)), rows.dtype)
        step = max(_VALUES_PER_BATCH // rows.shape[1], _MIN_BATCH_ROWS)
        with np.errstate(all="ignore"):
            center, axes = (x.astype(rows.dtype, copy=False) for x in (self.center, self.axes))
            for part in split_range(len(rows), step):
                # Centring after the product would cancel the digits of rows far from the origin.
                np.matmul(rows[part] - center, axes.T, out=points[part])
            if len(failed := np.flatnonzero(~find_finite_rows(points))):
                points[failed] = np.nan
                overflowed = failed[find_finite_rows(rows[failed])]
                limit = np.finfo(rows.dtype).max
                exact = (rows[overflowed] - self.center) @ self.axes.T
                points[overflowed] = exact.clip(-limit, limit)
        return points

    def invert(self, points: Array) -> Array:
        return np.asarray(points @ self.axes + self.center)


def fit_projection(sample: Sample, option: int | str, metric: str) -> Transform | None:
    """Return None if `option` keeps every column."""
    width = sample.rows.shape[1]
    if isinstance(option, str):
        if min(sample.rows.shape) <= 2 * _AUTOMATIC_COUNT:
            return None
        center, data = _compute_decomposition(sample, metric, _AUTOMATIC_COUNT)
        rank = _choose_rank(data)
        groups = find_rare_groups(data, rank)
        directions = [x.direction for x in groups if is_outside_axes(data, x, rank)]
        if rank + len(directions) > 0.75 * width:
            return None
    elif option < width:
        center, data = _compute_decomposition(sample, metric, option)
        directions = _choose_rare_directions(data, option)
        rank = option - len(directions)
    else:
        return None
    axes = np.linalg.qr(np.vstack([data.axes[:rank], *directions]).T)[0].T
    return Projection(center, np.ascontiguousarray(axes), len(directions))


def _compute_decomposition(sample: Sample, metric: str, count: int) -> tuple[Array, Decomposition]:
    """Return the centre, and a decomposition with at least `count` axes.

    Deviations are at most about 1 long, so that no product overflows and no outlier dominates.
    """
    rows, weight = to_kernel_layout(sample.rows), sample.weight / sample.weight.sum()
    center = np.zeros(rows.shape[1])
    if metric != "cosine":
        spaced = rows[:: -(-len(rows) // _MEDIAN_ROWS)]
        center += np.sort(spaced, axis=0)[len(spaced) // 2]
    divisors = lengths = _measure_lengths(rows, center)
    limit, stretch = 1.0, np.ones(len(rows))
    if metric != "cosine" and (is_apart := lengths > 0).any():
        limit = 2 * np.quantile(
            lengths[is_apart], _LENGTH_QUANTILE, weights=weight[is_apart], method="inverted_cdf"
        )
        divisors = np.maximum(lengths, limit)
        stretch = divisors / limit
    deviations = np.empty_like(rows)
    _scale_deviations(rows, center, divisors, deviations)
    if metric != "cosine":
        deviations -= (mean := weight.astype(rows.dtype) @ deviations)
        # Rounded, so that `apply` subtracts exactly this centre in the sample's dtype.
        center = (center + limit * mean.astype(np.float64)).astype(rows.dtype).astype(np.float64)
    count = max(count, min(_SPECTRUM_SIZE, len(rows) // 2))
    root_weight = np.sqrt(weight).astype(rows.dtype)[:, None]
    variances, axes = compute_spectrum(deviations * root_weight, count)
    return center, Decomposition(deviations, stretch, weight, variances, axes)


def _choose_rank(data: Decomposition) -> int:
    """Return about _AUTOMATIC_COUNT: more if further axes separate groups, fewer if it is noise."""
    count, variances = _AUTOMATIC_COUNT, data.variances
    if find_grouped_cuts(data, np.array([count]))[0]:
        return max(int(np.count_nonzero(variances > variances[count // 2] / 2)), count)
    is_flat = variances[count // 2] < _FLAT_RATIO * variances[count - 1]
    return count // 2 if is_flat else count


def _choose_rare_directions(data: Decomposition, count: int) -> list[Array]:
    """Return the directions that replace the weakest of `count` axes, at most half rounded up."""
    limit = min((count + 1) // 2, count - 1)
    groups = find_rare_groups(data, count - limit)
    directions: list[Array] = []
    while True:  # giving up an axis can hide further groups
        rank = count - len(directions)
        hidden = [x.direction for x in find_hidden_groups(data, groups, rank)][: 2 * limit]
        # If axes run short, the weakest groups pair up on opposite sides, at 71% of their offsets.
        pair_count = max(min(len(hidden) - count // 2, len(hidden) // 2), 0)
        if len(hidden) - pair_count < len(directions):
            return directions
        pairs = [hidden.pop() - hidden.pop() for _ in range(pair_count)]
        directions = hidden + pairs
        if count - len(directions) == rank:
            return directions


@compile_kernel
def _measure_lengths(rows: Array, center: Array) -> Array:
    lengths = np.empty(len(rows))
    for row in range(len(rows)):
        squared = 0.0
        for column in range(rows.shape[1]):
            squared += (rows[row, column] - center[column]) ** 2
        lengths[row] = np.sqrt(squared)
    return lengths


@compile_kernel
def _scale_deviations(rows: Array, center: Array, divisors: Array, out: Array) -> None:
    """Write (rows - center) / divisors, computed in float64, or zeros for a divisor of zero."""
    for row in range(len(rows)):
        factor = 1 / divisors[row] if divisors[row] else 0.0
        for column in range(rows.shape[1]):
            out[row, column] = (rows[row, column] - center[column]) * factor
