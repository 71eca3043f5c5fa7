"""The alternating optimisation of fuzzy c-means, accelerated by extrapolation."""

import numpy as np

from daskclust.algorithms.lloyd import select_relocation_rows
from daskclust.algorithms.rows import to_unit_length
from daskclust.core.model import Array
from daskclust.methods.fuzzy.kernels import FuzzyRows, StepSums
from daskclust.neighbors.index import find_nearest


def move_centers(centers: Array, sums: StepSums, spherical: bool) -> Array:
    """Return the centres after one step. A centre of zero weight does not move."""
    moved = centers + sums.residual / np.where(sums.weight > 0, sums.weight, 1)[:, None]
    return to_unit_length(moved) if spherical else moved


def optimize_centers(
    data: FuzzyRows, centers: Array, m: float, max_iter: int, tol: float, spherical: bool
) -> tuple[Array, int, bool]:
    """Return the centres, n_iter, and whether a step changed no membership by more than `tol`.

    After every two plain steps it extrapolates (Varadhan and Roland's SQUAREM), and keeps the
    result unless the objective rose. The fixed points are those of the plain method.
    """
    history, objective, max_length = [centers], np.inf, 4.0
    for n_iter in range(1, max_iter + 1):
        start, is_extrapolated = history[-1], len(history) == 3
        if is_extrapolated:
            step = history[1] - history[0]
            curvature = history[2] - history[1] - step
            a, b = float(np.linalg.norm(step)), float(np.linalg.norm(curvature))
            length = max_length if a >= max_length * b else max(a / b, 1)  # 1 gives history[2]
            start = history[0] + 2 * length * step + length**2 * curvature
            start = to_unit_length(start) if spherical else start
        sums = data.compute_sums(start, m)
        if is_extrapolated and not sums.objective <= objective:
            history, max_length = history[-1:], max(length / 4, 2)
            continue
        if is_extrapolated:
            history, max_length = [], max(max_length, 4 * length)
        centers, objective = move_centers(start, sums, spherical), float(sums.objective)
        if not sums.weight.all():
            labels, squared = find_nearest(centers, data.rows, data.threads)
            for row in select_relocation_rows(data.rows, labels, squared, 1):
                centers[sums.weight.argmin()] = data.rows[row]
            history = []
        elif data.has_converged(start, centers, m, tol):
            return centers, n_iter, True
        history.append(centers)
    return centers, max_iter, False
