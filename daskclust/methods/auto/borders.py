"""The borders between compact pieces of the sample, and the z_score that each is a valley.

The test counts the rows in slices of a cylinder through two pieces' centres. Such counts have no
valley in a Gaussian, in any other log-concave density, or in a uniform convex body.
"""

import numpy as np

from daskclust.algorithms.scores import compute_squared_distances
from daskclust.core.model import Array
from daskclust.methods.tree.graph import ConnectedGraph
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.reductions import compute_cluster_means

SLICES_PER_GAP = 24  # between the centres
MARGIN = 4  # slices beyond either centre
_NEIGHBORS = 6  # that measure the density at a centre or a border
_HOLLOW = 1.4  # a centre with this many times its piece's spacing lies outside the rows
_SPARSE = 1.2  # likewise for a border
_WORTH_A_CHECK = 1.0  # in standard errors
_INSIDE = 0.95  # the share of either piece that a cylinder holds
_HALF_WINDOWS = np.array([[2], [3], [4]])  # in slices
_WINDOW_CENTERS = MARGIN + np.array([0, SLICES_PER_GAP, *range(7, SLICES_PER_GAP - 6)])


class Borders:
    """`pairs` (m, 2) lists the pieces that touch, the densest border first."""

    def __init__(self, graph: ConnectedGraph, labels: Array) -> None:
        self.labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
        sizes = np.bincount(self.labels)
        self.n_pieces = len(sizes)
        self._members = np.split(np.argsort(self.labels, kind="stable"), np.cumsum(sizes)[:-1])
        rows = graph.rows
        centers = compute_cluster_means(rows, self.labels, np.ones(len(rows)), len(sizes))
        self._squared = compute_squared_distances(centers, rows)
        to_own = self._squared[self.labels, np.arange(len(rows))]
        self._graph, self._to_own = graph, to_own
        self._per_row = to_own, 1 / np.maximum(sizes - 1, 1), self.labels, graph.weight
        if len(centers) <= rows.shape[1]:
            # Directions in which no centres differ would only let other pieces into a cylinder.
            basis = np.linalg.qr((centers[1:] - centers[0]).T)[0]
            self._squared = compute_squared_distances(centers @ basis, rows @ basis)
        self._gaps = compute_squared_distances(centers, centers)

        radius = graph.get_radius(_NEIGHBORS)
        spacing = np.array([np.sort(radius[own])[len(own) // 2] for own in self._members])
        at_center = np.sqrt([np.sort(to_own[own])[:_NEIGHBORS][-1] for own in self._members])
        self.pairs, heights, self._saddles = _find_adjacent_pairs(graph, self.labels, radius)
        self.is_sparse = heights > _SPARSE * spacing[self.pairs].max(axis=1)
        # The line between the centres of curved pieces says nothing about their border.
        is_hollow = (at_center > _HOLLOW * spacing)[self.pairs].any(axis=1)
        self._z_scores = np.where(is_hollow, 0, np.nan)

    def compute_z_score(self, border: int) -> float:
        """Standard errors by which the lesser centre is denser than the sparsest window."""
        if np.isnan(self._z_scores[border]):
            z_score = self._test(*self.pairs[border].tolist())
            is_real = z_score > _WORTH_A_CHECK and not self._is_bridged(border)
            self._z_scores[border] = z_score if is_real else 0
        return float(self._z_scores[border])

    def _is_bridged(self, border: int) -> bool:
        """Whether the border is somewhere as dense as a centre, as where a curve bends round."""
        graph, saddle = self._graph, self._saddles[border]
        pieces = [self._members[piece] for piece in self.pairs[border]]
        count = min(max(min(map(len, pieces)) // 3, 1), graph.distances.shape[1])
        reach = graph.distances[saddle, count - 1] ** 2
        at_centers = [graph.weight[own[self._to_own[own] <= reach]].sum() for own in pieces]
        return bool(graph.weight[graph.neighbors[saddle, :count]].sum() > min(at_centers))

    def _test(self, a: int, b: int) -> float:
        gap, width = self._gaps[a, b], 0.0
        if gap <= 0:
            return 0.0
        for own in self._members[a], self._members[b]:
            along = (self._squared[a, own] + gap - self._squared[b, own]) / 2
            across = np.sort(self._squared[a, own] - along * (along / gap))
            width = max(width, across[int(_INSIDE * len(own))])
        running = np.zeros((2, SLICES_PER_GAP + 2 * MARGIN + 1))
        masses = running[:, 1:].copy()
        _compute_axial_histogram(
            self._squared, self._per_row, a, b, gap, width + 1e-9 * gap, masses
        )
        np.cumsum(masses, axis=1, out=running[:, 1:])
        windows = (
            running[:, _WINDOW_CENTERS + _HALF_WINDOWS]
            - running[:, _WINDOW_CENTERS - _HALF_WINDOWS]
        )
        return max(map(_compute_minimum_z_score, *windows.tolist(), strict=True))


def _compute_minimum_z_score(masses: list[float], squares: list[float]) -> float:
    """From windows around the two centres, followed by those between them."""
    lesser = int(masses[1] < masses[0])
    peak, valley = masses[lesser], min(masses[2:])
    if peak <= valley:
        return 0.0
    # An empty window says little where one sample row stands for many.
    windows = (lesser, *range(2, len(masses)))
    per_row = max(squares[at] / masses[at] for at in windows if masses[at] > 0)
    return float((2 / per_row) ** 0.5 * (peak**0.5 - valley**0.5)) if per_row > 0 else 0.0


def _find_adjacent_pairs(
    graph: ConnectedGraph, labels: Array, radius: Array
) -> tuple[Array, Array, Array]:
    """The pairs of pieces that an edge joins, each border's least radius, and a row that has it."""
    ends = labels[graph.edges]
    crossing = ends[:, 0] != ends[:, 1]
    heights = np.maximum(graph.lengths[crossing], radius[graph.edges[crossing]].max(axis=1))
    order = np.argsort(heights, kind="stable")
    ends = np.sort(ends[crossing][order], axis=1)
    first = np.sort(np.unique(ends @ [len(labels), 1], return_index=True)[1])
    edges = graph.edges[crossing][order[first]]
    saddles = np.where(radius[edges[:, 0]] > radius[edges[:, 1]], edges[:, 0], edges[:, 1])
    return ends[first], heights[order[first]], saddles


@compile_kernel
def _compute_axial_histogram(
    squared: Array, per_row: tuple, a: int, b: int, gap: float, width: float, masses: Array
) -> None:
    """Add the weights and their squares into masses (2, SLICES_PER_GAP + 2 * MARGIN).

    `squared` (k, n) holds squared distances from centres to rows, `gap` that between centres a
    and b, and `width` is the cylinder's squared radius. A row pulls its own centre towards it, by
    `pulls` (k,) = 1 / (rows - 1) of their distance, whose square is `to_own` (n,). That is undone,
    as it feigns a valley in many columns.
    """
    to_own, pulls, labels, weight = per_row
    for row in range(len(labels)):
        along = (squared[a, row] + gap - squared[b, row]) / 2
        position = along / gap
        if squared[a, row] - along * position > width:
            continue
        in_a, in_b = labels[row] == a, labels[row] == b
        if in_a or in_b:
            pull, along = pulls[labels[row]], along if in_a else gap - along
            position = (1 + pull) * (along + pull * to_own[row])
            position /= gap + pull * (2 * along + pull * to_own[row])
            position = position if in_a else 1 - position
        at = position * SLICES_PER_GAP + MARGIN
        if 0 <= at < masses.shape[1]:
            masses[0, int(at)] += weight[row]
            masses[1, int(at)] += weight[row] * weight[row]
