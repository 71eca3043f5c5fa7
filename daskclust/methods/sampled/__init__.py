"""Any in-memory clusterer, fitted on the sample. It is a Python object, so the CLI omits it."""

from collections.abc import Callable
from typing import Any

from daskclust.core.method import Fitter, Method
from daskclust.core.shared_options import METRIC, MethodOptions


class SampledOptions(MethodOptions):
    metric: str = METRIC.to_field()
    # Set by the estimator: returns labels for (rows, seed, sample_weight or None).
    fit_predict: Callable[[Any, int, Any], Any] | None = None


def _load_fitter() -> Fitter[SampledOptions]:
    from daskclust.methods.sampled import fit

    return fit


METHOD = Method(
    name="sampled",
    summary="A scikit-learn clusterer, extended to all rows by the nearest sample row.",
    options_type=SampledOptions,
    default_bias=0.5,
    get_default_sample_size=lambda options, columns: 5_000,
    load_fitter=_load_fitter,
)
