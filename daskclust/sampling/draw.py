"""Stratified bottom-k sampling, which every sampler uses.

Each row gets a hash of the seed and its index, and each stratum gives the rows with the smallest
hashes. Counts and bottom-k lists merge in any order, so chunking has no effect.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array, Sample
from daskclust.sampling.kernels import HASH_BITS, select_candidates

WEIGHT_CLASSES = 8  # strata are split by the magnitude of sample_weight, so heavy rows are drawn


class Candidates(NamedTuple):
    """Rows that may still be drawn."""

    keys: Array  # stratum and hash
    row_indices: Array
    rows: Array
    user_weight: Array

    def take(self, indices: Array) -> Candidates:
        return Candidates(*(np.take(part, indices, axis=0) for part in self))


class Partial(NamedTuple):
    """A partial result, whose size is bounded by the sample size and the stratum count."""

    counts: Array
    candidates: Candidates  # by ascending key, once there are more rows than the sample takes


@dataclass(frozen=True)
class Draw:
    size: int
    bias: float
    seed: int
    stratum_count: int

    def merge(self, a: Partial, b: Partial) -> Partial:
        return self.prune(a.counts + b.counts, [a.candidates, b.candidates])[0]

    def prune(self, counts: Array, batches: list[Candidates]) -> tuple[Partial, Array]:
        """Drop rows that cannot be drawn. Also return the last key of each full stratum."""
        candidates = Candidates(*map(np.concatenate, zip(*batches, strict=True)))
        if counts.sum() <= self.size:
            return Partial(counts, candidates), candidates.keys[:0]
        order = np.argsort(candidates.keys)
        keys = candidates.keys[order]
        remaining = self._count_remaining(keys, self._estimate_max_allocations(counts))
        return Partial(counts, candidates.take(order[remaining > 0])), keys[remaining == 1]

    def finalize(self, partial: Partial, weighted: bool) -> Sample:
        drawn, weight = partial.candidates, np.ones(self.stratum_count)
        indices = np.arange(len(drawn.keys))
        if not (whole := bool(partial.counts.sum() <= self.size)):
            allocations, weight = self._allocate(partial.counts)
            indices = indices[self._count_remaining(drawn.keys, allocations) > 0]
        drawn = drawn.take(indices[np.argsort(drawn.row_indices[indices], kind="stable")])
        weight = weight[drawn.keys >> HASH_BITS] * drawn.user_weight
        user_weight = drawn.user_weight if weighted else None
        return Sample(drawn.rows, drawn.row_indices, weight, whole, user_weight)

    def _allocate(self, counts: Array) -> tuple[Array, Array]:
        """Return each stratum's allocation, and the weight of its rows."""
        occupied = counts > 0
        allocations, weight = np.zeros(self.stratum_count, np.int64), np.zeros(self.stratum_count)
        expected = compute_expected_rows(counts[occupied], self.size, self.bias)
        offset = np.random.default_rng([self.seed, 1]).random()
        allocations[occupied] = rounded = round_allocations(expected, offset)
        # If expected >= 1, the inclusion probability is exactly allocation / count.
        weight[occupied] = counts[occupied] / np.where(expected >= 1, rounded, expected)
        return allocations, weight

    def _estimate_max_allocations(self, counts: Array) -> Array:
        """Return an upper bound of each stratum's final allocation. More rows only lower it."""
        rate = min(_solve_rate(counts[counts > 0], self.size, self.bias), self.size)
        if self.bias == 1:
            return np.full(self.stratum_count, int(rate) + 2)
        # Their number in the final draw is at most Poisson; this is exceeded once in 1e10 times.
        mean = rate * np.maximum(counts, 1) ** (1 - self.bias)
        return np.minimum(mean + 7 * np.sqrt(mean) + 6, self.size).astype(np.int64)

    def _count_remaining(self, keys: Array, limits: Array) -> Array:
        """Return, for ascending `keys`, the stratum's limit minus the key's rank in it."""
        strata = keys >> HASH_BITS
        sizes = np.bincount(strata, minlength=self.stratum_count)
        return np.asarray((limits + np.cumsum(sizes) - sizes)[strata] - np.arange(len(keys)))


class Collector:
    """Accumulates one task's partial result, batch by batch."""

    def __init__(self, draw: Draw) -> None:
        self._draw = draw
        self._salt = int(np.random.default_rng([draw.seed, 0]).integers(2**62))
        self._counts = np.zeros(draw.stratum_count, np.int64)
        self._limits = np.full(draw.stratum_count, np.iinfo(np.int64).max)
        self._batches: list[Candidates] = []
        self._unpruned = 0

    def add(self, rows: Array, strata: Array, row_indices: Array, weight: Array | None) -> None:
        """Add rows with their int32 `strata` (negative: unusable), which is overwritten."""
        if weight is not None:
            magnitude = np.frexp(weight)[1] // 2 % WEIGHT_CLASSES
            strata = np.where((weight > 0) & (strata >= 0), strata * WEIGHT_CLASSES + magnitude, -1)
        keys = np.empty(len(strata), np.int64)
        kept = select_candidates(strata, row_indices, self._salt, self._limits, self._counts, keys)
        indices = strata[:kept]
        user_weight = np.ones(kept) if weight is None else weight[indices]
        self._batches.append(
            Candidates(keys[:kept].copy(), row_indices[indices], rows.take(indices, 0), user_weight)
        )
        self._unpruned += kept
        if self._unpruned > self._draw.size or len(self._batches) > 256:
            self.to_partial()

    def to_partial(self) -> Partial:
        partial, last_keys = self._draw.prune(self._counts, self._batches)
        self._limits[last_keys >> HASH_BITS] = last_keys
        self._batches, self._unpruned = [partial.candidates], 0
        return partial


def _solve_rate(counts: Array, size: int, bias: float) -> float:
    """Return the rate at which the probabilities min(1, rate * count ** -bias) draw `size` rows.

    `counts` are those of the non-empty strata. The rate is infinite if all rows are needed.
    """
    if counts.sum() <= size:
        return np.inf
    ascending = np.sort(counts).astype(np.float64)
    weights = ascending ** (1 - bias)
    # Entry i holds the rate if the i smallest strata are taken whole.
    rates = (size - np.cumsum(ascending) + ascending) / np.cumsum(weights[::-1])[::-1]
    return float(rates[np.argmax(rates * weights < ascending)])


def compute_expected_rows(counts: Array, size: int, bias: float) -> Array:
    return np.minimum(counts, _solve_rate(counts, size, bias) * counts ** (1.0 - bias))


def round_allocations(expected: Array, offset: float) -> Array:
    """Round systematically: the total is kept, and so is each mean over `offset` in [0, 1)."""
    floors = np.floor(expected + 1e-9)
    cumulative = np.cumsum(np.maximum(expected - floors, 0))
    total = np.round(cumulative[-1])
    rounded = np.minimum(np.floor(cumulative + offset), total)
    rounded[cumulative == cumulative[-1]] = total
    return np.asarray(floors + np.diff(rounded, prepend=0), dtype=np.int64)
