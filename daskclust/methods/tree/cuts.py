"""Spanning trees whose edges are ranked, so that removing the last k - 1 leaves k clusters."""

from typing import NamedTuple

import numpy as np

from daskclust.algorithms.union_find import label_components, merge_components
from daskclust.core.model import Array
from daskclust.methods.tree import EDGES_PER_ROW, TreeOptions
from daskclust.methods.tree.graph import ConnectedGraph
from daskclust.methods.tree.kernels import measure_branches, rank_balanced_edges

_MIN_BRANCH_SIZE = 3
# An isolated component has at most this many sample rows, this many radii from all other rows.
_MAX_ISOLATED_SIZE = 30
_MIN_ISOLATED_GAP = 10.0


class DensityTree(NamedTuple):
    edges: Array  # a spanning tree, by ascending z-score
    z_scores: Array  # of the density of an edge's sparser branch over the density at the edge


def build_ranked_tree(graph: ConnectedGraph, options: TreeOptions) -> Array:
    if options.cut == "valleys":
        return build_density_tree(graph, options.n_neighbors).edges
    is_spanning = merge_components(graph.edges, np.arange(len(graph.rows), dtype=np.int32))
    tree = graph.edges[is_spanning]
    if options.cut == "longest":
        return tree
    order = np.empty(len(tree), np.int32)
    rank_balanced_edges(tree, options.inequality, order)
    # Edges of length 0 come first, so that duplicate rows stay together.
    return tree[order[np.argsort(graph.lengths[is_spanning][order] > 0, kind="stable")]]


def cut_tree(tree: Array, n_clusters: int) -> Array:
    return label_components(tree[: max(len(tree) + 1 - n_clusters, 0)], len(tree) + 1)


def build_density_tree(graph: ConnectedGraph, n_neighbors: int) -> DensityTree:
    """Build the minimum spanning tree of the mutual reachability distance, and score its edges.

    An edge's cost is the larger of its length and the core radii of its ends. Its z-score compares
    `n_neighbors` with the row count of a ball of that radius around the mode of each branch.
    """
    radius = _compute_core_radius(graph, n_neighbors)
    costs = np.maximum(graph.lengths, radius[graph.edges].max(axis=1)) * (graph.lengths > 0)
    order = np.argsort(costs, kind="stable")
    order = order[merge_components(graph.edges[order], np.arange(len(radius), dtype=np.int32))]
    tree, costs = graph.edges[order], costs[order]
    sizes, counts, weights = totals = np.zeros((3, len(tree), 2))
    measure_branches(graph.rows, graph.weight, radius, tree, costs, _MIN_BRANCH_SIZE, totals)
    # Discount a mode that results only from the higher sampling rate of its stratum.
    local_weight = graph.weight[graph.neighbors[:, : min(n_neighbors, EDGES_PER_ROW)]].mean(axis=1)
    counts = np.minimum(counts, weights / np.maximum(graph.weight, local_weight)[tree])
    # An isolated component counts as the input rows that it represents, however few were drawn.
    is_distant = graph.lengths[order, None] > _MIN_ISOLATED_GAP * radius[tree]
    is_isolated = is_distant & (sizes <= _MAX_ISOLATED_SIZE)
    counts = np.where(is_isolated, np.maximum(weights, counts), counts)
    count_at_edge = min(n_neighbors, graph.neighbors.shape[1]) + 1
    z_scores = np.sqrt(2) * (np.sqrt(counts.min(axis=1)) - np.sqrt(count_at_edge))
    order = np.lexsort((z_scores, costs > 0))
    return DensityTree(tree[order], z_scores[order])


def _compute_core_radius(graph: ConnectedGraph, n_neighbors: int) -> Array:
    """Return the distance to `n_neighbors` rows, or across an isolated component of that weight."""
    distances, neighbors = graph.distances[:, :n_neighbors], graph.neighbors[:, :n_neighbors]
    cumulative_weight = graph.weight[:, None] + graph.weight[neighbors].cumsum(axis=1)
    is_sufficient = np.ones(distances.shape, bool)
    is_sufficient[:, :-1] = distances[:, 1:] > _MIN_ISOLATED_GAP * distances[:, :-1]
    is_sufficient[:, :-1] &= cumulative_weight[:, :-1] > n_neighbors
    is_sufficient[:, : min(_MIN_BRANCH_SIZE - 2, distances.shape[1] - 1)] = False
    return distances[np.arange(len(distances)), is_sufficient.argmax(axis=1)]
