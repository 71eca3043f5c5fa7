"""Count missing values, and resolve the option `missing_policy` from the counts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel

_MAX_SKIPPED_FRACTION = 0.1  # of the non-empty rows, under missing_policy="auto"


class MissingPolicy(NamedTuple):
    """Which rows are usable: the complete ones, or if it `imputes`, all that have a value."""

    imputes: bool
    empty_columns: tuple[int, ...] = ()  # a complete row may lack these

    def find_usable_rows(self, rows: Array, rejects_zeros: bool) -> Array:
        """Return a mask. With `rejects_zeros`, a usable row also needs a value other than 0."""
        min_count = 1 if self.imputes else rows.shape[1] - len(self.empty_columns)
        is_ignored = np.zeros(rows.shape[1], bool)
        is_ignored[list(self.empty_columns)] = not self.imputes
        is_usable: Array = _find_usable_rows(rows, is_ignored, min_count, rejects_zeros)
        return is_usable


@dataclass(frozen=True)
class MissingCounts:
    """Exact counts of the values that are not finite. Those of batches add up."""

    by_column: Array  # (d,): in the rows that are not empty
    histogram: Array  # (d + 1,): entry i counts the rows that lack i values

    @classmethod
    def create(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features, np.int64), np.zeros(n_features + 1, np.int64))

    @classmethod
    def from_rows(cls, rows: Array) -> Self:
        counts = cls.create(rows.shape[1])
        counts.add_rows(rows)
        return counts

    def __add__(self, other: MissingCounts) -> MissingCounts:
        return MissingCounts(self.by_column + other.by_column, self.histogram + other.histogram)

    @property
    def nonempty_count(self) -> int:
        return int(self.histogram[:-1].sum())

    @property
    def empty_columns(self) -> Array:
        """The columns without a value, unless that holds for all."""
        return np.flatnonzero((self.by_column == self.nonempty_count) & (self.by_column > 0))

    @property
    def incomplete_count(self) -> int:
        """The non-empty rows that lack a value in a non-empty column."""
        return int(self.histogram[len(self.empty_columns) + 1 : -1].sum())

    def add_rows(self, rows: Array) -> None:
        _count_missing(rows, self.by_column, self.histogram)

    def add_complete_rows(self, row_count: int) -> None:
        self.histogram[0] += row_count

    def resolve_policy(self, option: str) -> MissingPolicy:
        is_frequent = self.incomplete_count > _MAX_SKIPPED_FRACTION * self.nonempty_count
        imputes = is_frequent if option == "auto" else option == "impute"
        return MissingPolicy(imputes, tuple(self.empty_columns.tolist()))


@compile_kernel
def _count_missing(rows: Array, by_column: Array, histogram: Array) -> None:
    width = rows.shape[1]
    for row in range(len(rows)):
        count = 0
        for column in range(width):
            count += not abs(rows[row, column]) < np.inf
        histogram[count] += 1
        if 0 < count < width:
            for column in range(width):
                by_column[column] += not abs(rows[row, column]) < np.inf


@compile_kernel
def _find_usable_rows(rows: Array, is_ignored: Array, min_count: int, rejects_zeros: bool) -> Array:
    is_usable = np.empty(len(rows), np.bool_)
    for row in range(len(rows)):
        count, nonzero_count = 0, 0
        for column in range(rows.shape[1]):
            is_present = (abs(rows[row, column]) < np.inf) & (not is_ignored[column])
            count += is_present
            nonzero_count += is_present & (rows[row, column] != 0)
        is_usable[row] = count >= min_count and (nonzero_count > 0 or not rejects_zeros)
    return is_usable
