"""Alternate between assignment, centres and feature weights on the sample."""

from typing import NamedTuple

import numpy as np

from daskclust.algorithms.anomalous_patterns import find_anomalous_seeds
from daskclust.algorithms.center_search import find_group_seeds
from daskclust.algorithms.lloyd import select_relocation_rows
from daskclust.algorithms.minkowski import Measure, compute_power_sums
from daskclust.algorithms.outliers import fit_without_outliers
from daskclust.algorithms.rows import get_user_weights
from daskclust.core.errors import FitError
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.minkowski import MinkowskiOptions
from daskclust.methods.minkowski.refine import initialize_probes

_MAX_LOG10 = 280


class _State(NamedTuple):
    objective: float
    centers: Array
    feature_weights: Array


def fit(sample: Sample, options: MinkowskiOptions, resources: Resources) -> Fit:
    return fit_without_outliers(_fit_sample, sample, options, options.n_clusters, resources.threads)


def _fit_sample(sample: Sample, options: MinkowskiOptions, threads: int) -> Fit:
    rows, weight, count = sample.rows.astype(np.float64), sample.weight, options.n_clusters
    parameters = {name: getattr(options, name) for name in ("beta", "eta", "dispersion_offset")}
    p = parameters["p"] = options.p or options.beta
    if (extent := np.ptp(rows, axis=0).max()) > 0 and p * abs(np.log10(extent)) > _MAX_LOG10:
        raise FitError(
            f"The largest column range, {extent:.3g}, to the power p={p:g} is outside the "
            "floating-point range. Use scale='range', or a smaller p."
        )
    measure = Measure.from_rows(rows, **parameters)
    if count is None or sample.whole or options.init == "anomalous":
        seeds = find_anomalous_seeds(rows, get_user_weights(sample), count, measure)
    else:  # the largest anomalous patterns omit rare groups, and often join several classes
        rng = np.random.default_rng(options.random_state)
        seeds = find_group_seeds(sample, count, rng, threads)
    state, n_iter, converged = _optimize(
        sample.replace_rows(rows), seeds, measure, options, threads
    )

    labels, _ = measure.assign(rows, state.centers, state.feature_weights, threads)
    totals = np.bincount(labels, weight, len(seeds))
    kept = np.flatnonzero(totals)
    dispersions = compute_power_sums(rows, labels, weight, state.centers, p)[1]
    clusters = {"centers": state.centers[kept], "feature_weights": state.feature_weights[kept]}
    clusters["probes"] = initialize_probes(dispersions[kept], totals[kept], p)
    warnings = []
    if not converged:
        warnings.append(
            f"The fit did not converge in max_iter={options.max_iter} iterations. Increase max_iter"
            + (", or reduce eta, which can make it cycle." if measure.eta else " or tol.")
        )
    if len(kept) < (count or 0):
        warnings.append(
            f"Found {len(kept)} non-empty clusters, fewer than n_clusters={count}. "
            "Reduce n_clusters, or increase dispersion_offset."
        )
    info = {**parameters, "n_iter": n_iter}
    return Fit("minkowski", clusters, {"used": measure.used}, info, converged, tuple(warnings))


def _optimize(
    sample: Sample, seeds: Array, measure: Measure, options: MinkowskiOptions, threads: int
) -> tuple[_State, int, bool]:
    """Return the last state, or at max_iter the best, because with eta the objective can rise."""
    rows, weight = sample.rows, sample.weight
    state = best = _State(np.inf, seeds, measure.create_equal_weights(len(seeds)))
    previous_labels = np.empty(0, np.int32)
    for n_iter in range(1, options.max_iter + 1):
        labels, _ = measure.assign(rows, state.centers, state.feature_weights, threads)
        # One at a time, so that no cluster loses all its rows.
        for empty in np.flatnonzero(np.bincount(labels, minlength=len(seeds)) == 0):
            distances = measure.compute_distances(rows, state.centers[labels])
            labels[select_relocation_rows(rows, labels, distances, 1)] = empty
        if np.array_equal(labels, previous_labels):
            return state, n_iter, True
        centers = measure.compute_centers(rows, labels, weight, len(seeds))
        dispersions = measure.compute_dispersions(rows, labels, weight, centers)
        feature_weights = measure.compute_weights(dispersions)
        objective = float((feature_weights**options.beta * dispersions).sum())
        change, previous_labels = abs(state.objective - objective), labels
        state = _State(objective, centers, feature_weights)
        if change < options.tol * objective:
            return state, n_iter, True
        best = state if objective < best.objective else best
    return best, options.max_iter, False
