"""The entry points of nearest-neighbour search. No other module constructs an index."""

from typing import cast

import numpy as np

from daskclust.core.model import Array
from daskclust.core.protocols import NeighborIndex
from daskclust.neighbors.brute_force import BruteForceIndex
from daskclust.neighbors.gemm import GemmIndex
from daskclust.neighbors.ivf import IvfIndex
from daskclust.neighbors.kdtree import KdTreeIndex

_MAX_BRUTE_FORCE_POINTS = 400
_TREE_COST = 3.5  # per evaluated point, relative to brute force
_MAX_IVF_SCAN_FRACTION = 0.3  # also bounds the memory, since inverted lists overlap
_MIN_GEMM_COLUMNS = 400
_MIN_GEMM_VALUES = 1_500_000  # brute force is as fast while the points fit in the CPU cache
_MIN_GEMM_KNN_COLUMNS = 32
_MAX_TREE_KNN_SCAN_FRACTION = 0.8


def find_nearest(points: Array, rows: Array, threads: int = 1) -> tuple[Array, Array]:
    """Run one `NeighborIndex.query` of `rows` against finite `points`, with no set-up cost."""
    return BruteForceIndex(points).query(rows, threads)


def build_index(points: Array, n_neighbors: int = 0) -> NeighborIndex:
    """Build the fastest index over finite `points` (m, d), for far more than m query rows.

    With `n_neighbors`, build the fastest for finding that many neighbours of the points themselves.
    """
    if not n_neighbors and len(points) <= _MAX_BRUTE_FORCE_POINTS:
        return BruteForceIndex(points)
    tree = KdTreeIndex(points)
    if n_neighbors:  # only the tree and GEMM return several neighbours
        is_wide = points.shape[1] >= _MIN_GEMM_KNN_COLUMNS
        is_slow = is_wide and tree.estimate_scan_fraction(n_neighbors) > _MAX_TREE_KNN_SCAN_FRACTION
        return GemmIndex(points) if is_slow else tree
    tree_cost = _TREE_COST * tree.estimate_scan_fraction(1)
    if tree_cost * len(points) <= 3 * _MAX_BRUTE_FORCE_POINTS and tree_cost < 1:
        return tree
    ivf = IvfIndex(points)
    if ivf.scan_fraction < min(tree_cost, _MAX_IVF_SCAN_FRACTION):
        return ivf
    if tree_cost < 1:
        return tree
    is_large = points.size >= _MIN_GEMM_VALUES and points.shape[1] >= _MIN_GEMM_COLUMNS
    return GemmIndex(points) if is_large else ivf.fallback


def build_margin_index(points: Array) -> BruteForceIndex:
    """Build the index for centres: it has no set-up cost, and also has `query_with_margin`."""
    return BruteForceIndex(points)


def find_neighbors(rows: Array, n_neighbors: int, threads: int = 1) -> tuple[Array, Array]:
    """Return indices and squared distances (n, n_neighbors) of each finite row's nearest others.

    The nearest comes first, and ties go to the lowest index.
    """
    if not 0 <= n_neighbors < len(rows):
        raise ValueError(f"n_neighbors={n_neighbors} is out of range for {len(rows)} rows")
    if n_neighbors == 0:
        return np.empty((len(rows), 0), np.int32), np.empty((len(rows), 0))
    index = cast("KdTreeIndex | GemmIndex", build_index(rows, n_neighbors))
    return index.find_neighbors(n_neighbors, threads)
