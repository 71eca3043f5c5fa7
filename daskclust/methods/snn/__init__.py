"""Shared nearest neighbours: rows belong together if they have neighbours in common."""

from daskclust.core.limits import MAX_SAMPLE_SIZE
from daskclust.core.method import Fitter, Method
from daskclust.core.options import create_field
from daskclust.core.shared_options import METRIC, N_CLUSTERS, MethodOptions

DEFAULT_NEIGHBORS = 20
SPLICING_NEIGHBORS = 6
_MAX_NEIGHBORS = 1000


class SnnOptions(MethodOptions):
    n_clusters: int | None = N_CLUSTERS.to_field(
        default=None, help="The target number of clusters, to which min_shared is tuned."
    )
    variant: str = create_field(
        str,
        "density",
        "Clusters are components of linked core rows, of all linked rows, or of smooth links.",
        choices=("density", "jarvis-patrick", "splicing"),
    )
    n_neighbors: int | None = create_field(
        int,
        None,
        "The number of neighbours per row; by default 20, or 6 for splicing.",
        at_least=1,
        at_most=_MAX_NEIGHBORS,
    )
    min_shared: int | str = create_field(
        int,
        "auto",
        "Mutual neighbours are linked if they share at least this many neighbours.",
        choices=("auto",),
        at_least=0,
        below=_MAX_NEIGHBORS,
    )
    min_density: int | str = create_field(
        int,
        "auto",
        "For 'density', the minimum of 1 + a row's link count that makes it a core row.",
        choices=("auto",),
        at_least=1,
        at_most=_MAX_NEIGHBORS + 1,
    )
    smoothness: int = create_field(
        int,
        1,
        "For 'splicing', the maximum path length over which rows must share a neighbour.",
        at_least=0,
        at_most=_MAX_NEIGHBORS,
    )
    min_cluster_size: int | None = create_field(
        int,
        None,
        "The minimum number of sample rows in a cluster; by default half of n_neighbors.",
        at_least=1,
        at_most=MAX_SAMPLE_SIZE,
    )
    assign_noise: bool = create_field(bool, False, "Assign noise rows to the nearest cluster.")
    metric: str = METRIC.to_field()


def _estimate_fit_bytes(options: SnnOptions, rows: int, columns: int) -> int:
    return rows * (48 * columns + 48 * max(options.n_neighbors or 0, DEFAULT_NEIGHBORS))


def _get_sample_size(options: SnnOptions, columns: int) -> int:
    # Every row is compared with the sample. A k-d tree makes that cheap only in few columns.
    size = 50_000 if columns <= 3 else 20_000 if columns <= 6 else 8_000 if columns <= 32 else 5_000
    return min(max(size, 100 * (options.n_clusters or 0)), MAX_SAMPLE_SIZE)


def _load_fitter() -> Fitter[SnnOptions]:
    from daskclust.methods.snn import fit

    return fit


METHOD = Method(
    name="snn",
    summary="Shared nearest neighbours: any shape and density, with noise.",
    options_type=SnnOptions,
    default_bias=0.75,
    get_default_sample_size=_get_sample_size,
    load_fitter=_load_fitter,
    estimate_fit_bytes=_estimate_fit_bytes,
)
