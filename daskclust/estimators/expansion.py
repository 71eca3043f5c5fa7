"""The estimator of the method "nne-fc"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.estimators.fuzzy import FuzzyEstimator
from daskclust.methods.expansion import METHOD


@dataclass(eq=False, repr=False)
class NeighborFuzzyCMeans(FuzzyEstimator):
    """Curved clusters, grown from fuzzy c-means centres along near neighbours (NNE-FC).

    Memberships remain those of fuzzy c-means, and can disagree with the labels.
    """

    _method = METHOD

    n_clusters: int | str = 8
    _: KW_ONLY
    delta: float | str = "auto"
    min_pts: int | str = "auto"
    m: float | str = "auto"
    init: str = "auto"
    max_clusters: int = 10
    max_iter: int = 300
    tol: float = 1e-5
    metric: str = "euclidean"
