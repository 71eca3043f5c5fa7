"""The three variants as published. Each returns the root row of every row's cluster, or NOISE."""

import numpy as np

from daskclust.algorithms.union_find import find_roots
from daskclust.core.errors import MemoryBudgetError
from daskclust.core.model import NOISE, Array
from daskclust.core.sizes import format_bytes
from daskclust.methods.snn.kernels import count_shared, list_sharing_pairs, merge_smooth_pairs
from daskclust.neighbors.graph import list_edges
from daskclust.numeric.threads import map_threads, split_range

_ROWS_PER_BATCH = 8192
_BYTES_PER_PAIR = 64


def count_shared_neighbors(neighbors: Array, threads: int) -> Array:
    """Count (n, K) the neighbours that a row shares with each of its own, or give NOT_MUTUAL."""
    shared = np.empty(neighbors.shape, np.int32)
    batches = split_range(len(neighbors), _ROWS_PER_BATCH)
    map_threads(lambda x: count_shared(neighbors, x.start, x.stop, shared), batches, threads)
    return shared


def run_jarvis_patrick(neighbors: Array, is_linked: Array) -> Array:
    return find_roots(list_edges(neighbors, is_linked), len(neighbors))


def run_density(neighbors: Array, shared: Array, is_linked: Array, is_core: Array) -> Array:
    to_core, others = is_linked & is_core[neighbors], ~is_core
    roots = run_jarvis_patrick(neighbors, to_core & is_core[:, None])
    # A border row joins the core row with the most shared neighbours, then the lowest index.
    rank = shared[others] * np.int64(len(neighbors)) - neighbors[others] + len(neighbors)
    best = np.where(to_core[others], rank, 0).argmax(axis=1)
    roots[others] = np.where(to_core[others, best], roots[neighbors[others, best]], NOISE)
    return roots


def run_splicing(rows: Array, neighbors: Array, smoothness: int, memory: int) -> Array:
    row_count, n_neighbors = neighbors.shape
    in_degrees = np.bincount(neighbors.ravel(), minlength=row_count)
    max_pairs = min(int(in_degrees @ (in_degrees - 1)), row_count * (row_count - 1)) // 2
    if max_pairs * _BYTES_PER_PAIR > memory:
        raise MemoryBudgetError(
            f"variant='splicing' needs up to {format_bytes(max_pairs * _BYTES_PER_PAIR)} for the "
            f"pairs of rows that share a neighbour, but may use {format_bytes(memory)}. "
            f"Lower n_neighbors={n_neighbors} or sample_size."
        )
    reverse = (np.argsort(neighbors.ravel()) // n_neighbors).astype(np.int32)
    pairs, squared = np.empty((max_pairs, 3), np.int32), np.empty(max_pairs)
    rows, offsets = np.ascontiguousarray(rows, np.float64), np.append(0, in_degrees.cumsum())
    pair_count = list_sharing_pairs(rows, neighbors, reverse, offsets, pairs, squared)
    a, b, shared = pairs[:pair_count].T
    order = np.lexsort((a * np.int64(row_count) + b, squared[:pair_count], -shared))
    roots = np.arange(row_count, dtype=np.int32)
    merge_smooth_pairs(neighbors, pairs[order], smoothness, roots)
    return roots


def compute_lower_quantile(counts: Array, level: float) -> int:
    """Return the quantile of non-negative integers in linear time, or 0 if there are none."""
    return int(np.searchsorted(np.bincount(counts).cumsum(), int(level * (len(counts) - 1)) + 1))


def drop_small_clusters(roots: Array, min_size: int) -> Array:
    return np.where(np.bincount(roots + 1)[roots + 1] >= min_size, roots, np.int32(NOISE))
