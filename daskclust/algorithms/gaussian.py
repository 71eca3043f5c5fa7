"""Evaluate Gaussian components on rows.

A row's cost under a component is |whitener (row - centre)|² + offset: twice the negative log of
its weighted density, minus a constant. Whiteners are (k, d, d) and lower triangular, or (k, d, 1)
for diagonal covariances. A component's largest standard deviation bounds the cost from below,
which avoids the matrix product for distant components.
"""

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.index import build_margin_index
from daskclust.numeric.jit import compile_inline, compile_kernel

_MAX_EXCESS = 40.0  # a cost this far above the minimum gives a membership below 1e-8


class GaussianComponents:
    """`clusters` holds "centers" (k, d), "shares" (k,) and "covariances" (k, d, d or 1)."""

    def __init__(self, clusters: dict[str, Array]) -> None:
        centers = np.array(clusters["centers"], np.float64, order="C")
        covariances = clusters["covariances"].astype(np.float64)
        if covariances.shape[2] == 1:
            diagonal = np.sqrt(covariances[:, :, 0])
            whiteners, deviations = 1 / diagonal[:, :, None], diagonal.max(axis=1)
        else:
            factors = np.linalg.cholesky(covariances)
            diagonal = factors.diagonal(axis1=1, axis2=2)
            whiteners = np.ascontiguousarray(np.linalg.inv(factors))
            deviations = np.sqrt(np.linalg.eigvalsh(covariances)[:, -1])
        offsets = 2 * (np.log(diagonal).sum(axis=1) - np.log(clusters["shares"]))
        center_distances = np.array([np.linalg.norm(centers - x, axis=1) for x in centers])
        self._arrays = centers, whiteners, offsets, deviations, center_distances
        self._index, self._count = build_margin_index(centers), len(centers)

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """Return each row's most probable component, and its squared distance to that centre."""
        labels, squared = self._index.query(rows)
        _fill_costs(rows, self._arrays, labels, squared, np.empty((0, 0)))
        return labels, squared

    def compute_memberships(self, rows: Array) -> tuple[Array, Array]:
        """Return memberships (n, k) and each row's log density."""
        labels, squared = self._index.query(rows)
        costs, mixture_costs = np.full((len(rows), self._count), np.inf), np.empty(len(rows))
        _fill_costs(rows, self._arrays, labels, squared, costs)
        _convert_to_memberships(costs, labels, mixture_costs)
        return costs, -(mixture_costs + rows.shape[1] * np.log(2 * np.pi)) / 2


@compile_inline
def _fill_difference(rows: Array, row: int, centers: Array, index: int, out: Array) -> float:
    total = 0.0
    for column in range(len(out)):
        out[column] = rows[row, column] - centers[index, column]
        total += out[column] * out[column]
    return total


@compile_inline
def _compute_mahalanobis(whiteners: Array, component: int, difference: Array) -> float:
    total = 0.0
    if whiteners.shape[2] == 1:
        for column in range(len(difference)):
            total += (whiteners[component, column, 0] * difference[column]) ** 2
        return total
    for axis in range(len(difference)):
        projection = 0.0
        for column in range(len(difference)):  # the zeros cost less than a ragged loop
            projection += whiteners[component, axis, column] * difference[column]
        total += projection * projection
    return total


@compile_kernel
def _fill_costs(rows: Array, arrays: tuple, labels: Array, squared: Array, costs: Array) -> None:
    """Update `labels` and `squared` from the nearest centre to the component of least cost.

    Unless `costs` (n, k) is empty, fill its entries that are within _MAX_EXCESS of the minimum.
    """
    centers, whiteners, offsets, deviations, center_distances = arrays
    difference, max_excess = np.empty(rows.shape[1]), _MAX_EXCESS if len(costs) else 0.0
    for row in range(len(rows)):
        initial = labels[row]
        if initial < 0:
            continue
        squared[row] = _fill_difference(rows, row, centers, initial, difference)
        distance = np.sqrt(squared[row])
        min_cost = _compute_mahalanobis(whiteners, initial, difference) + offsets[initial]
        if len(costs):
            costs[row, initial] = min_cost
        for component in range(len(centers)):
            min_distance = max(center_distances[initial, component] - distance, 0.0)
            max_squared = (min_cost + max_excess - offsets[component]) * deviations[component] ** 2
            if min_distance * min_distance > max_squared or component == initial:
                continue
            candidate = _fill_difference(rows, row, centers, component, difference)
            if candidate > max_squared:
                continue
            cost = _compute_mahalanobis(whiteners, component, difference) + offsets[component]
            if len(costs):
                costs[row, component] = cost
            if cost < min_cost:
                min_cost, labels[row], squared[row] = cost, component, candidate


@compile_kernel
def _convert_to_memberships(costs: Array, labels: Array, mixture_costs: Array) -> None:
    """Convert `costs` in place, and fill `mixture_costs` with each row's under the mixture."""
    for row in range(len(costs)):
        min_cost = costs[row, labels[row]] if labels[row] >= 0 else np.nan
        total = 0.0
        for component in range(costs.shape[1]):
            excess = costs[row, component] - min_cost
            costs[row, component] = 0.0 if excess > _MAX_EXCESS else np.exp(-0.5 * excess)
            total += costs[row, component]
        for component in range(costs.shape[1]):
            costs[row, component] /= total
        mixture_costs[row] = min_cost - 2 * np.log(total)


@compile_kernel
def add_moments(
    rows: Array, weight: Array, memberships: Array, centers: Array, sums: Array, products: Array
) -> None:
    """Add weighted sums (k, d) and products (k, d, d or 1) of the rows minus each centre."""
    difference = np.empty(rows.shape[1])
    for row in range(len(rows)):
        for component in range(len(centers)):
            membership = memberships[row, component] * weight[row]
            if membership == 0:
                continue
            _fill_difference(rows, row, centers, component, difference)
            for axis in range(len(difference)):
                weighted = membership * difference[axis]
                sums[component, axis] += weighted
                if products.shape[2] == 1:
                    products[component, axis, 0] += weighted * difference[axis]
                    continue
                for column in range(len(difference)):
                    products[component, axis, column] += weighted * difference[column]
