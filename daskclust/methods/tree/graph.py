"""The sample's kNN graph, with the extra edges that make it connected."""

from dataclasses import dataclass

import numpy as np

from daskclust.algorithms.scores import subtract_median
from daskclust.algorithms.union_find import label_components
from daskclust.core.model import Array, Sample
from daskclust.methods.tree import EDGES_PER_ROW
from daskclust.methods.tree.ties import break_ties
from daskclust.neighbors.graph import KnnGraph, build_knn_graph, list_edges
from daskclust.neighbors.index import find_nearest


@dataclass(frozen=True)
class ConnectedGraph(KnnGraph):
    """`rows` are float64 and centred on the origin."""

    sample_indices: Array  # (n,)
    edges: Array  # (e, 2) int32, shortest first
    lengths: Array  # (e,)


def build_connected_graph(
    sample: Sample, n_neighbors: int, threads: int, *, keep_ties: bool = False
) -> ConnectedGraph:
    """Build the graph of two or more rows. Its `edges` do not depend on `n_neighbors`."""
    indices, rows, weight = np.arange(len(sample)), sample.rows.astype(np.float64), sample.weight
    if not keep_ties:
        indices, rows, weight = break_ties(rows, weight)
    graph = build_knn_graph(rows, weight, max(n_neighbors, EDGES_PER_ROW), threads)
    nearest = graph.neighbors[:, :EDGES_PER_ROW]
    edges = list_edges(nearest, np.ones(nearest.shape, bool))
    bridges, squared = _find_bridges(rows, label_components(edges, len(rows)), threads)
    lengths = np.sqrt(np.append(graph.squared[:, :EDGES_PER_ROW], squared))
    order = np.argsort(lengths, kind="stable")
    edges, lengths = np.concatenate([edges, bridges])[order], lengths[order]
    rows = subtract_median(rows)
    return ConnectedGraph(rows, weight, graph.neighbors, graph.squared, indices, edges, lengths)


def _find_bridges(rows: Array, components: Array, threads: int) -> tuple[Array, Array]:
    """Connect `components` by Prim's algorithm. Return the edges and their squared lengths."""
    edges, lengths = np.empty((components.max(), 2), np.int32), np.empty(components.max())
    outside, latest = np.arange(len(rows)), 0
    source, best = np.zeros(len(rows), np.intp), np.full(len(rows), np.inf)
    for bridge in range(len(edges)):
        is_latest = components[outside] == latest
        inside, outside = outside[is_latest], outside[~is_latest]
        nearest, squared = find_nearest(rows[inside], rows[outside], threads)
        closer = squared < best[outside]
        source[outside[closer]], best[outside[closer]] = inside[nearest[closer]], squared[closer]
        row = outside[best[outside].argmin()]
        edges[bridge], lengths[bridge], latest = (source[row], row), best[row], components[row]
    return edges, lengths
