"""Convert a categorical Arrow column to codes. Only its distinct values become Python objects."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from daskclust.core.errors import import_extra
from daskclust.core.model import Array
from daskclust.io.readers.tables import arrow_columns
from daskclust.io.readers.tables.categories import CategoryEncoder


def encode_column(field: Any, column: Any, encoder: CategoryEncoder) -> Array:
    """Return the codes of the Array `column`, as a 2-D array of rows."""
    distinct = arrow_columns.cast_view(arrow_columns.decode_column(column))
    indices: Any = slice(None)
    with suppress(pa.ArrowNotImplementedError):  # nested types and small decimals
        encoded = distinct.dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        indices = arrow_columns.to_numpy(encoded.indices, np.dtype(np.int32))
    if pa.types.is_timestamp(distinct.type):  # as objects, some need pandas
        distinct = distinct.cast(pa.string())
    cells = distinct.to_pylist()
    if restore := _get_extension_converter(field):
        cells = [None if cell is None else restore(cell) for cell in cells]
    return np.asarray(encoder.encode_cells(field.name, cells)[indices, None])


def _get_extension_converter(field: Any) -> Callable[[Any], Any] | None:
    """Return the function from a stored value of an extension type to the value itself."""
    if pa.types.is_dictionary(field.type):
        field = field.with_type(field.type.value_type)
    name = arrow_columns.get_extension_name(field)
    if name == "arrow.uuid":
        return lambda cell: UUID(bytes=cell)
    if name not in ("pandas.period", "pandas.interval"):
        return None
    pd = import_extra("pandas", "Reading periods or intervals as categories")
    if isinstance(field.type, pa.ExtensionType):
        parameters = json.loads(field.type.__arrow_ext_serialize__())
    else:
        parameters = json.loads(field.metadata[b"ARROW:extension:metadata"])
    if name == "pandas.period":
        return lambda cell: pd.Period(ordinal=cell, freq=parameters["freq"])
    return lambda cell: pd.Interval(cell["left"], cell["right"], parameters["closed"])
