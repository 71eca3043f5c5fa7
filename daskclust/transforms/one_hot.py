"""Replace each categorical column with a block of indicator columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskclust.core.limits import MAX_INDICATORS
from daskclust.core.model import Array
from daskclust.core.names import format_names
from daskclust.core.protocols import Transform
from daskclust.numeric.hashing import mix_bits
from daskclust.numeric.jit import compile_strict_kernel, to_kernel_layout
from daskclust.numeric.threads import split_range
from daskclust.transforms.validation import check_floats, check_indices

_DECODED_POINTS = 64  # per matrix product, which bounds its memory


@dataclass(frozen=True)
class OneHotEncoding(Transform):
    """Outputs the numeric columns, and then one block for each categorical column.

    A block has a column for each category, and an unseen category is a block of zeros. With more
    than MAX_INDICATORS categories, it is that many signs from the hash of the category, at unit
    length. Any two categories are then still about √2 apart, in bounded memory.
    """

    name = "one_hot"

    columns: Array  # the int64 indices of the categorical columns, ascending
    codes: Array  # float64: the categories of each column in turn, ascending
    offsets: Array  # (len(columns) + 1,) int64: where each column's categories start in `codes`

    @cached_property
    def widths(self) -> Array:
        return np.asarray(np.minimum(np.diff(self.offsets), MAX_INDICATORS))

    @property
    def indicator_count(self) -> int:
        return int(self.widths.sum())

    def get_codes(self, block: int) -> Array:
        return self.codes[self.offsets[block] : self.offsets[block + 1]]

    def validate(self, n_features: int) -> None:
        check_indices("columns", self.columns, n_features)
        check_floats("codes", self.codes, (self.codes.size,))
        check_indices("offsets", self.offsets, len(self.codes) + 1)
        if len(self.offsets) != len(self.columns) + 1:
            raise ValueError("the transform's offsets do not match its columns")

    def get_output_names(self, names: Sequence[str]) -> Sequence[str]:
        numeric = [name for index, name in enumerate(names) if index not in self.columns]
        blocks = zip(self.columns, self.widths, strict=True)
        return numeric + [f"{names[x]}[{index}]" for x, width in blocks for index in range(width)]

    def describe(self, names: Sequence[str]) -> str:
        return f"one-hot encode {format_names(names, self.columns)}"

    def apply(self, rows: Array) -> Array:
        numeric = np.delete(np.arange(rows.shape[1]), self.columns)
        encoded = np.zeros((len(rows), len(numeric) + self.indicator_count), rows.dtype)
        rows = to_kernel_layout(rows)
        _encode_rows(rows, numeric, self.columns, self.codes, self.offsets, encoded)
        return encoded

    def invert(self, points: Array) -> Array:
        """Give each categorical column the code of the category that weighs most in its block."""
        start = points.shape[1] - self.indicator_count
        rows = np.empty((len(points), start + len(self.columns)))
        rows[:, np.delete(np.arange(rows.shape[1]), self.columns)] = points[:, :start]
        for block, (column, width) in enumerate(zip(self.columns, self.widths, strict=True)):
            codes = self.get_codes(block)
            vectors = fit_one_hot(codes[:, None], [0]).apply(codes[:, None])
            for part in split_range(len(points), _DECODED_POINTS):
                products = points[part, start : start + width] @ vectors.T
                rows[part, column] = codes[products.argmax(axis=1)]
            start += width
        return rows


def fit_one_hot(rows: Array, columns: Sequence[int]) -> OneHotEncoding:
    """Collect the categories of `columns`, each of which has a value in some row."""
    codes = [np.unique(values[np.isfinite(values)]) for values in rows[:, list(columns)].T]
    offsets = np.cumsum([0, *map(len, codes)], dtype=np.int64)
    return OneHotEncoding(np.array(columns, np.int64), np.concatenate(codes, dtype="f8"), offsets)


@compile_strict_kernel
def _encode_rows(
    rows: Array, numeric: Array, columns: Array, codes: Array, offsets: Array, out: Array
) -> None:
    """Fill `out`, which holds zeros. A missing category gives a block of NaN."""
    sign = MAX_INDICATORS**-0.5
    for row in range(len(rows)):
        for index in range(len(numeric)):
            out[row, index] = rows[row, numeric[index]]
        start = len(numeric)
        for block in range(len(columns)):
            code = np.float64(rows[row, columns[block]]) + 0.0  # adding zero turns -0.0 into 0.0
            first, count = offsets[block], offsets[block + 1] - offsets[block]
            width = min(count, MAX_INDICATORS)
            if not np.isfinite(code):
                for index in range(width):
                    out[row, start + index] = np.nan
            elif count > MAX_INDICATORS:
                bits = mix_bits(mix_bits(np.float64(code).view(np.int64) + 1))
                for index in range(width):
                    out[row, start + index] = sign if bits >> np.uint64(index) & 1 else -sign
            else:
                for index in range(width):
                    out[row, start + index] = codes[first + index] == code
            start += width
