"""Find exemplars by message passing or, where that does not converge, by local search."""

import heapq
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.seeding import select_farthest_rows
from daskclust.core.model import Array
from daskclust.methods.affinity import AffinityOptions
from daskclust.methods.affinity.distances import compute_distances, compute_squared_norms
from daskclust.methods.affinity.messages import propagate_messages, rank_neighbors
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.reductions import compute_cluster_means

TIE_TOLERANCE = 1e-9  # rounding must not decide between rows that are equally near to a mean
_MAX_UPDATES = 100
_MAX_HALVINGS = 30


class Solution(NamedTuple):
    exemplars: Array
    preference: float
    n_iter: int = 0
    repair: str | None = None  # "retry" or "search"


def find_exemplars(
    rows: Array, weight: Array, preference: float, options: AffinityOptions, threads: int
) -> Solution:
    """Find exemplars, halving `preference` until there are at least n_clusters."""
    if len(rows) <= (min_count := options.n_clusters or 1):
        return Solution(np.arange(len(rows)), preference)
    ranks = rank_neighbors(rows, threads)
    damping, max_iter = max(options.damping, 0.95), 2 * options.max_iter
    retry = replace(options, damping=damping, max_iter=max_iter, jitter=100 * options.jitter)

    def try_preference(preference: float) -> Solution:
        initial = np.empty(0, np.intp)
        for settings, repair in ((options, None), (retry, "retry")):
            run = propagate_messages(rows, weight, ranks, preference, settings, threads)
            if len(run.exemplars) and not _are_spurious(rows, weight, run.exemplars, preference):
                if run.converged:
                    exemplars = _update_exemplars(rows, weight, run.exemplars)
                    return Solution(exemplars, preference, run.n_iter, repair)
                initial = run.exemplars
        exemplars = _search_exemplars(rows, weight, initial, preference)
        return Solution(exemplars, preference, run.n_iter, "search")

    for halvings in range(_MAX_HALVINGS + 1):
        solution = try_preference(preference / 2**halvings)
        if len(exemplars := solution.exemplars) >= min_count:
            return solution
    added = select_farthest_rows(rows, assign_rows(rows, exemplars)[1], min_count - len(exemplars))
    return solution._replace(exemplars=np.union1d(exemplars, added))


def assign_rows(rows: Array, exemplars: Array) -> tuple[Array, Array]:
    """Return each row's nearest exemplar, as an index into `exemplars`, and squared distance."""
    labels, squared = find_nearest(rows[exemplars], rows)
    labels[exemplars] = np.arange(len(exemplars))
    return labels, squared


def find_medoids(rows: Array, weight: Array, labels: Array) -> Array:
    """Return each cluster's row with the least summed squared distance to the other members."""
    _, first = np.unique(labels, return_index=True)
    offsets = rows - rows[first[labels]]  # small, however far the rows are from the origin
    means = compute_cluster_means(offsets, labels, weight, len(first))
    squared, minima = compute_squared_norms(offsets - means[labels]), np.full(len(first), np.inf)
    np.minimum.at(minima, labels, squared)
    nearest = np.flatnonzero(squared <= minima[labels] * (1 + TIE_TOLERANCE))
    return np.asarray(nearest[np.unique(labels[nearest], return_index=True)[1]])


def _update_exemplars(rows: Array, weight: Array, exemplars: Array) -> Array:
    """Replace each exemplar by the medoid of its cluster."""
    return np.sort(find_medoids(rows, weight, assign_rows(rows, exemplars)[0]))


def _are_spurious(rows: Array, weight: Array, exemplars: Array, preference: float) -> bool:
    """Return whether most exemplars save less than half of their cost, `-preference`.

    On symmetric data with a low preference, messages oscillate so slowly that nearly every row can
    stay an exemplar for hundreds of iterations.
    """
    if len(exemplars) < 2:
        return False
    squared = compute_distances(rows, np.ascontiguousarray(rows[exemplars].T))
    labels = squared.argmin(axis=1)
    squared.partition(1, axis=1)
    savings = np.bincount(labels, weight * (squared[:, 1] - squared[:, 0]))
    return bool(np.median(savings) < -preference / 2)


def _search_exemplars(rows: Array, weight: Array, initial: Array, preference: float) -> Array:
    """Increase the net similarity of `initial`, which may be empty, by greedy local search."""
    exemplars = initial if len(initial) else _update_exemplars(rows, weight, np.zeros(1, np.intp))
    squared = assign_rows(rows, exemplars)[1]
    # A row's saving only falls as others are added, so a stale value is an upper bound.
    queue = [(-np.inf, row) for row in np.setdiff1d(np.arange(len(rows)), exemplars)]
    while queue:
        _, row = heapq.heappop(queue)
        updated = np.minimum(squared, compute_squared_norms(rows - rows[row]))
        if (saving := weight @ (squared - updated)) <= -preference:
            continue
        if queue and saving < -queue[0][0]:
            heapq.heappush(queue, (-saving, row))
        else:
            exemplars, squared = np.union1d(exemplars, row), updated
    for _ in range(_MAX_UPDATES):
        previous, exemplars = exemplars, _update_exemplars(rows, weight, exemplars)
        if np.array_equal(previous, exemplars):
            break
    return exemplars
