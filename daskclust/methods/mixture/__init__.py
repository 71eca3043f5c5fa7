"""A mixture of Gaussians, fitted by expectation-maximisation."""

from daskclust.core.method import Fitter, Method, SoftAssigner
from daskclust.core.options import create_field
from daskclust.core.shared_options import MAX_ITER, N_CLUSTERS, TOL, MethodOptions

FULL_COVARIANCE_COLUMNS = 32


class MixtureOptions(MethodOptions):
    n_clusters: int = N_CLUSTERS.to_field(at_most=10_000)
    covariance: str = create_field(
        str,
        "auto",
        "'full' allows any orientation; 'diagonal' aligns clusters with the columns. "
        f"'auto' is full up to {FULL_COVARIANCE_COLUMNS} columns.",
        choices=("auto", "full", "diagonal"),
    )
    init: str = create_field(
        str,
        "auto",
        "The initial partition: 'kmeans', or micro-clusters that 'merge' by Gaussian likelihood. "
        "'auto' tries both and keeps the fit of higher likelihood.",
        choices=("auto", "kmeans", "merge"),
    )
    shrinkage: float = create_field(
        float,
        1.0,
        "Pseudo-rows of pooled variance that are added to each covariance, so it cannot collapse.",
        at_least=0,
    )
    max_iter: int = MAX_ITER.to_field()
    tol: float = TOL.to_field(
        default=1e-4, help="The fit stops when the mean log density rises by less than this."
    )


def get_covariance_width(options: MixtureOptions, columns: int) -> int:
    """Return the length of the covariances' last axis: `columns` if they are full, or else 1."""
    if options.covariance == "auto":
        return columns if columns <= FULL_COVARIANCE_COLUMNS else 1
    return columns if options.covariance == "full" else 1


def _estimate_fit_bytes(options: MixtureOptions, rows: int, columns: int) -> int:
    count = min(options.n_clusters, rows)
    covariances = (count + 100) * columns * get_covariance_width(options, columns)
    return 32 * rows * columns + 16 * count * (rows + count) + 64 * covariances


def _load_fitter() -> Fitter[MixtureOptions]:
    from daskclust.methods.mixture import fit

    return fit


def _load_soft_assigner() -> SoftAssigner:
    from daskclust.methods.mixture import fit

    return fit


METHOD = Method(
    name="mixture",
    summary="Gaussian mixture: elliptical clusters of unequal size and spread that may overlap.",
    options_type=MixtureOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, _: max(20_000, 100 * options.n_clusters),
    load_fitter=_load_fitter,
    estimate_fit_bytes=_estimate_fit_bytes,
    load_soft_assigner=_load_soft_assigner,
)
