"""Fit k-means on a sample, and refine it over all rows."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.lloyd import run_lloyd, update_centers
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.kmeans import KMeansOptions
from daskclust.methods.kmeans.initialization import initialize_centers
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.reductions import compute_cluster_sums


def fit(sample: Sample, options: KMeansOptions, resources: Resources) -> Fit:
    sample = sample.to_expected()  # no cluster is spent on variance that a row's values cannot show
    rng, threads = np.random.default_rng(options.random_state), resources.threads
    settings = options.max_iter, 0 if sample.whole else options.tol, threads
    spherical, is_fixed, trials = options.metric == "cosine", options.has_fixed_indices, []
    for _ in range(options.n_init if options.init in ("auto", "k-means++") else 1):
        seeds, warnings = initialize_centers(sample, options, rng, threads)
        trials.append(run_lloyd(sample.rows, sample.weight, seeds, *settings, spherical, is_fixed))
    best = min(trials, key=lambda trial: trial.inertia)
    occupied = np.unique(best.labels)
    # Dropping an empty cluster would shift the indices that initial centres define.
    centers = best.centers if is_fixed else best.centers[occupied]
    if not best.converged:
        warnings += (f"k-means did not converge in {best.n_iter} steps. Raise max_iter.",)
    if len(occupied) < options.n_clusters:
        warnings += (
            f"Found {len(occupied)} non-empty clusters, fewer than "
            f"n_clusters={options.n_clusters}. Reduce n_clusters.",
        )
    info = {"n_iter": best.n_iter}
    return Fit("centers", {"centers": centers}, {}, info, best.converged, warnings)


def compute_totals(fit: Fit, rows: Array, weight: Array | None) -> dict[str, Array]:
    labels, _ = find_nearest(fit.centers, rows)
    weight = np.ones(len(rows)) if weight is None else weight
    sums, cluster_weight = compute_cluster_sums(rows, labels, weight, fit.n_clusters)
    return {"sums": sums, "weight": cluster_weight}


def update_fit(fit: Fit, totals: dict[str, Array], options: KMeansOptions) -> tuple[Fit, bool]:
    spherical = options.metric == "cosine"
    centers = update_centers(fit.centers, totals["sums"], totals["weight"], spherical)
    converged = np.allclose(centers, fit.centers, rtol=1e-12, atol=0)
    return replace(fit, clusters={**fit.clusters, "centers": centers}), converged
