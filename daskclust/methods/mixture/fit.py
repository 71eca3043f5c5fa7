"""Fit a Gaussian mixture from one or two initial partitions."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.center_search import CenterSearch
from daskclust.algorithms.gaussian import GaussianComponents
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.mixture import MixtureOptions, get_covariance_width
from daskclust.methods.mixture.em import Mixture, run_em
from daskclust.methods.mixture.merging import partition_by_merging
from daskclust.neighbors.index import find_nearest


def fit(sample: Sample, options: MixtureOptions, resources: Resources) -> Fit:
    inits = ("kmeans", "merge") if options.init == "auto" else (options.init,)
    trials = (fit_mixture(sample, replace(options, init=init), resources.threads) for init in inits)
    best = max(trials, key=lambda trial: trial.log_density)
    used = np.unique(GaussianComponents(best.clusters).predict(sample.rows.astype(np.float64))[0])
    clusters = {name: values[used] for name, values in best.clusters.items()}
    clusters["shares"] /= clusters["shares"].sum()
    warnings = []
    if not best.converged:
        warnings.append(f"EM did not converge in max_iter={best.n_iter}. Increase max_iter or tol.")
    if len(used) < options.n_clusters:
        warnings.append(
            f"Only {len(used)} of n_clusters={options.n_clusters} components are the most probable "
            "one for any row. Reduce n_clusters."
        )
    return Fit("mixture", clusters, {}, {"n_iter": best.n_iter}, best.converged, tuple(warnings))


def fit_mixture(sample: Sample, options: MixtureOptions, threads: int) -> Mixture:
    rows, count = sample.rows.astype(np.float64), options.n_clusters
    rng = np.random.default_rng(options.random_state)
    if options.init == "merge":
        is_full = get_covariance_width(options, rows.shape[1]) > 1
        labels = partition_by_merging(rows, count, is_full, rng, threads)
    else:
        centers = CenterSearch(sample, count, rng, threads, spherical=False).find_centers()
        labels = np.unique(find_nearest(centers, sample.rows)[0], return_inverse=True)[1]
    return run_em(rows, sample.weight, labels, options)


def compute_memberships(fit: Fit, rows: Array) -> Array:
    return GaussianComponents(fit.clusters).compute_memberships(rows)[0]
