"""NNE-FC: clusters expanded from the centres of fuzzy c-means through nearest neighbours."""

from daskclust.core.limits import MAX_SAMPLE_SIZE
from daskclust.core.method import Fitter, Method
from daskclust.core.options import create_field
from daskclust.methods import fuzzy


class ExpansionOptions(fuzzy.FuzzyOptions):
    delta: float | str = create_field(
        float,
        "auto",
        "A cluster's expansion radius is delta plus the distance from its centre to the nearest "
        "row. 'auto' expands all clusters concurrently, with no radius.",
        choices=("auto",),
        at_least=0,
    )
    min_pts: int | str = create_field(
        int,
        "auto",
        "Expansion continues from a row with this many rows within the radius, itself included. "
        "'auto' is 1% of the rows, from 2 to 10.",
        choices=("auto",),
        at_least=1,
        at_most=1000,
    )
    refine: int = 0  # not an option here


def _get_sample_size(options: ExpansionOptions, columns: int) -> int:
    # Expansion takes quadratic time, and every row is compared with the sample.
    size = 12_000 if columns <= 6 else 6_000 if columns <= 32 else 4_000
    return min(max(size, 20 * options.max_cluster_count), MAX_SAMPLE_SIZE)


def _estimate_fit_bytes(options: ExpansionOptions, rows: int, columns: int) -> int:
    neighbors = 20 if isinstance(options.min_pts, str) else max(options.min_pts, 20)
    return rows * (48 * columns + 48 * neighbors)


def _load_fitter() -> Fitter[ExpansionOptions]:
    from daskclust.methods.expansion import fit

    return fit


METHOD = Method(
    name="nne-fc",
    summary="Fuzzy c-means with nearest-neighbour expansion: a given number of curved clusters.",
    options_type=ExpansionOptions,
    default_bias=0.75,
    get_default_sample_size=_get_sample_size,
    load_fitter=_load_fitter,
    estimate_fit_bytes=_estimate_fit_bytes,
    load_soft_assigner=fuzzy.METHOD.load_soft_assigner,
)
