"""Greedy agglomerative merging: compiled for Ward's criterion, and in Python for any other."""

from typing import NamedTuple, Protocol

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.reductions import compute_cluster_sums
from daskclust.numeric.simd import compute_squared_distance

# Ward's criterion (power 1) would split a large cluster rather than keep a rare one apart.
BALANCED_POWER = 0.4


class MicroClusters(NamedTuple):
    means: Array  # (m, d)
    weight: Array  # (m,)
    variance: Array  # (m,) mean squared distance of the members to their mean
    effective_size: Array  # (m,) Kish's: the count of equally weighted rows with the same error

    def select(self, mask: Array) -> MicroClusters:
        return MicroClusters(*(field[mask] for field in self))


class Merges(NamedTuple):
    labels: Array  # the merged cluster of each initial cluster
    costs: Array  # in the order of the merges


class MergeCriterion(Protocol):
    def compute_costs(self, cluster: int) -> Array:
        """Return the cost of merging `cluster` with each cluster; infinity excludes a pair."""

    def merge(self, kept: int, removed: int) -> None: ...


def summarize_clusters(
    rows: Array, weight: Array, centers: Array, labels: Array, squared: Array
) -> MicroClusters:
    """Summarize the non-empty clusters. `squared` holds squared distances to `centers[labels]`."""
    sums, totals = compute_cluster_sums(rows, labels, weight, len(centers))
    has_rows = totals > 0
    inertia = np.bincount(labels, weight * squared, len(centers))[has_rows]
    inverse_size = np.bincount(labels, (weight / totals[labels]) ** 2, len(centers))[has_rows]
    means = sums[has_rows] / totals[has_rows, None]
    variance = inertia / totals[has_rows] - ((means - centers[has_rows]) ** 2).sum(axis=1)
    return MicroClusters(means, totals[has_rows], np.maximum(variance, 0), 1 / inverse_size)


def merge_by_criterion(criterion: MergeCriterion, count: int, n_clusters: int) -> Merges:
    """Merge the cheapest pair of `count` clusters until `n_clusters` remain."""
    costs = np.empty((count, count))
    for cluster in range(count):
        costs[cluster] = criterion.compute_costs(cluster)
    lower_bounds = costs.min(axis=1)  # of each row; tightened when the row is selected
    labels, merge_costs = np.arange(count), list[float]()
    while len(merge_costs) < count - n_clusters:
        kept = int(lower_bounds.argmin())
        removed = int(costs[kept].argmin())
        if costs[kept, removed] <= lower_bounds[kept]:
            merge_costs.append(costs[kept, removed])
            criterion.merge(kept, removed)
            labels[labels == removed] = kept
            costs[removed] = costs[:, removed] = lower_bounds[removed] = np.inf
            costs[kept] = costs[:, kept] = criterion.compute_costs(kept)
            np.minimum(lower_bounds, costs[kept], out=lower_bounds)
        lower_bounds[kept] = costs[kept].min()
    return Merges(np.unique(labels, return_inverse=True)[1], np.array(merge_costs))


def merge_by_ward(
    clusters: MicroClusters, count: int, power: float, penalty: float = 0, max_gap: float = np.inf
) -> tuple[MicroClusters, Merges]:
    """Merge the cheapest pair until `count` remain, without a matrix of all pairs.

    A pair costs gap * a * b / (a + b), where a and b are its weights to the `power`. The gap is the
    squared distance of the means, minus `penalty` times the part that sampling error explains.
    A pair is not merged if its gap is at least `max_gap` times its larger variance.
    """
    merged = MicroClusters(*(field.copy() for field in clusters))
    merges = Merges(np.arange(len(merged.means)), np.empty(max(len(merged.means) - count, 0)))
    merge_count = _run_ward(merged, merges, float(power), float(penalty), float(max_gap))
    labels = np.unique(merges.labels, return_inverse=True)[1]
    return merged.select(merged.weight > 0), Merges(labels, merges.costs[:merge_count])


@compile_kernel
def merge_pair(clusters: MicroClusters, a: int, b: int) -> None:
    """Merge cluster `b` into `a` in place, and set the weight of `b` to 0."""
    means, weight, variance, size = clusters
    total = weight[a] + weight[b]
    fraction_a, fraction_b = weight[a] / total, weight[b] / total
    between = fraction_a * fraction_b * compute_squared_distance(means, a, means, b)
    variance[a] = fraction_a * variance[a] + fraction_b * variance[b] + between
    size[a] = 1 / (fraction_a * fraction_a / size[a] + fraction_b * fraction_b / size[b])
    for column in range(means.shape[1]):
        means[a, column] += fraction_b * (means[b, column] - means[a, column])
    weight[a], weight[b] = total, 0


@compile_kernel
def _run_ward(
    clusters: MicroClusters, merges: Merges, power: float, penalty: float, max_gap: float
) -> int:
    """Fill `merges`, and return their count."""
    means, weight, variance, size = clusters
    count, merge_count = len(means), 0
    partner, min_cost, powered = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for a in range(count):
        partner[a], min_cost[a] = -1, -np.inf  # without a partner, min_cost is a lower bound
        powered[a] = weight[a] ** power
    while merge_count < len(merges.costs):
        a = -1
        for other in range(count):
            if weight[other] > 0 and (a < 0 or min_cost[other] < min_cost[a]):
                a = other
        if min_cost[a] == np.inf:
            break
        b = partner[a]
        if b >= 0:
            merge_pair(clusters, a, b)
            powered[a] = weight[a] ** power
            merges.costs[merge_count] = min_cost[a]
            merge_count += 1
            for other in range(count):
                if partner[other] == a or partner[other] == b:
                    partner[other] = -1
                if merges.labels[other] == b:
                    merges.labels[other] = a
        min_cost[a] = np.inf
        for other in range(count):
            if other == a or weight[other] == 0:
                continue
            max_variance = max(variance[a], variance[other])
            gap = compute_squared_distance(means, a, means, other)
            gap = max(gap - penalty * max_variance * (1 / size[a] + 1 / size[other]), 0.01 * gap)
            if max_gap < np.inf and gap >= max_gap * max_variance:
                continue
            cost = gap * powered[a] * powered[other] / (powered[a] + powered[other])
            if cost < min_cost[a]:
                partner[a], min_cost[a] = other, cost
            if cost < min_cost[other]:
                partner[other], min_cost[other] = a, cost
    return merge_count
