"""The default initial centres of k-means and related methods: fit micro-clusters and merge them.

Ward's criterion gives the lowest inertia, but splits large groups at the cost of rare ones.
BALANCED_POWER keeps rare groups apart. The search tries both.
"""

from operator import attrgetter

import numpy as np

from daskclust.algorithms.agglomeration import BALANCED_POWER, MicroClusters, merge_by_ward
from daskclust.algorithms.lloyd import LloydResult, run_lloyd
from daskclust.algorithms.micro_clusters import MicroClusterer, merge_overlapping
from daskclust.algorithms.rows import find_distinct_rows, get_user_weights, to_unit_length
from daskclust.algorithms.separation import count_separated_clusters
from daskclust.core.model import Array, Sample
from daskclust.neighbors.index import find_nearest

_MIN_ROUNDS, _MAX_ROUNDS = 3, 8
_MAX_EXTRA_CENTERS = 128
_SEARCH_BUDGET = 4e8  # multiply-adds: those of one Lloyd iteration times the number of attempts
_MAX_ATTEMPTS = 8
_MIN_CORESET_SIZE = 2_500
# The relative increase of inertia that is accepted per additional separated cluster, and in total.
_TOLERANCE_PER_CLUSTER, _MAX_TOLERANCE = 0.02, 0.04


class CenterSearch(MicroClusterer):
    def __init__(
        self, sample: Sample, count: int, rng: np.random.Generator, threads: int, spherical: bool
    ) -> None:
        super().__init__(sample.rows, sample.weight, rng, threads)
        self.n_clusters, self.spherical = count, spherical

    def find_centers(self, objective: str = "balanced") -> Array:
        """Return centres near a good optimum. At least n_clusters rows must be distinct."""
        if self.n_clusters == 1:
            return self.merge_and_refine(self.fit(self.rows[:1]), power=1).centers
        micro_clusters = self.grow_micro_clusters()
        best = self.merge_and_refine(micro_clusters, power=1)
        if objective != "balanced":
            return self.optimize(best).centers
        balanced = self.merge_and_refine(micro_clusters, BALANCED_POWER)
        best = self.optimize(min(best, balanced, key=attrgetter("inertia")))
        if best is balanced:
            return best.centers
        separated, baseline = (
            count_separated_clusters(self.rows, self.weight, x.centers, (x.labels, x.squared))
            for x in (balanced, best)
        )
        # If few clusters are separated, most partition a continuum, and the difference is noise.
        tolerance = _TOLERANCE_PER_CLUSTER * (separated - baseline) * separated / self.n_clusters
        is_accepted = balanced.inertia < best.inertia * (1 + min(tolerance, _MAX_TOLERANCE))
        return (balanced if is_accepted else best).centers

    def grow_micro_clusters(self) -> MicroClusters:
        """Fit more than n_clusters micro-clusters, in rounds that merge some and add others."""
        extra = min(2 * self.n_clusters + 8, max(_MAX_EXTRA_CENTERS, self.n_clusters // 4))
        target = self.n_clusters + extra
        clusters, group_counts = self.fit(self.rows[:1]), []
        for round_index in range(_MAX_ROUNDS):
            groups = merge_overlapping(clusters)
            group_counts.append(count := np.count_nonzero(groups.effective_size > 2))
            if round_index >= _MIN_ROUNDS and not group_counts[-3] < count < self.n_clusters:
                break  # all groups are found, or two rounds have added none
            kept = merge_by_ward(groups, target - 2 * extra // 3, BALANCED_POWER, penalty=1)[
                0
            ].means
            n_added = target - len(kept)
            n_splits, n_drawn = min(n_added // 3, len(kept) - 1), n_added // 4
            n_farthest = n_added - n_splits - n_drawn
            centers = self.add_centers(kept, n_splits, n_farthest, n_drawn, BALANCED_POWER)
            clusters = self.fit(centers)
        return clusters

    def merge_and_refine(self, clusters: MicroClusters, power: float) -> LloydResult:
        # Sampling error alone puts a small micro-cluster far from the others of its group.
        means = merge_by_ward(clusters, self.n_clusters, power, penalty=power < 1)[0].means
        # Lloyd relocates these duplicates, whose clusters are empty.
        means = np.vstack([means, np.repeat(means[:1], self.n_clusters - len(means), axis=0)])
        means = to_unit_length(means) if self.spherical else means
        return run_lloyd(self.rows, self.weight, means, 20, 1e-3, self.threads, self.spherical)

    def optimize(self, best: LloydResult) -> LloydResult:
        """Leave a local optimum by adding centres and merging back, until that fails twice."""
        attempts = min(int(_SEARCH_BUDGET / (self.rows.size * self.n_clusters)), _MAX_ATTEMPTS)
        count, failures = max(1, self.n_clusters // 8), 0
        for _ in range(attempts):
            centers = self.add_centers(best.centers, count, 1, count, power=1)
            trial = self.merge_and_refine(self.fit(centers, n_iter=4), power=1)
            failures += trial.inertia >= 0.998 * best.inertia
            best = min(best, trial, key=attrgetter("inertia"))
            if failures == 2:
                break
        return best


def find_group_seeds(
    sample: Sample, count: int, rng: np.random.Generator, threads: int, spherical: bool = False
) -> Array:
    """Return the k-means seeds, or those without sampling weights if more are then separated.

    With the weights, splitting a large group can save far more inertia than a rare group does.
    """
    if sample.whole:
        sample = _draw_coreset(sample, count, rng, threads)
    rows, weight = sample.rows, sample.weight
    seeds = CenterSearch(sample, count, rng, threads, spherical).find_centers()
    if sample.whole or count == 1:
        return seeds
    if (baseline := count_separated_clusters(rows, weight, seeds)) == count:
        return seeds
    unweighted = Sample(rows, sample.index, get_user_weights(sample))
    other = CenterSearch(unweighted, count, rng, threads, spherical).find_centers()
    other = run_lloyd(rows, weight, other, max_iter=3, threads=threads, spherical=spherical).centers
    return other if count_separated_clusters(rows, weight, other) > baseline else seeds


def _draw_coreset(sample: Sample, count: int, rng: np.random.Generator, threads: int) -> Sample:
    """Subsample and reweight, preferring rows that are far from a few random rows."""
    size = max(_MIN_CORESET_SIZE, 128 * count)
    if len(sample) <= 2 * size:
        return sample
    landmarks = sample.rows[rng.choice(len(sample), 2 * count)]
    inertia = sample.weight * find_nearest(landmarks, sample.rows, threads)[1]
    importance = sample.weight / sample.weight.sum() + inertia / (inertia.sum() or 1)
    probability = np.minimum(importance * size / 2, 1)
    kept = np.flatnonzero(rng.random(len(sample)) < probability)
    if len(find_distinct_rows(sample.rows[kept[: 8 * count]]).first) < count:
        return sample
    return Sample(sample.rows[kept], sample.index[kept], sample.weight[kept] / probability[kept])
