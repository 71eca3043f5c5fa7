"""Open Parquet files, and read their footers and the heads of their columns."""

import base64
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.core.source import BATCH_BYTES
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_fetch_errors, translate_read_errors
from daskclust.io.files import Files
from daskclust.io.filesystem import get_request_threads
from daskclust.io.readers.tables import arrow_columns, arrow_tables, source
from daskclust.io.readers.tables.cells import is_empty
from daskclust.io.readers.tables.column_types import HEAD_BYTES, ColumnHead
from daskclust.io.readers.tables.columns import HEAD_ROWS, Kind
from daskclust.numeric.threads import map_threads

PAGE_BYTES = 2**20  # the default of most writers, for a data page and for a dictionary

_LOCAL_BUFFER_BYTES = 2**16
_MIN_HEAD_BATCH_ROWS = 16
_PARTITION_KEY = re.compile(r"(?:^|/)([^/=]*)=([^/]*)(?=/)")  # a directory such as `year=2024`
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Footer(NamedTuple):
    part: arrow_tables.TablePart
    group_rows: list[int]
    max_group_bytes: int  # before compression
    empty_columns: frozenset[str]  # according to the statistics


@contextmanager
def open_file(files: Files, index: int, translate: Any = translate_fetch_errors) -> Iterator[Any]:
    is_local = Directory(files.url).is_local
    with (
        translate(files.get_display_name(index)),
        pa.OSFile(files.paths[index]) if is_local else files.open(index, cache_type="none") as file,
    ):
        # Without a buffer, or with pre_buffer, a whole row group is loaded at once.
        size = _LOCAL_BUFFER_BYTES if is_local else PAGE_BYTES
        yield pq.ParquetFile(
            file, buffer_size=size, pre_buffer=False, page_checksum_verification=True
        )


def read_batches(file: Any, names: list[str], rows: int, groups: Iterable[int]) -> Iterator[Any]:
    """Yield non-empty record batches of at most `rows` rows, none of which spans two `groups`."""
    for group in groups:
        yield from filter(len, file.iter_batches(rows, [group], names, use_threads=False))


def _read_columns(files: Files, index: int, names: list[str]) -> Iterator[Any]:
    with open_file(files, index) as file:
        byte_count = sum(group.total_byte_size for group in _get_groups(file))
        rows = 4 * BATCH_BYTES * file.metadata.num_rows // max(byte_count, 1)
        rows = min(max(rows, 1), source.OUTPUT_BATCH_ROWS)
        yield from read_batches(file, names, rows, range(file.num_row_groups))


def parse_partition_keys(files: Files, index: int) -> dict[str, str | None]:
    """Parse a file's Hive partition keys. `pyarrow.dataset` could, but it imports pandas."""
    pairs = _PARTITION_KEY.findall(files.get_relative_path(index))
    return {unquote(key): None if x == _NULL_PARTITION else unquote(x) for key, x in pairs}


def read_footers(files: Files) -> list[Footer]:
    schemas: dict[bytes, Any] = {}  # one copy of each, however many files there are

    def read_footer(index: int) -> Footer:
        with open_file(files, index, translate_read_errors) as file:
            groups, leaves = _get_groups(file), _get_leaves(file.schema_arrow)
            group_rows, read = [x.num_rows for x in groups], partial(_read_columns, files, index)
            part = arrow_tables.describe_part(file.schema_arrow, sum(group_rows), read)
            part = part._replace(
                schema=schemas.setdefault(part.schema.serialize().to_pybytes(), part.schema),
                categories=part.categories | _find_dictionary_columns(file),
                partition_keys=parse_partition_keys(files, index),
            )
            empty = (x.name for x in part.schema if all(_is_empty(y, x, leaves) for y in groups))
            max_bytes = max((group.total_byte_size for group in groups), default=0)
            return Footer(part, group_rows, max_bytes, frozenset(empty))

    threads = get_request_threads(files.get_filesystem())
    return map_threads(read_footer, range(len(files.paths)), threads)


def _find_dictionary_columns(file: Any) -> frozenset[str]:
    """Return the columns that were written from a dictionary type. Arrow restores only text."""
    encoded = (file.metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded))) if encoded else []
    return frozenset(field.name for field in schema if pa.types.is_dictionary(field.type))


def read_heads(files: Files, footers: list[Footer], names: list[str] | None) -> list[ColumnHead]:
    """Return the heads of the stored columns, then of the partition keys.

    If `names` are given, the other columns are not read past their first batch.
    """
    candidates = set(names or (name for x in footers for name in x.part.schema.names))
    non_empty = {index: footer for index, footer in enumerate(footers) if footer.part.row_count}
    heads: dict[str, Any] = {}
    for index, (part, _, _, empty_columns) in non_empty.items():
        pending = []
        for field in part.schema:
            head = heads.get(field.name)
            is_pending = field.name not in empty_columns and _needs_rows(head, field, candidates)
            # Writers give a column of nulls an arbitrary type, so a file with values replaces it.
            if head is None or (is_pending and not head.values):
                heads[field.name] = part.create_head(field)
            if is_pending:
                pending.append(field)
        if pending:
            with open_file(files, index) as file:
                groups, leaves = _get_groups(file), _get_leaves(file.schema_arrow)
                for field in pending:  # one by one, since each holds a page or two
                    for batch in _read_head_batches(file, groups, field, leaves):
                        heads[field.name].add(batch.column(0))
                        if heads[field.name].is_complete or field.name not in candidates:
                            break
    keys = [footer.part.partition_keys for footer in non_empty.values()]
    for key in dict.fromkeys(itertools.chain(*keys)):
        values: list[Any] = [x[key] for x in keys if x.get(key) is not None]
        with suppress(ValueError):
            values = [int(value) if value.isdigit() else float(value) for value in values]
        heads.setdefault(key, ColumnHead(key, Kind.OBJECT, values, is_category=True))
    return list(heads.values())


def _needs_rows(head: ColumnHead | None, field: Any, candidates: set[str]) -> bool:
    if head is None or field.name not in candidates or (head.values and head.is_complete):
        return head is None
    is_same_type = head.stored_kind is arrow_columns.get_stored_kind(field.type)
    return not head.is_complete if is_same_type else not head.values


def _read_head_batches(
    file: Any, groups: list[Any], field: Any, leaves: dict[str, range]
) -> Iterator[Any]:
    for index, group in enumerate(groups):
        if not _is_empty(group, field, leaves):
            byte_count = sum(group.column(x).total_uncompressed_size for x in leaves[field.name])
            rows = max(HEAD_BYTES * group.num_rows // max(byte_count, 1), _MIN_HEAD_BATCH_ROWS)
            yield from read_batches(file, [field.name], min(rows, HEAD_ROWS), [index])


def _get_groups(file: Any) -> list[Any]:
    return [file.metadata.row_group(index) for index in range(file.num_row_groups)]


def _get_leaves(schema: Any) -> dict[str, range]:
    """Return the indices of the Parquet leaf columns of each top-level column."""
    edges = itertools.accumulate(map(_count_leaves, schema.types), initial=0)
    return dict(zip(schema.names, itertools.starmap(range, itertools.pairwise(edges)), strict=True))


def _count_leaves(type: Any) -> int:
    type = getattr(type, "storage_type", type)  # of an extension type
    return sum(_count_leaves(type.field(index).type) for index in range(type.num_fields)) or 1


def _is_empty(group: Any, field: Any, leaves: dict[str, range]) -> bool:
    """Return whether a row group's statistics show only nulls or empty text in an object column."""
    if not group.num_rows or pa.types.is_null(field.type):
        return True
    if arrow_columns.get_stored_kind(field.type) is not Kind.OBJECT:
        return False
    has_text = arrow_columns.is_text(field.type)
    for chunk in map(group.column, leaves[field.name]):
        if not chunk.is_stats_set:
            return False
        statistics = chunk.statistics
        is_blank = has_text and statistics.has_min_max and statistics.min_raw == statistics.max_raw
        is_blank = is_blank and is_empty(statistics.min_raw.decode(errors="replace"))
        if not is_blank and statistics.null_count != chunk.num_values:
            return False
    return True
