"""Expectation-maximisation on weighted rows."""

from typing import NamedTuple

import numpy as np

from daskclust.algorithms.gaussian import GaussianComponents, add_moments
from daskclust.core.model import Array
from daskclust.methods.mixture import MixtureOptions, get_covariance_width
from daskclust.numeric.reductions import compute_cluster_means

_RIDGE = 1e-9  # the fraction added to each variance, so that the covariance can be factorised


class Mixture(NamedTuple):
    clusters: dict[str, Array]
    log_density: float  # weighted mean over the rows
    entropy: float  # of the memberships; weighted mean over the rows
    n_iter: int
    converged: bool


def run_em(rows: Array, weight: Array, labels: Array, options: MixtureOptions) -> Mixture:
    """Fit a mixture, starting from the partition `labels`, which are consecutive from 0."""
    count, weight = labels.max() + 1, weight / weight.sum()
    centers = compute_cluster_means(rows, labels, weight, count)
    variances = compute_pooled_variances(rows, weight, centers[labels])
    width = get_covariance_width(options, rows.shape[1])
    prior = variances[:, None] if width == 1 else np.diag(variances)
    memberships = np.zeros((len(rows), count))
    memberships[np.arange(len(rows)), labels] = 1
    score, n_iter, converged = -np.inf, 0, False
    while n_iter < options.max_iter and not converged:
        clusters = _run_m_step(rows, weight, memberships, centers, prior, options.shrinkage)
        centers = clusters["centers"]
        memberships, log_density = GaussianComponents(clusters).compute_memberships(rows)
        previous, score = score, weight @ log_density
        n_iter, converged = n_iter + 1, bool(abs(score - previous) <= options.tol)
    entropy = weight @ -(memberships * np.log(memberships + (memberships == 0))).sum(axis=1)
    return Mixture(clusters, score, entropy, n_iter, converged)


def compute_pooled_variances(rows: Array, weight: Array, row_centers: Array) -> Array:
    """Return each column's within-cluster variance, always above 0. `weight` must sum to 1."""
    within, extent = weight @ (rows - row_centers) ** 2, np.ptp(rows, axis=0)
    resolution = np.maximum(1e-8 * extent, 1e-14 * np.abs(rows).max(axis=0)).clip(1e-140)
    # A constant column adds the same cost to every component, whatever its variance.
    return np.maximum(np.where(extent > 0, within, within.max()), resolution**2)


def _run_m_step(
    rows: Array, weight: Array, memberships: Array, centers: Array, prior: Array, shrinkage: float
) -> dict[str, Array]:
    """Estimate the components of non-zero weight. `prior` is a covariance (d, d or 1)."""
    sums, products = np.zeros(centers.shape), np.zeros((len(centers), *prior.shape))
    add_moments(rows, weight, memberships, centers, sums, products)
    totals, width = weight @ memberships, prior.shape[1]
    kept = totals > 0
    totals, sizes = totals[kept], memberships.sum(axis=0)[kept, None, None]
    shift = sums[kept] / totals[:, None]
    transposed = shift[:, :, None] if width == 1 else shift[:, None, :]
    covariances = products[kept] / totals[:, None, None] - shift[:, :, None] * transposed
    covariances = (sizes * covariances + shrinkage * prior) / (sizes + shrinkage)
    covariances += _RIDGE * (np.abs(covariances) + shift[:, :, None] ** 2 + prior) * np.eye(width)
    shares = totals / totals.sum()
    return {"centers": centers[kept] + shift, "shares": shares, "covariances": covariances}
