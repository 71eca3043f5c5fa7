"""Score a fit from its sample alone, without a further read."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.algorithms import scores
from daskclust.core.chain import TransformChain
from daskclust.core.errors import FitError
from daskclust.core.method import Method, Resources
from daskclust.core.model import Fit, Sample
from daskclust.core.options import Option
from daskclust.core.shared_options import MethodOptions
from daskclust.pipeline.fitting import fit_sample, transform_sample
from daskclust.predictors import build_predictor

RESAMPLES = Option(int, 5, "The refits that measure stability.", at_least=0, name="resamples")
_RESAMPLE_FRACTION = 0.7


class Quality(NamedTuple):
    """Estimates for the whole input, in scaled units. Only stability includes the noise rows."""

    n_clusters: int
    estimated_inertia: float
    silhouette: float
    davies_bouldin: float
    calinski_harabasz: float
    stability: float  # the mean adjusted Rand index with refits; NaN without any


def score_fit[O: MethodOptions](
    sample: Sample,
    fit: Fit,
    transform: TransformChain,
    method: Method[O],
    options: O,
    resources: Resources,
    resamples: int,
) -> Quality:
    """Score `fit`. Stability compares it with refits of `method` on `resamples` subsamples."""
    predictor, rows, weight = build_predictor(fit), transform.apply(sample.rows), sample.weight
    predicted, squared = predictor.predict(rows)
    labels = predicted
    if transform.imputes:  # expected values would make the clusters look tighter than they are
        rows = transform.apply_to_sample(sample).rows
        labels, _ = predictor.predict(rows)
    rng = np.random.default_rng(options.random_state)

    def measure_agreement() -> float:
        try:
            chain, transformed = transform_sample(_resample(sample, rng), options)
            refit = fit_sample(transformed, chain, method, options, resources)
        except FitError:  # clusters that vanish with a few rows are not stable
            return 0.0
        new_labels, _ = build_predictor(refit).predict(chain.apply(sample.rows))
        return scores.compute_weighted_agreement(predicted, new_labels, weight)

    return Quality(
        fit.n_clusters,
        float(weight[predicted >= 0] @ squared[predicted >= 0]),
        scores.compute_silhouette(rows, labels, weight),
        scores.compute_davies_bouldin(rows, labels, weight),
        scores.compute_calinski_harabasz(rows, labels, weight),
        float(np.mean([measure_agreement() for _ in range(resamples)])) if resamples else np.nan,
    )


def _resample(sample: Sample, rng: np.random.Generator) -> Sample:
    row_count = int(np.ceil(_RESAMPLE_FRACTION * len(sample)))
    subsample = sample.take(np.sort(rng.permutation(len(sample))[:row_count]))
    return replace(subsample, weight=subsample.weight * (len(sample) / row_count), whole=False)
