"""Label a row by its nearest stored point.

`Fit.arrays` holds "points" (m, d), int32 "point_labels" (m,), which may be NOISE, and optionally
"reach" (m,): the squared distance from each point beyond which a row is noise.
"""

import numpy as np

from daskclust.algorithms.rows import to_unit_length
from daskclust.core.model import MISSING, NOISE, Array, Fit
from daskclust.core.protocols import Predictor
from daskclust.neighbors.index import build_index
from daskclust.numeric.reductions import compute_cluster_means


class PointPredictor(Predictor):
    label_arrays = ("point_labels",)

    def __init__(self, fit: Fit) -> None:
        self._index = build_index(fit.arrays["points"])
        self._labels = fit.arrays["point_labels"].astype(np.int32)
        self._max_squared = fit.arrays.get("reach")

    @staticmethod
    def validate(fit: Fit, n_features: int) -> None:
        points, labels = fit.arrays["points"], fit.arrays["point_labels"]
        if labels.ndim != 1 or not len(labels) or points.shape != (len(labels), n_features):
            raise ValueError(f"points of shape {points.shape} with labels of shape {labels.shape}")
        if not np.isfinite(points).all():
            raise ValueError("points that are not finite")
        if labels.dtype.kind != "i" or labels.min() < NOISE or labels.max() >= fit.n_clusters:
            raise ValueError(f"point_labels that are not integers from -1 to {fit.n_clusters - 1}")
        reach = fit.arrays.get("reach")
        if reach is not None and (reach.shape != labels.shape or not (reach >= 0).all()):
            raise ValueError("a reach that is not one non-negative value per point")

    def predict(self, rows: Array) -> tuple[Array, Array]:
        nearest, squared = self._index.query(rows)
        labels = self._labels.take(nearest, mode="clip")
        if self._max_squared is not None:
            labels[squared > self._max_squared.take(nearest, mode="clip")] = NOISE
        labels[nearest == MISSING] = MISSING
        return labels, squared


def build_point_fit(rows: Array, weight: Array, labels: Array, metric: str) -> Fit:
    """Return a fit whose points are the distinct `rows`. Negative `labels` are noise."""
    point_labels = np.full(len(rows), NOISE, np.int32)
    used, point_labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)
    centers = compute_cluster_means(rows, point_labels, weight, len(used))
    clusters = {"centers": to_unit_length(centers) if metric == "cosine" else centers}
    return Fit("points", clusters, {"points": rows, "point_labels": point_labels})
