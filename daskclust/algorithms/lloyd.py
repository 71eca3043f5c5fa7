"""Lloyd's algorithm on weighted rows in memory, and the relocation of empty clusters."""

from typing import NamedTuple

import numpy as np

from daskclust.algorithms.rows import to_unit_length
from daskclust.core.model import Array
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.reductions import compute_cluster_sums


class LloydResult(NamedTuple):
    centers: Array
    labels: Array
    squared: Array  # each row's squared distance to its centre
    inertia: float
    n_iter: int
    converged: bool


def run_lloyd(
    rows: Array,
    weight: Array,
    centers: Array,
    max_iter: int,
    tol: float = 0.0,
    threads: int = 1,
    spherical: bool = False,
    defer_relocation: bool = False,
) -> LloydResult:
    """Iterate until no label changes, or inertia falls by less than the fraction `tol`.

    With `defer_relocation`, empty clusters are relocated only after the first update. Before it,
    a relocated centre can take every row of a cluster whose initial centre is imprecise.
    """
    centers = np.array(centers, dtype=np.float64)
    labels, squared = (find_nearest if defer_relocation else _assign_rows)(centers, rows, threads)
    inertia, n_iter, converged = float(np.einsum("i,i", weight, squared)), 0, False
    while n_iter < max_iter and not converged:
        sums, totals = compute_cluster_sums(rows, labels, weight, len(centers))
        centers = update_centers(centers, sums, totals, spherical)
        previous, limit = labels, inertia * (1 - tol)
        labels, squared = _assign_rows(centers, rows, threads)
        inertia, n_iter = float(np.einsum("i,i", weight, squared)), n_iter + 1
        # Rounding can keep labels cycling although nothing improves, hence the second test.
        converged = np.array_equal(previous, labels) or inertia >= limit
    return LloydResult(centers, labels, squared, inertia, n_iter, converged)


def update_centers(centers: Array, sums: Array, weight: Array, spherical: bool) -> Array:
    """Return `sums` / `weight` per cluster. An empty cluster keeps its entry of `centers`."""
    centers = np.divide(sums, weight[:, None], out=centers.copy(), where=weight[:, None] > 0)
    return to_unit_length(centers) if spherical else centers


def select_relocation_rows(rows: Array, labels: Array, distances: Array, count: int) -> Array:
    """Return the indices of up to `count` rows to which empty clusters should move.

    They have the largest `distances` to their centres, in clusters of two or more distinct rows.
    """
    member_index = np.zeros(labels.max() + 1, np.intp)
    member_index[labels] = np.arange(len(labels))
    is_divisible = np.bincount(labels, (rows != rows[member_index[labels]]).any(axis=1)) > 0
    candidates = np.flatnonzero(is_divisible[labels])
    return candidates[np.argsort(-distances[candidates], kind="stable")[:count]]


def _assign_rows(centers: Array, rows: Array, threads: int) -> tuple[Array, Array]:
    """Return labels and squared distances, after relocating empty clusters in `centers`."""
    for _ in range(len(centers)):
        labels, squared = find_nearest(centers, rows, threads)
        if not len(empty := np.flatnonzero(np.bincount(labels, minlength=len(centers)) == 0)):
            break
        selected = select_relocation_rows(rows, labels, squared, len(empty))
        if not len(selected := selected[squared[selected] > 0]):
            break
        centers[empty[: len(selected)]] = rows[selected]
    return labels, squared
