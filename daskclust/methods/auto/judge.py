"""Judge candidates without true labels: by the neighbour links they cut, and by each other."""

import numpy as np

from daskclust.algorithms.agreement import compute_adjusted_rand_index
from daskclust.algorithms.contingency import count_contingency
from daskclust.core.model import Array
from daskclust.methods.auto.candidates import Candidate
from daskclust.methods.auto.fronts import SHORTEST, link_strengths
from daskclust.methods.tree import EDGES_PER_ROW
from daskclust.methods.tree.graph import ConnectedGraph

_CHANCE_LINKS = 4.0  # fewer cut links than this for each cluster are down to luck
_TINY = 3.0  # a cluster of about so few rows is likelier to be outliers
_FEW_LINKS = 100  # too few across a border to show a front
_SHAPE_COLUMNS = 3  # in more, the share of short links misleads
_AVOIDS_SHORT = 1.5  # a tree is built from the shortest links, and so cuts few in any case
# A tree follows the sample's chance gaps, and so cuts fewer links than its borders deserve. Even
# sizes lower the cost by themselves, and k-means and the balanced cut seek them.
_HANDICAPS = {"mixture": 1.0, "kmeans": 1.2, "valleys": 2.0, "longest": 2.0, "balanced": 2.6}
_SHARPNESS = 3.0  # a candidate with twice the least cost has an eighth of the vote
_SAME, _NO_DEARER = 0.99, 2.0  # the likeness and cost ratio at which candidates are equal


def cut_costs(graph: ConnectedGraph, candidates: list[Candidate]) -> Array:
    """Each candidate's normalised cut: cut links per row of a cluster, summed over clusters.

    In few columns it is lowered where few links across are short, as along a narrow gap.
    """
    neighbors, strength = graph.neighbors, link_strengths(graph)
    costs = []
    for candidate in candidates:
        labels = candidate.labels
        sizes = np.maximum(np.bincount(labels), 1)
        is_cut = labels[neighbors] != labels[:, None]
        row, link = np.nonzero(is_cut[:, :EDGES_PER_ROW])
        ends = labels[row], labels[neighbors[row, link]]
        cut = sum(np.bincount(end, strength[row, link], len(sizes)) for end in ends)
        doubt = _CHANCE_LINKS * (1 / sizes.mean() + _TINY / sizes**2)
        handicap = _HANDICAPS[candidate.settings.get("cut", candidate.method)]
        if graph.rows.shape[1] <= _SHAPE_COLUMNS:
            short = ((link < SHORTEST).sum() + 1) / (is_cut.sum() + _FEW_LINKS)
            handicap *= np.sqrt(short) * (_AVOIDS_SHORT if candidate.method == "tree" else 1)
        costs.append(handicap * (cut / sizes + doubt).sum())
    return np.array(costs)


def likeness(a: Array, b: Array) -> float:
    """1 for equal partitions. Half of it weighs rows and half clusters, so rare ones count."""
    table = count_contingency(a, b)
    best = []
    for index in table.class_index, table.cluster_index:
        f1 = np.zeros(index.max() + 1)
        np.maximum.at(f1, index, 2 * table.counts / table.marginal_sums)
        best.append(f1.mean())
    return float(compute_adjusted_rand_index(table) + np.mean(best)) / 2


def elect(graph: ConnectedGraph, candidates: list[Candidate], eligible: Array) -> tuple[int, Array]:
    """The winner's number and all scores: likeness to the others, weighted by their low cuts.

    Of eligible candidates that equal the best one, the first wins.
    """
    costs = cut_costs(graph, candidates)
    votes = (costs[eligible].min() / np.where(eligible, costs, np.inf)) ** _SHARPNESS
    alike = np.eye(len(candidates))
    for a, b in zip(*np.triu_indices(len(candidates), 1), strict=True):
        alike[a, b] = alike[b, a] = likeness(candidates[a].labels, candidates[b].labels)
    scores = alike @ votes / votes.sum()
    best = np.where(eligible, scores, -np.inf).argmax()
    is_equal = eligible & (alike[best] >= _SAME) & (costs <= _NO_DEARER * costs[best])
    return int(is_equal.argmax()), scores
