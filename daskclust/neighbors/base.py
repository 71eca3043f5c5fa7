"""What the implementations of `NeighborIndex` share."""

import numpy as np

from daskclust.core.model import Array
from daskclust.core.protocols import NeighborIndex

# float32 arithmetic only excludes points, within these error bounds. float64 decides.
FLOAT32_EPS = 2.0**-23
FLOAT32_UNDERFLOW = 1e-35
FLOAT32_OVERFLOW = 1e37


class ExactIndex(NeighborIndex):
    """An index over finite `points` (m, d) that gives the result of a float64 linear scan."""

    def __init__(self, points: Array) -> None:
        self.points = np.array(points, dtype=np.float64, order="C")

    def _sort_subsample(self) -> Array:
        """Return at most 128 evenly spaced points, with each column sorted."""
        return np.sort(self.points[:: max(1, len(self.points) // 64)], axis=0)

    def _estimate_median(self) -> Array:
        """Return an origin that keeps float32 precise for points with a large offset."""
        subsample = self._sort_subsample()
        return subsample[len(subsample) // 2]

    def _prepare_rows(self, rows: Array) -> Array:
        if rows.shape[1] != self.points.shape[1]:
            raise ValueError(f"rows have {rows.shape[1]} columns, expected {self.points.shape[1]}")
        return np.require(rows, requirements=["C", "A", "W"])
