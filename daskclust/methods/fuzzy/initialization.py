"""The initial centres, row weights and fuzzifier of fuzzy c-means."""

import math

import numpy as np

from daskclust.algorithms.center_search import find_group_seeds
from daskclust.algorithms.rows import to_unit_length
from daskclust.algorithms.seeding import draw_kmeans_plus_plus
from daskclust.core.model import Array, Sample
from daskclust.methods.fuzzy import FuzzyOptions
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.threads import split_range

_MIN_RELATIVE_SIZE = 0.5  # of a cluster after reweighting, relative to the mean size
_MEMBERSHIPS_PER_BATCH = 2**20


def estimate_fuzzifier(rows: Array) -> float:
    """Return Schwämmle and Jensen's estimate, at most 2. Constant columns do not count."""
    n, d = len(rows), max(int((rows != rows[0]).any(axis=0).sum()), 1)
    excess = (1418 / n + 22.05) / d**2 + (12.33 / n + 0.243) * d ** (-0.0406 * math.log(n) - 0.1134)
    return float(min(2.0, 1 + excess))


def initialize_centers(sample: Sample, options: FuzzyOptions, count: int, threads: int) -> Array:
    rows, weight, spherical = sample.rows, sample.weight, options.metric == "cosine"
    rng = np.random.default_rng(options.random_state)
    if options.init == "auto":
        return find_group_seeds(sample, count, rng, threads, spherical)
    if options.init == "k-means++":
        return rows[draw_kmeans_plus_plus(rows, weight, count, rng, threads)].astype(np.float64)
    sums, totals = np.zeros((count, rows.shape[1])), np.zeros((count, 1))
    for batch in split_range(len(rows), _MEMBERSHIPS_PER_BATCH // count):
        memberships = rng.dirichlet(np.ones(count), len(rows[batch])).T * weight[batch]
        sums += memberships @ rows[batch]
        totals += memberships.sum(axis=1, keepdims=True)
    return to_unit_length(sums / totals) if spherical else sums / totals


def compute_balanced_weights(sample: Sample, centers: Array, threads: int) -> Array:
    """Return the sample's weights, increased in small clusters unless the sample is whole.

    A large group's many tiny memberships outweigh a rare group's own rows, and pull its centre
    away. Clusters of similar size keep their weights, and so estimate the fit of all rows.
    """
    if sample.whole:
        return sample.weight
    labels, _ = find_nearest(centers, sample.rows, threads)
    sizes = np.bincount(labels, sample.weight, len(centers))
    return sample.weight * np.maximum(_MIN_RELATIVE_SIZE * sizes.mean() / sizes[labels], 1)
