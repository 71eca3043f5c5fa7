"""The estimator of the method "auto"."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.auto import METHOD


@dataclass(eq=False, repr=False)
class AutoCluster(SampledEstimator):
    """Choose the method, the scaling and, unless it is given, the number of clusters.

    The candidates are k-means, Gaussian mixtures and spanning-tree cuts. All are fitted on one
    sample, so the choice costs no read. Data without structure gives one cluster.
    """

    _method = METHOD

    n_clusters: int | None = None
    _: KW_ONLY
    metric: str = "euclidean"
    scale: str = "auto"
    pca: int | str = "auto"

    @property
    def choice_(self) -> dict[str, Any]:
        """The chosen "method", the "options" with which it gives these labels, and a "reason"."""
        return dict(self.model_.fit.info["choice"])

    @property
    def candidates_(self) -> list[dict[str, Any]]:
        """Each candidate's "method", "label", "scale", "n_clusters", "score" and "chosen"."""
        return list(self.model_.fit.info["candidates"])
