"""Detect a Dask collection whose rows differ between two computations.

A shuffle, such as a merge, orders the rows of a partition differently each time. A row's position
then identifies nothing, so labels or weights cannot be paired with rows by position.
"""

import math
import zlib
from collections.abc import Hashable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_MAGNITUDE
from daskclust.core.model import Array

Probes = Mapping[Hashable, Array]  # by the Dask key of a chunk

_PROBE_ROW_COUNT = 32
_PROBE_COLUMN_COUNT = 8
# Recomputed floats may differ by rounding, as on a GPU. A column counts as constant if its range is
# far below _MIN_RELATIVE_RANGE of its magnitude, and probes may differ by _TOLERANCE of a range.
_MIN_RELATIVE_RANGE = 1e-3
_TOLERANCE = 1e-2


class RowOrder:
    """The first probe of each chunk, and whether any later one differed from it."""

    def __init__(self) -> None:
        self.varies = False
        self._first: dict[Hashable, Array] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._first

    def record(self, probes: Probes) -> None:
        for key, probe in probes.items():
            first = self._first.setdefault(key, probe)
            self.varies = self.varies or not (first is probe or _are_close(first, probe))

    def require_stable(self, consequence: str, alternative: str = "") -> None:
        if self.varies:
            raise InputError(
                "The Dask input has other rows, or another row order, each time it is computed, "
                f"as after a merge or a shuffle. {consequence} Persist or store the input "
                f"first{alternative}."
            )


def probe_chunk(chunk: Any) -> Array:
    """Return one number for each of a few evenly spaced rows of an array or a data frame."""
    is_frame = hasattr(chunk, "iloc")
    grid_shape = chunk.shape[:-1] or chunk.shape
    if not math.prod(chunk.shape):
        return np.empty(0)
    row_count = math.prod(grid_shape)
    indices = np.linspace(0, row_count - 1, min(row_count, _PROBE_ROW_COUNT)).astype(np.int64)
    if is_frame:
        rows = chunk.iloc[indices, :_PROBE_COLUMN_COUNT].astype(object).to_numpy()
    else:
        rows = chunk[np.unravel_index(indices, grid_shape)].reshape(len(indices), -1)
    if rows.dtype.kind not in "biuf":
        rows = [[_to_number(cell) for cell in row] for row in rows]
    values = _fill_invalid(rows)
    scale = np.ptp(values, axis=0) + _MIN_RELATIVE_RANGE * np.abs(values).max(axis=0)
    return _project_rows((values - values.mean(axis=0)) / np.where(scale > 0, scale, 1))


def _fill_invalid(values: Any) -> Array:
    """Return float64 values, with 0 for those that are masked, not finite or near overflow."""
    filled = np.ma.filled(np.ma.asarray(values, np.float64), 0)
    return np.where(np.abs(filled) <= MAX_MAGNITUDE, filled, 0)


def _project_rows(values: Array) -> Array:
    # Unequal coefficients, since rows of proportions all have the same plain sum.
    return np.asarray((values * np.cos(np.arange(values.shape[-1]))).sum(axis=-1))


def _to_number(cell: Any) -> float:
    """Return a checksum of text, a projection of a number or a vector, and 0 for any other cell."""
    if isinstance(cell, str):
        return zlib.crc32(cell.encode(errors="replace"))
    if isinstance(cell, Real | list | tuple | np.ndarray):
        with suppress(TypeError, ValueError):  # a list of other things than numbers
            return float(_project_rows(_fill_invalid(cell).ravel()))
    return 0.0


def _are_close(first: Array, second: Array) -> bool:
    if first.shape != second.shape or not first.size:
        return first.shape == second.shape
    return bool(np.abs(second - first).max() <= _TOLERANCE * max(np.ptp(first), 1))
