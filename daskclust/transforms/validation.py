"""Checks on the parameters of a stored transform, which kernels index without bounds checks."""

from typing import Any

import numpy as np


def check_floats(name: str, values: Any, shape: tuple[int, ...], positive: bool = False) -> None:
    """Raise ValueError unless `values` is a finite float64 array of `shape`, or such a scalar."""
    values = np.asarray(values)
    if values.dtype != "f8" or values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"the transform's {name} is not finite float64 of shape {shape}")
    if positive and (values <= 0).any():
        raise ValueError(f"the transform's {name} is not positive")


def check_indices(name: str, values: Any, n_features: int) -> None:
    """Raise ValueError unless `values` is an array of ascending column indices."""
    is_vector = isinstance(values, np.ndarray) and values.dtype == "i8" and values.ndim == 1
    if not (is_vector and len(values) and (np.diff(np.r_[-1, values, n_features]) > 0).all()):
        raise ValueError(f"the transform's {name} are not ascending indices below {n_features}")


def check_count(name: str, value: Any, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise ValueError(f"the transform's {name} is not an integer from {low} to {high}")
