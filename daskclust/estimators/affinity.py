"""The estimator of the method "ap"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.core.model import Array
from daskclust.estimators.base import SampledEstimator
from daskclust.methods.affinity import METHOD


@dataclass(eq=False, repr=False)
class AffinityPropagation(SampledEstimator):
    """Affinity propagation on a sample; every row joins its nearest exemplar.

    With `n_clusters`, the exemplars are merged into that many clusters, and a cluster's centre is
    its most central sample row. The similarity is minus the squared distance.
    """

    _method = METHOD

    n_clusters: int | None = None
    _: KW_ONLY
    preference: float | None = None
    damping: float = 0.9
    max_iter: int = 1000
    convergence_iter: int = 100
    jitter: float = 1e-9
    metric: str = "euclidean"

    @property
    def cluster_centers_indices_(self) -> Array:
        """For each cluster, the row of the input that is its centre."""
        return self.model_.fit.clusters["center_index"]

    @property
    def exemplar_indices_(self) -> Array:
        """The rows of the input that are exemplars before any merging, ascending."""
        return self.model_.fit.arrays["point_index"]

    @property
    def exemplar_labels_(self) -> Array:
        """The cluster of each of `exemplar_indices_`."""
        return self.model_.fit.arrays["point_labels"]

    @property
    def merge_scores_(self) -> Array:
        """The score of each merge, in order. A sharp decrease marks a merge of distinct groups."""
        return self.model_.fit.arrays["merge_scores"]

    @property
    def preference_(self) -> float:
        """The preference of the run that found the exemplars."""
        return float(self.model_.fit.info["preference"])
