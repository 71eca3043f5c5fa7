"""Affinity propagation: exemplars selected by message passing."""

from daskclust.core.method import Fitter, Method
from daskclust.core.options import create_field
from daskclust.core.shared_options import MAX_ITER, METRIC, N_CLUSTERS, MethodOptions


class AffinityOptions(MethodOptions):
    n_clusters: int | None = N_CLUSTERS.to_field(
        default=None, help="Merge the exemplars into this many clusters; by default one each."
    )
    preference: float | None = create_field(
        float,
        None,
        "Lower gives fewer exemplars; by default minus the median squared distance.",
        at_least=-1e290,
        at_most=1e290,
    )
    damping: float = create_field(
        float, 0.9, "The fraction of each message that is kept.", at_least=0.5, below=1
    )
    max_iter: int = MAX_ITER.to_field(
        default=1000,
        help="The iteration limit of a run. A run that does not converge is retried once.",
    )
    convergence_iter: int = create_field(
        int,
        100,
        "A run ends when the exemplars are unchanged for this many iterations.",
        at_least=1,
        at_most=10**9,
    )
    jitter: float = create_field(
        float,
        1e-9,
        "The relative magnitude of the seeded noise that breaks ties between similarities.",
        at_least=0,
        at_most=1e-3,
    )
    metric: str = METRIC.to_field()


def _load_fitter() -> Fitter[AffinityOptions]:
    from daskclust.methods.affinity import fit

    return fit


METHOD = Method(
    name="ap",
    summary="Affinity propagation: picks rows as exemplars, and needs no number of clusters.",
    options_type=AffinityOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, _: max(3000, 3 * (options.n_clusters or 0)),
    load_fitter=_load_fitter,
    # A 4-byte rank for each pair, and at most 24 bytes of messages. Huge pages round them up.
    estimate_fit_bytes=lambda _, rows, columns: rows * (28 * rows + 64 * columns + 1024) + 2**23,
)
