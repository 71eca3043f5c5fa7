"""Convert the columns that table output copies from a pandas frame to Arrow, without loss."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from daskclust.io.readers.tables.arrow_columns import from_numpy
from daskclust.io.readers.tables.cells import is_null
from daskclust.io.readers.tables.columns import get_index_names
from daskclust.io.readers.tables.vectors import is_sequence

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def convert_frame(frame: pd.DataFrame, with_index: bool) -> Any:
    """Return `frame` as an Arrow table, which starts with the index levels if `with_index`."""
    columns = {str(label): series for label, series in frame.items()}
    if with_index:
        levels = [None if name is None else str(name) for name in frame.index.names]
        names = get_index_names(levels, columns)
        columns = {x: frame.index.get_level_values(i) for i, x in enumerate(names)} | columns
    return pa.table({name: _convert_values(values) for name, values in columns.items()})


def _convert_values(values: pd.Series | pd.Index) -> Any:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pa.chunked_array(_convert_values(dtype.categories)).combine_chunks()
        codes = values.array.codes
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, categories, ordered=dtype.ordered)
    if not isinstance(dtype, np.dtype | pd.SparseDtype):
        return pa.array(values, from_pandas=True)
    array = np.asarray(values)
    if array.dtype.kind == "O":
        return _convert_objects(array)
    if array.dtype.kind == "c" or array.dtype.type is np.longdouble:
        return _format_cells(array)
    if array.dtype.kind in "iu":
        return from_numpy(array)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return pa.array(native, from_pandas=True)


def _convert_objects(cells: Any) -> Any:
    """Convert cells of one type to its Arrow type, and cells of mixed types to text.

    Arrow's inference would coerce them, such as an integer to a timestamp beside a datetime.
    """
    present = cells[~pd.isna(cells)]
    inferred = pd.api.types.infer_dtype(present)
    with suppress(*_CONVERSION_ERRORS):
        if inferred in ("floating", "mixed-integer-float"):
            return pa.array(cells, pa.float64(), from_pandas=True)  # rejects inexact integers
        if inferred == "integer":
            integers = [None if is_null(cell) else int(cell) for cell in cells]
            return pa.array(integers, pa.uint64() if max(map(int, present)) >= 2**63 else None)
        if inferred in ("string", "boolean") or len(set(map(type, present))) <= 1:
            return pa.array(cells, from_pandas=True)
    with suppress(*_CONVERSION_ERRORS):
        if all(map(is_sequence, present)):
            return pa.array([None if is_null(x) else _to_list(x) for x in cells])
    return _format_cells(cells)


def _format_cells(cells: Iterable[Any]) -> Any:
    return pa.array([None if is_null(x) else _format_cell(x) for x in cells], pa.string())


def _format_cell(cell: Any) -> str:
    if is_sequence(cell):  # `str` abbreviates a long array
        return json.dumps(_to_list(cell), ensure_ascii=False, default=str)
    return str(cell)


def _to_list(cell: Any) -> Any:
    return list(cell) if isinstance(cell, list | tuple) else np.asanyarray(cell).tolist()
