"""MBSAS: the modified basic sequential algorithmic scheme."""

from daskclust.algorithms.sample_size import compute_sample_size
from daskclust.core.limits import MAX_CLUSTERS
from daskclust.core.method import Fitter, Method
from daskclust.core.options import create_field
from daskclust.core.shared_options import METRIC, N_CLUSTERS, MethodOptions


class MbsasOptions(MethodOptions):
    n_clusters: int | None = N_CLUSTERS.to_field(
        default=None, help="An exact cluster count. Overrides max_clusters."
    )
    threshold: float | None = create_field(
        float,
        None,
        "The distance beyond which a row starts a cluster; by default estimated from the data.",
        at_least=0,
    )
    max_clusters: int = create_field(
        int, 20, "The maximum number of clusters.", at_least=1, at_most=MAX_CLUSTERS
    )
    metric: str = METRIC.to_field()

    @property
    def max_cluster_count(self) -> int:
        return self.n_clusters or self.max_clusters


def _load_fitter() -> Fitter[MbsasOptions]:
    from daskclust.methods.mbsas import fit

    return fit


METHOD = Method(
    name="mbsas",
    summary="Sequential clustering: a row far from all clusters opens a new one.",
    options_type=MbsasOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, d: compute_sample_size(options.max_cluster_count, d),
    load_fitter=_load_fitter,
    predicts_by_centers=True,
)
