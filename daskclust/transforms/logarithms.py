"""The values of the option `feature_transform`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.core.errors import InvalidValueError
from daskclust.core.model import Array, Sample
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import compile_kernel, to_kernel_layout
from daskclust.numeric.logarithms import write_arcsinh, write_log1p
from daskclust.transforms.validation import check_count, check_floats

_SHARE_ITERATIONS = 4  # totals and shares depend on each other if rows are incomplete
_MIN_SHARE = 1e-12  # keeps the estimated total finite if only unused columns are observed


@dataclass(frozen=True)
class _NumericTransform(Transform):
    """Changes the first `numeric_count` columns. A value that is not finite becomes NaN."""

    numeric_count: int

    def validate(self, n_features: int) -> None:
        check_count("numeric_count", self.numeric_count, 1, n_features)

    def apply(self, rows: Array) -> Array:
        values = to_kernel_layout(rows[:, : self.numeric_count])
        result = np.empty_like(values)
        self._write_values(values, result)
        if self.numeric_count == rows.shape[1]:
            return result
        return np.hstack([result, rows[:, self.numeric_count :]])

    def invert(self, points: Array) -> Array:
        rows = points.astype(np.float64)
        rows[:, : self.numeric_count] = self._invert_values(rows[:, : self.numeric_count])
        return rows

    def _write_values(self, values: Array, out: Array) -> None:
        raise NotImplementedError

    def _invert_values(self, values: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Log1p(_NumericTransform):
    name = "log1p"

    def describe(self, names: Sequence[str]) -> str:
        return "log1p"

    def _write_values(self, values: Array, out: Array) -> None:
        if write_log1p(values.ravel(), out.ravel()):
            raise _create_error(values, values <= -1, "'log1p' needs values above -1")

    def _invert_values(self, values: Array) -> Array:
        return np.asarray(np.expm1(values))


@dataclass(frozen=True)
class Arcsinh(_NumericTransform):
    name = "arcsinh"

    cofactor: float

    def validate(self, n_features: int) -> None:
        super().validate(n_features)
        check_floats("cofactor", self.cofactor, (), positive=True)

    def describe(self, names: Sequence[str]) -> str:
        return f"arcsinh(x / {self.cofactor:g})"

    def _write_values(self, values: Array, out: Array) -> None:
        with np.errstate(over="ignore"):
            factor = values.dtype.type(1 / self.cofactor)
        if write_arcsinh(values.ravel(), factor, out.ravel()):
            overflows = np.isfinite(values) & np.isnan(out)
            out[overflows] = np.arcsinh(values[overflows].astype(np.longdouble) / self.cofactor)

    def _invert_values(self, values: Array) -> Array:
        return np.asarray(self.cofactor * np.sinh(values))


@dataclass(frozen=True)
class LogNormalization(_NumericTransform):
    """Scales each row to `total`, and then applies log1p. A row with a total of zero becomes NaN.

    An incomplete row's total is the sum of its values over the sum of their columns' `shares`.
    """

    name = "lognorm"

    total: float
    shares: Array  # (numeric_count,) float64: each column's mean fraction of a row's total

    def validate(self, n_features: int) -> None:
        super().validate(n_features)
        check_floats("total", self.total, (), positive=True)
        check_floats("shares", self.shares, (self.numeric_count,), positive=True)

    def describe(self, names: Sequence[str]) -> str:
        return f"scale each row to a total of {self.total:g}, then log1p"

    def apply(self, rows: Array) -> Array:
        result, count = super().apply(rows), self.numeric_count
        if count < rows.shape[1]:  # or an imputation would label a zero row from its categories
            result[(np.isnan(result[:, :count]) & (rows[:, :count] == 0)).any(axis=1)] = np.nan
        return result

    def _write_values(self, values: Array, out: Array) -> None:
        totals, has_negative = _compute_totals(values, self.shares)
        if has_negative:
            raise _create_error(values, values < 0, "'lognorm' needs values of 0 or more")
        scaled = np.empty_like(values)
        _scale_rows(values, totals, self.total, scaled)
        write_log1p(scaled.ravel(), out.ravel())

    def _invert_values(self, values: Array) -> Array:
        return np.asarray(np.expm1(values).clip(0))  # a projection can leave a negative value


def fit_feature_transform(sample: Sample, option: str, numeric_count: int) -> Transform:
    """Return the step of `option`, which changes the first `numeric_count` columns."""
    if option == "log1p":
        return Log1p(numeric_count)
    if option == "lognorm":
        return _fit_normalization(to_kernel_layout(sample.rows[:, :numeric_count]), sample.weight)
    return Arcsinh(numeric_count, float(option.partition(":")[2]))


def _fit_normalization(values: Array, weight: Array) -> LogNormalization:
    shares = np.full(values.shape[1], 1 / values.shape[1])
    for _ in range(1 if np.isfinite(values).all() else _SHARE_ITERATIONS):
        shares = _estimate_shares(values, _compute_totals(values, shares)[0], weight)
    totals, _ = _compute_totals(values, shares)  # `apply` reports a negative value
    is_usable, median = totals > 0, 1.0
    if is_usable.any():
        median = np.quantile(
            totals[is_usable], 0.5, weights=weight[is_usable], method="inverted_cdf"
        )
    return LogNormalization(len(shares), float(median), shares)


def _create_error(values: Array, is_invalid: Array, requirement: str) -> InvalidValueError:
    """Describe the first finite value that `is_invalid` selects."""
    row, column = divmod(int((is_invalid & np.isfinite(values)).argmax()), values.shape[1])
    return InvalidValueError(column, float(values[row, column]), f"feature_transform={requirement}")


@compile_kernel
def _compute_totals(values: Array, shares: Array) -> tuple[Array, bool]:
    """Return each row's estimated total, and whether a finite value is negative."""
    totals, has_negative = np.empty(len(values)), False
    for row in range(len(values)):
        total, missing_count = 0.0, 0
        for column in range(values.shape[1]):
            value = values[row, column]
            is_present = np.isfinite(value)
            total += value if is_present else 0.0
            missing_count += not is_present
            has_negative |= is_present & (value < 0)
        if missing_count:
            share = 0.0
            for column in range(values.shape[1]):
                share += shares[column] if np.isfinite(values[row, column]) else 0.0
            total /= share
        totals[row] = total
    return totals, has_negative


@compile_kernel
def _scale_rows(values: Array, totals: Array, new_total: float, out: Array) -> None:
    for row in range(len(values)):
        factor = new_total / totals[row]
        for column in range(values.shape[1]):
            out[row, column] = values[row, column] * factor


@compile_kernel
def _estimate_shares(values: Array, totals: Array, weight: Array) -> Array:
    """Return the weighted mean of values / totals in each column, normalized to a sum of 1."""
    shares, weight_sums = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    for row in range(len(values)):
        for column in range(values.shape[1] if totals[row] > 0 else 0):
            if np.isfinite(values[row, column]):
                shares[column] += weight[row] * (values[row, column] / totals[row])
                weight_sums[column] += weight[row]
    for column in range(len(shares)):
        shares[column] = _MIN_SHARE + (shares[column] and shares[column] / weight_sums[column])
    return shares / shares.sum()
