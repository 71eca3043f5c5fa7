"""Micro-clusters: many small clusters, with centres added where groups of rows still lack one."""

import numpy as np

from daskclust.algorithms.agglomeration import MicroClusters, merge_by_ward, summarize_clusters
from daskclust.algorithms.lloyd import run_lloyd, update_centers
from daskclust.algorithms.seeding import (
    draw_kmeans_plus_plus,
    draw_proportionally,
    select_farthest_rows,
)
from daskclust.core.model import Array
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.reductions import compute_cluster_sums

_SEED_DEVIATIONS = 8
_BISECTION_STEPS = 3


def label_micro_clusters(rows: Array, count: int, rng: np.random.Generator, threads: int) -> Array:
    """Partition `rows` into at most `count` clusters, unweighted so that rare groups get one."""
    ones = np.ones(len(rows))
    seeds = np.unique(draw_kmeans_plus_plus(rows, ones, count, rng, threads))
    labels = run_lloyd(rows, ones, rows[seeds], max_iter=10, tol=1e-3, threads=threads).labels
    return np.unique(labels, return_inverse=True)[1]


def merge_overlapping(clusters: MicroClusters) -> MicroClusters:
    """Merge micro-clusters whose means lie within a few standard deviations of each other."""
    max_gap = min(1, 25 / clusters.means.shape[1])
    return merge_by_ward(clusters, 1, power=0, penalty=1, max_gap=max_gap)[0]


class MicroClusterer:
    def __init__(self, rows: Array, weight: Array, rng: np.random.Generator, threads: int) -> None:
        self.rows, self.weight, self.rng, self.threads = rows, weight / weight.mean(), rng, threads

    def fit(self, centers: Array, n_iter: int = 1) -> MicroClusters:
        """Run `n_iter` Lloyd iterations from `centers`, dropping empty clusters."""
        for _ in range(n_iter):
            labels, squared = find_nearest(centers, self.rows, self.threads)
            clusters = summarize_clusters(self.rows, self.weight, centers, labels, squared)
            centers = clusters.means
        return clusters

    def add_centers(
        self, centers: Array, n_splits: int, n_farthest: int, n_drawn: int, power: float
    ) -> Array:
        """Return `centers` and up to `n_splits` + `n_farthest` + `n_drawn` more.

        These bisect the clusters whose halves cost most to merge (weights to the `power`), lie
        farthest from all other centres, and are drawn in proportion to inertia, respectively.
        """
        labels, squared = find_nearest(centers, self.rows, self.threads)
        relative = squared / max(squared.max(), 1e-300)
        pool = draw_proportionally(relative**3, 6 * n_farthest, self.rng)
        farthest = pool[select_farthest_rows(self.rows[pool], squared[pool], n_farthest)]
        seeds = np.append(farthest, draw_proportionally(self.weight * squared, n_drawn, self.rng))
        # In many columns, a row's noise puts it farther from the rest of its group than their old
        # centre is. A centre part of the way towards the row attracts that group alone.
        step = min(1, _SEED_DEVIATIONS / self.rows.shape[1] ** 0.5)
        added = step * self.rows[seeds].astype(np.float64) + (1 - step) * centers[labels[seeds]]
        if n_splits:
            halves, weight, sizes = self._split_clusters(centers, labels, squared)
            variance = np.bincount(labels, squared, len(centers)) / np.maximum(sizes.sum(axis=1), 1)
            sampling_error = variance * (1 / np.maximum(sizes, 1)).sum(axis=1)
            gap = ((halves[:, 1] - halves[:, 0]) ** 2).sum(axis=1) - sampling_error
            gain = np.where(sizes.min(axis=1) > 0, gap * weight.min(axis=1) ** power, 0)
            split = np.argsort(-gain, kind="stable")[: min(n_splits, np.count_nonzero(gain > 0))]
            centers = np.vstack([np.delete(centers, split, axis=0), *halves[split]])
        return np.vstack([centers, added])

    def _split_clusters(self, centers: Array, labels: Array, squared: Array) -> tuple[Array, ...]:
        """Run 2-means in every cluster. Return means (m, 2, d), weights (m, 2) and sizes (m, 2).

        It starts from a hyperplane through the centre: in many columns, a seed on a row attracts
        few other rows, because the centre is nearer to all of them.
        """
        rows, count = self.rows, len(centers)
        farthest, max_squared = np.zeros(count, np.int64), np.zeros(count)
        np.maximum.at(max_squared, labels, squared)
        maxima = np.flatnonzero(squared == max_squared[labels])
        farthest[labels[maxima]] = maxima
        normals, midpoints, sides = rows[farthest] - centers, centers, np.empty(len(rows), np.int32)
        for _ in range(_BISECTION_STEPS):
            _choose_sides(rows, labels, normals, np.einsum("ij,ij->i", normals, midpoints), sides)
            sums, weight = compute_cluster_sums(rows, sides, self.weight, 2 * count)
            halves = update_centers(np.repeat(centers, 2, axis=0), sums, weight, spherical=False)
            normals, midpoints = halves[1::2] - halves[::2], (halves[1::2] + halves[::2]) / 2
        sizes = np.bincount(sides, minlength=2 * count)
        return halves.reshape(count, 2, -1), weight.reshape(-1, 2), sizes.reshape(-1, 2)


@compile_kernel
def _choose_sides(rows: Array, labels: Array, normals: Array, offsets: Array, sides: Array) -> None:
    for row in range(len(rows)):
        cluster, projection = np.uintp(labels[row]), 0.0
        for column in range(rows.shape[1]):
            projection += rows[row, column] * normals[cluster, column]
        sides[row] = 2 * labels[row] + (projection > offsets[cluster])
