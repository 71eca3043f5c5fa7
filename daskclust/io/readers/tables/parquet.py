"""Read Parquet files as one table. Only the feature columns are decoded, in small batches."""

import bisect
import itertools
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import BATCH_BYTES, HasColumns, HasIdentity, Region
from daskclust.io import urls
from daskclust.io.files import Files, create_changed_error
from daskclust.io.readers.arrays.base import split_by_partition
from daskclust.io.readers.tables import arrow_columns, arrow_tables, columns, parquet_files, source
from daskclust.io.readers.tables.column_types import classify_column
from daskclust.io.readers.tables.feature_request import FeatureRequest
from daskclust.io.readers.tables.parquet_files import PAGE_BYTES, open_file, read_batches
from daskclust.io.readers.tables.scratch import ScratchFile

_MAX_OPEN_PAGES = 32  # a table that needs more is wide, and is decoded by sets of columns
_COLUMN_SET_SIZE = 16
_TEXT_EXPANSION = 4  # a number takes about this many times more memory as text
_MAX_CHUNK_BYTES = 2**30


class _Cursor(NamedTuple):
    """A reader that stopped inside a row group, where Parquet cannot seek but only decode."""

    position: int
    remainder: Array
    batches: Iterator[Array]


class _DecodedGroup:
    """A row group of a wide table in a scratch file, as one C-order array per set of columns."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._layout: list[tuple[int, int]] = []  # the file offset and width of each array

    def fill_once(self, batches: Iterable[tuple[int, Array]]) -> None:
        """Store `batches`, each with the index of its column set, unless they are stored."""
        with self._lock:
            if not self._layout:
                self._scratch, layout = ScratchFile(), dict[int, tuple[int, int]]()
                for column_set, batch in batches:
                    layout.setdefault(column_set, (self._scratch.file.tell(), batch.shape[1]))
                    self._scratch.append(batch)
                self._layout = list(layout.values())

    def read(self, start: int, count: int, dtype: np.dtype[Any]) -> Array:
        layout = ((offset + start * n * dtype.itemsize, n) for offset, n in self._layout)
        return np.hstack([self._scratch.read(offset, (count, n), dtype) for offset, n in layout])


class _ReaderCache:
    """The idle cursors and recently decoded row groups of one process. It pickles as empty."""

    def __init__(self) -> None:
        self.cursors: list[_Cursor] = []
        self.get_group = lru_cache(os.cpu_count() or 1)(lambda index: _DecodedGroup())

    def __reduce__(self) -> tuple[Any, ...]:
        return _ReaderCache, ()


class ParquetSource(source.TableSource, HasColumns, HasIdentity):
    def __init__(self, files: Files, selection: Selection, expected: Sequence[str] | None) -> None:
        columns.check_selection(selection, "Parquet", *columns.TABLE_OPTIONS)
        self._files, self._cache, self.path = files, _ReaderCache(), urls.get_local_path(files.url)
        self._name = urls.redact_url(files.url)
        self._footers = footers = parquet_files.read_footers(files)
        group_rows = [rows for footer in footers for rows in footer.group_rows]
        self._group_starts = np.cumsum([0, *group_rows])
        self._first_groups = np.cumsum([0, *(len(footer.group_rows) for footer in footers)])
        self.shape = (int(self._group_starts[-1]),)
        first_files: dict[tuple[Any, ...], int] = {}  # of each distinct schema and set of keys
        for index in [x for x, footer in enumerate(footers) if footer.part.row_count] or [0]:
            part = footers[index].part
            first_files.setdefault((id(part.schema), *part.partition_keys), index)
        schemas = [footers[index].part.schema.names for index in first_files.values()]
        for names in schemas:
            columns.reject_duplicate_names(names)
        keys = sorted({key for footer in footers for key in footer.part.partition_keys})
        names = list(dict.fromkeys(itertools.chain(*schemas, keys)))
        super().__init__(names, not self.n_rows, selection, expected)
        # A feature may have a wider type in a later file than in its head.
        types = [self._get_type(x, name) for x in first_files.values() for name in self._features]
        if not self.categorical_indices:
            self.dtype = source.get_feature_dtype(map(arrow_columns.get_float_dtype, types))

        typical_rows = max(Counter(group_rows).items(), key=lambda item: item[0] * item[1])[0]
        max_rows = max(1, _MAX_CHUNK_BYTES // (self.n_features * self.dtype.itemsize))
        self.chunks = (min(typical_rows, max_rows),)
        self._expansion = _TEXT_EXPANSION if any(map(arrow_columns.is_text, types)) else 1
        max_group_bytes = max(footer.max_group_bytes for footer in footers)
        self._open_pages = min(len(self._features), -(-max_group_bytes // PAGE_BYTES))
        self._is_wide = self._open_pages > _MAX_OPEN_PAGES

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_footers": None}  # tasks do not need them

    @property
    def reader_bytes(self) -> int:
        pages = _COLUMN_SET_SIZE if self._is_wide else self._open_pages
        return 4 * BATCH_BYTES + 3 * pages * PAGE_BYTES  # as stored, as decoded, the dictionary

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        return (self._read_wide if self._is_wide else self._read_narrow)(region[0])

    def record_categories(self, names: dict[float, str]) -> Self:
        recorder = super().record_categories(names)
        recorder._cache = _ReaderCache()  # cached rows were decoded without recording their text
        return recorder

    def get_identity(self) -> Any:
        return self._files.list_again().digest

    def read_other_columns(self) -> Iterator[Any] | None:
        footers = self._footers or parquet_files.read_footers(self._files)
        parts = [footer.part for footer in footers if footer.part.row_count]
        return arrow_tables.read_other_columns(parts, self._numeric_names, self._name)

    def close(self) -> None:
        self._cache.cursors.clear()
        self._cache.get_group.cache_clear()

    def _classify_columns(self, request: FeatureRequest) -> Iterator[columns.Column]:
        heads = parquet_files.read_heads(self._files, self._footers, request.names)
        return map(classify_column, heads)

    def _read_last_value(self, name: str) -> Any:
        index = max(x for x, footer in enumerate(self._footers) if footer.part.row_count)
        if name not in self._footers[index].part.schema.names:
            return None
        groups = [max(x for x, rows in enumerate(self._footers[index].group_rows) if rows)]
        with open_file(self._files, index) as file:
            batches = read_batches(file, [name], source.OUTPUT_BATCH_ROWS, groups)
            return arrow_tables.get_last_value(batches)

    def _get_type(self, file_index: int, name: str) -> Any:
        part = self._footers[file_index].part
        if (position := part.schema.get_field_index(name)) >= 0:
            return part.schema.field(position).type
        if name not in part.partition_keys:
            raise InputError(
                f"The feature {name!r} is missing in {self._files.get_display_name(file_index)}. "
                "Add it to that file, or name other features with --columns."
            )
        return pa.string()

    def _read_narrow(self, rows: slice) -> Iterator[Array]:
        if rows.start == rows.stop:
            return
        position, batch, batches = self._take_cursor(rows.start)
        while position < rows.stop:
            batch = batch if len(batch) else next(batches)
            count = min(len(batch), rows.stop - position)
            if position + count > rows.start:
                yield batch[max(rows.start - position, 0) : count]
            position, batch = position + count, batch[count:]
        if position not in self._group_starts:
            self._cache.cursors.append(_Cursor(position, batch, batches))

    def _take_cursor(self, row: int) -> _Cursor:
        """Return an idle cursor that can advance to `row`, or one at the start of its row group."""
        group = bisect.bisect_right(self._group_starts, row) - 1
        group_start, cursors = int(self._group_starts[group]), self._cache.cursors
        for _ in range(len(cursors)):
            with suppress(IndexError):  # another thread took the last one
                cursor = cursors.pop(0)
                if group_start <= cursor.position <= row:
                    return cursor
                cursors.append(cursor)
        del cursors[:1]  # removing one in any case bounds their count by the thread count
        return _Cursor(group_start, np.empty(0), self._read_from_group(group))

    def _read_from_group(self, group: int) -> Iterator[Array]:
        first_file = bisect.bisect_right(self._first_groups, group) - 1
        for index in range(first_file, len(self._files.paths)):
            with open_file(self._files, index) as file:
                groups = range(max(group - int(self._first_groups[index]), 0), file.num_row_groups)
                yield from self._read_features(file, index, groups, self._features)
        raise create_changed_error(self._name)

    def _read_wide(self, rows: slice) -> Iterator[Array]:
        batch_rows = source.get_batch_rows(self._features, self.dtype)
        for group, group_rows in split_by_partition(self._group_starts, rows):
            decoded = self._cache.get_group(group)
            decoded.fill_once(self._read_column_sets(group))
            for start in range(group_rows.start, group_rows.stop, batch_rows):
                yield decoded.read(start, min(batch_rows, group_rows.stop - start), self.dtype)

    def _read_column_sets(self, group: int) -> Iterator[tuple[int, Array]]:
        index = bisect.bisect_right(self._first_groups, group) - 1
        groups = [group - int(self._first_groups[index])]
        column_sets = itertools.batched(self._features.items(), _COLUMN_SET_SIZE, strict=False)
        with open_file(self._files, index) as file:
            for column_set, features in enumerate(map(dict, column_sets)):
                for batch in self._read_features(file, index, groups, features):
                    yield column_set, batch

    def _read_features(
        self, file: Any, file_index: int, groups: Iterable[int], features: source.Features
    ) -> Iterator[Array]:
        keys = parquet_files.parse_partition_keys(self._files, file_index)
        keys = {x: keys[x] for x in keys if x in features and x not in file.schema_arrow.names}
        names = [name for name in features if name not in keys]
        batch_rows = max(1, source.get_batch_rows(features, self.dtype) // self._expansion)
        for batch in read_batches(file, names, batch_rows, groups):
            for key, value in keys.items():
                batch = batch.append_column(key, pa.repeat(value, len(batch)))
            try:
                rows = arrow_columns.convert_batch(batch, features, self.dtype, self._encoder)
            except InputError as error:
                raise InputError(f"{self._files.get_display_name(file_index)}: {error}") from None
            yield rows
