"""Column-major tiles for float64 loops across rows, and a power function that vectorises."""

import math

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_inline, compile_kernel

TILE = 128
COLUMN_GROUP = 4  # loops are unrolled over this many columns, which saves loads and stores

BITS_OF_ONE = np.float64(1).view(np.uint64)
_BITS_OF_SQRT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_MANTISSA_BITS = np.uint64(52)
_MANTISSA_MASK = np.uint64(2**52 - 1)
_LOG2_SERIES = tuple(2 / math.log(2) / (2 * n + 1) for n in range(8))
_EXP2_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(12))


def pad_columns(points: Array) -> Array:
    """Return a float64 copy of `points`, zero-padded to a multiple of COLUMN_GROUP columns."""
    padded = np.zeros((len(points), points.shape[1] + -points.shape[1] % COLUMN_GROUP))
    padded[:, : points.shape[1]] = points
    return padded


def to_tiles(rows: Array) -> Array:
    """Return `rows` (n, d) as float64 (tiles, columns, TILE), with zero-padded rows and columns."""
    row_count, column_count = rows.shape
    tiles = np.zeros((-(-row_count // TILE), column_count + -column_count % COLUMN_GROUP, TILE))
    _fill_tiles(np.require(rows, requirements=["C", "A", "W"]), tiles)
    return tiles


@compile_kernel
def _fill_tiles(rows: Array, tiles: Array) -> None:
    for tile in range(len(tiles)):
        tile_rows = rows[tile * TILE : (tile + 1) * TILE]
        for column in range(rows.shape[1]):
            for lane in range(len(tile_rows)):
                tiles[tile, column, lane] = tile_rows[lane, column]


@compile_inline
def _sum_terms(series: tuple[float, ...], first: int, x: float) -> float:
    """Sum four terms of a power series. Short dependency chains execute in parallel."""
    return series[first] + x * (series[first + 1] + x * (series[first + 2] + x * series[first + 3]))


@compile_kernel
def raise_to_power(values: Array, exponent: float) -> None:
    """Raise finite `values` >= 0 to `exponent` in place, to about 13 digits. Zero stays zero.

    The C library's pow does not vectorise, and is several times slower.
    """
    if exponent == 1:
        return
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.uint64) + (BITS_OF_ONE - _BITS_OF_SQRT_HALF)
        mantissa = np.uint64((bits & _MANTISSA_MASK) + _BITS_OF_SQRT_HALF).view(np.float64)
        ratio = (mantissa - 1) / (mantissa + 1)
        x = ratio * ratio
        series = _sum_terms(_LOG2_SERIES, 0, x) + _sum_terms(_LOG2_SERIES, 4, x) * x**4
        binary_exponent = np.float64(np.int32(np.int32(bits >> _MANTISSA_BITS) - 1023))
        values[i] = exponent * (binary_exponent + ratio * series) if values[i] > 0 else -np.inf
    for i in range(len(values)):
        logarithm = values[i] if values[i] > -1000 else -1000.0
        logarithm = logarithm if logarithm < 1023 else 1023.0
        rounded = np.rint(logarithm)
        x = logarithm - rounded
        series = _sum_terms(_EXP2_SERIES, 4, x) + _sum_terms(_EXP2_SERIES, 8, x) * x**4
        series = _sum_terms(_EXP2_SERIES, 0, x) + series * x**4
        scale = np.uint64(np.uint64(np.int32(rounded) + 1023) << _MANTISSA_BITS).view(np.float64)
        values[i] = series * scale if logarithm > -1000 else 0.0
