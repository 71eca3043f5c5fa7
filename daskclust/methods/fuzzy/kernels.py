"""Fuzzy memberships, and the sums of a fuzzy c-means step, one tile of rows at a time.

With r = minimum squared distance / squared distance, the membership is u = r^(1/(m-1)) / S, where
S makes a row's sum 1. Then u^m = u * r * S^(1-m), so an entry costs one power, and none at m = 2.
"""

from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.threads import map_threads, split_range
from daskclust.numeric.tiles import COLUMN_GROUP, TILE, pad_columns, raise_to_power, to_tiles

_VALUES_PER_BATCH = 2**16
_MIN_TASK_WORK = 2**21
_MAX_TASKS = 16


class StepSums(NamedTuple):
    """Sums over rows, each times the row's weight. Those of blocks add up."""

    residual: Array  # (k, d): u^m * (row - centre), which stays exact far from the origin
    weight: Array  # (k,): u^m
    objective: Array  # (): u^m * squared distance


class FuzzyRows:
    """Finite weighted rows, prepared for many steps."""

    def __init__(self, rows: Array, weight: Array | None, threads: int = 1) -> None:
        self.rows, self.threads = rows, threads
        self._tiles = to_tiles(rows)
        self._weight = np.zeros((len(self._tiles), TILE))
        self.weight = self._weight.ravel()[: len(rows)]
        self.weight[:] = 1 if weight is None else weight

    def compute_sums(self, centers: Array, m: float) -> StepSums:
        padded = pad_columns(centers)

        def sum_tiles(batch: slice) -> tuple[Array, Array, float]:
            sums = np.zeros(padded.shape), np.zeros(len(padded))
            return *sums, _add_step_sums(self._tiles[batch], self._weight[batch], padded, m, *sums)

        partials = map_threads(sum_tiles, self._split_tiles(padded), self.threads)
        residual, weight, objective = (np.sum(x, axis=0) for x in zip(*partials, strict=True))
        return StepSums(residual[:, : centers.shape[1]], weight, objective)

    def has_converged(self, before: Array, after: Array, m: float, tol: float) -> bool:
        """Return whether no membership differs by more than `tol` between two sets of centres.

        Before the last steps, the first tiles already differ, so memberships need not be stored.
        """
        before, after = pad_columns(before), pad_columns(after)

        def is_close(batch: slice) -> bool:
            return bool(_are_close(self._tiles[batch], self._weight[batch], before, after, m, tol))

        batches = self._split_tiles(after)
        return is_close(slice(4)) and all(map_threads(is_close, batches, self.threads))

    def compute_partition_coefficient(self, centers: Array, m: float) -> float:
        """Return the weighted mean of each row's summed squared memberships."""

        def sum_squares(batch: slice) -> float:
            u = compute_memberships(self.rows[batch], centers, m)
            return float(self.weight[batch] @ np.einsum("ij,ij->i", u, u))

        partials = map_threads(sum_squares, split_rows(self.rows, len(centers)), self.threads)
        return float(sum(partials) / self.weight.sum())

    def _split_tiles(self, centers: Array) -> list[slice]:
        """Return batches large enough to be worth a thread, and few enough to keep their sums."""
        step = max(_MIN_TASK_WORK // (TILE * centers.size), len(self._tiles) // _MAX_TASKS)
        return split_range(len(self._tiles), step + 1)


def split_rows(rows: Array, n_clusters: int) -> list[slice]:
    """Return batches whose rows and memberships fit in the CPU cache."""
    tile_count = 1 + _VALUES_PER_BATCH // (TILE * (rows.shape[1] + n_clusters))
    return split_range(len(rows), TILE * tile_count)


def compute_memberships(rows: Array, centers: Array, m: float) -> Array:
    """Return memberships (n, k) in the dtype of `rows`; NaN for a row that is not finite."""
    padded = pad_columns(centers)
    out = np.empty((len(rows), len(centers)), rows.dtype)
    for batch in split_rows(rows, len(centers)):
        _fill_memberships(to_tiles(rows[batch]), padded, m, out[batch])
    return out


@compile_kernel
def _fill_powers(
    tile: Array, centers: Array, m: float, ratio: Array, power: Array, nearest: Array, total: Array
) -> None:
    """Fill r and r^(1/(m-1)), both (k, TILE), and each row's minimum squared distance and S."""
    lanes = tile.shape[1]
    for lane in range(lanes):
        nearest[lane], total[lane] = np.inf, 0
    for cluster in range(len(centers)):
        center, squared = centers[cluster], ratio[cluster]
        for lane in range(lanes):
            squared[lane] = 0
        for group in range(len(center) // COLUMN_GROUP):
            j = group * COLUMN_GROUP
            v0, v1, v2, v3 = center[j], center[j + 1], center[j + 2], center[j + 3]
            for lane in range(lanes):
                a, b = tile[j, lane] - v0, tile[j + 1, lane] - v1
                c, d = tile[j + 2, lane] - v2, tile[j + 3, lane] - v3
                squared[lane] += a * a + b * b + c * c + d * d
        for lane in range(lanes):
            nearest[lane] = squared[lane] if squared[lane] < nearest[lane] else nearest[lane]
    for cluster in range(len(centers)):
        for lane in range(lanes):
            value = ratio[cluster, lane]
            value = nearest[lane] / value if value > nearest[lane] else 1.0
            ratio[cluster, lane] = power[cluster, lane] = value
        raise_to_power(power[cluster], 1 / (m - 1))
        for lane in range(lanes):
            total[lane] += power[cluster, lane]


@compile_kernel
def _fill_memberships(tiles: Array, centers: Array, m: float, out: Array) -> None:
    ratio, power = np.empty((len(centers), TILE)), np.empty((len(centers), TILE))
    nearest, total = np.empty(TILE), np.empty(TILE)
    for index in range(len(tiles)):
        _fill_powers(tiles[index], centers, m, ratio, power, nearest, total)
        out_rows = out[index * TILE : (index + 1) * TILE]
        for lane in range(len(out_rows)):
            factor = 1 / total[lane] if nearest[lane] < np.inf else np.nan
            for cluster in range(len(centers)):
                out_rows[lane, cluster] = power[cluster, lane] * factor


@compile_kernel
def _are_close(
    tiles: Array, weight: Array, before: Array, after: Array, m: float, tol: float
) -> bool:
    shape = len(before), TILE
    ratio, old, new = np.empty(shape), np.empty(shape), np.empty(shape)
    nearest, old_total, new_total = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    for index in range(len(tiles)):
        _fill_powers(tiles[index], before, m, ratio, old, nearest, old_total)
        _fill_powers(tiles[index], after, m, ratio, new, nearest, new_total)
        n_changed = 0
        for cluster in range(len(before)):
            for lane in range(tiles.shape[2]):
                a, b = old_total[lane], new_total[lane]
                change = abs(old[cluster, lane] * b - new[cluster, lane] * a)
                n_changed += (change > tol * a * b) & (weight[index, lane] > 0)
        if n_changed:
            return False
    return True


@compile_kernel
def _add_step_sums(
    tiles: Array, weight: Array, centers: Array, m: float, residual: Array, cluster_weight: Array
) -> float:
    """Add to the first two fields of `StepSums`, and return the objective."""
    ratio, power = np.empty((len(centers), TILE)), np.empty((len(centers), TILE))
    nearest, total, factor = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    lanes, objective = tiles.shape[2], 0.0
    for index in range(len(tiles)):
        tile = tiles[index]
        _fill_powers(tile, centers, m, ratio, power, nearest, total)
        for lane in range(lanes):
            factor[lane] = total[lane] = 1 / total[lane]
        raise_to_power(factor, m - 1)
        for lane in range(lanes):
            objective += weight[index, lane] * factor[lane] * nearest[lane]
            factor[lane] *= weight[index, lane] * total[lane]
        for cluster in range(len(centers)):
            center, powered, subtotal = centers[cluster], power[cluster], 0.0
            for lane in range(lanes):
                powered[lane] *= ratio[cluster, lane] * factor[lane]
                subtotal += powered[lane]
            cluster_weight[cluster] += subtotal
            for group in range(len(center) // COLUMN_GROUP):
                j = group * COLUMN_GROUP
                v0, v1, v2, v3 = center[j], center[j + 1], center[j + 2], center[j + 3]
                a = b = c = d = 0.0
                for lane in range(lanes):
                    a += powered[lane] * (tile[j, lane] - v0)
                    b += powered[lane] * (tile[j + 1, lane] - v1)
                    c += powered[lane] * (tile[j + 2, lane] - v2)
                    d += powered[lane] * (tile[j + 3, lane] - v3)
                residual[cluster, j] += a
                residual[cluster, j + 1] += b
                residual[cluster, j + 2] += c
                residual[cluster, j + 3] += d
    return objective
