"""Hide the gaps of flags and category indicators, each of which would split every group."""

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.model import Array, Sample

_NOISE = 0.5**0.5  # of a gap; two categories, √2 apart, then have no density minimum between them
_MIN_FRACTION = 0.01  # of the weight; a rarer value marks a group or a sentinel, not a flag
_MAX_PLAIN_PATTERNS = 10


def measure_binary_gaps(sample: Sample) -> Array:
    """Return the distance between each flag's two values, 1 for an indicator, and otherwise 0."""
    rows, weight = sample.rows, sample.weight / sample.weight.sum()
    low, high = rows.min(axis=0), rows.max(axis=0)
    columns = np.flatnonzero(((rows == low) | (rows == high)).all(axis=0))
    fractions = weight @ (rows[:, columns] == high[columns])
    columns = columns[np.minimum(fractions, 1 - fractions) >= _MIN_FRACTION]
    gaps = np.zeros(rows.shape[1])
    gaps[columns] = high[columns].astype(np.float64) - low[columns]
    gaps[list(sample.categorical_indices)] = 1
    return gaps


def add_dither(sample: Sample, gaps: Array, seed: int) -> Sample:
    """Add noise, after which only several binary columns that agree can separate groups."""
    noise = np.random.default_rng([seed, 3]).standard_normal(sample.rows.shape, np.float32)
    return sample.replace_rows(sample.rows + _NOISE * gaps * noise)


def has_few_patterns(rows: Array) -> bool:
    """Return whether `rows` have as few distinct values as one categorical column gives."""
    return len(find_distinct_rows(rows).first) <= max(rows.shape[1], _MAX_PLAIN_PATTERNS)
