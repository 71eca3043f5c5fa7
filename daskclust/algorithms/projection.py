"""Project labelled rows to two dimensions, so that their clusters can be distinguished."""

import numpy as np

from daskclust.algorithms.pca import compute_principal_axes
from daskclust.algorithms.subsampling import select_balanced_subset
from daskclust.core.model import Array

_TRAINING_ROWS = 4000
_VALIDATION_ROWS = 600
_MAX_AXES = 48
_MAX_LAYOUT_CLUSTERS = 500  # the layout takes quadratic time
_MAX_SEPARATION = 3.5  # centres this many summed standard deviations apart give no overlap
_LAYOUT_ITERATIONS = 150


def project(rows: Array, labels: Array, weight: Array) -> Array:
    """Return finite `rows` (n, d) as (n, 2) points. Negative labels are noise.

    Two columns are returned unchanged, and one gets a random height. Wider rows get the linear
    projection that best separates the clusters, each weighted equally. Clusters that then overlap
    are translated apart, each pair only as far as it is separated in the data.
    """
    rows = np.asarray(rows, np.float64)
    if rows.shape[1] == 1:
        return np.column_stack([rows, np.random.default_rng(0).random(len(rows))])
    if rows.shape[1] == 2:
        return rows
    rows = rows - rows[len(rows) // 2]
    rows /= np.abs(rows).max() or 1
    training = select_balanced_subset(labels, _TRAINING_ROWS)
    if (labels[training] >= 0).any():
        training = training[labels[training] >= 0]
    clusters, groups = np.unique(labels[training], return_inverse=True)
    weight = weight[training] / np.bincount(groups, weight[training])[groups]
    if rows.shape[1] > _MAX_AXES:
        rows = rows @ compute_principal_axes(rows[training], weight, _MAX_AXES).T
    centers = np.column_stack([np.bincount(groups, weight * column) for column in rows[training].T])
    offsets = (rows[training] - centers[groups]) * np.sqrt(weight)[:, None]

    validation = training[select_balanced_subset(groups, _VALIDATION_ROWS)]
    basis = max(
        _compute_bases(centers, offsets),
        key=lambda basis: round(_measure_purity(rows[validation] @ basis, labels[validation]), 2),
    )
    if not 1 < len(clusters) <= _MAX_LAYOUT_CLUSTERS:
        return np.asarray(rows @ basis)
    shifts = _compute_layout(centers, offsets, groups, basis) - centers @ basis
    nearest, is_other = np.searchsorted(clusters, labels), ~np.isin(labels, clusters)
    nearest[is_other] = ((centers**2).sum(axis=1) - 2 * rows[is_other] @ centers.T).argmin(axis=1)
    return np.asarray(rows @ basis + shifts[nearest])


def _compute_bases(centers: Array, offsets: Array) -> list[Array]:
    """Return the principal axes, which keep shapes, and the discriminant ones, which show gaps."""
    centered = centers - centers.mean(axis=0)
    within = offsets.T @ offsets
    total = centered.T @ centered + within
    bases = [np.linalg.eigh(total)[1][:, :-3:-1]]
    if within.trace() > 1e-30:
        # With few rows for their width, some direction separates any labels, so regularize.
        ridge = within.diagonal() * len(within) / len(offsets) + 1e-10 * within.trace()
        whitening = np.linalg.inv(np.linalg.cholesky(within + np.diag(ridge))).T
        bases.append(whitening @ np.linalg.eigh(whitening.T @ total @ whitening)[1][:, :-3:-1])
    return bases


def _measure_purity(points: Array, labels: Array) -> float:
    """Return the fraction of points whose nearest neighbour has the same label."""
    x, y = points.T
    squared = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
    np.fill_diagonal(squared, np.inf)
    return float((labels[squared.argmin(axis=1)] == labels).mean())


def _compute_layout(centers: Array, offsets: Array, groups: Array, basis: Array) -> Array:
    """Return the position of each cluster's centre in the plane."""
    count = len(centers)
    spread, cov = np.empty((count, count)), np.empty((count, 2, 2))
    for group in range(count):
        own = offsets[groups == group]
        spread[group] = np.linalg.norm(own @ (centers - centers[group]).T, axis=0)
        cov[group] = (own @ basis).T @ (own @ basis)
    squared = np.array([((centers - center) ** 2).sum(axis=1) for center in centers])
    # The distance of two centres, in their clusters' summed deviations along the line between them.
    spread = spread + spread.T
    separation = np.minimum(squared, _MAX_SEPARATION * spread) / (spread + 1e-300)
    positions = centers @ basis
    radii = np.sqrt(cov.trace(axis1=1, axis2=2))
    if not radii.any():
        return np.asarray(positions)
    radius = np.median(radii[radii > 0])
    positions = _compress_distances(positions, 2 * _MAX_SEPARATION * radius * np.sqrt(count))
    positions += np.random.default_rng(0).normal(scale=1e-6 * radius, size=positions.shape)
    cov += np.eye(2) * (radius / 4) ** 2 * (radii == 0)[:, None, None]  # for a single point
    for _ in range(_LAYOUT_ITERATIONS):
        x, y = (coordinate[:, None] - coordinate for coordinate in positions.T)
        distance = np.sqrt(x * x + y * y) + np.eye(count)
        x, y = x / distance, y / distance
        variance = cov[:, 0, :1] * x * x + 2 * cov[:, 0, 1:] * x * y + cov[:, 1, 1:] * y * y
        width = np.sqrt(np.maximum(variance, 0))
        overlap = np.maximum(separation * (width + width.T) - distance, 0)
        if overlap.max() < 0.1 * radius:
            break
        overlap /= np.maximum((overlap > 0).sum(axis=1, keepdims=True) ** 0.5, 2)
        positions += np.column_stack([(overlap * x).sum(axis=1), (overlap * y).sum(axis=1)])
    return positions


def _compress_distances(positions: Array, extent: float) -> Array:
    """Move positions beyond `extent` of the median to within twice that, to keep the scale."""
    median = np.median(positions, axis=0)
    ratio = np.maximum(np.linalg.norm(positions - median, axis=1, keepdims=True) / extent, 1)
    return np.asarray(median + (positions - median) * (2 - 1 / ratio) / ratio)
