"""Normalize rows, so that Euclidean distances order them as the cosine metric does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.core.model import Array
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import compile_kernel, to_kernel_layout


@dataclass(frozen=True)
class UnitLength(Transform):
    """A row of zeros has no direction, and becomes NaN."""

    name = "unit_length"

    def describe(self, names: Sequence[str]) -> str:
        return "unit length"

    def apply(self, rows: Array) -> Array:
        normalized = np.empty(rows.shape, rows.dtype)
        _normalize_rows(to_kernel_layout(rows), normalized)
        return normalized

    def invert(self, points: Array) -> Array:
        return points


@compile_kernel
def _normalize_rows(rows: Array, out: Array) -> None:
    for row in range(len(rows)):
        squared = 0.0
        for column in range(rows.shape[1]):
            squared += np.float64(rows[row, column]) ** 2
        inverse = 1 / np.sqrt(squared)
        for column in range(rows.shape[1]):
            out[row, column] = rows[row, column] * inverse
