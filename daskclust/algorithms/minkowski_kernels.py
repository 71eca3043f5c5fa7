"""Kernels of the weighted Minkowski dissimilarity.

A tile of rows is scored against every cluster at once. For p other than 2, the power is first
approximated from a float's bits, and only clusters within its error of the best are rescored.
"""

import numpy as np

from daskclust.core.model import MISSING, Array
from daskclust.numeric.jit import compile_inline, compile_kernel
from daskclust.numeric.tiles import BITS_OF_ONE, COLUMN_GROUP, raise_to_power

_VALUES_PER_BATCH = 2**10
_FRACTION_BITS = 26  # p in fixed point, so that it fits a 32-bit multiplication
_LOG2_ERROR = 0.0862  # the maximum by which a float's bits understate its logarithm
_MAX_LOG2 = 1000
_UNDERFLOW = 2.0**-980


@compile_kernel
def update_bounds(rows: Array, labels: Array, low: Array, high: Array) -> None:
    for row in range(len(rows)):
        label = labels[row]
        for column in range(rows.shape[1]):
            low[label, column] = min(low[label, column], rows[row, column])
            high[label, column] = max(high[label, column], rows[row, column])


@compile_kernel
def add_power_sums(
    rows: Array, labels: Array, weight: Array, centers: Array, p: float, sums: Array
) -> None:
    slope, dispersion = sums[0], sums[1]
    columns = rows.shape[1]
    batch_rows = 1 + _VALUES_PER_BATCH // columns
    powers = np.zeros(batch_rows * columns)
    for start in range(0, len(rows), batch_rows):
        batch, batch_labels = rows[start : start + batch_rows], labels[start : start + batch_rows]
        for row in range(len(batch)):
            label, offset = np.uintp(batch_labels[row]), np.uintp(row * columns)
            for column in range(columns):
                powers[offset + np.uintp(column)] = abs(centers[label, column] - batch[row, column])
        raise_to_power(powers, p - 1)
        for row in range(len(batch)):
            label, offset = np.uintp(batch_labels[row]), np.uintp(row * columns)
            row_weight = weight[start + row]
            for column in range(columns):
                difference = centers[label, column] - batch[row, column]
                power = row_weight * powers[offset + np.uintp(column)]
                signed = power if difference > 0 else -power
                slope[label, column] += signed
                dispersion[label, column] += signed * difference


@compile_kernel
def _add_squares(tile: Array, center: Array, factor: Array, score: Array) -> None:
    for group in range(len(center) // COLUMN_GROUP):
        j = group * COLUMN_GROUP
        v0, v1, v2, v3 = center[j], center[j + 1], center[j + 2], center[j + 3]
        w0, w1, w2, w3 = factor[j], factor[j + 1], factor[j + 2], factor[j + 3]
        for lane in range(len(score)):
            a, b = tile[j, lane] - v0, tile[j + 1, lane] - v1
            c, d = tile[j + 2, lane] - v2, tile[j + 3, lane] - v3
            score[lane] += w0 * a * a + w1 * b * b + w2 * c * c + w3 * d * d


@compile_inline
def _estimate_power(value: float, low: float, high: float, fixed_p: int, bias: int) -> float:
    magnitude = abs(value)
    magnitude = magnitude if magnitude > low else low
    magnitude = magnitude if magnitude < high else high
    scaled = (np.float64(magnitude).view(np.uint64) >> np.uint64(32)) * np.uint64(fixed_p)
    return np.uint64((scaled << np.uint64(32 - _FRACTION_BITS)) + bias).view(np.float64)


@compile_kernel
def _add_approximate_powers(
    tile: Array, center: Array, factor: Array, p: float, high: float, score: Array
) -> None:
    low, fixed_p = 1 / high, np.uint32(p * 2**_FRACTION_BITS)
    bias = BITS_OF_ONE - (BITS_OF_ONE >> np.uint64(_FRACTION_BITS)) * np.uint64(fixed_p)
    for pair in range(len(center) // 2):
        j = 2 * pair
        v0, v1, w0, w1 = center[j], center[j + 1], factor[j], factor[j + 1]
        for lane in range(len(score)):
            a = _estimate_power(tile[j, lane] - v0, low, high, fixed_p, bias)
            b = _estimate_power(tile[j + 1, lane] - v1, low, high, fixed_p, bias)
            score[lane] += w0 * a + w1 * b


@compile_kernel
def _sum_powers(row: Array, center: Array, factor: Array, p: float, buffer: Array) -> float:
    for column in range(len(row)):
        buffer[column] = abs(row[column] - center[column])
    raise_to_power(buffer, p)
    total = 0.0
    for column in range(len(row)):
        total += factor[column] * buffer[column]
    return total


@compile_kernel
def search_tiles(
    tiles: Array, units: Array, clusters: tuple, p: float, labels: Array, squared: Array
) -> None:
    """Fill `labels` and `squared`. `units` holds the rows' unit vectors, or is empty if eta=0."""
    centers, factors, unit_centers, cosine_factors = clusters
    count, columns = centers.shape
    lanes = tiles.shape[2]
    angular, scores = np.zeros((count, lanes)), np.empty((count, lanes))
    best, second, best_label = np.empty(lanes), np.empty(lanes), np.empty(lanes, np.int64)
    row, buffer = np.empty(columns), np.empty(columns)
    max_ratio, high = 2.0 ** (_LOG2_ERROR * (p + 1)), 2.0 ** (_MAX_LOG2 / p)
    for index in range(len(tiles)):
        tile = tiles[index]
        for lane in range(lanes):
            best[lane], second[lane], best_label[lane] = np.inf, np.inf, 0
        for cluster in range(count):
            score = scores[cluster]
            for lane in range(lanes):
                score[lane] = 0
            if len(units):
                _add_squares(units[index], unit_centers[cluster], cosine_factors[cluster], score)
                for lane in range(lanes):
                    angular[cluster, lane] = score[lane]
            if p == 2:
                _add_squares(tile, centers[cluster], factors[cluster], score)
            else:
                _add_approximate_powers(tile, centers[cluster], factors[cluster], p, high, score)
            for lane in range(lanes):
                value, lowest, second_lowest = score[lane], best[lane], second[lane]
                larger = lowest if value < lowest else value
                best_label[lane] = cluster if value < lowest else best_label[lane]
                best[lane] = value if value < lowest else lowest
                second[lane] = larger if larger < second_lowest else second_lowest
        for lane in range(min(lanes, len(labels) - index * lanes)):
            label, limit, min_value = best_label[lane], best[lane] * max_ratio + _UNDERFLOW, np.inf
            if p != 2 and second[lane] <= limit:
                for column in range(columns):
                    row[column] = tile[column, lane]
                for cluster in range(count):
                    if scores[cluster, lane] <= limit:
                        value = _sum_powers(row, centers[cluster], factors[cluster], p, buffer)
                        if value + angular[cluster, lane] < min_value:
                            label, min_value = cluster, value + angular[cluster, lane]
            distance = 0.0
            for column in range(columns):
                distance += (tile[column, lane] - centers[np.uintp(label), column]) ** 2
            position = np.uintp(index * lanes + lane)
            labels[position] = label if distance < np.inf else MISSING
            squared[position] = distance if distance < np.inf else np.nan
