"""The user's sample_weight, read by region so that its chunks need not match the input's."""

from numbers import Real
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.source import Source
from daskclust.io.readers.grid_inputs import open_grid_values
from daskclust.io.readers.grid_values import GridValues


def open_weights(sample_weight: Any, source: Source) -> GridValues | None:
    """Open one weight per row of `source`, or one number for all."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real) or getattr(sample_weight, "shape", None) == ():
        sample_weight = np.broadcast_to(np.asarray(sample_weight, np.float64), source.shape)
    return open_grid_values(sample_weight, source, "sample_weight", _convert_weights)


def _convert_weights(values: Array) -> Array:
    weight = values.astype(np.float64)
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    return weight
