"""The estimator of the method "kmeans"."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.kmeans import METHOD


@dataclass(eq=False, repr=False)
class KMeans(SampledEstimator):
    """k-means on a density-biased sample, applied to every row.

    The fit reads the input once and the labels read it again; each `refine` pass adds a read.
    Memory follows the chunk size and `sample_size`, not the rows.
    """

    _method = METHOD

    n_clusters: int = 8
    _: KW_ONLY
    objective: str = "balanced"
    init: Any = "auto"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    asymmetry: float = 4.0
    max_rounds: int = 100
    refine: int = 0
    metric: str = "euclidean"
