"""Mirkin's anomalous patterns: clusters extracted one by one, the most outlying first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from daskclust.algorithms.minkowski import Measure
from daskclust.algorithms.rows import find_distinct_rows
from daskclust.algorithms.seeding import extend_seeds
from daskclust.core.model import Array

_MAX_ITER = 100
_MAX_LOOKAHEAD = 64


def find_anomalous_seeds(rows: Array, weight: Array, count: int | None, measure: Measure) -> Array:
    """Return the centres of the `count` largest patterns; for None, of all but the singletons."""
    patterns = sorted(iter_patterns(rows, weight, measure), key=lambda x: -weight[x[0]].sum())
    if count is None:
        return np.array([x for members, x in patterns if len(members) > 1] or [patterns[0][1]])
    centers = np.array([center for _, center in patterns])
    return extend_seeds(rows, centers[find_distinct_rows(centers).first[:count]], count)


def iter_patterns(rows: Array, weight: Array, measure: Measure) -> Iterator[tuple[Array, Array]]:
    """Yield each pattern's row indices and centre. `rows` must be float64."""
    measure = replace(measure, eta=0.0)
    origin = measure.compute_centers(rows, np.zeros(len(rows), np.int32), weight, 1)
    equal_weights = measure.create_equal_weights(1)

    def mask_attracted(pool: Array, centers: Array, feature_weights: Array) -> Array:
        """Mask the rows that are strictly nearer to one of `centers` than to the origin."""
        points = np.concatenate([origin, centers])
        return measure.assign(pool, points, np.repeat(feature_weights, len(points), axis=0))[0] > 0

    def count_singletons(pool: Array, lookahead: int) -> int:
        """Count leading rows that attract no later row. In many columns, most rows are such."""
        near = np.flatnonzero(mask_attracted(pool, pool[:lookahead], equal_weights))
        for row in range(count := min(lookahead, len(pool))):
            if mask_attracted(pool[near[near > row]], pool[row : row + 1], equal_weights).any():
                return row
        return count

    remaining, lookahead = np.argsort(-measure.compute_distances(rows, origin), kind="stable"), 1
    while len(remaining):
        pool = rows[remaining]
        if count := count_singletons(pool, lookahead):
            yield from ((remaining[row : row + 1], rows[remaining[row]]) for row in range(count))
            remaining, lookahead = remaining[count:], min(2 * count, _MAX_LOOKAHEAD)
            continue
        center, feature_weights, is_member = pool[:1], equal_weights, np.zeros(len(pool), bool)
        for _ in range(_MAX_ITER):
            previous, is_member = is_member, mask_attracted(pool, center, feature_weights)
            is_member[0] = True
            if np.array_equal(previous, is_member):
                break
            members = remaining[is_member]
            pattern = rows[members], np.zeros(len(members), np.int32), weight[members]
            center = measure.compute_centers(*pattern, 1)
            feature_weights = measure.compute_weights(measure.compute_dispersions(*pattern, center))
        yield members, center[0]
        remaining = remaining[~is_member]
