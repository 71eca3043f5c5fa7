"""Subsample labelled rows without losing small clusters."""

import numpy as np

from daskclust.core.model import NOISE, Array


def select_balanced_subset(labels: Array, count: int) -> Array:
    """Return at most `count` ascending row indices, as equal per label as sizes allow."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    grouped = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rank = np.arange(len(labels)) - np.searchsorted(labels[grouped], labels[grouped])
    return np.sort(grouped[np.argsort(rank, kind="stable")[:count]])


def rescale_weights(labels: Array, weight: Array, kept: Array) -> Array:
    """Return weights for the rows `kept` that preserve the total of each cluster and of noise."""
    groups = labels - NOISE
    before, after = np.bincount(groups, weight), np.bincount(groups[kept], weight[kept])
    return np.asarray(weight[kept] * (before[groups[kept]] / after[groups[kept]]))
