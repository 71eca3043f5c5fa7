"""Fit an `Imputation` to a weighted sample, of which no row needs to be complete."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.pca import compute_principal_axes
from daskclust.core.model import Array, Sample
from daskclust.numeric.jit import to_kernel_layout
from daskclust.transforms.imputation import (
    COMPONENT_COUNT,
    MAX_RANK,
    Imputation,
    find_sparse_entries,
    kernels,
)

_MAX_VALUES = 2**20
_MIN_ROWS, _MAX_ROWS = 2**11, 2**14
_MAX_WIDE_VALUES = 2**22  # overrides _MIN_ROWS, since the fit needs about 45 bytes per value
_ROWS_PER_COMPONENT = 16  # that have both values of a typical pair of columns
_MIXTURE_ITERATIONS, _FACTOR_ITERATIONS = 12, 6
_NOISE_LEVELS = 3.0, 6.0  # bounds of the mean squared z-score up to which two means are merged
_PRIOR_ROWS = 4  # of the typical spread, added to each component's own
_MIN_SPREAD = 0.5
_MIN_NOISE = 0.05  # in squared `units`


def fit_imputation(sample: Sample) -> Imputation:
    """Fit the mixture by stochastic EM, and then the factor model of its residuals."""
    rng = np.random.default_rng(0)
    sample = _draw_subsample(sample, rng)
    rows, weight = to_kernel_layout(sample.rows), sample.weight / sample.weight.sum()
    widths, min_units = _describe_columns(rows)
    components = _seed_components(rows, weight, np.maximum(widths, min_units), rng)
    mixture = _fit_components(rows, weight, components, min_units)
    for _ in range(_MIXTURE_ITERATIONS - 1):
        components = _merge_components(rows, weight, mixture.draw_components(rows, rng), mixture)
        mixture = _fit_components(rows, weight, components, min_units)
    residuals = (rows - mixture.means[mixture.draw_components(rows, rng)]) / mixture.units
    loadings, noise = _fit_factors(residuals, weight)
    return replace(mixture, loadings=loadings, noise=noise)


def _draw_subsample(sample: Sample, rng: np.random.Generator) -> Sample:
    """Bound the row count and drop empty rows, but keep a value of every column."""
    row_count = int(np.clip(_MAX_VALUES // sample.rows.shape[1], _MIN_ROWS, _MAX_ROWS))
    row_count = min(row_count, _MAX_WIDE_VALUES // sample.rows.shape[1])
    is_present = np.isfinite(sample.rows)
    drawn = rng.permutation(np.flatnonzero(is_present.any(axis=1)))[:row_count]
    return sample.take(np.union1d(drawn, is_present.argmax(axis=0)))


def _describe_columns(rows: Array) -> tuple[Array, Array]:
    """Return each column's interdecile range, and half its smallest step.

    The latter bounds its unit, so that components are not spent on making it constant.
    """
    values = np.sort(np.where(np.isfinite(rows), rows, np.nan).T.astype(np.float64))
    positions = (np.isfinite(values).sum(axis=1, keepdims=True) - 1) * np.array([0.1, 0.9])
    low, high = np.take_along_axis(values, positions.astype(np.intp), axis=1).T
    steps = np.diff(values)
    min_steps = steps.min(axis=1, where=steps > 0, initial=np.inf)
    return high - low, np.where(min_steps < np.inf, min_steps / 2, 1)


def _seed_components(rows: Array, weight: Array, units: Array, rng: np.random.Generator) -> Array:
    """Assign rows to seeds: half drawn by weight, and half by distance, which finds rare groups."""
    fractions = np.isfinite(rows).mean(axis=0)
    pair_count = len(rows) * np.average(fractions, weights=fractions) ** 2
    count = int(np.clip(pair_count / _ROWS_PER_COMPONENT, 1, COMPONENT_COUNT))
    components, min_distances = np.zeros(len(rows), np.int32), np.full(len(rows), np.inf)
    for component in range(count):
        odds = np.nan_to_num(min_distances, posinf=0) ** 3  # distances concentrate in many columns
        odds = odds if component % 2 and odds.any() else weight
        seed_row = rng.choice(len(rows), p=odds / odds.sum())
        distances = kernels.compute_partial_distances(rows[[seed_row]], rows, 1 / units)[0]
        components[distances < min_distances] = component
        min_distances = np.minimum(min_distances, distances)
    return components


def _fit_components(rows: Array, weight: Array, components: Array, min_units: Array) -> Imputation:
    """Return the mixture of the non-empty `components`, without a factor model."""
    sizes = np.bincount(components)
    moments = kernels.compute_moments(rows, weight, components, len(sizes))
    moments = np.ascontiguousarray(moments[:, sizes > 0])
    shares, sizes = np.bincount(components, weight)[sizes > 0], sizes[sizes > 0]
    _smooth_sparse_entries(moments, min_units)
    (_, totals, means, variances), units = moments, _estimate_units(moments, min_units)
    deviations = np.minimum(np.sqrt(variances) / units, kernels.MAX_DEVIATION)
    relative = (totals * deviations**2).sum(axis=1) / totals.sum(axis=1)
    spreads = np.sqrt((sizes * relative + _PRIOR_ROWS) / (sizes + _PRIOR_ROWS)).clip(_MIN_SPREAD)
    loadings, noise = np.zeros((len(units), 1)), np.ones(len(units))
    return Imputation(means, units, min_units, spreads, shares, loadings, noise)


def _merge_components(rows: Array, weight: Array, components: Array, mixture: Imputation) -> Array:
    """Merge the components whose means differ only by sampling noise, the closest pair first.

    Over many columns, that noise adds up to a distance at which imputed rows would form clusters.
    """
    size = len(mixture.shares)
    counts, _, means, _ = kernels.compute_moments(rows, weight, components, size)
    precisions, means = counts / mixture.spreads[:, None] ** 2, means / mixture.units

    def measure_separations(index: int) -> Array:
        joint = precisions * precisions[index] / (precisions + precisions[index]).clip(1e-300)
        joint[index] = 0
        differences = np.abs(means - means[index]).clip(max=kernels.MAX_DEVIATION)
        shared_counts = np.count_nonzero(joint, axis=1)
        widths = np.maximum(shared_counts, 1)
        # The Marchenko-Pastur edge, which the best split of pure noise approaches.
        levels = ((1 + 2 * np.sqrt(joint.sum(axis=1)) / widths) ** 2).clip(*_NOISE_LEVELS)
        return np.where(shared_counts, np.vecdot(joint, differences**2) / widths / levels, np.inf)

    separations = np.array([measure_separations(index) for index in range(size)])
    while separations.min() < 1:
        kept, merged = divmod(int(separations.argmin()), size)
        precisions[kept] += precisions[merged]
        fractions = precisions[merged] / precisions[kept].clip(1e-300)
        means[kept] += fractions * (means[merged] - means[kept])
        precisions[merged], components = 0, np.where(components == merged, kept, components)
        separations[merged] = separations[:, merged] = np.inf
        separations[kept] = separations[:, kept] = measure_separations(kept)
    return components


def _estimate_units(moments: Array, min_units: Array) -> Array:
    """Return each column's median standard deviation within a component."""
    _, totals, _, variances = moments
    order, columns = variances.argsort(axis=0, kind="stable"), np.arange(len(min_units))
    cumulative = totals[order, columns].cumsum(axis=0)
    typical = variances[order[(2 * cumulative >= cumulative[-1]).argmax(axis=0), columns], columns]
    return np.asarray(np.maximum(np.sqrt(typical), min_units))


def _smooth_sparse_entries(moments: Array, min_units: Array) -> None:
    """Replace the moments of too few values in place. Their noise would separate components."""
    counts, _, means, _ = moments
    if (is_sparse := find_sparse_entries(counts)).any():
        reliable, observed = (np.where(mask, np.nan, means) for mask in (is_sparse, counts == 0))
        factors = 1 / _estimate_units(moments, min_units)
        distances = kernels.compute_partial_distances(reliable, observed, factors)
        distances = 1 + np.minimum(distances, kernels.MAX_DEVIATION**2)
        kernels.smooth_moments(moments, is_sparse, distances, distances.argsort(kind="stable"))


def _fit_factors(residuals: Array, weight: Array) -> tuple[Array, Array]:
    """Return the loadings and noise variances of a factor analysis, by EM on the finite values."""
    observed = np.isfinite(residuals).astype(np.float64)
    residuals = np.where(observed, residuals, 0).clip(-kernels.MAX_RESIDUAL, kernels.MAX_RESIDUAL)
    width = residuals.shape[1]
    rank = int(np.clip(min(width, len(residuals)) // 2, 1, MAX_RANK))
    axes = compute_principal_axes(residuals, weight, rank).T
    loadings, noise = axes * np.sqrt(weight @ (residuals @ axes) ** 2), np.ones(width)
    for _ in range(_FACTOR_ITERATIONS):
        weighted = loadings / noise[:, None]
        precisions = observed @ _compute_outer_products(weighted, loadings)
        covariances = np.linalg.inv(precisions.reshape(-1, rank, rank) + np.eye(rank))
        latent = np.matvec(covariances, residuals @ weighted)
        second = covariances.reshape(len(latent), -1) + _compute_outer_products(latent, latent)
        gram = (observed.T @ (weight[:, None] * second)).reshape(width, rank, rank)
        products = residuals.T @ (weight[:, None] * latent)
        loadings = np.linalg.solve(gram, products[..., None])[..., 0]
        unexplained = weight @ residuals**2 - np.vecdot(loadings, products)
        noise = np.maximum(unexplained / (weight @ observed), _MIN_NOISE)
    return loadings, noise


def _compute_outer_products(a: Array, b: Array) -> Array:
    """Return the flattened outer product of each pair of rows."""
    return np.asarray(a[:, :, None] * b[:, None]).reshape(len(a), -1)
