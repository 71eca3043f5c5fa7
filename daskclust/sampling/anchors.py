"""Anchor strata: a row's nearest anchor point, and the bin of its distance to that anchor.

They need no axes, so they work in any number of columns. A group that the pilot missed is far from
every anchor, and so falls into distance bins of its own.
"""

import numpy as np

from daskclust.algorithms.agglomeration import MicroClusters, merge_by_ward
from daskclust.algorithms.micro_clusters import MicroClusterer, merge_overlapping
from daskclust.algorithms.outliers import flag_outliers
from daskclust.core.model import Array, Sample
from daskclust.neighbors.index import build_margin_index, find_nearest
from daskclust.sampling.kernels import LEVEL_SHIFT, assign_distance_bins

_MAX_ANCHORS = 64  # searching this many costs a third of decoding the row
_ROWS_PER_ANCHOR = 40  # of the sample
_MIN_GROUP_COUNT = 8  # assumed when replicas are allocated by weight
_MAX_ROUNDS = 5
# Multiples of the squared distance to the median that 98% of the weight is within.
_FAR_FACTOR, _EXTREME_FACTOR = 4, 400
_LEVELS = 1024  # a level is an eighth of a doubling of the squared distance
_DEFAULT_LEVEL = int(np.float64(2.0**-40).view(np.int64)) >> LEVEL_SHIFT
_FINE_LEVELS = 40  # just beyond the pilot's rows, each level is a bin


class AnchorStrata:
    def __init__(self, pilot: Sample, sample_size: int, seed: int, threads: int) -> None:
        max_count = int(np.clip(min(sample_size, len(pilot)) // _ROWS_PER_ANCHOR, 4, _MAX_ANCHORS))
        groups = _find_groups(pilot, max_count, np.random.default_rng([seed, 2]), threads)
        self.anchors = merge_by_ward(groups, max_count, power=0.5, penalty=1)[0].means
        self._replicas = _count_replicas(self.anchors, groups)
        self._index = build_margin_index(self.anchors)
        nearest, squared = self._index.query(pilot.rows, threads)
        levels = squared.view(np.int64) >> LEVEL_SHIFT
        # Replaces the radius of an anchor that has one row, or only copies of one.
        typical = int(np.median(levels[squared > 0])) if squared.any() else _DEFAULT_LEVEL
        self._base_levels = np.empty(len(self.anchors), np.int64)
        self._table = np.empty((len(self.anchors), _LEVELS), np.int32)
        is_unseen: list[bool] = []
        for anchor, replicas in enumerate(self._replicas):
            own = np.sort(levels[nearest == anchor])
            own = np.maximum(own, typical - 32) if len(own) > 2 else np.array([typical])
            self._base_levels[anchor] = own[len(own) // 2]
            bins, first_unseen = _build_distance_bins(own - self._base_levels[anchor])
            self._table[anchor] = len(is_unseen) + bins * replicas
            is_unseen += list(np.repeat(np.arange(bins[-1] + 1) >= first_unseen, replicas))
        self.is_unseen, self.count = np.array(is_unseen), len(is_unseen)

    def assign(self, rows: Array) -> Array:
        return self.assign_from_nearest(*self._index.query(rows))

    def query_anchors(self, rows: Array, threads: int = 1) -> tuple[Array, Array, Array]:
        """Return each row's nearest anchor, its squared distance and its margin."""
        return self._index.query_with_margin(rows, threads)

    def assign_from_nearest(self, nearest: Array, squared: Array) -> Array:
        strata, bits = np.empty(len(nearest), np.int32), squared.view(np.int64)
        assign_distance_bins(nearest, bits, self._base_levels, self._replicas, self._table, strata)
        return strata


def _build_distance_bins(levels: Array) -> tuple[Array, int]:
    """Return the bin of each level above the median, and the first bin well beyond `levels`."""
    # Distances concentrate in many columns, so the bin width follows their spread in the pilot.
    width = int(np.clip(levels[int(0.97 * len(levels))], 2, 16)) if len(levels) >= 16 else 8
    fine_start = min(int(levels[-1]) + 1 + width // 2, _LEVELS - _FINE_LEVELS)
    inner, fine_stop = np.arange(1, fine_start, width), fine_start + _FINE_LEVELS
    edges = np.r_[inner, fine_start:fine_stop, fine_stop:_LEVELS:16]
    return np.searchsorted(edges, np.arange(_LEVELS), side="right"), len(inner) + 1


def _find_groups(
    pilot: Sample, target: int, rng: np.random.Generator, threads: int
) -> MicroClusters:
    """Find the pilot's separate groups, in rounds that end once there are about `target`."""
    is_narrow = pilot.rows.shape[1] < 8
    median = np.median(pilot.rows[:: max(1, len(pilot) // 256)], axis=0, keepdims=True)
    pilot = _drop_outliers(pilot, median, target // 2, threads)
    clusterer = MicroClusterer(pilot.rows, pilot.weight, rng, threads)
    groups = clusterer.fit(median)
    for _ in range(_MAX_ROUNDS):
        count = len(groups.means)
        n_added = max(target - count, target // 2, count // 2)
        n_splits, n_drawn = min(count - 1, n_added // 4), n_added // 4
        n_farthest = n_added - n_drawn - n_splits
        centers = clusterer.add_centers(groups.means, n_splits, n_farthest, n_drawn, power=0.5)
        groups = _drop_border_points(merge_overlapping(clusterer.fit(centers)))
        # In few columns, any cluster can be split indefinitely into parts that look separate.
        if not count < len(groups.means) < (target if is_narrow else 2 * target):
            break
    if len(groups.means) <= target and not is_narrow:
        # A centre at a group's border moves inwards until it overlaps that group.
        for _ in range(2):
            groups = merge_overlapping(clusterer.fit(groups.means, n_iter=3))
    return groups


def _drop_outliers(pilot: Sample, median: Array, spare_anchors: int, threads: int) -> Sample:
    """Drop extreme rows, and isolated far rows if there are more than `spare_anchors`.

    They would take every anchor, and their distance alone gives them strata of their own.
    """
    _, squared = find_nearest(median, pilot.rows, threads)
    # Weighted, because a pilot that is itself a biased sample over-represents outliers.
    typical = np.quantile(squared, 0.98, weights=pilot.weight, method="inverted_cdf") or np.inf
    is_extreme, limit = squared > _EXTREME_FACTOR * typical, _FAR_FACTOR * typical
    is_far = ~is_extreme & (squared > limit)
    is_outlier = is_extreme | flag_outliers(pilot.rows, is_far, limit, 1, threads, spare_anchors)
    return pilot.take(~is_outlier) if is_outlier.any() else pilot


def _count_replicas(anchors: Array, groups: MicroClusters) -> Array:
    """Return each anchor's number of strata per bin, so that one with many groups gets more rows.

    In many columns, the groups without an anchor of their own all share the most central anchor.
    Some are among `groups`. For the others, the anchor's fraction of the weight is the estimate.
    """
    if anchors.shape[1] < 4:
        return np.ones(len(anchors), np.int64)
    nearest, _ = find_nearest(anchors, groups.means)
    observed = np.bincount(nearest[groups.effective_size > 1.5], minlength=len(anchors))
    fraction = np.bincount(nearest, groups.weight, len(anchors)) / groups.weight.sum()
    estimated = np.round(fraction * max(np.count_nonzero(observed), _MIN_GROUP_COUNT))
    replicas = np.maximum(observed, estimated.astype(np.int64))
    return np.where(replicas > 3, replicas, 1)


def _drop_border_points(groups: MicroClusters) -> MicroClusters:
    """Drop the singletons at the border of a larger group, because every anchor costs time."""
    if (is_singleton := groups.effective_size <= 1.5).all():
        return groups
    larger = groups.select(~is_singleton)
    nearest, squared = find_nearest(larger.means, groups.means)
    return groups.select(~is_singleton | (squared > 2 * larger.variance[nearest]))
