"""Convert pandas columns to rows and column heads. Only an Arrow-backed column imports pyarrow."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskclust.core.model import Array
from daskclust.io.readers.tables import cells
from daskclust.io.readers.tables.categories import CategoryEncoder
from daskclust.io.readers.tables.column_types import ColumnHead
from daskclust.io.readers.tables.columns import HEAD_ROWS, Kind
from daskclust.io.readers.tables.source import Features, get_batch_rows
from daskclust.io.readers.tables.vectors import convert_vectors
from daskclust.numeric.threads import split_range

_SCAN_ROWS = 2**16
_LATE_VALUE_COUNT = 16
_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


class FrameConverter(NamedTuple):
    """Converts frames to rows of numbers."""

    features: Features  # by the frame's own column labels, which need not be text
    dtype: np.dtype[Any]
    encoder: CategoryEncoder

    @property
    def numeric_labels(self) -> list[Any]:
        return [label for label in self.features if str(label) not in self.encoder.columns]

    def iterate_rows(self, frame: pd.DataFrame) -> Iterator[Array]:
        for rows in split_range(len(frame), get_batch_rows(self.features, self.dtype)):
            batch = to_native_order(frame.iloc[rows])[list(self.features)]
            is_plain = all(isinstance(x, np.dtype) and x.kind in "biuf" for x in batch.dtypes)
            if is_plain and not (self.encoder.columns or any(self.features.values())):
                yield np.ascontiguousarray(batch.to_numpy(self.dtype))
            else:
                columns = zip(batch.items(), self.features.values(), strict=True)
                yield np.hstack([self._convert_column(x, length) for (_, x), length in columns])

    def _convert_column(self, series: pd.Series, length: int | None) -> Array:
        if str(series.name) in self.encoder.columns:
            return _encode_series(series, self.encoder)
        return _convert_series(series, length, self.dtype)


def select_head_rows(frame: pd.DataFrame, row_count: int = HEAD_ROWS) -> pd.DataFrame:
    """Copy the first `row_count` rows, and the first values of columns that are empty in them.

    The concatenated results for all partitions of a frame are a FrameSource's `first` rows.
    """
    positions = set(range(min(row_count, len(frame))))
    for _, series in frame.items():
        if _get_stored_kind(series.dtype) is Kind.OBJECT:
            candidates = (
                rows.start + position
                for rows in split_range(len(series), _SCAN_ROWS)
                for position in _find_candidates(series.iloc[rows])
            )
            found = (x for x in candidates if not cells.is_empty(series.iloc[x]))
            if (first := next(found, 0)) >= row_count:
                positions.update([first, *itertools.islice(found, _LATE_VALUE_COUNT)])
    ordered = sorted(positions)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1) if ordered else []
    # Slices, because `take` rejects big-endian data and several Arrow types.
    parts = [frame.iloc[run[0] : run[-1] + 1] for run in runs] or [frame]
    return pd.concat([to_native_order(part) for part in parts]).copy()


def read_head(series: pd.Series) -> ColumnHead:
    name, dtype = str(series.name), series.dtype
    if isinstance(dtype, pd.ArrowDtype):
        from pyarrow import field

        from daskclust.io.readers.tables.arrow_columns import ArrowHead

        arrow_head = ArrowHead(field(name, dtype.pyarrow_dtype))
        arrow_head.add(*series.array.__arrow_array__().chunks)
        return arrow_head
    is_category = isinstance(dtype, pd.CategoricalDtype)
    stored_kind = _get_stored_kind(dtype.categories.dtype if is_category else dtype)
    head = ColumnHead(name, stored_kind, is_category=is_category)
    if stored_kind is not Kind.OBJECT:
        values, numpy_dtype = series.array[:HEAD_ROWS], getattr(dtype, "numpy_dtype", dtype)
        is_plain = isinstance(dtype, np.dtype) and stored_kind is not Kind.OTHER
        head.values = (np.asarray(values) if is_plain else values).tolist()
        if (is_missing := np.asarray(values.isna())).any():
            head.values = list(itertools.compress(head.values, ~is_missing))
        head.dtype = numpy_dtype if isinstance(numpy_dtype, np.dtype) else None
        return head
    start = 0
    while start < len(series) and not head.is_complete:
        rows = series.iloc[start : (start := start + (_SCAN_ROWS if start else HEAD_ROWS))]
        positions = _find_candidates(rows)
        for batch in split_range(len(positions), HEAD_ROWS):
            head.add_cells(rows.iloc[positions[batch]].tolist(), 0)
            if len(head.values) >= HEAD_ROWS:
                break
        head.add_cells([], len(rows))
    return head


def _get_stored_kind(dtype: Any) -> Kind:
    if dtype.kind in "biuf":
        return Kind.BOOLEAN if dtype.kind == "b" else Kind.NUMBER
    is_other = dtype.kind in "mMc" or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype)
    return Kind.OTHER if is_other else Kind.OBJECT


def _find_candidates(series: pd.Series) -> Array:
    """Return the positions of the cells that vectorized operations cannot identify as empty."""
    mask = series.notna()
    if isinstance(series.dtype, pd.StringDtype):
        mask &= ~series.isin(cells.MISSING_TEXT)
    return np.flatnonzero(np.asarray(mask))


def _convert_series(series: pd.Series, length: int | None, dtype: np.dtype[Any]) -> Array:
    """Convert a column of scalars, or of vectors of `length`, to a 2-D array of rows."""
    name = str(series.name)
    if isinstance(series.dtype, pd.ArrowDtype):
        from daskclust.io.readers.tables.arrow_columns import convert_column

        chunks = series.array.__arrow_array__().chunks
        return np.concatenate([convert_column(name, chunk, length, dtype) for chunk in chunks])
    if length is not None:
        return convert_vectors(name, series, pd.Series.tolist, length, dtype)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind in "biuf":
        return np.asarray(series.to_numpy(dtype, na_value=np.nan))[:, None]
    if series.dtype == object and pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS:
        return np.asarray(series.to_numpy(na_value=np.nan), dtype)[:, None]
    try:
        codes, distinct = pd.factorize(series, use_na_sentinel=False)
    except TypeError as error:  # an unhashable cell
        raise cells.create_scalar_error(name, f"other objects ({error})") from error
    return np.asarray(cells.convert_scalars(name, distinct.tolist(), dtype)[codes, None])


def _encode_series(series: pd.Series, encoder: CategoryEncoder) -> Array:
    """Convert a categorical column to a 2-D array of codes."""
    name = str(series.name)
    if isinstance(series.dtype, pd.ArrowDtype):
        from pyarrow import field

        from daskclust.io.readers.tables.arrow_categories import encode_column

        chunks = series.array.__arrow_array__().chunks
        return np.concatenate([encode_column(field(name, x.type), x, encoder) for x in chunks])
    try:
        indices, distinct = pd.factorize(series)
    except TypeError:  # an unhashable cell, for which the encoder raises an error
        return encoder.encode_cells(name, series)[:, None]
    # A missing value has the index -1.
    return np.asarray(encoder.encode_cells(name, [*distinct.tolist(), None])[indices, None])


def to_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert big-endian columns, which most pandas operations reject."""
    dtypes = frame.dtypes
    swapped = [x for x in set(dtypes.tolist()) if isinstance(x, np.dtype) and not x.isnative]
    if not swapped:
        return frame
    return frame.astype({label: x.newbyteorder("=") for label, x in dtypes.items() if x in swapped})
