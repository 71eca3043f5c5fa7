"""Tell scattered rows from clusters. Shared neighbours link both alike, whatever their density.

Scatter is far thinner than a cluster, and unlike a thin cluster no valley parts it from that one.
"""

import numpy as np

from daskclust.algorithms.density import DensityEstimate
from daskclust.core.model import NOISE, Array
from daskclust.methods.snn import kernels as snn
from daskclust.methods.snn.repair import CURVE_DIMENSION, chance_depth, take_in_rims

_THINNER, _FARTHER_APART = 150, 2  # scatter is both, compared with a cluster's peak
_CLOSE_NEIGHBORS = 5  # few, so that a small group apart from all others has no link out
_BORDER_SHARE = 0.12
_PLAIN_ROWS, _PLAIN_EXCESS = 10, 2


def lowland_rows(near: DensityEstimate) -> Array:
    """Whether a path without a valley leads from a row to a far denser one. True of rims too."""
    height, peaks = near.log_density, np.arange(len(near.graph.neighbors), dtype=np.int32)
    close = np.zeros(near.graph.neighbors.shape, bool)
    close[:, :_CLOSE_NEIGHBORS] = True
    downhill = np.argsort(-height, kind="stable")
    snn.join_hills(near.graph.neighbors, close, downhill, height, chance_depth(near), peaks)
    return np.asarray(height[peaks] - height > _contrast(near))


def without_spurs(near: DensityEstimate, labels: Array) -> Array:
    """Turn groups into noise that have no peak of their own, but lean closely on denser rows.

    The rows of a heavy tail that stray along the same column are one another's neighbours.
    """
    height, close = near.log_density, near.graph.neighbors[:, :_CLOSE_NEIGHBORS]
    peaks = np.full(labels.max() + 2, -np.inf)
    np.maximum.at(peaks, labels + 1, height)
    leaning = height[close].max(axis=1) > peaks[labels + 1]
    spurs = np.bincount(labels + 1, leaning) > _BORDER_SHARE * np.bincount(labels + 1)
    return np.where(spurs[labels + 1], np.int32(NOISE), labels)


def settle_noise(near: DensityEstimate, labels: Array, lowland: Array) -> Array:
    """The labels with the clusters' rims taken in and the scatter left out."""
    labels = np.where(_in_scattered_group(near, labels, lowland), np.int32(NOISE), labels)
    grown = take_in_rims(near, labels)
    # A stray group among scattered rows shows what it is only once it has taken them in.
    if (stray := _in_scattered_group(near, grown, lowland)).any():
        grown = take_in_rims(near, np.where(stray, np.int32(NOISE), labels))
    return _without_plains(near, grown, lowland)


def _in_scattered_group(near: DensityEstimate, labels: Array, lowland: Array) -> Array:
    """Whether a row's group lies mostly in the lowland, and does not keep to itself.

    The density is too blurred to show the narrow valley between a thin ring and a dense one.
    """
    bordering = (labels[near.graph.neighbors] != labels[:, None]).any(axis=1)
    sizes, low, edge = (np.bincount(labels + 1, each) for each in (None, lowland, bordering))
    scattered = (low > sizes / 2) & (edge > _BORDER_SHARE * sizes)
    is_curve = np.bincount(labels + 1, near.inverse_dimensions) * CURVE_DIMENSION >= sizes
    return np.asarray((scattered & ~is_curve)[labels + 1] & (labels != NOISE))


def _without_plains(near: DensityEstimate, labels: Array, lowland: Array) -> Array:
    """Turn the scatter that a cluster has run into back into noise.

    Down a cluster's rim, ever fewer rows lie at each level of density. If their number rises
    again far below, that level is a plain of scattered rows.
    """
    labels, step = labels.copy(), max(1, near.dimension / 2)
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        height, weight = near.log_density[members], near.graph.weight[members]
        depth = (np.maximum(np.average(height, weights=weight) - height, 0) / step).astype(np.intp)
        mass = np.bincount(depth, weight)
        rises = mass > _PLAIN_EXCESS * np.minimum.accumulate(mass)
        rises &= np.bincount(depth, lowland[members]) >= _PLAIN_ROWS
        rises[: int(_contrast(near) / step) + 1] = False
        if rises.any() and mass[(plain := rises.argmax()) :].sum() < mass[0]:
            labels[members[(depth >= plain) & lowland[members]]] = NOISE
    return labels


def _contrast(near: DensityEstimate) -> float:
    return float(max(np.log(_THINNER), near.dimension * np.log(_FARTHER_APART)))
