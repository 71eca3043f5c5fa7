"""Read Arrow tables and streams, and the non-feature columns of any table with an Arrow schema."""

import itertools
import mmap
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import HasColumns, Region
from daskclust.io.readers.tables import arrow_columns
from daskclust.io.readers.tables.arrow_columns import ArrowHead, convert_batch
from daskclust.io.readers.tables.column_types import classify_column
from daskclust.io.readers.tables.columns import (
    TABLE_OPTIONS,
    Column,
    check_selection,
    get_index_names,
)
from daskclust.io.readers.tables.feature_request import FeatureRequest
from daskclust.io.readers.tables.scratch import ScratchFile, translate_scratch_errors
from daskclust.io.readers.tables.source import OUTPUT_BATCH_ROWS, TableSource, get_batch_rows
from daskclust.numeric.threads import split_range

_Origin = str | range  # of an output column: a stored column's name, or a pandas RangeIndex
_ReadColumns = Callable[[list[str]], Iterable[Any]]  # column names to non-empty record batches

_UNNAMED_DASK_INDEX = "__null_dask_index__"


class TablePart(NamedTuple):
    """One Parquet file, one stored partition, or a whole table in memory."""

    schema: Any
    row_count: int
    read: _ReadColumns
    index_levels: Mapping[_Origin, str | None] = {}  # the name of each
    categories: frozenset[str] = frozenset()
    partition_keys: Mapping[str, str | None] = {}

    def create_head(self, field: Any) -> ArrowHead:
        return ArrowHead(field, field.name in self.index_levels, field.name in self.categories)


class ArrowSource(TableSource, HasColumns):
    """An Arrow table or stream. Unless it `is_named`, its column names are generated."""

    is_local = in_memory = True
    chunks = (1,)

    def __init__(
        self, data: Any, selection: Selection, expected: Sequence[str] | None, is_named: bool
    ) -> None:
        check_selection(selection, "a table", *TABLE_OPTIONS)
        is_table = isinstance(data, pa.Table | pa.RecordBatch)
        table = pa.table(data) if is_table else _store_stream(data)
        self._table, self._is_named, self.shape = table, is_named, (len(table),)
        self._part = describe_part(table.schema, len(table), partial(select_batches, table))
        super().__init__(table.schema.names, not len(table), selection, expected)

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        batch_rows = get_batch_rows(self._features, self.dtype)
        for batch in select_batches(self._table[region[0]], list(self._features), batch_rows):
            yield convert_batch(batch, self._features, self.dtype, self._encoder)

    def read_other_columns(self) -> Iterator[Any] | None:
        return read_other_columns([self._part], self._numeric_names, "the table")

    def _classify_columns(self, request: FeatureRequest) -> Iterator[Column]:
        for field, column in zip(self._table.schema, self._table.columns, strict=True):
            head = self._part.create_head(field)
            head.add(*filter(len, column.chunks))
            yield classify_column(head)

    def _read_last_value(self, name: str) -> Any:
        return get_last_value(select_batches(self._table[-1:], [name]))


def select_batches(table: Any, names: list[str], rows: int = OUTPUT_BATCH_ROWS) -> Iterator[Any]:
    return filter(len, table.select(names).to_batches(rows))


def get_last_value(batches: Iterable[Any]) -> Any:
    """Return the last value of non-empty record `batches` of one column."""
    return arrow_columns.decode_column(deque(batches, maxlen=1)[0].column(0)[-1:])[0].as_py()


def describe_part(schema: Any, row_count: int, read: _ReadColumns) -> TablePart:
    """Read the pandas metadata of `schema`. Ignore entries that do not match the stored data."""
    metadata = schema.pandas_metadata or {}
    columns = {x.get("field_name", x["name"]): x for x in metadata.get("columns", [])}
    levels: dict[_Origin, Any] = {}
    for entry in metadata.get("index_columns", []):
        if isinstance(entry, str):
            if entry in schema.names:
                levels[entry] = columns.get(entry, {}).get("name")
        elif len(values := range(entry["start"], entry["stop"], entry["step"])) == row_count:
            levels[values] = entry["name"]
    levels = {
        x: None if name in (None, _UNNAMED_DASK_INDEX) else str(name) for x, name in levels.items()
    }
    categories = frozenset(x for x in columns if columns[x]["pandas_type"] == "categorical")
    return TablePart(schema.remove_metadata(), row_count, read, levels, categories)


def read_other_columns(
    parts: Sequence[TablePart], features: Collection[str], table_name: str
) -> Iterator[Any] | None:
    """Return record batches of the columns other than `features`, or None if there are none.

    The index comes first and the partition keys last. Every part must have rows.
    """
    with_index = not _has_default_index(parts)
    origins = [_get_origins(part, features, with_index) for part in parts]
    schemas = list(map(_build_schema, parts, origins, strict=True))
    with _translate_type_errors(table_name):
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    for key in dict.fromkeys(key for part in parts for key in part.partition_keys):
        if key not in features and key not in schema.names:
            schema = schema.append(pa.field(key, pa.string()))

    def iterate_batches() -> Iterator[Any]:
        with _translate_type_errors(table_name):
            for part, part_origins in zip(parts, origins, strict=True):
                yield from _read_part(part, part_origins, schema)

    return iterate_batches() if len(schema) else None


@contextmanager
def _translate_type_errors(table_name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The partitions of {table_name} differ in a column's type ({error}). "
            "Convert that column to one type, drop it, or write the labels to Zarr."
        ) from error


def _has_default_index(parts: Sequence[TablePart]) -> bool:
    """Return whether the index is unnamed and only numbers the rows of the table or each part."""
    if any(list(part.index_levels.values()) not in ([], [None]) for part in parts):
        return False
    if all(x == range(part.row_count) for part in parts for x in part.index_levels):
        return True
    starts = itertools.accumulate([part.row_count for part in parts], initial=0)
    return all(
        _is_sequence_from(start, part, origin)
        for part, start in zip(parts, starts, strict=False)
        for origin in part.index_levels
    )


def _is_sequence_from(start: int, part: TablePart, origin: _Origin) -> bool:
    if isinstance(origin, range):
        return origin == range(start, start + part.row_count)
    if not pa.types.is_integer(part.schema.field(origin).type):
        return False
    for batch in part.read([origin]):
        expected = np.arange(start, start := start + len(batch))
        if not np.array_equal(arrow_columns.to_numpy(batch[origin], np.dtype(np.int64)), expected):
            return False
    return True


def _get_origins(
    part: TablePart, features: Collection[str], with_index: bool
) -> dict[str, _Origin]:
    names = [x for x in part.schema.names if x not in features and x not in part.index_levels]
    levels = {x: name for x, name in part.index_levels.items() if with_index and x not in features}
    index_names = get_index_names(list(levels.values()), {*names, *part.partition_keys})
    return dict(zip([*index_names, *names], [*levels, *names], strict=True))


def _build_schema(part: TablePart, origins: Mapping[str, _Origin]) -> Any:
    fields = {x.name: x.with_nullable(True) for x in part.schema}
    range_field = pa.field("", pa.int64())
    return pa.schema(fields.get(x, range_field).with_name(name) for name, x in origins.items())


def _read_part(part: TablePart, origins: Mapping[str, _Origin], schema: Any) -> Iterator[Any]:
    names = [origin for origin in origins.values() if isinstance(origin, str)]
    start = 0
    # Without stored columns, a batch is a range of which only the length is used.
    ranges = (range(x.start, x.stop) for x in split_range(part.row_count, OUTPUT_BATCH_ROWS))
    batches: Iterable[Any] = part.read(names) if names else ranges
    for batch in batches:
        columns = []
        for field in schema:
            origin = origins.get(field.name)
            if isinstance(origin, str):
                column = batch[origin]
            elif isinstance(origin, range):
                rows = np.arange(start, start + len(batch), dtype=np.int64)
                column = arrow_columns.from_numpy(origin.start + origin.step * rows)
            else:
                column = pa.repeat(part.partition_keys.get(field.name), len(batch))
            columns.append(column if column.type == field.type else column.cast(field.type))
        yield pa.RecordBatch.from_arrays(columns, schema=schema)
        start += len(batch)


def _store_stream(data: Any) -> Any:
    """Read an Arrow stream once into a scratch file, and return it as a memory-mapped Table.

    A second read of a stream may give no rows, or the rows in another order.
    """
    type_name, scratch = type(data).__name__, ScratchFile()
    try:
        reader = pa.RecordBatchReader.from_stream(data)
        with translate_scratch_errors():
            writer = pa.ipc.new_stream(scratch.file, reader.schema)
        for batch in reader:
            with translate_scratch_errors():
                writer.write_batch(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read this {type_name} as a table: {error}") from error
    with translate_scratch_errors():
        writer.close()
        scratch.file.flush()
        mapping = mmap.mmap(scratch.file.fileno(), 0, access=mmap.ACCESS_READ)
    table = pa.ipc.open_stream(pa.py_buffer(mapping)).read_all()
    if not len(table) and not hasattr(data, "__len__"):
        # Not an EmptyInputError: predicting on a consumed stream must not return zero labels.
        raise InputError(f"This {type_name} has no rows. A stream can be read only once.")
    return table
