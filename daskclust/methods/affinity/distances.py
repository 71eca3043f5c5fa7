"""Pairwise squared distances, computed in batches of rows."""

import numpy as np

from daskclust.core.errors import FitError
from daskclust.core.model import Array
from daskclust.methods.affinity.kernels import fill_distances
from daskclust.numeric.threads import map_threads, split_range

DISTANCE_BATCH_ROWS = 32


def compute_median_similarity(rows: Array, threads: int) -> float:
    """Return minus the median of the non-zero squared distances between rows."""
    count, transposed = len(rows), np.ascontiguousarray(rows.T)
    batches = split_range(count, DISTANCE_BATCH_ROWS)
    offsets = np.cumsum([0, *((x.stop - x.start) * (count - x.start) for x in batches)])
    squared = np.empty(offsets[-1])

    def fill_batch(index: int) -> int:
        batch = batches[index]
        out = squared[offsets[index] : offsets[index + 1]].reshape(-1, count - batch.start)
        fill_distances(rows[batch], transposed, batch.start, out)
        out[np.tril_indices(len(out))] = 0  # so that each pair counts once
        return int(np.count_nonzero(out > 0))

    n_pairs = sum(map_threads(fill_batch, range(len(batches)), threads))
    if n_pairs == 0:
        raise FitError("All squared distances between rows underflow to 0. Set scale='range'.")
    middle = len(squared) - n_pairs + n_pairs // 2
    squared.partition(middle)
    lower = squared[middle] if n_pairs % 2 else squared[:middle].max()
    return -float(lower + squared[middle]) / 2


def compute_distances(rows: Array, transposed: Array) -> Array:
    """Return squared distances (m, n) from `rows` (m, d) to the columns of `transposed` (d, n)."""
    squared = np.empty((len(rows), transposed.shape[1]))
    fill_distances(rows, transposed, 0, squared)
    return squared


def compute_squared_norms(vectors: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
