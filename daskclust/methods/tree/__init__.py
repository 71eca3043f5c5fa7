"""Clusters of any shape: the components of a spanning tree with n_clusters - 1 edges removed."""

from daskclust.core.method import Fitter, Method
from daskclust.core.options import create_field
from daskclust.core.shared_options import METRIC, N_CLUSTERS, MethodOptions

EDGES_PER_ROW = 10  # candidate edges, to a row's nearest neighbours


class TreeOptions(MethodOptions):
    n_clusters: int = N_CLUSTERS.to_field()
    cut: str = create_field(
        str,
        "valleys",
        "Cut the tree at density minima, into clusters of similar size, or at its longest edges.",
        choices=("valleys", "balanced", "longest"),
    )
    n_neighbors: int = create_field(
        int,
        10,
        "For 'valleys', neighbours per density estimate: few for thin shapes, many for overlap.",
        at_least=1,
        at_most=1000,
    )
    inequality: float = create_field(
        float,
        0.3,
        "For 'balanced', the Gini index of cluster sizes above which the smallest merge first.",
        at_least=0,
        at_most=1,
    )
    metric: str = METRIC.to_field()


def estimate_fit_bytes(options: TreeOptions, rows: int, columns: int) -> int:
    return rows * (40 * columns + 32 * options.n_neighbors + 100 * EDGES_PER_ROW)


def get_sample_size(options: MethodOptions, columns: int) -> int:
    # Wide data tend to hold more groups, but beyond 256 columns the neighbour search is too slow.
    return max(20_000 if 64 <= columns <= 256 else 10_000, 20 * int(options.n_clusters or 0))


def _load_fitter() -> Fitter[TreeOptions]:
    from daskclust.methods.tree import fit

    return fit


METHOD = Method(
    name="tree",
    summary="Spanning-tree cuts: a given number of clusters of any shape.",
    options_type=TreeOptions,
    default_bias=0.5,
    get_default_sample_size=get_sample_size,
    load_fitter=_load_fitter,
    estimate_fit_bytes=estimate_fit_bytes,
)
