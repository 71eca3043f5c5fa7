"""The initial centres of k-means, for each value of `init`."""

import numpy as np

from daskclust.algorithms.center_search import CenterSearch
from daskclust.algorithms.rows import find_distinct_rows, get_user_weights
from daskclust.algorithms.seeding import draw_kmeans_plus_plus, find_max_min_seeds
from daskclust.core.model import Array, Sample
from daskclust.methods.kmeans import KMeansOptions
from daskclust.neighbors.index import find_nearest


def initialize_centers(
    sample: Sample, options: KMeansOptions, rng: np.random.Generator, threads: int
) -> tuple[Array, tuple[str, ...]]:
    """Return the centres and any warnings."""
    rows, weight, count = sample.rows, sample.weight, options.n_clusters
    match options.init:
        case "auto":
            search = CenterSearch(sample, count, rng, threads, options.metric == "cosine")
            return search.find_centers(options.objective), ()
        case "k-means++":
            return rows[draw_kmeans_plus_plus(rows, weight, count, rng, threads)], ()
        case "max-min" | "noise-set" if count == 1:
            return np.average(rows, axis=0, weights=weight)[None], ()
        case "max-min":
            return find_max_min_seeds(rows[find_distinct_rows(rows).first], count), ()
        case "noise-set":
            return _find_noise_set_seeds(rows, get_user_weights(sample), options)
        case "anomalous":
            # Imported here, so that the other initializations do not load the Minkowski kernels.
            from daskclust.algorithms.anomalous_patterns import find_anomalous_seeds
            from daskclust.algorithms.minkowski import Measure

            rows, weight = rows.astype(np.float64), get_user_weights(sample)
            return find_anomalous_seeds(rows, weight, count, Measure.from_rows(rows)), ()
    return np.array(options.init), ()


def _find_noise_set_seeds(
    rows: Array, weight: Array, options: KMeansOptions
) -> tuple[Array, tuple[str, ...]]:
    """Repeat max-min seeding, each time excluding the rows of clusters that are too small."""
    count, eligible = options.n_clusters, find_distinct_rows(rows).first
    min_size = weight.sum() / (count * options.asymmetry)
    rounds: list[tuple[float, Array]] = []
    while len(rounds) < options.max_rounds and len(eligible) >= count:
        seeds = find_max_min_seeds(rows[eligible], count)
        labels, _ = find_nearest(seeds, rows)
        sizes = np.bincount(labels, weight, count)
        if sizes.min() >= min_size:
            return seeds, ()
        rounds.append((sizes.min(), seeds))
        eligible = eligible[sizes[labels[eligible]] >= min_size]
    smallest, seeds = max(rounds, key=lambda result: result[0])
    return seeds, (
        f"In {len(rounds)} rounds, init='noise-set' found no seeds whose clusters all have "
        f"{min_size:.4g} rows; the best round's smallest has {smallest:.4g}. Increase asymmetry"
        f"{' or max_rounds' if len(eligible) >= count else ''}, or reduce n_clusters.",
    )
