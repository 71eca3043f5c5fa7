"""Load a stored model and validate its arrays before kernels use them."""

import os
from typing import Any

from daskclust.core.errors import InputError
from daskclust.core.model import Model
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.io.writers.model import load_model
from daskclust.methods import REGISTRY, get_method
from daskclust.predictors import validate_fit


def load_valid_model(url: Any) -> Model:
    """Load a saved model or a result's model. Raise InputError if its predictor cannot use it."""
    model = load_model(url)
    with translate_read_errors(Directory.from_location(url)):
        if model.method not in REGISTRY:
            raise ValueError(f"this version has no method {model.method!r}")
        validate_fit(model.fit, len(model.transform.output_names))
        if load := get_method(model.method).load_soft_assigner:
            # Memberships may depend on values that the predictor does not use, so try one row.
            load().compute_memberships(model.fit, model.fit.centers[:1])
    return model


def get_model(model: Any) -> Model:
    """Return the model at a path or in a fitted estimator."""
    if isinstance(model, str | os.PathLike):
        return load_valid_model(model)
    if isinstance(fitted := getattr(model, "model_", None), Model):
        return fitted
    raise InputError(
        "model must be the path of a saved model or a result, or a fitted daskclust estimator. "
        f"This {type(model).__name__} is neither."
    )
