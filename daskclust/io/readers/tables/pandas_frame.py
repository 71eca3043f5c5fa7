"""Read pandas frames, dicts of columns and structured arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask import is_dask_collection

from daskclust.core.errors import InputError, import_extra
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import HasColumns, Region
from daskclust.io.readers.tables.cells import is_number
from daskclust.io.readers.tables.column_types import classify_column
from daskclust.io.readers.tables.columns import TABLE_OPTIONS, Column, Kind, check_selection
from daskclust.io.readers.tables.feature_request import FeatureRequest
from daskclust.io.readers.tables.pandas_columns import FrameConverter, read_head, to_native_order
from daskclust.io.readers.tables.source import OUTPUT_BATCH_ROWS, TableSource


class FrameSource(TableSource):
    """A data frame that starts with the rows `first`. `last` are its last rows, if computed."""

    _name = "The data frame"

    def __init__(
        self, first: pd.DataFrame, last: Any, selection: Selection, expected: Sequence[str] | None
    ) -> None:
        check_selection(selection, "a data frame", *TABLE_OPTIONS)
        self._first, self._last = first, last
        names = list(map(str, first.columns))
        self._is_named = not names or any(isinstance(x, str | tuple) for x in first.columns)
        super().__init__(names, last is not None and not len(last), selection, expected)
        labels = dict(zip(names, first.columns, strict=True))
        self._labelled_features = {labels[name]: x for name, x in self._features.items()}

    @property
    def _converter(self) -> FrameConverter:
        return FrameConverter(self._labelled_features, self.dtype, self._encoder)

    def _classify_columns(self, request: FeatureRequest) -> Iterator[Column]:
        for _, series in self._first.items():
            column = classify_column(read_head(series))._replace(type_name=str(series.dtype))
            is_checked = request.names is None and column.kind is Kind.NUMERIC_TEXT
            is_checked = is_checked and request.needs_type(column.name)
            yield _check_numeric_text(column, series) if is_checked else column

    def _read_last_value(self, name: str) -> Any:
        value = self._last.iloc[-1:, list(map(str, self._first.columns)).index(name)].tolist()[0]
        return value if is_number(value) else None


class PandasSource(FrameSource, HasColumns):
    """Labels are returned as a NumPy array, as in scikit-learn."""

    is_local = in_memory = True
    chunks = (1,)

    def __init__(self, data: Any, selection: Selection, expected: Sequence[str] | None) -> None:
        self._frame = frame = _create_frame(data)
        self.shape = (len(frame),)
        self._is_matrix = isinstance(data, np.ndarray) and data.dtype.names is None
        super().__init__(frame, frame, selection, expected)

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        return self._converter.iterate_rows(self._frame.iloc[region[0]])

    def read_other_columns(self) -> Iterator[Any] | None:
        others = to_native_order(self._frame).drop(columns=self._converter.numeric_labels)
        index = self._frame.index
        is_named = any(name is not None for name in index.names)
        with_index = is_named or not index.equals(pd.RangeIndex(len(index)))
        if not (with_index or len(others.columns)):
            return None
        import_extra("pyarrow", "Writing a table")
        from daskclust.io.readers.tables.pandas_to_arrow import convert_frame

        # One conversion, so that all rows of an object column determine its Arrow type.
        return iter(convert_frame(others, with_index).to_batches(OUTPUT_BATCH_ROWS))


def _check_numeric_text(column: Column, series: pd.Series) -> Column:
    """Search all rows for a non-numeric cell, which made pandas read the column as text."""
    series = series.dropna()
    invalid = series[pd.to_numeric(series.astype(str), errors="coerce").isna().to_numpy()]
    if invalid.empty:
        return column
    return column._replace(
        error=f"Column {column.name!r} holds numbers, but {invalid.iloc[0]!r} at index "
        f"{invalid.index[0]}. Correct the cell, or drop the column."
    )


def _create_frame(data: Any) -> pd.DataFrame:
    """Return a Series, an array or a mapping of columns as a frame of the same values."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.to_frame() if data.ndim == 1 else data
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        return pd.DataFrame(data.astype(object, copy=False), copy=False).infer_objects()
    if isinstance(data, np.ndarray) and data.ndim != 1:
        raise InputError(
            f"A structured array must have one axis, but its shape is {data.shape}. "
            "Flatten it with ravel()."
        )
    columns = data
    if not isinstance(data, dict):
        labels: Any = data.dtype.names if isinstance(data, np.ndarray) else data.columns
        columns = {label: data[label] for label in labels}
    series = {label: _create_series(label, values) for label, values in columns.items()}
    if not series:
        raise InputError("The dict has no columns.")
    (first_label, first), *others = series.items()
    for label, values in others:
        if len(values) != len(first):
            raise InputError(
                f"The columns of the dict differ in length: {first_label!r} has {len(first):,} "
                f"rows and {label!r} has {len(values):,}."
            )
    indexes = [x.index for x in columns.values() if isinstance(x, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("The Series in the dict have different indexes. Pass a DataFrame instead.")
    frame = pd.DataFrame(series, copy=False)
    return frame.set_axis(indexes[0]) if indexes else frame


def _create_series(label: Any, values: Any) -> pd.Series:
    if is_dask_collection(values):
        raise InputError(
            f"The value of {label!r} in the dict is a Dask collection. Pass a Dask data frame."
        )
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values).reset_index(drop=True)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        pa = import_extra("pyarrow", "Reading an Arrow column")
        chunks = values if hasattr(values, "__arrow_c_stream__") else [pa.array(values)]
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)))
    if isinstance(values, list | tuple | range):
        return pd.Series(values, dtype=object)  # inference would round large integers beside None
    array: Any = np.asanyarray(values) if hasattr(values, "__array__") else np.empty(())
    if not array.ndim:
        raise InputError(
            f"The value of {label!r} in the dict has the type {type(values).__name__}. "
            "Expected a list or an array with one item for each row."
        )
    if array.ndim > 1:
        return pd.Series(list(array), dtype=object)
    if array.dtype.names:
        return pd.Series([dict(zip(array.dtype.names, x, strict=True)) for x in array.tolist()])
    if np.ma.is_masked(array) or array.dtype.kind in "SV":
        return pd.Series(array.tolist(), dtype=object)
    return pd.Series(np.asarray(array), copy=False)
