"""Load a saved model as a fitted estimator."""

from typing import Any

import daskclust
from daskclust.api.models import load_valid_model
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.methods import REGISTRY


def load(path: Any) -> Any:
    """Load a saved model, or the model of a result, as the fitted estimator of its method.

    Nothing is unpickled, and the data that it was fitted on is not needed.

    Parameters
    ----------
    path : str or path
        A local path or any fsspec URL.

    Raises
    ------
    InputError
        If the store is missing, unfinished, corrupt, too large or of a newer format.
    """
    model = load_valid_model(path)
    estimator = getattr(daskclust, REGISTRY[model.method].estimator)
    with translate_read_errors(Directory.from_location(path)):
        return estimator._from_model(model)
