"""Column scaling, fitted on the weighted sample and applied to every row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.algorithms.rows import compute_inlier_range
from daskclust.core.model import Array, Sample
from daskclust.core.names import format_names
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import compile_strict_kernel, to_kernel_layout
from daskclust.transforms.validation import check_floats


@dataclass(frozen=True)
class Scaling(Transform):
    """Maps a row to (row - shift) / divisor."""

    name = "scaling"

    shift: Array  # (d,) float64
    divisor: Array  # (d,) float64

    def validate(self, n_features: int) -> None:
        check_floats("shift", self.shift, (n_features,))
        check_floats("divisor", self.divisor, (n_features,), positive=True)

    def describe(self, names: Sequence[str]) -> str:
        scaled = np.flatnonzero((self.shift != 0) | (self.divisor != 1))
        if len(scaled) == len(names):
            return "scale every column"
        return f"scale {format_names(names, scaled)}"

    def apply(self, rows: Array) -> Array:
        scaled = np.empty(rows.shape, rows.dtype)
        limit = np.inf if rows.dtype == np.float64 else float(np.finfo(rows.dtype).max) / 4
        _scale_rows(to_kernel_layout(rows), self.shift, 1 / self.divisor, limit, scaled)
        return scaled

    def invert(self, points: Array) -> Array:
        return np.asarray(points * self.divisor + self.shift)


def create_scaling(shift: Array, divisor: Array) -> Scaling | None:
    """Return None for the identity."""
    return Scaling(shift, divisor) if shift.any() or (divisor != 1).any() else None


def fit_scaling(sample: Sample, scale: str, numeric_count: int) -> Scaling | None:
    """Fit the option `scale` to the first `numeric_count` columns. A zero divisor becomes 1."""
    shift, divisor = np.zeros(sample.rows.shape[1]), np.ones(sample.rows.shape[1])
    for column in range(numeric_count if scale != "none" else 0):
        values = sample.rows[:, column].astype(np.float64)
        if len(weight := sample.weight[is_present := np.isfinite(values)]):
            constants = _fit_column(values[is_present], weight / weight.sum(), scale, sample.whole)
            shift[column], divisor[column] = constants[0], constants[1] or 1
    return create_scaling(shift, divisor)


def _fit_column(values: Array, weight: Array, scale: str, is_whole: bool) -> tuple[float, float]:
    """Return the shift and the divisor. `weight` sums to 1."""
    low, high = values.min(), values.max()
    if scale == "max":
        return 0.0, max(-low, high)
    if low == high:  # a computed mean would leave rounding error, which the divisor magnifies
        return low, 0.0
    if scale == "robust":
        first, median, third = _compute_quartiles(values, weight)
        return median, third - first
    mean = float(weight @ values)
    if scale == "range":
        # A biased sample favours outliers, and one of them would compress all other values.
        low, high = (low, high) if is_whole else compute_inlier_range(values, weight)
        return mean, float(high - low)
    return mean, (high - low) * np.sqrt(weight @ ((values - mean) / (high - low)) ** 2)


def _compute_quartiles(values: Array, weight: Array) -> Array:
    levels = [0.25, 0.5, 0.75]
    if weight.min() == weight.max():
        return np.quantile(values, levels)
    return np.quantile(values, levels, weights=weight, method="inverted_cdf")


@compile_strict_kernel
def _scale_rows(rows: Array, shift: Array, factor: Array, limit: float, out: Array) -> None:
    """Write (rows - shift) * factor, computed in float64. Finite results saturate at `limit`."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = (rows[row, column] - shift[column]) * factor[column]
            out[row, column] = np.copysign(limit, value) if limit < abs(value) < np.inf else value
