"""The estimator of the method "mixture"."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.estimators.base import SampledEstimator
from daskclust.methods.mixture import METHOD, get_covariance_width
from daskclust.transforms.reporting import compute_input_covariance


@dataclass(eq=False, repr=False)
class GaussianMixture(SampledEstimator):
    """A mixture of Gaussians, fitted on the weighted sample.

    It suits elliptical clusters of unequal size and spread, also where they overlap.
    """

    _method = METHOD

    n_clusters: int = 8
    _: KW_ONLY
    covariance: str = "auto"
    init: str = "auto"
    shrinkage: float = 1.0
    max_iter: int = 300
    tol: float = 0.0001

    @property
    def weights_(self) -> Array:
        """Each component's fraction of the rows."""
        return self.model_.fit.clusters["shares"]

    @property
    def means_(self) -> Array:
        return self.cluster_centers_

    @property
    def covariances_(self) -> Array:
        """(k, d, d) if full and (k, d) if diagonal, in the input's units."""
        chain, clusters = self.model_.transform, self.model_.fit.clusters
        covariances, width = clusters["covariances"], len(chain.output_names)
        if get_covariance_width(METHOD.options_type(**self.model_.options), width) != width:
            covariances = covariances[:, :, 0]
        pairs = zip(clusters["centers"], covariances, strict=True)
        return np.array([compute_input_covariance(chain, *pair) for pair in pairs])

    def predict_proba(self, X: Any, *, mask: Any = None) -> Any:
        """Return each row's probability under each component; lazy for Dask or Zarr input."""
        return self._get_output(X, "memberships", mask)
