"""The estimator of the method "tree"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.tree import METHOD


@dataclass(eq=False, repr=False)
class SpanningTree(SampledEstimator):
    """Clusters of any shape, cut from a spanning tree of the sample.

    Every other row takes the label of its nearest sample row.
    """

    _method = METHOD

    n_clusters: int = 8
    _: KW_ONLY
    cut: str = "valleys"
    n_neighbors: int = 10
    inequality: float = 0.3
    metric: str = "euclidean"
