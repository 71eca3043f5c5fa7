"""Validate the dtype of an input, and convert it to one that kernels support."""

from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array

NUMBER_TYPES = (Real, Decimal, np.bool_, NoneType)  # None is a missing value


def is_real_dtype(dtype: np.dtype[Any]) -> bool:
    """Return whether `dtype` is boolean, integer or float, or an extension such as bfloat16."""
    if not isinstance(dtype, np.dtype):  # a pandas extension type in an xarray object
        return False
    return dtype.kind in "biuf" or (dtype.kind == "V" and np.can_cast(dtype, np.float64))


def check_real_dtype(dtype: np.dtype[Any], name: str) -> None:
    if not is_real_dtype(dtype):
        raise InputError(f"{name} holds {dtype} values, not real numbers.")


def get_native_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return `dtype` in native byte order; longdouble as float64, extension types as float32."""
    if is_real_dtype(dtype) and dtype.isbuiltin == 2:
        return np.dtype(np.float32)
    if dtype.kind == "f" and dtype.itemsize > 8:
        return np.dtype(np.float64)
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def convert_to_numbers(array: Any) -> Any:
    """Convert a NumPy or Dask array of objects, or a Dask array of an extension type."""
    if isinstance(array, np.ndarray):
        return _convert_objects(array) if array.dtype == object else array
    if array.dtype == object:
        return array.map_blocks(_convert_objects, meta=np.empty((0,) * array.ndim))
    return array.astype(get_native_dtype(array.dtype)) if array.dtype.isbuiltin == 2 else array


def _convert_objects(array: Array) -> Array:
    """Convert an object array of numbers to float64. None and masked values become NaN."""
    array = np.ma.filled(array, np.nan)
    if invalid := {x for x in set(map(type, array.flat)) if not issubclass(x, NUMBER_TYPES)}:
        names = ", ".join(sorted(x.__name__ for x in invalid))
        raise InputError(f"The input holds {names} values, not real numbers.")
    try:
        return array.astype(np.float64)
    except OverflowError as error:
        raise InputError(f"The input holds a number outside of float64: {error}.") from None
