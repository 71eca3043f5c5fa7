"""The decorators that hold the Numba options."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from daskclust.core.model import Array
from daskclust.numeric.numba_internals import attach_disk_cache


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, to run without the GIL. Sums may be reordered to vectorise."""
    # Unlike fastmath=True, these flags keep the checks for NaN and infinity.
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def compile_strict_kernel(function: Callable[..., Any]) -> Any:
    """Compile with IEEE arithmetic in source order, for results on which ties depend."""
    return _compile(function, fastmath=False)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile a helper by inlining it into each kernel that calls it."""
    return njit(function, inline="always")


def to_kernel_layout(rows: Array, dtype: type | None = None) -> Array:
    """Return `rows` in the layout that kernels are compiled for, copying only if necessary."""
    return np.require(rows, dtype, ["C", "A", "W", "E"])


def _compile(function: Callable[..., Any], fastmath: Any) -> Any:
    dispatcher = njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    if "__file__" in function.__globals__:  # interactive code has no source file to hash
        attach_disk_cache(dispatcher)
    return dispatcher
