"""The estimator of the method "mbsas"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.mbsas import METHOD


@dataclass(eq=False, repr=False)
class MBSAS(SampledEstimator):
    """Sequential clustering: in input order, a row far from all clusters opens a new one."""

    _method = METHOD

    n_clusters: int | None = None
    _: KW_ONLY
    threshold: float | None = None
    max_clusters: int = 20
    metric: str = "euclidean"

    @property
    def threshold_(self) -> float:
        """The threshold that the fit used, in scaled units."""
        return float(self.model_.fit.info["threshold"])
