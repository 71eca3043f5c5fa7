"""k-means."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from daskclust.algorithms.sample_size import compute_sample_size
from daskclust.core.errors import InputError
from daskclust.core.method import Fitter, Method, Refiner
from daskclust.core.options import create_field
from daskclust.core.shared_options import MAX_ITER, METRIC, N_CLUSTERS, REFINE, TOL, MethodOptions

if TYPE_CHECKING:
    from daskclust.core.model import Array


class KMeansOptions(MethodOptions):
    n_clusters: int = N_CLUSTERS.to_field()
    objective: str = create_field(
        str,
        "balanced",
        "'balanced' keeps separate rare groups apart while that costs little inertia; "
        "'inertia' minimises inertia alone.",
        choices=("balanced", "inertia"),
    )
    init: str | list[list[float]] = create_field(
        str,
        "auto",
        "The initialization. 'auto' fits extra centres and merges them. "
        "From Python, also an array of centres.",
        choices=("auto", "k-means++", "max-min", "noise-set", "anomalous"),
        accepts_matrix=True,
    )
    n_init: int = create_field(
        int,
        1,
        "The number of random initializations; the fit of least inertia is kept.",
        at_least=1,
        at_most=10_000,
    )
    max_iter: int = MAX_ITER.to_field()
    tol: float = TOL.to_field(
        default=1e-4,
        help="On a sample, the fit stops when inertia falls by less than this fraction. "
        "On a whole input it continues until no label changes.",
    )
    asymmetry: float = create_field(
        float,
        4.0,
        "With init 'noise-set', clusters this many times smaller than the mean provide no seed.",
        at_least=2,
    )
    max_rounds: int = create_field(int, 100, "The round limit of init 'noise-set'.", at_least=1)
    refine: int = REFINE.to_field()
    metric: str = METRIC.to_field()

    @property
    def has_fixed_indices(self) -> bool:
        return not isinstance(self.init, str)  # cluster i is the one that starts at init[i]

    def apply_transform(self, transform: Callable[[Array], Array], n_features: int) -> Self:
        import numpy as np

        if isinstance(self.init, str):
            return self
        if (shape := np.shape(self.init)) != (expected := (self.n_clusters, n_features)):
            raise InputError(
                f"init has shape {shape}. Expected (n_clusters, columns) = {expected}."
            )
        try:
            return replace(self, init=transform(np.array(self.init)).tolist())
        except InputError as error:
            raise InputError(f"init is invalid. {error}") from None


def _load_fitter() -> Fitter[KMeansOptions]:
    from daskclust.methods.kmeans import fit

    return fit


def _load_refiner() -> Refiner[KMeansOptions]:
    from daskclust.methods.kmeans import fit

    return fit


METHOD = Method(
    name="kmeans",
    summary="k-means that keeps rare groups apart",
    options_type=KMeansOptions,
    default_bias=1.0,
    get_default_sample_size=lambda options, d: compute_sample_size(options.n_clusters, d),
    load_fitter=_load_fitter,
    predicts_by_centers=True,
    estimate_fit_bytes=lambda options, n, d: 8 * (8 * n + 16 * options.n_clusters * d),
    load_refiner=_load_refiner,
)
