"""Write labels to Parquet or CSV, joined with the columns that identify each input row."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from daskclust.core.errors import import_extra
from daskclust.core.model import Array
from daskclust.core.source import GridMetadata, HasColumns, Region, Source, get_grid_metadata
from daskclust.io.readers.arrays.packing import parse_coordinate_packing
from daskclust.io.readers.tables.columns import find_unused_name
from daskclust.numeric.threads import split_range

pa = import_extra("pyarrow", "Writing a table")

from daskclust.io.readers.tables.arrow_columns import cast_view, decode_run_ends, from_numpy  # noqa: E402

_REGION_BYTES = 16 * 2**20
_ROW_GROUP_BYTES = 4 * 2**20
_FORMULA = r"^(\s*[=+\-@].|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-]([.,]?\d[\d.,]*([eE][+-]?\d+)?%?|[iI]nf(inity)?) *$"


def iterate_labelled_batches(source: Source, values: Mapping[str, Any]) -> Iterator[Any]:
    """Yield record batches of the input's other columns or coordinates, and the results.

    `values` holds "labels" and optionally "distances" and "memberships": arrays of the grid's shape
    (memberships with one more axis) that accept a tuple of slices. An input column with the name
    of a result column gets the suffix `_input`.
    """
    grid = get_grid_metadata(source)
    others = source.read_other_columns() if isinstance(source, HasColumns) else None
    row_bytes = 8 * (len(source.shape) + len(grid.coordinates))
    row_bytes += sum(4 * math.prod(array.shape[len(source.shape) :]) for array in values.values())
    regions = list(_split_regions(source.shape, max(_REGION_BYTES // row_bytes, 1)))
    results = (_read_results(values, region) for region in regions)
    if others is None:
        for region, result in zip(regions, results, strict=True):
            yield _join_columns(_get_coordinate_columns(grid, region), result)
        return
    remainder = None
    for result in results:
        while len(result):
            remainder = remainder if remainder is not None and len(remainder) else next(others)
            count = min(len(remainder), len(result))
            columns = zip(remainder.schema.names, remainder.slice(0, count).columns, strict=True)
            yield _join_columns(dict(columns), result.slice(0, count))
            remainder, result = remainder.slice(count), result.slice(count)


def write_table(file: IO[bytes], file_format: str, batches: Iterable[Any]) -> None:
    """Stream one or more batches of one schema as "parquet" or "csv". `file` stays open."""
    batches = map(_convert_unwritable_columns, batches)
    if file_format == "csv":
        from pyarrow.csv import WriteOptions, write_csv

        for index, batch in enumerate(batches):
            names = batch.schema.names
            if any(not name[:1].isalnum() for name in names):
                names = _escape_formulas(pa.array(names)).to_pylist()
            converted = pa.record_batch(list(map(_convert_column_for_csv, batch.columns)), names)
            write_csv(converted, file, WriteOptions(include_header=index == 0))
        return
    from pyarrow.parquet import ParquetWriter

    groups = _group_batches(batches)
    first = next(groups)
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        for group in itertools.chain([first], groups):
            writer.write_table(group)


def _split_regions(shape: tuple[int, ...], max_rows: int) -> Iterator[Region]:
    """Yield consecutive regions in C order, each of at most `max_rows` rows."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= max_rows)
    inner = tuple(slice(0, size) for size in shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for rows in split_range(shape[axis], max_rows // math.prod(shape[axis + 1 :])):
            yield (*(slice(index, index + 1) for index in outer), rows, *inner)


def _read_results(values: Mapping[str, Any], region: Region) -> Any:
    columns = {"label": np.ravel(values["labels"][region])}
    if "distances" in values:
        columns["distance"] = np.ravel(values["distances"][region])
    if "memberships" in values:
        memberships = np.asarray(values["memberships"][region]).reshape(len(columns["label"]), -1)
        columns |= {f"membership_{cluster}": column for cluster, column in enumerate(memberships.T)}
    return pa.RecordBatch.from_arrays([from_numpy(x) for x in columns.values()], list(columns))


def _get_coordinate_columns(grid: GridMetadata, region: Region) -> dict[str, Any]:
    """Return a column per coordinate, and of indices for each raster dimension without one."""
    slices = dict(zip(grid.dims, region, strict=True))
    arrays: dict[str, tuple[tuple[str, ...], Array]] = {}
    if len(slices) > 1:
        arrays = {dim: ((dim,), np.arange(x.start, x.stop)) for dim, x in slices.items()}
    for name, (dims, values, attrs) in grid.coordinates.items():
        if dims:
            values = np.asarray(values[tuple(slices[dim] for dim in dims)])
            arrays[name] = dims, _decode_coordinate(name, dims, values, attrs)
    shape = [x.stop - x.start for x in region]
    columns = {}
    for name, (dims, values) in arrays.items():
        values = values.transpose([dims.index(dim) for dim in grid.dims if dim in dims])
        values = values[tuple(slice(None) if dim in dims else None for dim in grid.dims)]
        columns[name] = from_numpy(np.broadcast_to(values, shape).ravel())
    return columns


def _decode_coordinate(name: str, dims: tuple[str, ...], values: Array, attrs: Any) -> Array:
    if values.dtype.kind not in "iuf":
        return values
    if " since " not in str(attrs.get("units")):
        return parse_coordinate_packing(attrs, values.dtype, name).unpack(values)
    xarray = import_extra("xarray", "Writing times to a table")
    encoded = xarray.Dataset({"_": (dims, values, attrs)})
    times = xarray.decode_cf(encoded)["_"].to_numpy()
    return np.asarray(times if times.dtype.kind == "M" else times.astype(str))  # other calendars


def _join_columns(columns: Mapping[str, Any], result: Any) -> Any:
    added = result.schema.names
    existing = {*columns, *added}
    names = [find_unused_name(f"{x}_input", existing) if x in added else x for x in columns]
    return pa.RecordBatch.from_arrays([*columns.values(), *result.columns], names + added)


def _convert_unwritable_columns(batch: Any) -> Any:
    """Convert the Arrow layouts that the Parquet and CSV writers reject."""
    for index, field in enumerate(batch.schema):
        column = original = batch.column(index)
        if pa.types.is_run_end_encoded(column.type):
            column = decode_run_ends(column)
        if pa.types.is_union(column.type) or pa.types.is_interval(column.type):
            column = _format_column(column)
        if pa.types.is_dictionary(column.type):
            values, is_ordered = cast_view(column.dictionary), column.type.ordered
            is_nested = values.type.num_fields or isinstance(values.type, pa.BaseExtensionType)
            if is_nested or values.null_count:
                column = values.take(column.indices)
            else:
                column = pa.DictionaryArray.from_arrays(column.indices, values, ordered=is_ordered)
        if column is not original:
            batch = batch.set_column(index, field.with_type(column.type), column)
    return batch


def _group_batches(batches: Iterable[Any]) -> Iterator[Any]:
    pending, size = [], 0
    for batch in batches:
        pending.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def _convert_column_for_csv(column: Any) -> Any:
    """Convert `column` to a type that the CSV writer accepts."""
    if pa.types.is_dictionary(column.type):
        return _convert_column_for_csv(column.dictionary_decode())
    type = column.type
    if getattr(type, "extension_name", None) == "pandas.period":  # stored as ordinals
        return pa.array(column.to_pandas().astype("string"))
    if pa.types.is_primitive(type) or pa.types.is_decimal(type):
        return column
    if type not in (pa.string(), pa.large_string()):
        column = _format_column(column)
    return _escape_formulas(column)


def _format_column(column: Any) -> Any:
    return pa.array([_format_value(value) for value in column.to_pylist()], pa.string())


def _format_value(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_format_value)
    return None if value is None else str(value)


def _escape_formulas(text: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    import pyarrow.compute as pc

    is_formula = pc.match_substring_regex(text, f"(?s){_FORMULA}")
    if not is_formula.true_count:
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
