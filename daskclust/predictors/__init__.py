"""The registry of `Predictor` classes. Several methods share each."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from daskclust.core.model import NOISE, Array, Fit
from daskclust.core.protocols import Predictor

# By `Fit.predictor`, which stored models hold.
_REGISTRY = {
    "centers": "centers:CenterPredictor",
    "points": "points:PointPredictor",
    "minkowski": "minkowski:MinkowskiPredictor",
    "mixture": "mixture:MixturePredictor",
}


def build_predictor(fit: Fit) -> Predictor:
    return _get_predictor_type(fit)(fit)


def validate_fit(fit: Fit, n_features: int) -> None:
    """Raise ValueError or KeyError if a stored fit is corrupt."""
    if fit.n_clusters < 1 or fit.centers.shape != (fit.n_clusters, n_features):
        raise ValueError(f"centres of shape {fit.centers.shape} for {n_features} columns")
    if not np.isfinite(fit.centers).all():
        raise ValueError("centres that are not finite")
    _get_predictor_type(fit).validate(fit, n_features)


def reorder_clusters(fit: Fit, order: Array) -> Fit:
    """Return the fit in which cluster i is the former cluster `order[i]`."""
    new_labels = np.append(np.argsort(order), NOISE).astype(np.int32)
    arrays = {name: new_labels[fit.arrays[name]] for name in _get_predictor_type(fit).label_arrays}
    clusters = {name: values[order] for name, values in fit.clusters.items()}
    return replace(fit, clusters=clusters, arrays=fit.arrays | arrays)


def _get_predictor_type(fit: Fit) -> type[Predictor]:
    if fit.predictor not in _REGISTRY:
        raise ValueError(f"unknown predictor {fit.predictor!r}")
    predictor_type: type[Predictor] = resolve_name(f"{__name__}.{_REGISTRY[fit.predictor]}")
    return predictor_type
