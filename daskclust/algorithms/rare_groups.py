"""Find the directions in which small groups of rows differ, which principal axes miss.

Such a group adds little variance, but its residuals from the leading axes are long and parallel,
and a gap separates it from the other rows along their mean. One outlier has no parallel rows, a
heavy tail has no gap, and the rows of an ordinary cluster have ordinary residuals.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.pca import Decomposition
from daskclust.algorithms.rows import to_unit_length
from daskclust.core.model import Array

_MIN_GROUP_SIZE = 5  # rows of the sample
_FULL_GROUP_SIZE = 50  # further rows add no strength
_POOL_SIZE = 2048  # the most outlying rows, from which groups are grown
_MAX_SEEDS = 256
_MAX_GROUPS = 64
_PROBE_COUNT = 64
_MIN_ASYMMETRY = 1.3  # of a probe's largest cosine to the magnitude of its smallest
_VARIANCE_OCTAVES = 16  # below this many halvings, a float32 residual is mostly rounding error
_MIN_SCORE = 1.0  # the robust z-score from which a residual counts as long
_MIN_STRENGTH = 5.0
_MIN_OFFSET = 6.0  # in standard deviations of the noise
_GROUPED_PENALTY = 20.0  # divides scores at a cut where typical rows have parallel residuals too
_MIN_PEAK_RATIO = 3.0  # of a group's weight to the weight in the gap below it
_MAX_OVERLAP = 0.7  # the cosine above which two directions count as one
_MAD_TO_DEVIATION = 1.4826


class RareGroup(NamedTuple):
    members: Array  # row indices
    rank: int  # the count of leading axes to which `direction` is orthogonal
    direction: Array  # (d,) of unit length
    offset: float  # of the members along `direction`
    noise: float  # the standard deviation of the other rows along `direction`
    strength: float  # the size times the score, less if other rows also vary along `direction`


class _Residuals(NamedTuple):
    """How far rows lie from the leading axes, at several cuts of the spectrum."""

    ranks: Array  # (c,) the count of axes before each cut
    squared: Array  # (c, n) squared lengths
    scores: Array  # (c, n) penalized robust z-scores of `squared`, or 0 below _MIN_SCORE
    variances: Array  # (c,) of a typical row's residual, per remaining direction


def find_rare_groups(data: Decomposition, min_rank: int) -> list[RareGroup]:
    """Return groups that lie outside the first `min_rank` or more axes, the strongest first."""
    if len(data.rows) < 2 * _MIN_GROUP_SIZE:
        return []
    residuals = _measure_residuals(data, min_rank)
    pool = np.argsort(-residuals.scores.max(axis=0), kind="stable")[:_POOL_SIZE]
    seeds = _find_seeds(data, residuals, pool)
    # The pool rejects most seeds at a fraction of the cost of all rows.
    for subset, requires_gap in (pool, False), (pool, True), (slice(None), True):
        groups = list(_grow_groups(data, residuals, seeds, subset, requires_gap))
        seeds = [group.members for group in groups]
    distinct: list[RareGroup] = []
    for group in sorted(groups, key=lambda x: -x.strength):
        is_new = all(abs(x.direction @ group.direction) < _MAX_OVERLAP for x in distinct)
        is_far = group.offset >= _MIN_OFFSET * group.noise
        if is_new and is_far and group.strength >= _MIN_STRENGTH:
            distinct.append(group)
    return distinct[:_MAX_GROUPS]


def is_outside_axes(data: Decomposition, group: RareGroup, rank: int) -> bool:
    """Return whether the first `rank` axes miss a substantial part of the group's direction."""
    return bool(np.linalg.norm(data.remove_axes(group.direction[None], rank)) > 0.5)


def find_hidden_groups(data: Decomposition, groups: list[RareGroup], rank: int) -> list[RareGroup]:
    """Return the groups that need an axis beside the first `rank`, the most urgent first."""
    points, hidden = data.coordinates[:, :rank], []
    for group in groups:
        distances = np.linalg.norm(points - points[group.members].mean(axis=0), axis=1)
        radius = np.median(distances[group.members])
        distances[group.members] = np.inf
        clearance = np.partition(distances, _MIN_GROUP_SIZE - 1)[_MIN_GROUP_SIZE - 1]
        is_separated = clearance > _MIN_OFFSET * group.noise + 2 * radius
        is_negligible = group.offset < max(clearance, radius) / 8
        if not (is_separated or is_negligible) and is_outside_axes(data, group, rank):
            hidden.append((clearance / group.strength, group))
    return [group for _, group in sorted(hidden, key=lambda x: x[0])]


def find_grouped_cuts(data: Decomposition, ranks: Array) -> Array:
    """Return whether typical rows have parallel residuals, at each of the ascending `ranks`."""
    probes = np.searchsorted(data.weight.cumsum(), (np.arange(_PROBE_COUNT) + 0.5) / _PROBE_COUNT)
    products = data.rows[probes] @ data.rows.T
    lengths = np.sqrt(data.measure_residuals(ranks) + data.rounding_error)
    is_grouped = np.empty(len(ranks), bool)
    for cut, (start, stop) in enumerate(pairwise([0, *ranks])):
        products -= data.coordinates[probes, start:stop] @ data.coordinates[:, start:stop].T
        products[np.arange(len(probes)), probes] = 0
        projections = products / lengths[cut]
        # Noise is as likely to be antiparallel as parallel.
        is_skewed = projections.max(axis=1) > -_MIN_ASYMMETRY * projections.min(axis=1)
        is_grouped[cut] = is_skewed.mean() > 1 / 3
    return is_grouped


def _measure_residuals(data: Decomposition, min_rank: int) -> _Residuals:
    """Cut the spectrum wherever the variance halves.

    A group is visible once the stronger axes are removed, and until its own is.
    """
    width = data.rows.shape[1]
    thresholds = data.variances[0] * 0.5 ** np.arange(_VARIANCE_OCTAVES + 1)
    ranks = (data.variances > thresholds[:, None]).sum(axis=1)
    ranks = np.unique(np.r_[min_rank, ranks[(ranks > min_rank) & (ranks < width)]])
    squared = data.measure_residuals(ranks)

    def compute_medians(values: Array) -> Array:
        return np.quantile(values, [0.5], axis=1, weights=data.weight, method="inverted_cdf").T

    medians = compute_medians(squared)
    spread = _MAD_TO_DEVIATION * compute_medians(np.abs(squared - medians)) + data.rounding_error
    variances = (medians[:, 0] + data.rounding_error) / (width - ranks)
    scores = (squared - medians) / spread
    scores[scores < _MIN_SCORE] = 0
    scores[find_grouped_cuts(data, ranks)] /= _GROUPED_PENALTY
    return _Residuals(ranks, squared, scores, variances)


def _find_seeds(data: Decomposition, residuals: _Residuals, pool: Array) -> list[Array]:
    """Return disjoint sets of rows of `pool` with parallel residuals, the most parallel first."""
    scores = residuals.scores[:, pool]
    units = to_unit_length(
        data.remove_axes(data.rows[pool], residuals.ranks[scores.argmax(axis=0)])
    )
    cosines = (units @ units.T)[scores.any(axis=0)]
    neighbors = np.argpartition(cosines, -_MIN_GROUP_SIZE, axis=1)[:, -_MIN_GROUP_SIZE:]
    coherence = np.take_along_axis(cosines, neighbors, axis=1).min(axis=1)
    seeds: list[Array] = []
    is_used = np.zeros(len(pool), bool)
    for row in np.argsort(-coherence, kind="stable"):
        if len(seeds) < _MAX_SEEDS and not is_used[neighbors[row]].any():
            seeds.append(pool[neighbors[row]])
            is_used |= cosines[row] >= _MAX_OVERLAP * coherence[row]
    return seeds


def _grow_groups(
    data: Decomposition,
    residuals: _Residuals,
    seeds: list[Array],
    subset: Array | slice,
    requires_gap: bool,
) -> Iterator[RareGroup]:
    """Give each outlying seed the rows of `subset` that lie as far along its mean residual."""
    if not seeds:
        return
    indices, stretch = np.arange(len(data.rows))[subset], data.stretch[subset]
    scores = np.array([np.median(residuals.scores[:, seed], axis=1) for seed in seeds])
    means = np.array([data.rows[seed].mean(axis=0) for seed in seeds])
    cuts = (_estimate_contrast(data, residuals, seeds, means) * (scores > 0)).argmax(axis=1)
    means = data.remove_axes(means, residuals.ranks[cuts])
    products = means @ data.rows[subset].T
    for seed, cut, score, mean, positions in zip(
        seeds, cuts, scores[np.arange(len(seeds)), cuts], means, products, strict=True
    ):
        if not score or not (length := np.linalg.norm(mean)):
            continue
        # Leave each member out of the mean, since its own noise would set any few rows apart.
        in_seed = np.isin(indices, seed)
        own_part = residuals.squared[cut, indices[in_seed]]
        positions[in_seed] = (len(seed) * positions[in_seed] - own_part) / (len(seed) - 1)
        positions = positions / length * stretch
        offset = np.median(positions[in_seed])
        members = indices[np.abs(positions - offset) < offset / 2]
        if len(members) < _MIN_GROUP_SIZE:
            continue
        if not requires_gap or _has_gap(positions, offset, data.weight[subset]):
            noise = _MAD_TO_DEVIATION * np.median(np.abs(positions))
            excess = max(noise**2 / residuals.variances[cut], 1)
            rank, strength = (
                int(residuals.ranks[cut]),
                min(len(members), _FULL_GROUP_SIZE) * score / excess,
            )
            yield RareGroup(members, rank, mean / length, offset, noise, strength)


def _estimate_contrast(
    data: Decomposition, residuals: _Residuals, seeds: list[Array], means: Array
) -> Array:
    """Return each seed's offset at each cut, in standard deviations of all rows along it.

    An early cut keeps the offset of a neighbouring cluster, and a late one removes the seed's own.
    """
    energies = (means @ data.axes.T) ** 2
    is_removed = np.arange(len(data.axes))[:, None] < residuals.ranks
    squared = (means**2).sum(axis=1, keepdims=True) - energies @ is_removed
    floor = data.variances[-1]
    variances = (energies * (data.variances - floor)) @ ~is_removed + floor * squared.clip(0)
    bias = np.array([residuals.squared[:, seed].mean(axis=1) / len(seed) for seed in seeds])
    return np.asarray((squared - bias) / np.sqrt(variances + data.rounding_error**2))


def _has_gap(positions: Array, offset: float, weight: Array) -> bool:
    """Return whether rows gather at `offset`, with few of them halfway to the others at 0."""
    in_peak = np.abs(positions - offset) < 0.2 * offset
    in_gap = (positions > 0.5 * offset) & (positions <= 0.8 * offset)
    has_peak = weight[in_peak].sum() > _MIN_PEAK_RATIO * weight[in_gap].sum()
    return bool(has_peak and in_peak.sum() >= _MIN_GROUP_SIZE + 2 * in_gap.sum())
