"""Scores of the agreement of labels with true classes, from their contingency table.

Noise is one more cluster in the Rand indices and in mutual information. It is never matched.
"""

from typing import Any, NamedTuple

import numpy as np

from daskclust.algorithms.contingency import Contingency, is_value
from daskclust.core.model import NOISE, Array

_MAX_DENSE_CELLS = 4_000_000


class Agreement(NamedTuple):
    adjusted_rand_score: float
    rand_score: float
    normalized_mutual_info_score: float
    matched_accuracy: float
    classes_found: int
    n_classes: int
    n_rows: int  # rows that were scored
    n_left_out: int


def compute_agreement(table: Contingency) -> Agreement:
    """Return the five scores, with the counts of classes, scored rows and other rows."""
    return Agreement(
        compute_adjusted_rand_index(table),
        compute_rand_index(table),
        compute_nmi(table),
        compute_matched_accuracy(table),
        count_found_classes(table),
        len(table.classes),
        table.n_rows,
        table.n_left_out,
    )


def compute_rand_index(table: Contingency) -> float:
    """Return the fraction of row pairs that both sides join or both separate."""
    in_both, in_class, in_cluster, total = _count_pairs(table)
    return (total + 2 * in_both - in_class - in_cluster) / total if total else 1.0


def compute_adjusted_rand_index(table: Contingency) -> float:
    """Return the chance-corrected Rand index: 1 for equal partitions, near 0 for unrelated ones."""
    in_both, in_class, in_cluster, total = _count_pairs(table)
    expected = in_class * in_cluster
    denominator = (in_class + in_cluster) * total - 2 * expected
    return 2 * (in_both * total - expected) / denominator if denominator else 1.0


def compute_nmi(table: Contingency) -> float:
    """Return mutual information over the arithmetic mean of the two entropies, from 0 to 1."""
    marginal = _compute_entropy(table.class_sizes) + _compute_entropy(table.cluster_sizes)
    if marginal == 0:
        return 1.0
    return min(max(2 * (marginal - _compute_entropy(table.counts)) / marginal, 0.0), 1.0)


def compute_matched_accuracy(table: Contingency) -> float:
    """Return the accuracy under the best one-to-one matching of classes to clusters."""
    correct = int(table.counts[_find_best_matching(table, table.counts)].sum())
    return correct / table.n_rows if table.n_rows else 1.0


def compute_class_f1(table: Contingency) -> dict[Any, float]:
    """Return each class's F1 in the matching with the largest total; 0 without a cluster."""
    f1 = 2 * table.counts / table.marginal_sums
    cells = _find_best_matching(table, f1)
    scores = np.zeros(len(table.classes))
    scores[table.class_index[cells]] = f1[cells]
    return dict(zip(table.classes.tolist(), scores.tolist(), strict=True))


def count_found_classes(table: Contingency) -> int:
    """Count the classes that have a cluster with F1 above 0.8. It detects a lost rare class."""
    # Any two cells that compete with such a cell total less than 2/3, so it is always matched.
    return int(((5 * table.counts > 2 * table.marginal_sums) & _is_matchable(table)).sum())


def _count_pairs(table: Contingency) -> tuple[int, int, int, int]:
    """Count the row pairs within a cell, a class, a cluster and the table, without overflow."""

    def count(sizes: Array) -> int:
        values, repeats = (part.tolist() for part in np.unique(sizes, return_counts=True))
        return sum(n * (n - 1) // 2 * times for n, times in zip(values, repeats, strict=True))

    total = table.n_rows * (table.n_rows - 1) // 2
    return count(table.counts), count(table.class_sizes), count(table.cluster_sizes), total


def _compute_entropy(sizes: Array) -> float:
    fractions = np.sort(sizes) / sizes.sum()  # sorted, so that equal partitions give equal sums
    return float(-(fractions * np.log(fractions)).sum())


def _is_matchable(table: Contingency) -> Array:
    return ~is_value(table.clusters, NOISE)[table.cluster_index]


def _find_best_matching(table: Contingency, gain: Array) -> Array:
    """Return the mask of cells, at most one per class and cluster, with the largest total gain."""
    row, column, matchable = table.class_index, table.cluster_index, _is_matchable(table)
    gain = np.where(matchable, gain, 0)
    # A cell whose gain exceeds that of the two it could displace is always matched. In a good
    # clustering, that leaves few cells for the solver.
    chosen = gain > _find_max_other(row, gain) + _find_max_other(column, gain)
    undecided = matchable & ~np.isin(row, row[chosen]) & ~np.isin(column, column[chosen])
    if undecided.any():
        chosen[undecided] = _solve_matching(row[undecided], column[undecided], gain[undecided])
    return np.asarray(chosen)


def _find_max_other(group: Array, gain: Array) -> Array:
    """Return per cell the largest gain among the other cells of its row or column."""
    best, second = np.zeros((2, len(group)), gain.dtype)
    np.maximum.at(best, group, gain)
    is_top = gain == best[group]
    is_top &= np.bincount(group, is_top)[group] == 1
    np.maximum.at(second, group, np.where(is_top, 0, gain))
    return np.where(is_top, second[group], best[group])


def _solve_matching(row: Array, column: Array, gain: Array) -> Array:
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    row, column = (np.unique(side, return_inverse=True)[1] for side in (row, column))
    if row.max() > column.max():
        row, column = column, row
    height, width = row.max() + 1, column.max() + 1
    if height * width <= _MAX_DENSE_CELLS:
        gains = csr_array((gain, (row, column))).toarray()
        _, matched_column = linear_sum_assignment(gains, maximize=True)
    else:
        # This solver matches every row and reads 0 as no edge. So each row gets a dummy column,
        # and every gain is raised by 1.
        edges = hstack([csr_array((gain + 1.0, (row, column))), eye_array(height)], format="csr")
        _, matched_column = min_weight_full_bipartite_matching(edges, maximize=True)
    return np.asarray(matched_column[row] == column)
