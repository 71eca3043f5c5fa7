"""Label a row by the Gaussian component under which it is most probable."""

import numpy as np

from daskclust.algorithms.gaussian import GaussianComponents
from daskclust.core.model import Fit
from daskclust.core.protocols import Predictor


class MixturePredictor(GaussianComponents, Predictor):
    def __init__(self, fit: Fit) -> None:
        super().__init__(fit.clusters)

    @staticmethod
    def validate(fit: Fit, n_features: int) -> None:
        count = fit.n_clusters
        shares, covariances = fit.clusters["shares"], fit.clusters["covariances"]
        if covariances.shape not in ((count, n_features, n_features), (count, n_features, 1)):
            raise ValueError(f"covariances of shape {covariances.shape} for {n_features} columns")
        if shares.shape != (count,) or not ((shares > 0) & (shares <= 1)).all():
            raise ValueError(f"shares outside (0, 1] or not of shape {(count,)}")
        if not np.isfinite(covariances).all():
            raise ValueError("covariances that are not finite")
        if covariances.shape[2] > 1:
            np.linalg.cholesky(covariances)  # raises a ValueError unless they are positive definite
        elif not (covariances > 0).all():
            raise ValueError("variances that are not positive")
