"""Fit fuzzy c-means on the sample, and refine it over all rows."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.outliers import fit_without_outliers
from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.errors import FitError
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.core.shared_options import MAX_ITER, TOL
from daskclust.methods.fuzzy import FuzzyOptions, initialization, kernels
from daskclust.methods.fuzzy.solver import move_centers, optimize_centers
from daskclust.methods.fuzzy.validity import compute_xie_beni, detect_collapse

_MAX_HALVINGS = 5  # of m - 1
_MAX_ITER_FACTOR = 10  # under default options, where failing to converge is an error
_LATER_MINIMUM_RATIO = 1 / 3  # to the first minimum of the Xie-Beni index, to replace it


def fit(sample: Sample, options: FuzzyOptions, resources: Resources) -> Fit:
    if isinstance(options.n_clusters, str):
        return _fit_best_count(sample, options, resources.threads)
    return fit_without_outliers(_fit_sample, sample, options, options.n_clusters, resources.threads)


def compute_memberships(fit: Fit, rows: Array) -> Array:
    return kernels.compute_memberships(rows, fit.centers, fit.info["m"])


def compute_totals(fit: Fit, rows: Array, weight: Array | None) -> dict[str, Array]:
    return kernels.FuzzyRows(rows, weight).compute_sums(fit.centers, fit.info["m"])._asdict()


def update_fit(fit: Fit, totals: dict[str, Array], options: FuzzyOptions) -> tuple[Fit, bool]:
    """Take one exact step. It has converged if no centre moves by tol times the RMS radius."""
    sums = kernels.StepSums(*(totals[name] for name in kernels.StepSums._fields))
    centers = move_centers(fit.centers, sums, options.metric == "cosine")
    max_shift = np.linalg.norm(centers - fit.centers, axis=1).max()
    converged = max_shift <= options.tol * np.sqrt(sums.objective / sums.weight.sum())
    return replace(fit, clusters={**fit.clusters, "centers": centers}), bool(converged)


def _fit_best_count(sample: Sample, options: FuzzyOptions, threads: int) -> Fit:
    """Return the fit at the Xie-Beni index's first minimum, unless a later one is much lower."""
    distinct_count = len(find_distinct_rows(sample.rows).first)
    # One cluster per row has index 0, which is meaningful only if rows repeat.
    max_count = min(options.max_clusters, distinct_count, max(len(sample) // 2, 2))
    best, min_score, is_decreasing = None, np.inf, True
    for count in range(2, max_count + 1):
        try:
            candidate = _fit_sample(sample, replace(options, n_clusters=count), threads)
        except FitError:
            continue
        score = compute_xie_beni(sample.rows, sample.weight, candidate.centers, candidate.info["m"])
        is_decreasing = score < (min_score if is_decreasing else _LATER_MINIMUM_RATIO * min_score)
        if is_decreasing or best is None:
            best, min_score, is_decreasing = candidate, score, True
    return best or _fit_sample(sample, replace(options, n_clusters=min(2, distinct_count)), threads)


def _fit_sample(sample: Sample, options: FuzzyOptions, threads: int) -> Fit:
    count = int(options.n_clusters)
    max_iter, tol, spherical = options.max_iter, options.tol, options.metric == "cosine"
    seeds = initialization.initialize_centers(sample, options, count, threads)
    weight = initialization.compute_balanced_weights(sample, seeds, threads)
    data, is_auto = kernels.FuzzyRows(sample.rows, weight, threads), options.m == "auto"
    m = initialization.estimate_fuzzifier(sample.rows) if is_auto else float(options.m)
    if must_converge := is_auto and (max_iter, tol) == (MAX_ITER.default, TOL.default):
        max_iter *= _MAX_ITER_FACTOR
    for _ in range(_MAX_HALVINGS + 1):
        centers, n_iter, converged = optimize_centers(data, seeds, m, max_iter, tol, spherical)
        is_collapsed, has_rows = detect_collapse(data, centers, m)
        # Random memberships start at the mean, so too few iterations alone look like a collapse.
        if not is_auto or not (is_collapsed if converged else must_converge):
            break
        m = 1 + (m - 1) / 2
    else:
        raise FitError(
            f"Fuzzy c-means found no stable fit with n_clusters={count}, even with "
            f"m={2 * m - 1:.4g}. Reduce n_clusters, or use k-means."
        )
    warnings = []
    if is_collapsed and (converged or not is_auto):
        smaller_m = min(initialization.estimate_fuzzifier(sample.rows), 1 + (m - 1) / 2)
        warnings.append(
            f"Fuzzy c-means collapsed with m={m:g}: centres nearly coincide, and {has_rows.sum()} "
            f"of {count} have rows. Use a smaller m, such as {smaller_m:.4g}, or m='auto'."
        )
    if not converged:
        warnings.append(
            f"Fuzzy c-means did not converge in max_iter={max_iter} steps. Raise max_iter or tol."
        )
    clusters, info = {"centers": centers[has_rows]}, {"m": m, "n_iter": n_iter}
    return Fit("centers", clusters, {}, info, not warnings, tuple(warnings))
