"""Compress the heavy tail of a column, such as an amount or a count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.core.model import Array
from daskclust.core.names import format_names
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import compile_strict_kernel, to_kernel_layout
from daskclust.numeric.logarithms import compute_arcsinh
from daskclust.transforms.column_statistics import NORMAL_SCORES, compute_slopes, select_quantile
from daskclust.transforms.validation import check_floats, check_indices

_CENTER_INDEX = int(np.searchsorted(NORMAL_SCORES, -1))
_MIN_GAIN = 0.45  # in dispersion; a lognormal column reaches it at a sigma of about 0.7
_MAX_DEVIATION = 2.0  # of one log slope, which bounds the influence of a gap or a sentinel
_MIN_SLOPE_COUNT = 3
_TILE_ROWS = 256


@dataclass(frozen=True)
class TailCompression(Transform):
    """Maps each of `columns` to arcsinh((x - center) / width)."""

    name = "compression"

    columns: Array  # int64 indices, ascending
    center: Array  # (len(columns),) float64
    width: Array  # (len(columns),) float64

    def validate(self, n_features: int) -> None:
        check_indices("columns", self.columns, n_features)
        check_floats("center", self.center, self.columns.shape)
        check_floats("width", self.width, self.columns.shape, positive=True)

    def describe(self, names: Sequence[str]) -> str:
        return f"compress the tail of {format_names(names, self.columns)}"

    def apply(self, rows: Array) -> Array:
        compressed = to_kernel_layout(rows.copy())
        limit = float(np.finfo(rows.dtype).max)
        _compress_rows(compressed, self.columns, self.center, 1 / self.width, limit)
        return compressed

    def invert(self, points: Array) -> Array:
        rows = points.astype(np.float64)
        rows[:, self.columns] = self.center + self.width * np.sinh(rows[:, self.columns])
        return rows


def find_heavy_tails(quantiles: Array) -> tuple[Array, Array, Array]:
    """Return whether arcsinh makes each column's slopes more uniform, and its centre and width.

    The slopes of a heavy tail grow with the value. Those of separate groups do not.
    """
    upper, lower = _fit_upper_tails(quantiles), _fit_upper_tails(-quantiles[:, ::-1])
    gain, center, width = np.where(upper[0] >= lower[0], upper, lower * np.c_[[1, -1, 1]])
    return gain > _MIN_GAIN, center, width


def _fit_upper_tails(quantiles: Array) -> Array:
    """Return (3, d): the decrease in the dispersion of the slopes, the centre and the width."""
    center = quantiles[:, _CENTER_INDEX]
    offsets = quantiles - center[:, None]
    width = select_quantile(np.where(offsets > 0, offsets, np.nan), 0.2)
    compressed = np.arcsinh(offsets / np.nan_to_num(width, nan=1)[:, None])
    gain = _compute_dispersion(quantiles) - _compute_dispersion(compressed)
    return np.array([np.where(width > 0, gain, 0), center, width])


def _compute_dispersion(quantiles: Array) -> Array:
    """Return the mean absolute deviation of the log slopes from their median."""
    logs = np.log(compute_slopes(quantiles))
    deviations = np.minimum(np.abs(logs - select_quantile(logs, 0.5)[:, None]), _MAX_DEVIATION)
    counts = np.isfinite(logs).sum(axis=1)
    return np.asarray(
        np.nansum(deviations, axis=1) / np.where(counts < _MIN_SLOPE_COUNT, np.inf, counts)
    )


@compile_strict_kernel
def _compress_rows(rows: Array, columns: Array, center: Array, factor: Array, limit: float) -> None:
    """Transform `rows` in place, through a contiguous tile so that arcsinh vectorises."""
    tile = np.empty(_TILE_ROWS, rows.dtype)
    for start in range(0, len(rows), _TILE_ROWS):
        part = rows[start : start + _TILE_ROWS]
        for index, column in enumerate(columns):
            for row in range(len(part)):
                value = part[row, column]
                ratio = (value - center[index]) * factor[index]
                tile[row] = min(max(ratio, -limit), limit) if np.isfinite(value) else np.nan
            for row in range(len(part)):
                tile[row] = compute_arcsinh(tile[row])
            for row in range(len(part)):
                part[row, column] = tile[row]
