"""Scores that need no true classes, computed on a weighted sample in memory."""

from typing import Any

import numpy as np
from dask import is_dask_collection

from daskclust.algorithms import scores
from daskclust.core.errors import InputError
from daskclust.core.method import Resources
from daskclust.core.model import NOISE, Array
from daskclust.execution.executor import open_executor
from daskclust.execution.memory import get_available_bytes
from daskclust.pipeline.quality import RESAMPLES, Quality, score_fit


def quality_scores(estimator: Any, *, resamples: int = 5) -> Quality:
    """Estimate every score of a fitted estimator from its sample, without reading the input.

    Stability is the mean adjusted Rand index between the fit and `resamples` refits, each on 70%
    of the sample.
    """
    if not hasattr(estimator, "sample_"):
        raise InputError(
            "quality_scores takes a fitted daskclust estimator. A loaded model has no sample: "
            "draw one with daskclust.sample and pass it to a score such as silhouette_score."
        )
    resamples, model = RESAMPLES.validate(resamples), estimator.model_
    method = estimator._method
    options = estimator._extend_options(method.options_type(**model.options))
    with open_executor() as executor:
        resources = Resources(executor.threads, get_available_bytes(None))
    fitted = estimator.sample_, model.fit, model.transform
    return score_fit(*fitted, method, options, resources, resamples)


def silhouette_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """Return how much nearer rows are to their own cluster than to the next, from -1 to 1.

    Like the other two scores it takes rows in memory, such as a sample with its weights, and leaves
    out those with a negative label or a missing value. Beyond 5,000 rows it is an estimate.
    """
    return scores.compute_silhouette(*_validate_inputs(X, labels, sample_weight))


def davies_bouldin_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """Return the mean ratio of spread to distance for the most similar clusters; 0 is best."""
    return scores.compute_davies_bouldin(*_validate_inputs(X, labels, sample_weight))


def calinski_harabasz_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """Return between- over within-cluster variance; higher is better. Weights count rows."""
    return scores.compute_calinski_harabasz(*_validate_inputs(X, labels, sample_weight))


def _validate_inputs(X: Any, labels: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    if is_dask_collection(X) or hasattr(X, "store"):
        raise InputError(
            "This score takes rows in memory. Use quality_scores(estimator), or the rows and "
            "weights of daskclust.sample(X)."
        )
    rows, labels = np.asarray(X, dtype=np.float64), np.asarray(labels)
    weight = np.ones(labels.shape) if sample_weight is None else np.asarray(sample_weight, float)
    if rows.ndim != 2 or not labels.shape == weight.shape == rows.shape[:1]:
        raise InputError(
            f"X has shape {rows.shape}, labels {labels.shape} and sample_weight {weight.shape}. "
            "Give a table, with one label and one weight for each row."
        )
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if labels.dtype.kind not in "if":
        labels = np.unique(labels, return_inverse=True)[1]
    labels = np.where(np.isfinite(rows).all(axis=1), labels, NOISE)
    if len(np.unique(labels[(labels >= 0) & (weight > 0)])) < 2:
        raise InputError("This score compares clusters, so the labels must hold at least two.")
    return rows, labels, weight
