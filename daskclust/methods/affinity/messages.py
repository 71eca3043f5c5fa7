"""One run of message passing, until the exemplars stop changing."""

import mmap
import os
from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.methods.affinity import AffinityOptions, kernels
from daskclust.methods.affinity.distances import DISTANCE_BATCH_ROWS, compute_distances
from daskclust.numeric.threads import get_pool, map_threads, split_range

_BATCH_ROWS = 400


class Run(NamedTuple):
    exemplars: Array  # ascending; the last non-empty set, if there was one
    n_iter: int
    converged: bool


def rank_neighbors(rows: Array, threads: int) -> Array:
    """Return `Problem.ranks`: for each row, all other rows by increasing distance."""
    count, transposed = len(rows), np.ascontiguousarray(rows.T)
    ranks, index_mask = np.empty((count, count), np.uint32), 2 ** count.bit_length() - 1

    def rank_batch(batch: slice) -> None:
        squared = compute_distances(rows[batch], transposed)
        kernels.pack_ranks(squared, batch.start, index_mask, ranks[batch])
        ranks[batch].sort()

    map_threads(rank_batch, split_range(count, DISTANCE_BATCH_ROWS), threads)
    return ranks


def propagate_messages(
    rows: Array,
    weight: Array,
    ranks: Array,
    preference: float,
    options: AffinityOptions,
    threads: int,
) -> Run:
    """Find exemplars among two or more distinct `rows`. `ranks` comes from `rank_neighbors`."""
    count, rng = len(rows), np.random.default_rng(options.random_state)
    damping, jitter, index_mask = options.damping, options.jitter, 2 ** count.bit_length() - 1
    preferences = preference * (1 + jitter * rng.uniform(-1, 1, count))
    # Availabilities that decayed all the way to 0 would pass through the slow subnormal numbers.
    ceiling = -abs(preference) * 1e-40
    margin, seed = 1 - jitter - 1e-10, int(rng.integers(2**62))
    problem = kernels.Problem(
        rows, weight, ranks, index_mask, preferences, damping, ceiling, margin, jitter, seed
    )
    # A row's maximum is never below its preference, so more distant pairs never become active.
    with np.errstate(over="ignore"):
        max_squared = np.where(preferences < 0, -preferences / (weight * margin), 0)
    messages = _allocate_messages(kernels.count_ranks_within(ranks, index_mask, max_squared))
    # The batches depend only on the row count, so that sums do not depend on `threads`.
    batches = split_range(count, -(-count // (2 * max(1, count // (2 * _BATCH_ROWS)))))
    supports = np.empty((len(batches), count))
    threads = min(threads, len(batches)) if count >= _BATCH_ROWS else 1

    def update_batches(thread: int) -> None:  # one task per thread, because a batch is short
        for batch, support in zip(batches[thread::threads], supports[thread::threads], strict=True):
            kernels.update_rows(problem, messages, iteration, batch.start, batch.stop, support)

    pool = get_pool(threads, os.getpid())
    is_exemplar, exemplars, stable_count = np.zeros(count, bool), np.empty(0, np.intp), 0
    for iteration in range(options.max_iter):
        # An iteration is too short to hand over whole and wait for, so this thread takes a part.
        futures = [pool.submit(update_batches, thread) for thread in range(1, threads)]
        update_batches(0)
        for future in futures:
            future.result()
        found, changed = kernels.update_columns(messages, supports, damping, ceiling, is_exemplar)
        stable_count = 1 if changed else stable_count + 1
        if found and changed:
            exemplars = np.flatnonzero(is_exemplar)
        if found and stable_count >= options.convergence_iter:
            return Run(exemplars, iteration + 1, True)
    return Run(exemplars, options.max_iter, False)


def _allocate_messages(capacity: Array) -> kernels.Messages:
    """Return zero messages, with space for `capacity[i]` pairs of row i."""
    start, count = np.r_[0, np.cumsum(capacity)], len(capacity)
    # Most pages are never touched, and in a mapping they take no memory. NumPy's own allocations
    # request huge pages, which would make all of them resident.
    pages = mmap.mmap(-1, 8 * kernels.PAIR_FIELDS * max(int(start[-1]), 1), access=mmap.ACCESS_COPY)
    active, stored = np.zeros((2, count), np.int64)
    return kernels.Messages(np.frombuffer(pages), start, active, stored, *np.zeros((5, count)))
