"""The estimator of the method "snn"."""

from dataclasses import KW_ONLY, dataclass

from daskclust.estimators.base import SampledEstimator
from daskclust.methods.snn import METHOD


@dataclass(eq=False, repr=False)
class SNN(SampledEstimator):
    """Shared nearest neighbours: clusters of any shape and of unequal density, and noise.

    A row takes the label of its nearest sample row, and is noise if it lies far beyond that
    row's own neighbours. `distances` and `inertia_` measure to that sample row.
    """

    _method = METHOD

    n_clusters: int | None = None
    _: KW_ONLY
    variant: str = "density"
    n_neighbors: int | None = None
    min_shared: int | str = "auto"
    min_density: int | str = "auto"
    smoothness: int = 1
    min_cluster_size: int | None = None
    assign_noise: bool = False
    metric: str = "euclidean"

    @property
    def n_neighbors_(self) -> int | None:
        """The number of neighbours that the fit used; None if all rows were equal."""
        return self.model_.fit.info.get("n_neighbors")

    @property
    def min_shared_(self) -> int | None:
        """The threshold that the fit used; None for splicing."""
        return self.model_.fit.info.get("min_shared")

    @property
    def min_density_(self) -> int | None:
        """The threshold that the fit used; None unless the variant is "density"."""
        return self.model_.fit.info.get("min_density")
