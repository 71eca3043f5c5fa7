"""Exact affinity propagation that skips most pairs.

While r(i,k) <= 0 and s(i,k) is below row i's maximum of a(i,k') + s(i,k'), the pair is inactive.
Its messages then follow from one value per row and one per column:

    r(i,k) = (1 - damping^t) s(i,k) - damped maximum of row i + residual
    a(i,k) = damped min(0, r(k,k) + support of k) + residual

A residual remains from when the pair was active, and decays by `damping` in each iteration. So each
row ranks the others by distance, and updates only a prefix of them.

A rank is 32 bits: the leading bits of the squared distance, then the other row's index.
"""

from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.hashing import mix_bits
from daskclust.numeric.jit import compile_inline, compile_kernel, compile_strict_kernel
from daskclust.numeric.simd import compute_squared_distance

# An inactive pair holds the residuals of r and a, divided by a decay factor that all pairs share.
_S, _R, _A = range(3)  # similarity, responsibility, availability
PAIR_FIELDS = 3
_MIN_FACTOR = 1e-6  # near this, the factor is multiplied into the residuals and reset to 1
_RANK_SHIFT = 31  # drops the trailing bits of a float64, and its sign bit
_TILE = 256
_GROUP = 8


class Problem(NamedTuple):
    rows: Array  # (n, d) float64, C order, distinct
    weight: Array  # (n,) multiplies a row's similarities to others
    ranks: Array  # (n, n) uint32, ascending in each row, with the row itself last
    index_mask: int  # the bits of a rank that hold a row's index
    preference: Array  # (n,) with jitter
    damping: float
    ceiling: float  # the maximum availability, slightly below 0
    margin: float  # jitter and rounding leave a similarity at least this fraction of its magnitude
    jitter: float
    seed: int


class Messages(NamedTuple):
    pairs: Array  # (m * PAIR_FIELDS,): each row's pairs in the order of its ranks
    start: Array  # (n + 1,) each row's offset in `pairs`
    active: Array  # (n,) how many of a row's pairs are updated
    stored: Array  # (n,) how many ever were
    row_max: Array  # (n,) the damped maximum of a + s
    own_responsibility: Array  # (n,) r(k,k)
    own_availability: Array  # (n,) a(k,k)
    column_total: Array  # (n,) r(k,k) + support
    availability: Array  # (n,) a(i,k) of inactive pairs, without their residuals


@compile_kernel
def fill_distances(rows: Array, transposed: Array, first: int, out: Array) -> None:
    """Fill `out` with the squared distances from `rows` to the columns `transposed[:, first:]`."""
    d = len(transposed)
    for start in range(0, out.shape[1], _TILE):
        width, offset = min(_TILE, out.shape[1] - start), np.uintp(first + start)
        for row in range(len(rows)):
            total = out[row, start : start + width]
            for i in range(width):
                total[i] = 0.0
            for c in range(0, d - 3, 4):
                x0, x1, x2, x3 = rows[row, c], rows[row, c + 1], rows[row, c + 2], rows[row, c + 3]
                for i in range(width):
                    k = offset + np.uintp(i)
                    low = (transposed[c, k] - x0) ** 2 + (transposed[c + 1, k] - x1) ** 2
                    high = (transposed[c + 2, k] - x2) ** 2 + (transposed[c + 3, k] - x3) ** 2
                    total[i] += low + high
            for c in range(d - d % 4, d):
                x0 = rows[row, c]
                for i in range(width):
                    total[i] += (transposed[c, offset + np.uintp(i)] - x0) ** 2


@compile_kernel
def pack_ranks(squared: Array, first: int, index_mask: int, ranks: Array) -> None:
    """Fill the unsorted ranks (m, n) of the rows from `first` on, from their distances (m, n)."""
    for row in range(len(ranks)):
        for k in range(ranks.shape[1]):
            bits = np.float64(squared[row, k]).view(np.int64) >> _RANK_SHIFT
            ranks[row, k] = bits & ~index_mask | k
        ranks[row, first + row] = 2**32 - 1


@compile_kernel
def count_ranks_within(ranks: Array, index_mask: int, squared: Array) -> Array:
    """Count, for each row, the other rows that may lie within `squared[row]` >= 0."""
    counts = np.empty(len(ranks), np.int64)
    for row in range(len(ranks)):
        limit = np.float64(squared[row]).view(np.int64) >> _RANK_SHIFT | index_mask
        # A kernel with np.searchsorted imports Numba's compiler when it is loaded from the cache.
        low, high = 0, ranks.shape[1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if ranks[row, middle] <= limit else (low, middle)
        counts[row] = low
    return counts


@compile_inline
def _decode_distance(rank: int, index_mask: int) -> float:
    """Return a lower bound of the squared distance in `rank`."""
    return np.int64((np.int64(rank) & ~index_mask) << _RANK_SHIFT).view(np.float64)


@compile_kernel
def _compute_s(rows: Array, i: int, k: int, weight: float, jitter: float, seed: int) -> float:
    """Return s(i,k), with jitter from a hash of `seed`, `i` and `k`."""
    total = compute_squared_distance(rows, i, rows, k)
    mixed = mix_bits(seed + i * len(rows) + k)
    return -weight * total * (1 + jitter * np.int64(mixed) * 2.0**-63)


@compile_inline
def _index(pair: int, field: int) -> np.uintp:
    return np.uintp(pair * PAIR_FIELDS + field)


@compile_strict_kernel
def update_rows(
    problem: Problem, messages: Messages, iteration: int, first: int, stop: int, support: Array
) -> None:
    """Compute a of `iteration` and r of the next iteration, for rows `first` to `stop`.

    Fill `support` (n,) with the positive responsibilities that each column gets from these rows.
    """
    rows, weight, ranks, mask, preference, damping, ceiling, margin, jitter, seed = problem
    pairs, start, active, stored, row_max, own_r, own_a, column_total, base_a = messages
    step, gain, last = 1 - damping, 1 - damping ** float(iteration), len(rows) - 1
    period = int(np.log(_MIN_FACTOR) / np.log(damping))
    decay, period_decay = damping ** float(iteration % period), damping ** float(period)
    for column in range(len(rows)):
        support[column] = 0.0
    for i in range(first, stop):
        base, count, factor = start[i], active[i], -weight[i] * margin
        best, second = preference[i] + own_a[i], -np.inf

        if iteration % period == 0:
            for pair in range(base + count, base + stored[i]):
                pairs[_index(pair, _R)] *= period_decay
                pairs[_index(pair, _A)] *= period_decay

        for j in range(count):  # update a, and find the two largest a + s
            total = column_total[np.uintp(ranks[i, np.uintp(j)] & mask)]
            target = min(total - pairs[_index(base + j, _R)], min(total, ceiling))
            a = damping * pairs[_index(base + j, _A)] + step * target
            pairs[_index(base + j, _A)] = a
            value = a + pairs[_index(base + j, _S)]
            best, second = max(best, value), max(second, min(best, value))

        while base + count < start[i + 1]:  # activate the pairs whose s reaches the maximum
            if factor * _decode_distance(ranks[i, count], mask) < best:
                break
            pair, k = base + count, np.int64(ranks[i, count] & mask)
            if count == stored[i]:
                pairs[_index(pair, _S)] = _compute_s(rows, i, k, weight[i], jitter, seed)
                stored[i] += 1
            s = pairs[_index(pair, _S)]
            r = gain * s - row_max[i] + decay * pairs[_index(pair, _R)]
            a = base_a[k] + decay * pairs[_index(pair, _A)]
            pairs[_index(pair, _R)], pairs[_index(pair, _A)] = r, a
            best, second = max(best, a + s), max(second, min(best, a + s))
            count += 1

        for group in range(count, last, _GROUP):  # the second best may be an inactive pair
            bound = factor * _decode_distance(ranks[i, np.uintp(group)], mask)
            if bound <= second:
                break
            if group + _GROUP <= last:  # few columns are available, so most groups end here
                a = -np.inf
                for j in range(_GROUP):
                    a = max(a, base_a[np.uintp(ranks[i, np.uintp(group + j)] & mask)])
                if bound + a <= second:
                    continue
            for j in range(group, min(group + _GROUP, last)):
                rank = ranks[i, np.uintp(j)]
                a, k = base_a[np.uintp(rank & mask)], np.int64(rank & mask)
                if factor * _decode_distance(rank, mask) + a <= second:
                    continue
                if j < stored[i]:
                    a += decay * pairs[_index(base + j, _A)]
                    second = max(second, a + pairs[_index(base + j, _S)])
                else:
                    second = max(second, a + _compute_s(rows, i, k, weight[i], jitter, seed))

        while count:  # deactivate the farthest pairs
            pair, rank = base + count - 1, ranks[i, count - 1]
            r = pairs[_index(pair, _R)]
            if r > 0 or factor * _decode_distance(rank, mask) >= best:
                break
            r -= gain * pairs[_index(pair, _S)] - row_max[i]
            a = pairs[_index(pair, _A)] - base_a[np.uintp(rank & mask)]
            pairs[_index(pair, _R)] = r / decay
            pairs[_index(pair, _A)] = a / decay
            count -= 1

        for j in range(count):  # update r
            s = pairs[_index(base + j, _S)]
            max_other = second if pairs[_index(base + j, _A)] + s == best else best
            r = damping * pairs[_index(base + j, _R)] + step * (s - max_other)
            pairs[_index(base + j, _R)] = r
            support[np.uintp(ranks[i, np.uintp(j)] & mask)] += max(r, 0.0)
        max_other = second if preference[i] + own_a[i] == best else best
        own_r[i] = damping * own_r[i] + step * (preference[i] - max_other)
        row_max[i] = damping * row_max[i] + step * best
        active[i] = count


@compile_strict_kernel
def update_columns(
    messages: Messages, supports: Array, damping: float, ceiling: float, is_exemplar: Array
) -> tuple[int, bool]:
    """Update `is_exemplar` from `supports` (batches, n). Return its sum and whether it changed."""
    _, _, _, _, _, own_r, own_a, column_total, base_a = messages
    count, changed = 0, False
    for k in range(len(is_exemplar)):
        support = 0.0
        for batch in range(len(supports)):
            support += supports[batch, k]
        column_total[k] = own_r[k] + support
        base_a[k] = damping * base_a[k] + (1 - damping) * min(column_total[k], ceiling)
        own_a[k] = damping * own_a[k] + (1 - damping) * support
        is_selected = own_r[k] + own_a[k] > 0
        changed |= is_selected != is_exemplar[k]
        is_exemplar[k] = is_selected
        count += is_selected
    return count, changed
