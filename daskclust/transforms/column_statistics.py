"""Robust statistics of each column, which outliers, sentinels and gaps between groups do not move.

The functions take `values` (d, n): each column of a resample, sorted, with NaN last.
"""

from statistics import NormalDist

import numpy as np

from daskclust.core.model import Array, Sample

NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)
_LEVELS = np.array([NormalDist().cdf(score) for score in NORMAL_SCORES])
_MIN_ROWS, _MAX_ROWS, _MAX_VALUES = 512, 4096, 2**20  # of the resample
_MAX_SLOPE_RATIO = 2.1  # over the median slope; a larger slope spans a gap or a tail
_MAX_STEP_SPREADS = 4.0  # a longer step between quantiles is a gap, as before a sentinel
_GAP_Z_SCORE = 5.5  # of a log spacing over its neighbours, which sampling noise rarely reaches
_GAP_WINDOW = 3  # spacings on each side
_INVERSE_DENSITY = 3.15  # of a standard normal distribution, at its median row


def sort_columns(sample: Sample, column_count: int) -> Array:
    """Resample rows by weight, and return the `values` of the first `column_count` columns."""
    count = min(len(sample), int(np.clip(_MAX_VALUES // column_count, _MIN_ROWS, _MAX_ROWS)))
    cumulative = np.cumsum(sample.weight)
    # Random offsets, because a fixed stride could alias with periodic rows.
    targets = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    indices = np.searchsorted(cumulative, targets * cumulative[-1])
    values = np.ascontiguousarray(sample.rows[indices, :column_count].T)
    values[np.isinf(values)] = np.nan
    values.sort(axis=1)
    return values


def compute_quantiles(values: Array, levels: Array = _LEVELS) -> Array:
    """Return (d, len(levels)) float64, by default at NORMAL_SCORES. An empty column gives zeros."""
    counts = np.count_nonzero(values == values, axis=1, keepdims=True)
    margin = counts > 4  # excludes the minimum and the maximum
    indices = np.clip((levels * counts).astype(np.int64), margin, counts - 1 - margin)
    return np.nan_to_num(np.take_along_axis(values, indices, axis=1).astype(np.float64))


def drop_dominant_values(values: Array) -> Array:
    """Return `values` without any value that fills most of its column, such as inflated zeros."""
    is_median = values == compute_quantiles(values, np.array([0.5]))
    is_dominant = 2 * is_median.sum(axis=1) > np.count_nonzero(values == values, axis=1)
    values = values.copy()
    values[is_dominant] = np.sort(np.where(is_median[is_dominant], np.nan, values[is_dominant]))
    return values


def compute_slopes(quantiles: Array) -> Array:
    """Return the derivative by the normal score between adjacent quantiles, or NaN if they tie.

    It is the standard deviation of a Gaussian. Tied quantiles count at their mean score.
    """
    is_tied = quantiles[:, :, None] == quantiles[:, None, :]
    scores = is_tied @ NORMAL_SCORES / is_tied.sum(axis=2)
    steps = np.diff(quantiles)
    return np.asarray(steps / np.where(steps > 0, np.diff(scores), np.nan))


def estimate_spreads(quantiles: Array) -> Array:
    """Return each column's typical slope, or 0 if all its quantiles tie.

    It is at least the smallest step, so that a discrete column is not magnified. If most rows
    hold one value, it is also at least the median distance of the other values from it.
    """
    steps = np.diff(quantiles)
    resolution = select_quantile(np.where(steps > 0, steps, np.nan), 0)
    distances = np.abs(quantiles - quantiles[:, len(_LEVELS) // 2, None])
    is_sparse = np.ptp(np.where(distances == 0, _LEVELS, 0.5), axis=1) > 0.5
    offset = is_sparse * select_quantile(np.where(distances > 0, distances, np.nan), 0.5)
    slopes = compute_slopes(quantiles)
    # Rounded values give only a few distinct slopes, so their median alone would be coarse.
    is_typical = slopes < _MAX_SLOPE_RATIO * select_quantile(slopes, 0.5)[:, None]
    slope = slopes.sum(axis=1, where=is_typical) / np.maximum(is_typical.sum(axis=1), 1)
    return np.nan_to_num(np.maximum.reduce([slope, resolution, offset]))


def estimate_widths(quantiles: Array, spreads: Array) -> Array:
    """Return each column's range without its wide gaps, and at least that of a Gaussian."""
    steps = np.diff(quantiles)
    widths = steps.sum(axis=1, where=steps < _MAX_STEP_SPREADS * spreads[:, None])
    return np.asarray(np.maximum(widths, np.ptp(NORMAL_SCORES) * spreads))


def estimate_mode_spreads(values: Array) -> Array:
    """Return the standard deviation within a mode, or infinity for a column of under three modes.

    With many modes, most slopes span a gap, and `estimate_spreads` approaches the total spread.
    """
    rows_per_spacing = np.clip(values.shape[1] ** 0.5 / 2, 4, 24)
    count = max(int(values.shape[1] / rows_per_spacing), 2)
    spacings = np.diff(compute_quantiles(values, np.linspace(0, 1, count + 1)))
    spacings[spacings == 0] = np.nan  # a repeated value is not a mode
    padded = np.pad(spacings, [(0, 0), (_GAP_WINDOW, _GAP_WINDOW)], constant_values=np.nan)
    minima = np.fmin.reduce(
        [padded[:, x : x + count + _GAP_WINDOW + 1] for x in range(_GAP_WINDOW)]
    )
    neighbors = np.maximum(minima[:, :count], minima[:, -count:])
    is_gap = spacings > np.exp(_GAP_Z_SCORE / rows_per_spacing**0.5) * neighbors
    mode_counts = 1 + np.count_nonzero(is_gap[:, 1:] & ~is_gap[:, :-1], axis=1)
    spreads = select_quantile(spacings, 0.5) * count / (_INVERSE_DENSITY * mode_counts)
    return np.where(mode_counts > 2, spreads, np.inf)


def select_quantile(table: Array, level: float) -> Array:
    """Return each row's lower quantile at `level`, ignoring NaN. A row of NaN gives NaN."""
    last = np.count_nonzero(table == table, axis=1) - 1
    return np.asarray(np.sort(table)[np.arange(len(table)), (last * level).astype(np.int64)])
