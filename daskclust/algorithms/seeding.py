"""Select seed rows by their distance to earlier seeds: k-means++ and farthest-first traversal."""

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.simd import compute_squared_distance
from daskclust.numeric.threads import map_threads, split_range

_BATCH_ROWS = 1024
_TIE_RATIO = 1 - 1e-12  # distances in a ratio above this differ only by rounding


def draw_proportionally(potential: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw `count` indices with replacement, in proportion to `potential`, which may be all 0."""
    cumulative = np.cumsum(potential)
    indices = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")
    return np.minimum(indices, len(potential) - 1)


def draw_kmeans_plus_plus(
    rows: Array, weight: Array, count: int, rng: np.random.Generator, threads: int = 1
) -> Array:
    """Return `count` row indices, each the best of a few drawn by weighted squared distance."""
    rows, squared = np.ascontiguousarray(rows), np.full(len(rows), np.inf)

    def try_seed(seed: int) -> tuple[float, int, Array]:
        _update_min_distances(rows, seed, updated := squared.copy())
        return np.einsum("i,i", weight, updated), seed, updated

    seeds: list[int] = []
    for _ in range(count):
        potential, n_trials = (weight * squared, 2 + int(np.log(count))) if seeds else (weight, 1)
        candidates = draw_proportionally(potential, n_trials, rng)
        trials = map_threads(try_seed, candidates, threads if rows.size > 2**18 else 1)
        _, seed, squared = min(trials, key=lambda trial: trial[0])
        seeds.append(seed)
    return np.array(seeds)


def select_farthest_rows(rows: Array, squared: Array, count: int) -> Array:
    """Select up to `count` row indices, each the farthest from all centres and earlier selections.

    `squared` holds each row's squared distance to its nearest centre, and is updated in place.
    """
    rows, selected = np.ascontiguousarray(rows, np.float64), list[int]()
    while len(selected) < count and squared[farthest := int(squared.argmax())] > 0:
        selected.append(farthest)
        _update_min_distances(rows, farthest, squared)
    return np.array(selected, np.intp)


@compile_kernel
def _update_min_distances(rows: Array, seed: int, squared: Array) -> None:
    """Lower `squared` to each row's squared distance to `rows[seed]`, where that is smaller."""
    for row in range(len(rows)):
        squared[row] = min(squared[row], compute_squared_distance(rows, row, rows, seed))


def extend_seeds(rows: Array, seeds: Array, count: int) -> Array:
    """Extend `seeds` to `count` float64 centres by farthest-first traversal of `rows`."""
    added = select_farthest_rows(rows, find_nearest(seeds, rows)[1], count - len(seeds))
    return np.concatenate([seeds, rows[added]], dtype=np.float64)


def find_max_min_seeds(rows: Array, count: int) -> Array:
    """Return `count` >= 2 seeds from distinct `rows`, starting with the farthest pair."""
    return extend_seeds(rows, rows[list(find_farthest_pair(rows))], count)


def find_farthest_pair(rows: Array) -> tuple[int, int]:
    """Return the indices of the two rows farthest apart; on ties, the lexicographically first.

    A pair's distance is at most the sum of its distances to the mean. So rows are visited by
    decreasing radius, and compared only with those that could exceed the best distance so far.
    """
    centered = rows - rows.mean(axis=0, dtype=np.float64)
    radius = np.sqrt(np.einsum("ij,ij->i", centered, centered))
    order = np.argsort(-radius)
    max_radius = radius[order[0]]  # dividing by it keeps the search within float32's range
    centered, radius = centered[order] / max_radius, radius[order] / max_radius
    farthest, limit = np.zeros(len(rows)), 0.0  # each row's largest distance to an earlier row
    for batch in split_range(len(rows), _BATCH_ROWS):
        partner_count = np.count_nonzero(radius[: batch.stop] + radius[batch.start] >= limit)
        if partner_count == 0:
            break
        farthest[batch] = _compute_max_distances(centered[batch], centered[:partner_count])
        limit = farthest.max() * _TIE_RATIO
    # One end of every longest pair is now known. The lowest index may be the other end of one.
    to_ends = _compute_max_distances(centered[radius + 1 >= limit], centered[farthest >= limit])
    ends = np.append(np.flatnonzero(farthest >= limit), np.flatnonzero(to_ends >= limit))
    first = ends[order[ends].argmin()]
    distances = np.linalg.norm(centered - centered[first], axis=1)
    return int(order[first]), int(order[distances >= distances.max() * _TIE_RATIO].min())


def _compute_max_distances(rows: Array, points: Array) -> Array:
    """Return each row's distance to its farthest point. All must lie within the unit ball.

    With the extra column h = sqrt(2 - 2|y|²), the squared distance from (-x, 0) to (y, h) is
    2|x|² + 2 - |x - y|², so a nearest-neighbour search finds the farthest point.
    """
    h = np.sqrt((2 - 2 * np.einsum("ij,ij->i", points, points)).clip(0))
    farthest, _ = find_nearest(np.c_[points, h], np.c_[-rows, np.zeros(len(rows))])
    return np.asarray(np.linalg.norm(rows - points[farthest], axis=1))
