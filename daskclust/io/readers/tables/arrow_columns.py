"""Convert Arrow columns to NumPy arrays and column heads, and NumPy arrays to Arrow.

Arrow's own `to_numpy` and `pa.array` import pandas, which takes longer than a small job.
"""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.io.readers.tables.categories import CategoryEncoder
from daskclust.io.readers.tables.cells import convert_scalars, create_scalar_error, is_empty
from daskclust.io.readers.tables.column_types import ColumnHead
from daskclust.io.readers.tables.columns import HEAD_ROWS, Kind
from daskclust.io.readers.tables.source import Features
from daskclust.io.readers.tables.vectors import convert_vectors, format_length_error

_OBJECT_BATCH_ROWS = 64  # converted to Python at once, since a cell may be large
_LIST_TYPES = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)


class ArrowHead(ColumnHead):
    """The head of the column `field`, collected from its first Arrays."""

    def __init__(self, field: Any, is_index: bool = False, is_category: bool = False) -> None:
        is_period = get_extension_name(field) == "pandas.period"
        super().__init__(field.name, get_stored_kind(field.type), is_index=is_index)
        self.is_category = is_category or is_period or pa.types.is_dictionary(field.type)
        self.dtype = get_float_dtype(field.type)

    def add(self, *arrays: Any) -> None:
        """Add the next Arrays, of any length. Rows after the head are ignored."""
        for array in itertools.takewhile(lambda _: not self.is_complete, arrays):
            if self.stored_kind is not Kind.OBJECT:
                self._add_scalars(decode_column(array.slice(0, HEAD_ROWS - self._row_count)))
            elif _has_no_values(array):
                self.add_cells([], len(array))
            else:
                for start in range(0, len(array), _OBJECT_BATCH_ROWS):
                    batch = cast_view(decode_column(array.slice(start, _OBJECT_BATCH_ROWS)))
                    self.add_cells(_convert_cells(batch), len(batch), batch.nbytes)
                    if self.is_complete:
                        break

    def _add_scalars(self, array: Any) -> None:
        values = array.drop_null() if array.null_count else array
        if self.stored_kind is Kind.OTHER:  # one example; some times need pandas as objects
            values = values.slice(0, 1)
            if pa.types.is_timestamp(values.type):
                values = values.cast(pa.timestamp("s"), safe=False)
            if not pa.types.is_interval(values.type):
                values = values.cast(pa.string())
        self.add_cells(values.to_pylist(), len(array))


def get_extension_name(field: Any) -> str:
    # An extension type is only field metadata until its library has registered it.
    stored = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", stored))


def get_stored_kind(type: Any) -> Kind:
    type = _get_value_type(type)
    if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type):
        return Kind.NUMBER
    if pa.types.is_boolean(type):
        return Kind.BOOLEAN
    return Kind.OTHER if pa.types.is_temporal(type) else Kind.OBJECT


def is_text(type: Any) -> bool:
    return _get_value_type(type) in (pa.string(), pa.large_string(), pa.string_view())


def get_float_dtype(type: Any) -> np.dtype[Any]:
    """Return float32 if it holds every number of `type` exactly, and otherwise float64."""
    type = _get_element_type(type)
    is_small = type in (pa.float32(), pa.null()) or (_is_numeric(type) and type.bit_width <= 16)
    return np.dtype(np.float32 if is_small else np.float64)


def convert_batch(
    batch: Any, features: Features, dtype: np.dtype[Any], encoder: CategoryEncoder
) -> Array:
    """Convert the columns `features` of a record batch to rows."""
    parts = []
    groups = itertools.groupby(features, lambda name: (features[name], name in encoder.columns))
    for (length, is_categorical), group in groups:
        names = list(group)
        if is_categorical:
            from daskclust.io.readers.tables.arrow_categories import encode_column

            parts += [encode_column(batch.field(name), batch[name], encoder) for name in names]
            continue
        selected = batch.select(names)
        types = set() if length else set(selected.schema.types)
        if types and all(_is_numeric(x) and _get_value_type(x) == x for x in types):
            columns = [_cast_numbers(column, dtype) for column in selected.columns]
            tensor = pa.RecordBatch.from_arrays(columns, names).to_tensor(null_to_nan=True)
            parts.append(tensor.to_numpy())
        else:
            parts += [convert_column(name, batch[name], length, dtype) for name in names]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def convert_column(name: str, column: Any, length: int | None, dtype: np.dtype[Any]) -> Array:
    """Convert an Array of scalars, or of vectors of `length`, to a 2-D array of rows."""
    column = decode_column(column)
    if column.null_count == len(column):  # writers give a column of nulls an arbitrary type
        return np.full((len(column), length or 1), np.nan, dtype)
    if length is None:
        return _convert_scalars(name, column, dtype)[:, None]
    if isinstance(column.type, _LIST_TYPES) and _is_numeric(_get_element_type(column.type)):
        return _convert_lists(name, column, length, dtype)
    return convert_vectors(name, column, _convert_cells, length, dtype)


def to_numpy(column: Any, dtype: np.dtype[Any]) -> Array:
    """Return `column` as `dtype`, with NaN for null. Only a cast or a null forces a copy."""
    column = _cast_numbers(column, dtype)
    if not len(column):
        return np.empty(0, dtype)
    values = np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)
    return np.where(to_mask(column.is_valid()), values, np.nan) if column.null_count else values


def to_mask(column: Any) -> Array:
    """Convert a boolean Array that has no nulls."""
    return to_numpy(column, np.dtype(np.uint8)).view(bool)


def from_numpy(values: Array) -> Any:
    if values.dtype.kind == "T":
        return pa.array(values.tolist())
    dtype = np.float64 if values.dtype.type is np.longdouble else values.dtype.newbyteorder("=")
    values = np.ascontiguousarray(values, dtype)
    if values.dtype.kind not in "iuf":
        return pa.array(values)
    buffers = [None, pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def decode_column(column: Any) -> Any:
    """Return an Array without its extension, dictionary and run-end encodings."""
    if isinstance(column.type, pa.BaseExtensionType):
        return decode_column(column.storage)
    if pa.types.is_dictionary(column.type):
        return decode_column(cast_view(column.dictionary).take(column.indices))
    if pa.types.is_run_end_encoded(column.type):
        return decode_column(decode_run_ends(column))
    return column


def decode_run_ends(column: Any) -> Any:
    """Decode a run-end encoded Array. Unlike Arrow's kernel, this takes every value type."""
    rows = np.arange(column.offset, column.offset + len(column))
    runs = np.searchsorted(to_numpy(column.run_ends, np.dtype(np.int64)), rows, side="right")
    return cast_view(column.values).take(from_numpy(runs))


def cast_view(column: Any) -> Any:
    """Cast a string or binary view, which most Arrow kernels reject, to the large type."""
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if pa.types.is_binary_view(column.type) else column


def _cast_numbers(column: Any, dtype: np.dtype[Any]) -> Any:
    type = pa.from_numpy_dtype(dtype)
    return column if column.type == type else column.cast(type, safe=False)


def _convert_scalars(name: str, column: Any, dtype: np.dtype[Any]) -> Array:
    if _is_numeric(column.type):
        return to_numpy(column, dtype)
    if not is_text(column.type):
        raise create_scalar_error(name, f"the type {column.type}")
    encoded = cast_view(column).dictionary_encode(null_encoding="encode")
    values = convert_scalars(name, encoded.dictionary.to_pylist(), dtype)
    return np.asarray(values[to_numpy(encoded.indices, np.dtype(np.int32))])


def _convert_lists(name: str, column: Any, length: int, dtype: np.dtype[Any]) -> Array:
    lengths, values = _get_lengths(column), decode_column(column.flatten())  # skips null lists
    while isinstance(values.type, _LIST_TYPES):
        inner_offsets = np.concatenate([[0], np.cumsum(_get_lengths(values))])
        lengths = np.diff(inner_offsets[np.cumsum(lengths)], prepend=0)
        values = decode_column(values.flatten())
    is_present = lengths == length
    if len(other_lengths := lengths[~is_present & (lengths > 0)]):
        raise InputError(format_length_error(name, length, other_lengths[0]))
    vectors = to_numpy(values, dtype).reshape(-1, length)
    if is_present.all():
        return vectors
    rows = np.full((len(column), length), np.nan, dtype)
    rows[is_present] = vectors
    return rows


def _convert_cells(column: Any) -> list[Any]:
    """Convert to Python objects. A nested time that Python cannot represent becomes text."""
    try:
        return list(column.to_pylist())
    except ValueError, OverflowError:
        return [str(column.type)] * len(column)


def _has_no_values(column: Any) -> bool:
    """Return whether all cells are null or empty text, without converting each of them."""
    if column.null_count == len(column):
        return True
    if not (is_text(column.type) and is_empty(decode_column(column.slice(0, 1))[0].as_py())):
        return False
    distinct = cast_view(decode_column(column)).unique()
    return all(is_empty(cell.as_py()) for cell in distinct)


def _get_lengths(lists: Any) -> Array:
    return np.nan_to_num(to_numpy(lists.value_lengths(), np.dtype(np.float64))).astype(np.int64)


def _get_value_type(type: Any) -> Any:
    """Return `type` without its extension, dictionary and run-end encodings."""
    if isinstance(type, pa.BaseExtensionType):
        return _get_value_type(type.storage_type)
    if pa.types.is_dictionary(type) or pa.types.is_run_end_encoded(type):
        return _get_value_type(type.value_type)
    return type


def _get_element_type(type: Any) -> Any:
    type = _get_value_type(type)
    is_list = isinstance(type, _LIST_TYPES) and not pa.types.is_map(type)
    return _get_element_type(type.value_type) if is_list else type


def _is_numeric(type: Any) -> bool:
    return get_stored_kind(type) in (Kind.NUMBER, Kind.BOOLEAN)
