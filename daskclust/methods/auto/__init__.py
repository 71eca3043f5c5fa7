"""Choose the method and the number of clusters from the sample."""

from daskclust.core.method import Fitter, Method
from daskclust.core.shared_options import METRIC, N_CLUSTERS, PCA, SCALE, MethodOptions
from daskclust.methods import tree

DENSITY_SCALES = (4, 10, 25, 60)  # the values of n_neighbors at which density minima are searched
MAX_MICRO_CLUSTERS = 200  # in the search for compact groups
MAX_COMPONENTS = 300  # the largest n_clusters for which a mixture is a candidate


class AutoOptions(MethodOptions):
    n_clusters: int | None = N_CLUSTERS.to_field(
        default=None, help="The number of clusters; by default selected from the sample."
    )
    metric: str = METRIC.to_field()
    scale: str = SCALE.to_field(default="auto")
    pca: int | str = PCA.to_field(default="auto")


def _estimate_fit_bytes(options: AutoOptions, rows: int, columns: int) -> int:
    tree_options = tree.TreeOptions(n_neighbors=max(DENSITY_SCALES))
    return tree.estimate_fit_bytes(tree_options, rows, columns) + 16 * rows * MAX_COMPONENTS


def _load_fitter() -> Fitter[AutoOptions]:
    from daskclust.methods.auto import fit

    return fit


METHOD = Method(
    name="auto",
    summary="Tries k-means, a Gaussian mixture and tree cuts on the sample, and keeps the best.",
    options_type=AutoOptions,
    default_bias=0.5,
    get_default_sample_size=tree.get_sample_size,
    load_fitter=_load_fitter,
    estimate_fit_bytes=_estimate_fit_bytes,
)
