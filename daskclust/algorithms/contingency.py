"""Sparse contingency tables of classes by clusters, which add up over chunks."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskclust.core.errors import InputError
from daskclust.core.model import MISSING, NOISE, Array

_SMALL_RANGE = 1024  # a range of codes this short is counted densely, whatever the row count


@dataclass(frozen=True, eq=False)
class Contingency:
    """The nonzero cells of the table, ordered by class and then by cluster."""

    classes: Array  # the distinct true values, ascending
    clusters: Array  # the distinct labels, ascending; noise is among them
    class_index: Array  # each cell's index in `classes`
    cluster_index: Array  # each cell's index in `clusters`
    counts: Array  # each cell's row count, int64
    n_left_out: int = 0  # rows that lack a class or a label

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def class_sizes(self) -> Array:
        return _sum_by(self.class_index, self.counts, len(self.classes))

    @property
    def cluster_sizes(self) -> Array:
        return _sum_by(self.cluster_index, self.counts, len(self.clusters))

    @property
    def marginal_sums(self) -> Array:
        """Each cell's class size plus its cluster size: the denominator of its F1."""
        return self.class_sizes[self.class_index] + self.cluster_sizes[self.cluster_index]

    def to_dense(self) -> Array:
        """Return the whole table, with a row per class and a column per cluster."""
        table = np.zeros((len(self.classes), len(self.clusters)), np.int64)
        table[self.class_index, self.cluster_index] = self.counts
        return table

    def __add__(self, other: Contingency) -> Contingency:
        classes, class_code = _encode(np.concatenate([self.classes, other.classes]))
        clusters, cluster_code = _encode(np.concatenate([self.clusters, other.clusters]))
        row = class_code[np.r_[self.class_index, other.class_index + len(self.classes)]]
        column = cluster_code[np.r_[self.cluster_index, other.cluster_index + len(self.clusters)]]
        cells, inverse = np.unique(row * len(clusters) + column, return_inverse=True)
        counts = _sum_by(inverse, np.r_[self.counts, other.counts], len(cells))
        row, column = np.divmod(cells, len(clusters))
        left_out = self.n_left_out + other.n_left_out
        table = Contingency(classes, clusters, row, column, counts, left_out)
        return table._select_cells(counts > 0)

    def drop_class(self, value: Any) -> Contingency:
        return self._select_cells(~is_value(self.classes, value)[self.class_index])

    def _select_cells(self, cells: Array) -> Contingency:
        """Return the table of the mask `cells`, without the classes and clusters that none uses."""
        used_classes, row = np.unique(self.class_index[cells], return_inverse=True)
        used_clusters, column = np.unique(self.cluster_index[cells], return_inverse=True)
        classes, clusters = self.classes[used_classes], self.clusters[used_clusters]
        left_out = self.n_left_out + int(self.counts[~cells].sum())
        return Contingency(classes, clusters, row, column, self.counts[cells], left_out)


def count_contingency(truth: ArrayLike, labels: ArrayLike, unlabelled: Any = NOISE) -> Contingency:
    """Count two arrays of one shape, which may hold numbers or text.

    A row is left out if its class is `unlabelled`, its label is -2, or either is NaN, None,
    masked or empty text.
    """
    if np.shape(truth) != np.shape(labels):
        raise InputError(
            f"truth has shape {np.shape(truth)} and labels has shape {np.shape(labels)}. "
            "Give one class and one label per row."
        )
    masked = np.ma.mask_or(np.ma.getmask(truth), np.ma.getmask(labels))
    kept = ... if masked is np.ma.nomask else ~masked
    classes, class_code = _encode(np.asarray(truth)[kept].ravel())
    clusters, cluster_code = _encode(np.asarray(labels)[kept].ravel())
    cell_code = np.multiply(class_code, len(clusters), out=class_code)
    cell_code += cluster_code
    if len(classes) * len(clusters) <= max(len(cell_code), _SMALL_RANGE):
        dense = np.bincount(cell_code)
        cells = np.flatnonzero(dense)
        counts = dense[cells]
    else:
        cells, counts = np.unique(cell_code, return_counts=True)
    row, column = np.divmod(cells, len(clusters))
    no_class = _is_missing(classes) | is_value(classes, unlabelled)
    no_label = _is_missing(clusters) | is_value(clusters, MISSING)
    table = Contingency(classes, clusters, row, column, counts, int(masked.sum()))
    return table._select_cells(~(no_class[row] | no_label[column]))


def is_value(values: Array, value: Any) -> Array:
    """Return the mask of `values`, of any dtype, that equal `value`."""
    return np.asarray(values == value, dtype=bool)


def _encode(values: Array) -> tuple[Array, Array]:
    """Return a sorted superset of the distinct `values`, and each value's index in it."""
    if values.dtype.kind in "OUST":
        return _encode_objects(values.tolist())
    if values.dtype.kind in "biuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if high - low < max(len(values), _SMALL_RANGE) and max(-low, high) < 2**53:
            codes = values.astype(np.int64)
            if values.dtype.kind != "f" or np.array_equal(codes, values):
                codes -= int(low)
                return np.arange(int(low), int(high) + 1).astype(values.dtype), codes
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def _encode_objects(values: list[Any]) -> tuple[Array, Array]:
    seen = dict.fromkeys(values)
    present = filter(_is_present, seen)
    distinct = sorted(present, key=lambda x: ("" if isinstance(x, Real) else type(x).__name__, x))
    code_of = dict.fromkeys(seen, len(distinct)) | {value: i for i, value in enumerate(distinct)}
    codes = np.fromiter(map(code_of.__getitem__, values), np.int64, len(values))
    return np.fromiter([*distinct, None], object), codes


def _is_present(value: Any) -> bool:
    try:
        return bool(value == value) and value not in (None, "", b"")
    except TypeError:  # pandas.NA has no truth value
        return False


def _is_missing(values: Array) -> Array:
    return is_value(values, None) if values.dtype == object else np.asarray(values != values)


def _sum_by(index: Array, counts: Array, length: int) -> Array:
    return np.bincount(index, counts, length).astype(np.int64)
