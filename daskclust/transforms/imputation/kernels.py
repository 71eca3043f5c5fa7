"""Match incomplete rows to the components of a mixture, and fill them."""

from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_inline, compile_kernel, compile_strict_kernel
from daskclust.numeric.logarithms import compute_log1p

DEGREES_OF_FREEDOM = 8  # heavy tails keep a large group's outliers out of a rare component
MAX_DEVIATION = 1e15  # in `units`; sums of its square fit in float32
MAX_RESIDUAL = 6.0  # in `units`; a larger one says nothing more about other columns
MIN_VALUE_COUNT = 8  # of a component in a column; the mean of fewer is mostly noise
_VALUES_PER_DONOR = 8
_MIN_LOG_ODDS = -16.0  # against the best component; below it, a component is never drawn


class Scoring(NamedTuple):
    """A mixture of k components, in the form that `_score_components` needs."""

    origin: Array  # (d,) float64
    factors: Array  # (d,) float64
    means: Array  # (d, k) float32: (mean - origin) * factors
    precisions: Array  # (k,) float32, like the next two
    log_spreads: Array
    log_shares: Array


@compile_inline
def _score_components(rows: Array, row: int, scoring: Scoring, scores: Array) -> int:
    """Write each component's log posterior under Student's t, and return the best component."""
    origin, factors, means, precisions, log_spreads, log_shares = scoring
    scores[:] = 0
    count = 0
    for column in range(rows.shape[1]):
        if np.isfinite(rows[row, column]):
            deviation = (rows[row, column] - origin[column]) * factors[column]
            value = np.float32(min(max(deviation, -MAX_DEVIATION), MAX_DEVIATION))
            count += 1
            for component in range(len(scores)):
                difference = value - means[column, component]
                scores[component] += difference * difference
    exponent = np.float32((DEGREES_OF_FREEDOM + count) / 2)
    for component in range(len(scores)):
        penalty = exponent * compute_log1p(scores[component] * precisions[component])
        penalty += np.float32(count) * log_spreads[component]
        scores[component] = log_shares[component] - penalty
    best, best_score = 0, scores[0]
    for component in range(1, len(scores)):
        if scores[component] > best_score:
            best, best_score = component, scores[component]
    return best


@compile_strict_kernel
def draw_components(rows: Array, scoring: Scoring, uniforms: Array) -> Array:
    """Draw each row's component from its posterior, given one uniform random number per row."""
    components, scores = np.empty(len(rows), np.int32), np.empty_like(scoring.log_shares)
    for row in range(len(rows)):
        best_score, total = scores[_score_components(rows, row, scoring, scores)], 0.0
        for component in range(len(scores)):
            if scores[component] - best_score > _MIN_LOG_ODDS:
                total += np.exp(scores[component] - best_score)
            scores[component] = total
        component = 0
        while component < len(scores) - 1 and scores[component] <= uniforms[row] * total:
            component += 1
        components[row] = component
    return components


@compile_inline
def _solve_system(matrix: Array, vector: Array) -> None:
    """Solve a positive definite system by Gaussian elimination. `vector` becomes the solution."""
    size = len(vector)
    for pivot in range(size):
        inverse = 1 / matrix[pivot, pivot]
        for other in range(size):
            if other != pivot:
                factor = matrix[other, pivot] * inverse
                vector[other] -= factor * vector[pivot]
                for index in range(pivot + 1, size):
                    matrix[other, index] -= factor * matrix[pivot, index]
    for pivot in range(size):
        vector[pivot] /= matrix[pivot, pivot]


@compile_strict_kernel
def fill_rows(
    rows: Array, is_complete: Array, scoring: Scoring, means: Array, loadings: Array, noise: Array
) -> None:
    """Replace missing values in place, by their expectation in the row's best component.

    A row without any value is left as it is.
    """
    width, rank = loadings.shape
    scores, weighted = np.empty_like(scoring.log_shares), loadings / noise.reshape(width, 1)
    products = np.empty((width + 1, rank * rank))  # the last row is the sum, plus the identity
    products[width] = np.eye(rank).ravel()
    for column in range(width):
        for index in range(rank * rank):
            product = weighted[column, index // rank] * loadings[column, index % rank]
            products[column, index] = product
            products[width, index] += product
    precision, latent = np.empty(rank * rank), np.empty(rank)
    matrix = precision.reshape(rank, rank)
    for row in range(len(rows)):
        if is_complete[row] or not _has_value(rows, row):
            continue
        best = _score_components(rows, row, scoring, scores)
        latent[:] = 0
        for index in range(rank * rank):
            precision[index] = products[width, index]
        for column in range(width):
            if np.isfinite(rows[row, column]):
                residual = (rows[row, column] - means[best, column]) * scoring.factors[column]
                residual = min(max(residual, -MAX_RESIDUAL), MAX_RESIDUAL)
                for index in range(rank):
                    latent[index] += residual * weighted[column, index]
            else:
                for index in range(rank * rank):
                    precision[index] -= products[column, index]
        _solve_system(matrix, latent)
        for column in range(width):
            if not np.isfinite(rows[row, column]):
                residual = 0.0
                for index in range(rank):
                    residual += loadings[column, index] * latent[index]
                rows[row, column] = means[best, column] + residual / scoring.factors[column]


@compile_inline
def _has_value(rows: Array, row: int) -> bool:
    column = 0
    while column < rows.shape[1] and not np.isfinite(rows[row, column]):
        column += 1
    return bool(column < rows.shape[1])


@compile_inline
def _compute_partial_distance(a: Array, i: int, b: Array, j: int, factors: Array) -> float:
    """Return the mean squared difference of a[i] and b[j], over the columns that both have."""
    total, count = 0.0, 0
    for column in range(a.shape[1]):
        difference = abs(np.float64(a[i, column]) - b[j, column]) * factors[column]
        is_shared = difference < np.inf
        total += min(difference, MAX_DEVIATION) ** 2 if is_shared else 0.0
        count += is_shared
    return total / count if count else np.inf


@compile_kernel
def compute_partial_distances(a: Array, b: Array, factors: Array) -> Array:
    distances = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            distances[i, j] = _compute_partial_distance(a, i, b, j, factors)
    return distances


@compile_kernel
def copy_from_donors(
    rows: Array,
    filled: Array,
    factors: Array,
    numeric_count: int,
    targets: Array,
    donors: Array,
    out: Array,
) -> None:
    """Give each missing value of row targets[i] that of the nearest of donors[i] that has it.

    A donor goes last after _VALUES_PER_DONOR numeric values, since rows that share many values
    would form a cluster. The later columns are indicators, which must stay consistent.
    """
    size = donors.shape[1]
    distances, use_counts = np.empty(size), np.empty(size, np.int64)
    for index, row in enumerate(targets):
        use_counts[:] = 0
        for candidate, donor in enumerate(donors[index]):
            distances[candidate] = _compute_partial_distance(rows, row, filled, donor, factors)
        for column in range(rows.shape[1]):
            if not np.isfinite(rows[row, column]):
                best, best_key = -1, (rows.shape[1], np.inf)
                for candidate, donor in enumerate(donors[index]):
                    key = use_counts[candidate] // _VALUES_PER_DONOR, distances[candidate]
                    if np.isfinite(rows[donor, column]) and key <= best_key:
                        best, best_key = candidate, key
                if best >= 0:
                    out[row, column] = rows[donors[index, best], column]
                    use_counts[best] += column < numeric_count


@compile_kernel
def compute_moments(rows: Array, weight: Array, components: Array, count: int) -> Array:
    """Return (4, count, d): the count, weight, mean and variance of the finite values."""
    moments = np.zeros((4, count, rows.shape[1]))
    counts, totals, means, variances = moments[0], moments[1], moments[2], moments[3]
    for row in range(len(rows)):
        component = components[row]
        for column in range(rows.shape[1]):
            if np.isfinite(rows[row, column]):
                entry = component, column
                counts[entry] += 1
                totals[entry] += weight[row]
                fraction = weight[row] / totals[entry]
                deviation = rows[row, column] - means[entry]
                means[entry] += fraction * deviation
                variances[entry] = (1 - fraction) * (variances[entry] + fraction * deviation**2)
    return moments


@compile_inline
def _compute_weighted_mean(values: Array, odds: Array, weights: Array) -> float:
    total, weight_sum = 0.0, 0.0
    for index in range(len(values)):
        total += odds[index] * weights[index] * values[index]
        weight_sum += odds[index] * weights[index]
    return total / weight_sum


@compile_kernel
def smooth_moments(moments: Array, is_sparse: Array, distances: Array, order: Array) -> None:
    """Replace the sparse means and variances of `moments` with averages over nearby components.

    `distances` (k, k) are positive and finite, and `order` sorts each of their rows.
    """
    size = len(distances)
    weights, means, squares = np.empty((size, size)), np.zeros(size), np.empty(size)
    for column in range(is_sparse.shape[1]):
        counts, own_means = moments[0, :, column], moments[2, :, column]
        variances, targets = moments[3, :, column], np.flatnonzero(is_sparse[:, column])
        own_variances = variances.copy()
        for i in targets:
            count, bandwidth = 0.0, 1.0  # the distance within which MIN_VALUE_COUNT values lie
            for j in order[i]:
                if counts[j] and count < MIN_VALUE_COUNT:
                    count, bandwidth = count + counts[j], distances[i, j]
            for j in range(size):
                weights[i, j] = (bandwidth / (bandwidth + distances[i, j])) ** 4
            means[i] = _compute_weighted_mean(own_means, counts, weights[i])
            for j in range(size):
                squares[j] = own_variances[j] + (own_means[j] - means[i]) ** 2
            variances[i] = _compute_weighted_mean(squares, counts, weights[i])
        # Averaged again, or a group without values would split toward its different neighbours.
        for i in targets:
            own_means[i] = _compute_weighted_mean(means, is_sparse[:, column], weights[i])
