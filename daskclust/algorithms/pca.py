"""Weighted principal component analysis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskclust.core.model import Array

_OVERSAMPLING = 16  # further basis vectors, which speed up the convergence of the leading ones
_ITERATIONS = 4
_MAX_EXACT_RATIO = 6  # of the width to the basis size; above it, iterating is cheaper


@dataclass(frozen=True)
class Decomposition:
    """A sample and its leading principal axes. `rows` and `coordinates` keep the sample's dtype."""

    rows: Array  # (n, d) deviations from the centre, at most about 1 long
    stretch: Array  # (n,) the factor by which each deviation was shortened, 1 for most
    weight: Array  # (n,) sums to 1
    variances: Array  # (r,) descending
    axes: Array  # (r, d) float64

    @cached_property
    def coordinates(self) -> Array:
        return np.asarray(self.rows @ self.axes.T.astype(self.rows.dtype))

    @cached_property
    def squared_lengths(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.rows, self.rows))

    @property
    def rounding_error(self) -> float:
        """Of a squared residual."""
        return float(np.finfo(self.rows.dtype).eps)

    def remove_axes(self, vectors: Array, ranks: Array | int) -> Array:
        """Return each of `vectors` without its components along the first `ranks` axes."""
        axes = self.axes[: np.max(ranks)].astype(vectors.dtype)
        is_removed = np.arange(len(axes)) < np.reshape(ranks, (-1, 1))
        return np.asarray(vectors - (vectors @ axes.T * is_removed) @ axes)

    def measure_residuals(self, ranks: Array) -> Array:
        """Return the squared distances (len(ranks), n) of the rows from the first `ranks` axes."""
        points = self.coordinates[:, : ranks.max()]
        is_removed = (np.arange(points.shape[1]) < ranks[:, None]).astype(points.dtype)
        return np.asarray((self.squared_lengths - is_removed @ (points**2).T).clip(0))


def compute_deviations(rows: Array, weight: Array) -> Array:
    """Return the deviations D from the weighted mean, scaled so that D.T @ D is the scatter."""
    return np.asarray((rows - np.average(rows, axis=0, weights=weight)) * np.sqrt(weight)[:, None])


def compute_principal_axes(rows: Array, weight: Array, count: int) -> Array:
    """Return `count` orthonormal axes (count, d), by decreasing weighted variance of `rows`."""
    return compute_spectrum(compute_deviations(rows, weight), count)[1]


def compute_spectrum(deviations: Array, count: int) -> tuple[Array, Array]:
    """Return the `count` largest eigenvalues of D.T @ D and their axes (count, d), in float64.

    Products are computed in the dtype of D. The axes are orthonormal even beyond its rank.
    """
    row_count, width = deviations.shape
    if row_count >= width:
        variances, vectors = _compute_eigenpairs(deviations, count)
        return variances, vectors.T
    variances, vectors = _compute_eigenpairs(deviations.T, count)
    padding = 0, min(count, width) - len(variances)
    spanning = deviations.T @ np.pad(vectors.astype(deviations.dtype), ((0, 0), padding))
    return np.pad(variances, padding), np.linalg.qr(spanning.astype(np.float64))[0].T


def _compute_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the leading eigenvalues of matrix.T @ matrix, and their eigenvectors as columns.

    For a wide matrix, subspace iteration from a fixed seed avoids that product.
    """
    width, basis = matrix.shape[1], None
    if width > _MAX_EXACT_RATIO * (count + _OVERSAMPLING):
        basis = np.random.default_rng(0).normal(size=(width, count + _OVERSAMPLING))
        for _ in range(_ITERATIONS):
            product = matrix.T @ (matrix @ basis.astype(matrix.dtype))
            basis = np.linalg.qr(product.astype(np.float64))[0]
        matrix = matrix @ basis.astype(matrix.dtype)
    values, vectors = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    vectors = vectors[:, ::-1][:, :count]
    return values[::-1][:count].clip(0), vectors if basis is None else basis @ vectors
