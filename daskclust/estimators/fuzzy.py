"""The estimator of the method "fcm"."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.fuzzy import METHOD


class FuzzyEstimator(SampledEstimator):
    @property
    def m_(self) -> float:
        """The fuzzifier that the fit used."""
        return float(self.model_.fit.info["m"])

    def predict_proba(self, X: Any, *, mask: Any = None) -> Any:
        """Return each row's memberships, which sum to 1; NaN for a row with a missing value.

        The last axis runs over the clusters. The result is lazy for Dask or Zarr input.
        """
        return self._get_output(X, "memberships", mask)


@dataclass(eq=False, repr=False)
class FuzzyCMeans(FuzzyEstimator):
    """Fuzzy c-means: every row belongs to every cluster, to a degree."""

    _method = METHOD

    n_clusters: int | str = 8
    _: KW_ONLY
    m: float | str = "auto"
    init: str = "auto"
    max_clusters: int = 10
    max_iter: int = 300
    tol: float = 1e-5
    refine: int = 0
    metric: str = "euclidean"
