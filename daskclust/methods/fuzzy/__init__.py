"""Fuzzy c-means: every row belongs to every cluster, to a degree."""

from daskclust.algorithms.sample_size import compute_sample_size
from daskclust.core.limits import MAX_CLUSTERS
from daskclust.core.method import Fitter, Method, Refiner, SoftAssigner
from daskclust.core.options import create_field
from daskclust.core.shared_options import MAX_ITER, METRIC, N_CLUSTERS, REFINE, TOL, MethodOptions


class FuzzyOptions(MethodOptions):
    n_clusters: int | str = N_CLUSTERS.to_field(
        choices=("auto",), help="The number of clusters; 'auto' tries 2 to max_clusters."
    )
    m: float | str = create_field(
        float,
        "auto",
        "The fuzzifier: near 1 gives hard clusters. 'auto' decreases with the column count.",
        choices=("auto",),
        above=1,
        at_most=50,
    )
    init: str = create_field(
        str,
        "auto",
        "The initialization: centres that keep rare groups, seed rows or random memberships.",
        choices=("auto", "k-means++", "random"),
    )
    max_clusters: int = create_field(
        int, 10, "The upper limit of n_clusters='auto'.", at_least=2, at_most=MAX_CLUSTERS
    )
    max_iter: int = MAX_ITER.to_field()
    tol: float = TOL.to_field(
        help="The fit stops when a step changes no membership by more than this."
    )
    refine: int = REFINE.to_field()
    metric: str = METRIC.to_field()

    @property
    def max_cluster_count(self) -> int:
        return self.n_clusters if isinstance(self.n_clusters, int) else self.max_clusters


def _load_fitter() -> Fitter[FuzzyOptions]:
    from daskclust.methods.fuzzy import fit

    return fit


def _load_refiner() -> Refiner[FuzzyOptions]:
    from daskclust.methods.fuzzy import fit

    return fit


def _load_soft_assigner() -> SoftAssigner:
    from daskclust.methods.fuzzy import fit

    return fit


METHOD = Method(
    name="fcm",
    summary="Fuzzy c-means: round clusters with graded memberships.",
    options_type=FuzzyOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, d: compute_sample_size(options.max_cluster_count, d),
    load_fitter=_load_fitter,
    predicts_by_centers=True,
    estimate_fit_bytes=lambda _, rows, columns: rows * (24 * columns + 96),
    load_refiner=_load_refiner,
    load_soft_assigner=_load_soft_assigner,
)
