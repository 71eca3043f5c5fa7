"""Count the clusters that a gap separates from their nearest neighbour."""

import numpy as np

from daskclust.core.model import Array
from daskclust.neighbors.index import find_nearest

_MIN_ROWS = 5
# Relative to two clusters' summed deviations along their axis. Halves of a uniform group give 1.73.
_MIN_GAP = 2.0
_BOUNDARY_START = 0.35  # as a fraction of the gap
_MAX_BOUNDARY_WEIGHT = 0.05  # the halves of one Gaussian have about 0.2 of their weight there


def count_separated_clusters(
    rows: Array,
    weight: Array,
    centers: Array,
    assignment: tuple[Array, Array] | None = None,
    by_boundary: bool = False,
) -> int:
    """Count the compact clusters whose gap to the nearest other centre is wide for their spread.

    With `by_boundary`, both must instead have little weight near their boundary, which outliers
    hardly affect. `assignment` is the result of `find_nearest(centers, rows)`, if it is known.
    """
    labels, squared = assignment or find_nearest(centers, rows)
    sizes = np.bincount(labels, minlength=len(centers))
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes))
    pooled_variance = np.average(squared, weights=weight)

    def measure_spread(cluster: int, axis: Array, gap: float) -> float:
        """Return the weight fraction near the boundary, or the variance along `axis` over gap²."""
        offset = (rows[members[cluster]] - centers[cluster]) @ axis / gap
        terms = offset > _BOUNDARY_START if by_boundary else offset**2
        return float(np.average(terms, weights=weight[members[cluster]]))

    count = 0
    for cluster in np.flatnonzero(sizes >= _MIN_ROWS).tolist():
        gaps = np.linalg.norm(centers - centers[cluster], axis=1)
        gaps[cluster] = np.inf
        neighbor, gap = int(gaps.argmin()), gaps.min()
        variance = np.average(squared[members[cluster]], weights=weight[members[cluster]])
        is_compact = variance <= max(gap**2 / 25, 4 * pooled_variance)  # unlike a set of outliers
        if is_compact and gap > 0 and sizes[neighbor]:
            axis = (centers[neighbor] - centers[cluster]) / gap
            a, b = measure_spread(cluster, axis, gap), measure_spread(neighbor, -axis, gap)
            if by_boundary:
                count += max(a, b) < _MAX_BOUNDARY_WEIGHT
            else:
                count += _MIN_GAP * (a**0.5 + b**0.5) < 1
    return count
