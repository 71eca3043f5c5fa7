"""Find the columns that distinguish each cluster, and its typical rows, in the input's units."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.model import Array
from daskclust.pipeline.display_sample import DisplaySample
from daskclust.report.categories import CategoryProfile, describe_categories

_MAX_TRAITS = 3
_TYPICAL_ROWS = 3
_MAX_COLUMNS = 64  # of wider rows, only each cluster's candidate columns are profiled
_CANDIDATE_COLUMNS = 5  # per cluster
_MIN_CONTRAST = 0.2
_QUANTILES = np.array([0.1, 0.5, 0.9])

Trait = tuple[int, str]  # a column index, and "high", "low", "middle" or "category"


class ColumnProfile(NamedTuple):
    """One column's weighted statistics. Arrays have an entry for each profiled cluster."""

    quantiles: Array  # (k, 3): the 10th, 50th and 90th percentile
    overall: Array  # (3,): the same over all rows
    contrast: Array  # the fraction of the cluster within its quantiles, minus that of other rows
    direction: Array  # the fraction of other rows below its quantiles, minus that above them
    step: float  # the precision of displayed values
    median_offset: Array  # the cluster's median minus that of all rows, scaled to [-1, 1]


class Profiles(NamedTuple):
    labels: list[int]  # the profiled clusters
    columns: dict[int, ColumnProfile | CategoryProfile]  # by column index
    traits: list[list[Trait]]  # of each cluster, the most distinctive first
    typical: list[Array]  # of each cluster, row indices in the DisplaySample

    def select_columns(self, count: int) -> list[int]:
        """Return the `count` columns that are traits of most clusters, in the input's order."""
        counts = Counter(column for traits in self.traits for column, _ in traits)
        return sorted(list(dict.fromkeys([*dict(counts.most_common()), *self.columns]))[:count])


def describe_clusters(sample: DisplaySample, requested: Sequence[int]) -> Profiles:
    """Profile the `requested` clusters that have a row in `sample`."""
    labels = np.intersect1d(requested, sample.labels).tolist()
    if not labels:
        return Profiles([], {}, [], [])
    members = [np.flatnonzero(sample.labels == label) for label in labels]
    groups = np.full(len(sample.labels), len(labels), np.uint16)  # the last is for all other rows
    for group, rows in enumerate(members):
        groups[rows] = group
    means = np.array([np.average(sample.transformed[x], 0, sample.weight[x]) for x in members])
    columns: dict[int, ColumnProfile | CategoryProfile] = {}
    for index in _select_candidates(sample, members):
        is_present = np.isfinite(sample.rows[:, index])
        values, weight = sample.rows[is_present, index], sample.weight[is_present]
        arguments = values, groups[is_present], weight, len(labels)
        if index in sample.categories:
            columns[index] = describe_categories(*arguments, sample.categories[index])
        else:
            columns[index] = _describe_column(*arguments)
    typical = []  # the distinct rows nearest to each cluster's mean
    for rows, mean in zip(members, means, strict=True):
        nearest = rows[np.argsort(np.linalg.norm(sample.transformed[rows] - mean, axis=1))[:100]]
        typical.append(nearest[find_distinct_rows(sample.rows[nearest]).first[:_TYPICAL_ROWS]])
    return Profiles(labels, columns, _find_traits(columns), typical)


def compute_rest_quantiles(sample: DisplaySample, label: int, column: int) -> Array:
    """Return the 10th, 50th and 90th percentile of the rows outside a cluster."""
    others = (sample.labels != label) & np.isfinite(sample.rows[:, column])
    values = sample.rows[others, column].astype(np.float64)
    return np.quantile(values, _QUANTILES, weights=sample.weight[others], method="inverted_cdf")


def _select_candidates(sample: DisplaySample, members: list[Array]) -> list[int]:
    """Return the non-empty columns to profile. `members` holds each cluster's row indices."""
    is_present = np.isfinite(sample.rows)
    is_candidate = is_present.any(axis=0)
    if len(is_candidate) > _MAX_COLUMNS:
        rows, weight = np.where(is_present, sample.rows, 0), sample.weight
        mean = weight @ rows / np.where(is_candidate, weight @ is_present, 1)
        deviations = np.where(is_present, rows - mean, 0)
        varies = np.ptp(np.where(is_present, rows, mean), axis=0) > 1e-12 * np.abs(mean)
        spread = np.where(varies, weight @ np.abs(deviations), np.inf)
        effect = np.abs([np.average(deviations[x], 0, weight[x]) for x in members]) / spread
        best = np.argsort(-effect, axis=1)[:, :_CANDIDATE_COLUMNS]
        is_candidate &= np.isin(np.arange(len(mean)), [*best.ravel(), *sample.categories])
    return np.flatnonzero(is_candidate).tolist()


def _describe_column(values: Array, groups: Array, weight: Array, count: int) -> ColumnProfile:
    """`values` are finite. A cluster without any has NaN quantiles, and no contrast."""
    present, groups = np.unique(groups, return_inverse=True)
    present = present[present < count]
    profile = _describe_values(values, groups.astype(np.uint16), weight, len(present))
    quantiles, statistics = np.full((count, 3), np.nan), np.zeros((3, count))
    quantiles[present] = profile.quantiles
    statistics[:, present] = profile.contrast, profile.direction, profile.median_offset
    contrast, direction, offsets = statistics
    return ColumnProfile(quantiles, profile.overall, contrast, direction, profile.step, offsets)


def _describe_values(values: Array, groups: Array, weight: Array, count: int) -> ColumnProfile:
    order = np.argsort(values)
    values, groups, weight = values[order].astype(np.float64), groups[order], weight[order]
    cumulative = np.append(0, np.cumsum(weight))
    total = cumulative[-1]
    overall = values[np.searchsorted(cumulative[1:], _QUANTILES * total)]

    # Sorted by cluster and then by value, each cluster is an interval of the cumulative weight.
    grouped = np.argsort(groups, kind="stable")
    sums = np.cumsum(weight[grouped])
    sizes, totals = np.bincount(groups)[:count], np.bincount(groups, weight)[:count]
    ends = np.cumsum(sizes)[:, None]
    positions = np.searchsorted(sums, sums[ends - 1] - totals[:, None] * (1 - _QUANTILES))
    quantiles = values[grouped[np.clip(positions, ends - sizes[:, None], ends - 1)]]

    low, _, high = quantiles.T
    own_below = np.bincount(groups, weight * (values < np.append(low, 0)[groups]))[:count]
    own_above = np.bincount(groups, weight * (values > np.append(high, 0)[groups]))[:count]
    rest = np.where((sizes < len(values)) & (total > totals), total - totals, np.inf)
    below = (cumulative[np.searchsorted(values, low, "left")] - own_below) / rest
    above = (total - cumulative[np.searchsorted(values, high, "right")] - own_above) / rest
    contrast = below + above - (own_below + own_above) / totals
    step, offsets = _choose_step(values, high - low), quantiles[:, 1] - overall[1]
    offsets /= max(np.abs(offsets).max(initial=0), np.ptp(overall)) or 1
    return ColumnProfile(quantiles, overall, contrast, below - above, step, offsets)


def _choose_step(values: Array, widths: Array) -> float:
    typical = np.median(widths[widths > 0]) if widths.any() else np.ptp(values) or abs(values[0])
    step = float(typical) / 30 or 1.0
    return max(step, 1.0) if (values == values.round()).all() else step


def _find_traits(columns: dict[int, ColumnProfile | CategoryProfile]) -> list[list[Trait]]:
    indices = list(columns)
    statistics = [
        (x.contrast, x.direction, x.median_offset)
        if isinstance(x, ColumnProfile)
        else [x.contrast] * 3
        for x in columns.values()
    ]
    contrast, direction, offset = np.transpose(statistics, (1, 2, 0))
    # Of several columns that separate a cluster from all others, prefer one where it is extreme.
    score = contrast + 0.1 * np.abs(direction) + 0.1 * np.abs(offset)
    score[contrast < _MIN_CONTRAST] = 0
    limit = 0.7 * contrast
    is_category = np.array([isinstance(x, CategoryProfile) for x in columns.values()])
    conditions = [is_category, direction > limit, direction < -limit]
    levels = np.select(conditions, ["category", "high", "low"], "middle")
    return [
        [(indices[i], str(level[i])) for i in np.argsort(-row)[:_MAX_TRAITS] if row[i] > 0]
        for row, level in zip(score, levels, strict=True)
    ]
