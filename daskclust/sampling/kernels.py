"""Assign rows to strata, and select candidates by hash."""

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.hashing import mix_bits
from daskclust.numeric.jit import compile_inline, compile_kernel

HASH_BITS = 44  # a candidate's key holds its stratum above its hash
LEVEL_SHIFT = 49  # the bits of a float64 above this count eighths of a doubling


@compile_inline
def _hash(value: int) -> int:
    return np.int64(mix_bits(value) >> np.uint64(64 - HASH_BITS))  # type: ignore[return-value]


@compile_kernel
def select_candidates(
    strata: Array, row_indices: Array, salt: int, limits: Array, counts: Array, keys: Array
) -> int:
    """Count rows by stratum, and keep those whose hash is within their stratum's limit.

    Negative strata are skipped. Return the number kept; `keys` then starts with their keys, and
    `strata` with their indices in the batch.
    """
    kept = 0
    for row in range(len(strata)):
        if strata[row] >= 0:
            stratum = np.uintp(strata[row])
            counts[stratum] += 1
            key = (np.int64(stratum) << HASH_BITS) | _hash(row_indices[row] + salt)
            if key <= limits[stratum]:
                keys[kept], strata[kept] = key, row
                kept += 1
    return kept


@compile_kernel
def assign_distance_bins(
    anchors: Array, bits: Array, base_levels: Array, replicas: Array, table: Array, out: Array
) -> None:
    """Look up each row's stratum by its anchor and its distance level above the anchor's base.

    `bits` are those of the squared distances. Their middle bits choose among a bin's replicas.
    """
    top = table.shape[1] - 1
    for row in range(len(anchors)):
        if anchors[row] < 0:
            out[row] = -1
        else:
            anchor, value = np.uintp(anchors[row]), bits[row]
            level = np.uintp(min(max((value >> LEVEL_SHIFT) - base_levels[anchor], 0), top))
            out[row] = table[anchor, level] + ((value >> 32 & 0xFFF) * replicas[anchor] >> 12)


@compile_kernel
def assign_grid_strata(
    rows: Array, axes: Array, cuts: Array, sizes: Array, slots: int, out: Array
) -> None:
    """Write each row's stratum, or -1 if the row is not finite.

    Each row of `cuts` is padded with infinity. Unless `slots` is 0, strata are hashed to that many.
    """
    for row in range(len(rows)):
        stratum, unusable = 0, 0.0
        for axis in range(len(axes)):
            value = 0.0
            for column in range(rows.shape[1]):
                value += rows[row, column] * axes[axis, column]
            interval = 0
            for cut in range(cuts.shape[1]):
                interval += cuts[axis, cut] <= value
            stratum = stratum * sizes[axis] + interval
            unusable += value * 0.0
        if unusable != 0:
            out[row] = -1
        else:
            out[row] = _hash(stratum) % slots if slots else stratum
