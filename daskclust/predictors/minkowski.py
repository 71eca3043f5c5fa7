"""Label a row by the cluster of least weighted Minkowski dissimilarity."""

import numpy as np

from daskclust.algorithms.minkowski import Measure
from daskclust.core.limits import MAX_EXPONENT
from daskclust.core.model import Array, Fit
from daskclust.core.protocols import Predictor

_BOUNDS = ("p", 1, MAX_EXPONENT), ("beta", 1, MAX_EXPONENT), ("eta", 0, np.finfo(float).max)


class MinkowskiPredictor(Predictor):
    def __init__(self, fit: Fit) -> None:
        self._fit, self._measure = fit, Measure.from_fit(fit)

    @staticmethod
    def validate(fit: Fit, n_features: int) -> None:
        weights, used = fit.clusters["feature_weights"], fit.arrays["used"]
        if weights.shape != fit.centers.shape or not ((weights >= 0) & (weights <= 1)).all():
            raise ValueError(f"feature_weights outside [0, 1] or not of shape {fit.centers.shape}")
        if used.shape != (n_features,):
            raise ValueError(f"a column mask of shape {used.shape} for {n_features} columns")
        for name, low, high in _BOUNDS:
            if not isinstance(fit.info[name], int | float) or not low <= fit.info[name] <= high:
                raise ValueError(f"{name} = {fit.info[name]!r}")
        Measure.from_fit(fit)  # raises KeyError if a parameter is missing

    def predict(self, rows: Array) -> tuple[Array, Array]:
        return self._measure.assign(rows, self._fit.centers, self._fit.clusters["feature_weights"])
