"""Union-find and connected components. `parent[i] == i` marks a root, and edges are (m, 2)."""

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_inline, compile_kernel


@compile_inline
def find_root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@compile_inline
def flatten_forest(parent: Array) -> None:
    for node in range(len(parent)):
        parent[node] = find_root(parent, node)


def merge_components(edges: Array, parent: Array) -> Array:
    """Join the ends of `edges` in order, and return a mask of the edges that joined two sets.

    This is Kruskal's algorithm. int32 `parent` ends as each node's root; the lower root survives.
    """
    is_spanning = np.empty(len(edges), bool)
    _merge_components(np.ascontiguousarray(edges, np.int32), parent, is_spanning)
    return is_spanning


def find_roots(edges: Array, node_count: int) -> Array:
    """Return the lowest node of each node's connected component."""
    merge_components(edges, roots := np.arange(node_count, dtype=np.int32))
    return roots


def label_components(edges: Array, node_count: int) -> Array:
    """Label the connected components from 0."""
    return np.unique(find_roots(edges, node_count), return_inverse=True)[1].astype(np.int32)


@compile_kernel
def _merge_components(edges: Array, parent: Array, is_spanning: Array) -> None:
    for edge in range(len(edges)):
        a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        is_spanning[edge] = a != b
        parent[max(a, b)] = min(a, b)
    flatten_forest(parent)
