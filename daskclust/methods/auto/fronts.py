"""Gaps that are narrow but long, as between thin shapes that run side by side.

No single place in such a gap is emptier than chance allows. But along the whole front many rows
have the other side among their farther neighbours, and almost none among their nearest.
"""

import numpy as np

from daskclust.algorithms.union_find import label_components, merge_components
from daskclust.core.model import Array
from daskclust.methods.tree import EDGES_PER_ROW
from daskclust.methods.tree.cuts import cut_tree
from daskclust.methods.tree.graph import ConnectedGraph

_MOST_PARTS = 24
_ROWS_PER_PART = 4
SHORTEST = 3  # of a row's links: those that stay on its own curve, however sparse that is

# Pairs: for the near links by strength, and for the shortest ones.
_FAR_PER_NEAR = np.array([20, 80])  # links to 60 neighbours that cross a border without a gap
_LUCK = np.array([1.5, 2.0])  # a long border through one mass is chosen to avoid near links
_GAP = np.array([7.0, 5.0])  # the evidence that chance seldom reaches


def link_strengths(graph: ConnectedGraph) -> Array:
    """(n, EDGES_PER_ROW), 1 on average. A link that is long for its two rows counts for little."""
    neighbors, distances = graph.neighbors[:, :EDGES_PER_ROW], graph.distances[:, :EDGES_PER_ROW]
    radius = graph.get_radius(EDGES_PER_ROW)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        relative = (distances / radius[:, None]) * (distances / radius[neighbors])
    strength: Array = np.exp(-2 * np.where(distances > 0, relative, 0))
    return strength / strength.mean()


def between_gaps(graph: ConnectedGraph, tree: Array) -> Array:
    """The groups left by cutting those of a ranked tree's last edges that cross a long gap."""
    count = min(_MOST_PARTS, len(graph.rows) // _ROWS_PER_PART + 1)
    parts = cut_tree(tree, count)
    pairs = parts[:, None] * count + parts[graph.neighbors]
    far_links = np.bincount(pairs.ravel(), minlength=count**2)
    strong = np.bincount(pairs[:, :EDGES_PER_ROW].ravel(), link_strengths(graph).ravel(), count**2)
    short = np.bincount(pairs[:, :SHORTEST].ravel(), minlength=count**2)
    links = np.array([far_links, strong, short], np.float64).reshape(-1, count, count)
    links += links.transpose(0, 2, 1)
    edges, branch = parts[tree[len(tree) + 1 - count :]], np.arange(count, dtype=np.int32)
    is_gap = np.zeros(len(edges), bool)
    for edge, (a, b) in enumerate(edges):
        left, right = branch == branch[a], branch == branch[b]
        far, *near = links @ left @ right
        is_gap[edge] = (np.sqrt(far / _FAR_PER_NEAR) - _LUCK * np.sqrt(near) > _GAP).any()
        merge_components(edges[edge, None], branch)
    return label_components(edges[~is_gap], count)[parts]
