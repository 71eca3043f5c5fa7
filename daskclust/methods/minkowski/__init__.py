"""K-means with Minkowski distances and feature weights: iWK-means, iMWK-means and iMWK-HD."""

from daskclust.algorithms.sample_size import compute_sample_size
from daskclust.core.limits import MAX_EXPONENT
from daskclust.core.method import Fitter, Method, Refiner
from daskclust.core.options import create_field
from daskclust.core.shared_options import MAX_ITER, N_CLUSTERS, REFINE, SCALE, TOL, MethodOptions


class MinkowskiOptions(MethodOptions):
    n_clusters: int | None = N_CLUSTERS.to_field(
        default=None, help="The number of clusters; by default one per anomalous pattern."
    )
    beta: float = create_field(
        float,
        2.0,
        "The exponent of the feature weights. Near 1, few columns take all the weight.",
        above=1,
        at_most=MAX_EXPONENT,
    )
    p: float | None = create_field(
        float, None, "The Minkowski exponent; by default beta.", at_least=1, at_most=MAX_EXPONENT
    )
    eta: float = create_field(
        float, 0.0, "The weight of the cosine term.", at_least=0, at_most=10**6
    )
    dispersion_offset: float = create_field(
        float,
        1.0,
        "The multiple of the mean dispersion added to each column's, so none takes all the weight.",
        at_least=0,
        at_most=10**6,
    )
    init: str = create_field(
        str,
        "auto",
        "The initialization. 'auto' keeps a sample's rare groups; on a whole input, 'anomalous'.",
        choices=("auto", "anomalous"),
    )
    max_iter: int = MAX_ITER.to_field(default=500)
    tol: float = TOL.to_field(
        help="The fit stops when a step changes the objective by less than this fraction."
    )
    refine: int = REFINE.to_field()
    scale: str = SCALE.to_field(default="range")


def _load_fitter() -> Fitter[MinkowskiOptions]:
    from daskclust.methods.minkowski import fit

    return fit


def _load_refiner() -> Refiner[MinkowskiOptions]:
    from daskclust.methods.minkowski import refine

    return refine


METHOD = Method(
    name="minkowski",
    summary="K-means with feature weights per cluster, which suppress irrelevant columns.",
    options_type=MinkowskiOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, d: compute_sample_size(options.n_clusters or 1, d),
    load_fitter=_load_fitter,
    estimate_fit_bytes=lambda _, rows, columns: rows * (48 * columns + 96),
    load_refiner=_load_refiner,
)
