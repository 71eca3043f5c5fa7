"""Open an in-memory object that has column names. Each reader is imported on demand."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskclust.core.errors import InputError, import_extra
from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io.libraries import get_libraries

_UNNAMED = "0"  # the column label that pandas gives to a Series without a name


def is_table_object(data: Any) -> bool:
    """Return whether `data` is a table or a column that `open_table_object` reads by name."""
    libraries = get_libraries(data)
    # A SciPy DOK matrix is a dict, and Dask and xarray objects have their own readers.
    if isinstance(data, type) or libraries & {"dask", "scipy", "xarray", "zarr"}:
        return False
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, dict):
        return True
    # Test the class first: evaluating `columns` on a lazy frame resolves its query.
    attributes = ("__arrow_c_stream__", "__arrow_c_array__", "columns")
    return any(hasattr(type(data), name) for name in attributes) or hasattr(data, "columns")


def is_text_array(data: Any, selection: Selection) -> bool:
    """Return whether `data` is a matrix with text that `selection` may encode or exclude."""
    if not (selection.categorical_columns or selection.exclude_columns):
        return False
    is_matrix = type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "OUT"
    return is_matrix and any(isinstance(cell, str) for cell in data.flat)


def open_table_object(data: Any, selection: Selection, expected: Sequence[str] | None) -> Source:
    libraries, is_named = get_libraries(data), True
    if "polars" in libraries:
        data, is_named = _convert_polars(data)
    is_arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    if is_arrow and "pandas" not in libraries and not isinstance(data, dict):
        pa = import_extra("pyarrow", "Reading an Arrow table")
        from daskclust.io.readers.tables.arrow_tables import ArrowSource

        if isinstance(data, pa.ChunkedArray) or not hasattr(data, "__arrow_c_stream__"):
            column = data if isinstance(data, pa.ChunkedArray) else pa.array(data)
            is_named = pa.types.is_struct(column.type)
            data = pa.Table.from_struct_array(column) if is_named else pa.table({_UNNAMED: column})
        return ArrowSource(data, selection, expected, is_named)
    if not (
        isinstance(data, dict) or (hasattr(data, "__array__") and hasattr(data, "__getitem__"))
    ):
        raise InputError(
            f"Cannot read a table of type {type(data).__name__}. "
            "Convert it to a pandas, Polars or Arrow table, or write it to Parquet."
        )
    import_extra("pandas", "Reading a dict of columns, or a structured or text array")
    from daskclust.io.readers.tables.pandas_frame import PandasSource

    return PandasSource(data, selection, expected)


def _convert_polars(data: Any) -> tuple[Any, bool]:
    """Return an Arrow table or a dict of columns, and whether the columns have names."""
    import polars as pl

    if not isinstance(data, pl.DataFrame | pl.Series):
        raise InputError(
            f"Cannot read a Polars {type(data).__name__}, whose row order may differ between "
            "evaluations. Call collect() first, or write it with sink_parquet()."
        )
    import_extra("pyarrow", "Reading a Polars table")
    is_named = isinstance(data, pl.DataFrame) or bool(data.name)
    frame = data.to_frame(data.name or _UNNAMED) if isinstance(data, pl.Series) else data
    # Arrow has neither 128-bit integers nor Python objects.
    frame = frame.cast({pl.Int128: pl.Decimal(38, 0), pl.UInt128: pl.Decimal(38, 0)})
    if pl.Object not in frame.dtypes:
        return frame.to_arrow(compat_level=pl.CompatLevel.newest()), is_named
    columns = {x.name: x.to_list() if x.dtype == pl.Object else x.to_arrow() for x in frame}
    return columns if is_named else {0: columns[_UNNAMED]}, is_named
