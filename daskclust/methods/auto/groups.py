"""Which groups the sample shows, by four tests that all stay silent on one convex mass."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.gaussian import GaussianComponents
from daskclust.core.model import Array, Sample
from daskclust.methods import mixture
from daskclust.methods.auto import MAX_MICRO_CLUSTERS
from daskclust.methods.auto.fronts import between_gaps
from daskclust.methods.auto.pieces import groupings_of_pieces, split_pairs
from daskclust.methods.mixture.fit import fit_mixture
from daskclust.methods.tree import TreeOptions
from daskclust.methods.tree.cuts import DensityTree, build_ranked_tree, cut_tree
from daskclust.methods.tree.graph import ConnectedGraph

# Evidence, in standard errors. A chance valley must cut across every local dimension of the rows:
# among 10,000 it reaches about 4 on a line, 2 in a plane and 0.5 in eight columns.
_DIMENSIONS, _CERTAIN = (1.5, 3, 8), (5.0, 3.5, 1.8)
_DIMENSION_NEIGHBORS = 5
# A weaker valley counts if it stands out from the next one, by a margin and by a factor.
_LEAST, _MARGIN, _FACTOR = 2.2, 1.5, 1.8

_MOST_GAUSSIANS = 4
_GAUSSIAN_ROWS = 2000
_DOUBT = 5.0  # the log of the odds by which several groups must beat one


class Groups(NamedTuple):
    labels: Array  # of the graph's rows
    kind: str  # completes "The sample shows 3 ..."

    @property
    def n_groups(self) -> int:
        return int(self.labels.max()) + 1


def find_groups(
    graph: ConnectedGraph, trees: Sequence[DensityTree], seed: int, threads: int
) -> Groups:
    rng = np.random.default_rng(seed)
    certain = np.interp(_local_dimensions(graph), _DIMENSIONS, _CERTAIN)
    # In one column every chance gap is a valley, and now and then one stands out.
    least = _LEAST if graph.rows.shape[1] > 1 else np.inf
    labels = max((_between_valleys(tree, least, certain) for tree in trees), key=richness)
    if graph.rows.shape[1] > 1:
        balanced = build_ranked_tree(graph, TreeOptions(cut="balanced", inequality=0.3))
        splits = (between_gaps(graph, tree) for tree in (trees[0].edges, balanced))
        labels = max(labels, *splits, key=richness)
    if labels.max() < MAX_MICRO_CLUSTERS // 2:  # or else there are too few pieces to show more
        labels = max(chain([labels], groupings_of_pieces(graph, rng, threads)), key=richness)
    found = Groups(split_pairs(graph, labels, rng), "groups with sparse borders")
    if found.n_groups < _MOST_GAUSSIANS:
        # Without any valley there is less to lose, so the mixture need not fit as well.
        labels = _gaussian_groups(graph, seed, threads, slack=int(found.n_groups == 1))
        if labels.max() >= found.n_groups:
            return Groups(labels, "Gaussian groups that overlap")
    return found


def richness(labels: Array) -> float:
    """The effective number of groups: a rare one adds to it, but less than a split in half."""
    return float(np.sqrt(np.bincount(labels) / len(labels)).sum() ** 2)


def _local_dimensions(graph: ConnectedGraph) -> Array:
    """Around each row, from how fast distances grow (Levina and Bickel's estimate)."""
    distances = graph.distances[:, :_DIMENSION_NEIGHBORS] + np.finfo(float).tiny
    growth = np.log(distances[:, -1:]) - np.log(distances)
    around = growth.sum(axis=1)[graph.neighbors[:, :_DIMENSION_NEIGHBORS]].mean(axis=1)
    # Copies of one row have no dimension, and so count as the hardest case.
    return np.divide(distances.shape[1] - 1, around, out=np.zeros(len(around)), where=around > 0)


def _between_valleys(tree: DensityTree, least: float, certain: Array) -> Array:
    evidence = tree.z_scores[::-1]
    following = np.append(evidence[1:], 0)
    needed = np.maximum(following + _MARGIN, following * _FACTOR).clip(least)
    real = np.flatnonzero(evidence > np.minimum(needed, certain[tree.edges[::-1]].max(axis=1)))
    return cut_tree(tree.edges, int(real.max(initial=-1)) + 2)


def _gaussian_groups(graph: ConnectedGraph, seed: int, threads: int, slack: int) -> Array:
    """The mixture with the best integrated classification likelihood (ICL), if it fits well.

    A curved or skewed mass is fitted ever better by more components. So the result is one group
    if the Bayesian information criterion (BIC) asks for over `slack` more components than ICL.
    """
    one, columns = np.zeros(len(graph.rows), np.int32), graph.rows.shape[1]
    if columns > mixture.FULL_COVARIANCE_COLUMNS or len(one) < 10 * max(columns, 8):
        return one
    taken = np.random.default_rng(seed).permutation(len(one))[:_GAUSSIAN_ROWS]
    part = Sample(graph.rows[taken], taken, graph.weight[taken])
    n_rows = part.weight.sum() ** 2 / (part.weight**2).sum()
    price = (columns + 1) * (columns + 2) / 4 * np.log(max(n_rows, 2)) / n_rows
    options = mixture.MixtureOptions(random_state=seed, tol=1e-3)
    best_icl = best_bic = -np.inf
    icl_count = bic_count = 1
    for count in range(1, _MOST_GAUSSIANS + 4):
        if count > icl_count + 3 or icl_count > _MOST_GAUSSIANS:
            break
        for init in ("kmeans", "merge"):
            trial = fit_mixture(part, replace(options, n_clusters=count, init=init), threads)
            bic = trial.log_density - price * count - (count > 1) * _DOUBT / n_rows
            if bic > best_bic:
                best_bic, bic_count = bic, count
            if bic - trial.entropy > best_icl:
                best_icl, icl_count, best = bic - trial.entropy, count, trial
    if icl_count > _MOST_GAUSSIANS or bic_count > icl_count + slack:
        return one
    label = GaussianComponents(best.clusters).predict
    if len(np.unique(label(best.clusters["centers"])[0])) < icl_count:  # heavy tails round one mass
        return one
    return np.unique(label(graph.rows)[0], return_inverse=True)[1]
