"""Convert another library's labels of the sample to a model of arrays."""

import numpy as np

from daskclust.algorithms.density import DensityEstimate
from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.errors import FitError, InputError
from daskclust.core.method import Resources
from daskclust.core.model import Fit, Sample
from daskclust.methods.sampled import SampledOptions
from daskclust.neighbors.graph import build_knn_graph
from daskclust.predictors.points import build_point_fit

_NEIGHBOR_COUNT = 20


def fit(sample: Sample, options: SampledOptions, resources: Resources) -> Fit:
    """Label the sample with `options.fit_predict`. If that finds noise, far rows are noise too."""
    assert options.fit_predict is not None
    user_weight = None if sample.user_weight is None else sample.user_weight.copy()
    labels = np.asarray(options.fit_predict(sample.rows.copy(), options.random_state, user_weight))
    if labels.shape != (len(sample),) or labels.dtype.kind not in "iu":
        raise InputError(
            f"estimator.fit_predict returned {labels.dtype} of shape {labels.shape}. Expected one "
            f"integer for each of {len(sample):,} rows. Use a clusterer."
        )
    first, inverse = find_distinct_rows(sample.rows)
    rows, weight, labels = sample.rows[first], np.bincount(inverse, sample.weight), labels[first]
    if labels.max() < 0:
        raise FitError(
            f"estimator labelled all {len(sample):,} sample rows noise. A sample is sparser than "
            "its input: increase the radius, reduce the minimum counts, or increase sample_size."
        )
    result = build_point_fit(rows, weight, labels, options.metric)
    if labels.min() < 0:
        graph = build_knn_graph(rows, weight, _NEIGHBOR_COUNT, resources.threads)
        result.arrays["reach"] = DensityEstimate(graph).compute_noise_thresholds(labels)
    return result
