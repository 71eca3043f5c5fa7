"""The option scale="auto": keep the units that columns share, and equalise the other columns."""

import numpy as np

from daskclust.core.model import Array, Sample
from daskclust.core.protocols import Transform
from daskclust.transforms.column_statistics import (
    compute_quantiles,
    drop_dominant_values,
    estimate_mode_spreads,
    estimate_spreads,
    estimate_widths,
    select_quantile,
    sort_columns,
)
from daskclust.transforms.compression import TailCompression, find_heavy_tails
from daskclust.transforms.scaling import create_scaling

_MIN_VECTOR_COLUMNS = 16  # from this count, spreads in one unit may form a wide continuous range
_MAX_STEP_RATIO = 4.0  # between adjacent spreads of such a range
_MAX_SPREAD_RATIO = 5.0  # over the median spread of such a range, accepted at any column count
_MAX_TAIL_RATIO = 8.0  # of a tail's length to the joint spread of the columns without one
_MAX_INDICATOR_RATIO = 2.0  # between the typical spread and an indicator's 1, either way


def fit_automatic_scaling(sample: Sample, numeric_count: int, metric: str) -> list[Transform]:
    """Return a TailCompression, a Scaling, both or neither, for the first `numeric_count` columns.

    The other columns are indicators, which stay as they are.
    """
    if metric == "cosine" or not numeric_count or not len(sample):
        return []
    values = sort_columns(sample, numeric_count)
    quantiles = compute_quantiles(values)
    spreads = estimate_spreads(quantiles)
    is_shared = _find_shared_unit(values, quantiles, spreads)
    compression = _select_compression(values, spreads, is_shared)
    is_constant = spreads == 0
    if compression:
        quantiles = compression.apply(quantiles.T).T
        spreads = estimate_spreads(quantiles)
        is_shared[compression.columns] = False
        is_shared &= is_shared.sum() >= _MIN_VECTOR_COLUMNS

    # Every spread becomes `target`, except that the columns of the shared unit keep their ratios.
    typical = float(np.median(spreads[is_shared])) if is_shared.any() else 1.0
    target, column_count = typical, sample.rows.shape[1]
    if numeric_count < column_count and max(typical, 1 / typical) > _MAX_INDICATOR_RATIO:
        target = 1.0
    shift, divisor = np.zeros(column_count), np.ones(column_count)
    divisor[:numeric_count] = np.where(is_shared | is_constant, typical, spreads) / target
    # Centring keeps the precision of a float32 column with a large offset, such as a timestamp.
    shift[:numeric_count] = select_quantile(quantiles, 0.5) * (divisor[:numeric_count] != 1)
    return [step for step in (compression, create_scaling(shift, divisor)) if step]


def _find_shared_unit(values: Array, quantiles: Array, spreads: Array) -> Array:
    """Flag the non-constant columns if they share a unit, or else those of a vector among them.

    A few columns share a unit unless one's spread exceeds another's whole width. A vector (pixels,
    bands, an embedding) is the longest run of ascending spreads without a large step.
    """
    is_shared = spreads > 0
    if not is_shared.any():
        return is_shared
    if is_shared.sum() < _MIN_VECTOR_COLUMNS:
        min_width = estimate_widths(quantiles, spreads)[is_shared].min()
        return is_shared & ~_find_wider(values, spreads, min_width).any()
    ascending = np.sort(spreads[is_shared])
    splits = np.flatnonzero(ascending[1:] > _MAX_STEP_RATIO * ascending[:-1]) + 1
    group = max(np.split(ascending, splits), key=len)
    # Beyond this limit, one column has more variance than all the typical ones together.
    limit = np.median(group) * max(len(group) ** 0.5, _MAX_SPREAD_RATIO)
    is_wider = _find_wider(values, spreads, min(limit, group[-1] * _MAX_STEP_RATIO))
    if (is_wider & (spreads <= group[-1])).any():
        return np.zeros_like(is_shared)
    is_shared = (spreads >= group[0]) & ~is_wider
    return np.asarray(is_shared & (is_shared.sum() >= _MIN_VECTOR_COLUMNS))


def _find_wider(values: Array, spreads: Array, limit: float) -> Array:
    """Flag the columns whose spread exceeds `limit`, also within a single mode."""
    is_wider = spreads > limit
    is_wider[is_wider] = estimate_mode_spreads(values[is_wider]) > limit
    return is_wider


def _select_compression(values: Array, spreads: Array, is_shared: Array) -> TailCompression | None:
    """Compress heavy tails, but in the shared unit only if one exceeds the other columns' range."""
    quantiles = compute_quantiles(drop_dominant_values(values))
    is_heavy, center, width = find_heavy_tails(quantiles)
    is_heavy &= spreads > 0
    max_length = _MAX_TAIL_RATIO * np.linalg.norm(spreads[is_shared & ~is_heavy])
    lengths = np.abs(quantiles[:, [1, -2]] - center[:, None]).max(axis=1)
    if not (lengths[is_shared & is_heavy] > max_length).any():
        is_heavy &= ~is_shared
    columns = np.flatnonzero(is_heavy)
    return TailCompression(columns, center[columns], width[columns]) if len(columns) else None
