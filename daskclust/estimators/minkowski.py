"""The estimator of the method "minkowski"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.core.model import Array
from daskclust.estimators.base import SampledEstimator
from daskclust.methods.minkowski import METHOD
from daskclust.transforms.reporting import compute_input_weights


@dataclass(eq=False, repr=False)
class MinkowskiKMeans(SampledEstimator):
    """K-means with feature weights per cluster: iWK-means, iMWK-means and iMWK-HD."""

    _method = METHOD

    n_clusters: int | None = None
    _: KW_ONLY
    beta: float = 2.0
    p: float | None = None
    eta: float = 0.0
    dispersion_offset: float = 1.0
    init: str = "auto"
    max_iter: int = 500
    tol: float = 1e-5
    refine: int = 0
    scale: str = "range"

    @property
    def feature_weights_(self) -> Array:
        """(n_clusters, n_features). Each row sums to 1; a constant column has weight 0.

        A categorical column has the sum of its indicators. With `pca`, a component's weight is
        divided among the columns by their squared loadings.
        """
        weights = self.model_.fit.clusters["feature_weights"]
        return compute_input_weights(self.model_.transform, weights)
