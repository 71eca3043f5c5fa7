"""Operations on rows and their weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array, Sample


class DistinctRows(NamedTuple):
    first: Array  # the index of each distinct row's first occurrence, ascending
    inverse: Array  # for every row, its index in `first`


def find_distinct_rows(rows: Array) -> DistinctRows:
    keys = np.ascontiguousarray(rows + 0.0)  # adding zero turns -0.0 into 0.0
    as_bytes = keys.view(np.dtype((np.void, keys.itemsize * keys.shape[1]))).ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return DistinctRows(first[order], np.argsort(order)[inverse])


def get_user_weights(sample: Sample) -> Array:
    """Return the weights without the sampling weights, so that rare groups stay oversampled."""
    return np.ones(len(sample)) if sample.user_weight is None else sample.user_weight


def normalize_weights(sample: Sample) -> Sample:
    """Divide sample_weight by its median over the input, so that a typical row counts once.

    A method that compares weights with row counts is then independent of the weights' unit.
    """
    if sample.user_weight is None:
        return sample
    sampling_weight = sample.weight / sample.user_weight
    median = np.quantile(sample.user_weight, 0.5, weights=sampling_weight, method="inverted_cdf")
    return replace(sample, weight=sample.weight / median, user_weight=sample.user_weight / median)


def to_unit_length(centers: Array) -> Array:
    """Normalize each row of `centers`, as the cosine metric needs. A zero row is unchanged."""
    length = np.linalg.norm(centers, axis=1, keepdims=True)
    return np.asarray(centers / np.where(length > 0, length, 1))


def compute_inlier_range(values: Array, weight: Array) -> tuple[Array, Array]:
    """Return each column's bounds, clipped to one width of its central 98% beyond that interval."""
    low, high = np.quantile(values, [0.01, 0.99], axis=0, weights=weight, method="inverted_cdf")
    width = np.where(high > low, high - low, np.inf)
    return np.maximum(values.min(axis=0), low - width), np.minimum(values.max(axis=0), high + width)
