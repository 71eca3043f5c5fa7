"""Read a Dask data frame, directly or from a copy in which every read sees the same row order."""

import copy
import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa

from daskclust.core.errors import EmptyInputError, InputError, RunError
from daskclust.core.model import Array
from daskclust.core.row_order import Probes, probe_chunk
from daskclust.core.selection import Selection
from daskclust.core.source import (
    HasColumns,
    HasContainer,
    HasGraph,
    Region,
    Source,
    merge_category_names,
)
from daskclust.io.readers.arrays.base import split_by_partition
from daskclust.io.readers.arrays.dask_array import compute_tasks, find_local_stores
from daskclust.io.readers.grid_values import GridValues, ValueStream, convert_mask
from daskclust.io.readers.tables.arrow_tables import TablePart, read_other_columns, select_batches
from daskclust.io.readers.tables.columns import HEAD_ROWS
from daskclust.io.readers.tables.pandas_columns import FrameConverter, select_head_rows
from daskclust.io.readers.tables.pandas_frame import FrameSource
from daskclust.io.readers.tables.pandas_to_arrow import convert_frame
from daskclust.io.readers.tables.source import HasLazyColumns
from daskclust.io.writers.staging import Scratch

_FULL_HEAD_PARTITIONS = 8  # later partitions contribute only each column's first value

_StoredPartition = tuple[str, int, Any]  # its file name, row count and non-feature schema


class _PartitionScan:
    def __init__(self, partition: pd.DataFrame, head_rows: int) -> None:
        index, self.row_count, self.probe = partition.index, len(partition), probe_chunk(partition)
        self.head, self.tail = select_head_rows(partition, head_rows), partition.iloc[-1:].copy()
        self.index_start = None  # of an index of consecutive integers
        if len(index) and index.dtype.kind in "iu" and not index.hasnans:
            expected = pd.RangeIndex(int(index[0]), int(index[0]) + len(index))
            self.index_start = expected.start if index.equals(expected) else None


class _Scan:
    """The result of computing every partition of `frame` once."""

    def __init__(self, frame: Any) -> None:
        self.partitions = partitions = frame.to_delayed()
        sizes = [HEAD_ROWS if x < _FULL_HEAD_PARTITIONS else 1 for x in range(len(partitions))]
        scans = compute_tasks([*map(dask.delayed(_PartitionScan), partitions, sizes, strict=True)])
        self.starts = np.cumsum([0, *(scan.row_count for scan in scans)])
        non_empty = {start: x for start, x in zip(self.starts, scans, strict=False) if x.row_count}
        if not non_empty:
            raise EmptyInputError("The data frame has no rows.")
        self.first = select_head_rows(pd.concat([scan.head for scan in non_empty.values()]))
        self.last = non_empty[max(non_empty)].tail
        self.has_default_index = all(x.index_start in (0, start) for start, x in non_empty.items())
        self.probes = {x.key: scan.probe for x, scan in zip(partitions, scans, strict=True)}

    def __getstate__(self) -> dict[str, Any]:
        return {"starts": self.starts}  # tasks get their partitions as inputs


class DaskFrameSource(FrameSource, HasGraph, HasContainer, HasLazyColumns):
    """Partitions have unknown lengths, which cost one more read. Labels are a lazy series."""

    def __init__(self, frame: Any, selection: Selection, expected: Sequence[str] | None) -> None:
        self._frame = self._projection = frame
        meta = dask.dataframe.utils.make_meta(frame)
        names = selection.columns or expected
        numeric = {str(label) for label, dtype in meta.dtypes.items() if dtype.kind in "biuf"}
        typed = numeric.union(selection.categorical_columns or ())
        if names and set(names) <= typed:  # no value must be inspected, so predicting stays lazy
            super().__init__(meta, None, selection, expected)
            self._projection = frame[list(self._converter.features)]
        else:
            super().__init__(self._scan.first, self._scan.last, selection, expected)

    def __getstate__(self) -> dict[str, Any]:
        frames = dict.fromkeys(["_frame", "_projection", "_first", "_last"])
        return {**vars(self), **frames, "_scan": self._scan}

    def __deepcopy__(self, memo: Any) -> DaskFrameSource:
        return self

    @cached_property
    def _scan(self) -> _Scan:
        return _Scan(self._projection)

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (int(self._scan.starts[-1]),)

    @property
    def chunks(self) -> tuple[int, ...]:  # type: ignore[override]
        return (int(np.diff(self._scan.starts).max()),)

    def get_graph(self) -> Mapping[Hashable, Any]:
        return dict(self._scan.partitions[0].dask)  # all partitions share one graph

    def get_keys(self, region: Region) -> list[Hashable]:
        overlaps = split_by_partition(self._scan.starts, region[0])
        return [self._scan.partitions[index].key for index, _ in overlaps]

    def get_probes(self) -> Probes:
        return self._scan.probes

    def get_local_paths(self) -> list[str]:
        return find_local_stores(self.get_graph())

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        starts = self._scan.starts
        overlaps = split_by_partition(starts, region[0])
        for (index, rows), partition in zip(overlaps, inputs, strict=True):
            if len(partition) != (expected := starts[index + 1] - starts[index]):
                raise InputError(
                    f"Partition {index} of the data frame had {expected:,} rows, and has "
                    f"{len(partition):,} when computed again. Persist or store the frame first."
                )
            yield from self._converter.iterate_rows(partition.iloc[rows])

    def plan_copy(self, scratch: Scratch) -> tuple[PartitionCopier, list[Any]] | None:
        with_index = not self._scan.has_default_index or self._frame.index.name is not None
        if not with_index and len(self._frame.columns) == len(self._numeric_names):
            return None
        return PartitionCopier(scratch, self._converter, with_index), self._frame.to_delayed()

    def is_aligned(self, mask: Any) -> bool:
        """Return whether `mask` is a series with the frame's partitions, as one of its columns."""
        return isinstance(mask, dask.dataframe.Series) and mask.divisions == self._frame.divisions

    def align_mask(self, mask: GridValues) -> Any:
        """Return `mask` as a series that `is_aligned`, by the positions of the frame's rows."""
        # Dask joins a series of another origin by its index, which may repeat, and may fuse the
        # partitions of a Parquet input, so the graph itself must count the rows.
        ones = self._select_features().map_partitions(_create_ones, meta=(None, "int64"))
        stored = dask.delayed(mask.load(), name=f"daskclust-mask-{uuid4().hex}", traverse=False)
        return ones.cumsum().map_partitions(_read_mask, stored, meta=(None, "bool"))

    def map_chunks(
        self, function: Callable[[Array], Array], template: Array, mask: Any = None
    ) -> Any:
        """As in `HasGraph`. Rows are NaN where the series `mask`, which `is_aligned`, is false."""
        frame = self._select_features()
        map_partition = partial(_map_partition, self._converter, function, template)
        meta = map_partition(dask.dataframe.utils.make_meta(frame))
        if mask is None:
            return frame.map_partitions(map_partition, meta=meta)
        return frame.map_partitions(map_partition, mask, meta=meta, align_dataframes=False)

    def wrap_values(self, values: Any, name: str) -> Any:
        return values.rename(name) if values.ndim == 1 else values

    def _select_features(self) -> Any:
        # Dask computes a shuffle once for all column selections from it, but a second time for a
        # function of the whole frame, whose labels would then be in another row order.
        labels = list(self._converter.features)
        return self._frame[labels[::-1] if labels == list(self._frame.columns) else labels]


class PartitionCopier(NamedTuple):
    """Stores the features and the other columns of computed partitions in `scratch`."""

    scratch: Scratch
    converter: FrameConverter
    with_index: bool

    def write(self, partition: pd.DataFrame) -> list[_StoredPartition]:
        if not len(partition):
            return []
        # A task that runs twice may see another row order, so each run has files of its own.
        name, dtype = uuid4().hex, self.converter.dtype
        category_names: dict[float, str] = {}
        encoder = self.converter.encoder._replace(record=category_names.update)
        converter = self.converter._replace(encoder=encoder)
        batches = (np.ascontiguousarray(x, dtype) for x in converter.iterate_rows(partition))
        self.scratch.put(f"{name}.features", b"".join(batches))
        if encoder.columns:
            self.scratch.put(f"{name}.categories", json.dumps([*category_names.items()]).encode())
        others = partition.drop(columns=converter.numeric_labels)
        table = convert_frame(others, self.with_index)
        table = pa.table(list(map(_decode_extension_dictionary, table.columns)), table.schema.names)
        content = pa.BufferOutputStream()
        with pa.ipc.new_stream(content, table.schema) as writer:
            writer.write_table(table)
        self.scratch.put(f"{name}.others", content.getvalue().to_pybytes())
        return [(name, len(partition), table.schema)]

    def open_copy(self, original: Source, partitions: Sequence[_StoredPartition]) -> Source:
        """Return the source of the `partitions` that `write` stored."""
        if not partitions:
            raise EmptyInputError("The data frame has no rows.")
        return _CopiedFrameSource(original, self.scratch, partitions)


class _CopiedFrameSource(Source, HasColumns):
    _category_names: dict[float, str] | None = None  # see `record_categories`

    def __init__(
        self, original: Source, scratch: Scratch, partitions: Sequence[_StoredPartition]
    ) -> None:
        self._scratch = scratch
        self._names, row_counts, schemas = zip(*partitions, strict=True)
        distinct = {schema: schema for schema in schemas}  # each is then pickled once
        self._schemas = [distinct[schema] for schema in schemas]
        self._starts = np.cumsum([0, *row_counts])
        self.shape, self.chunks = (sum(row_counts),), (max(row_counts),)
        self.n_features, self.dtype = original.n_features, original.dtype
        self.feature_names, self.notes = original.feature_names, original.notes
        self.categorical_indices = original.categorical_indices

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        for index, rows in split_by_partition(self._starts, region[0]):
            if self._category_names is not None:
                pairs = json.loads(self._load(f"{self._names[index]}.categories"))
                merge_category_names(self._category_names, dict(pairs))
            values = np.frombuffer(self._load(f"{self._names[index]}.features"), self.dtype)
            row_count = self._starts[index + 1] - self._starts[index]
            yield values.reshape(row_count, self.n_features)[rows]

    def record_categories(self, names: dict[float, str]) -> Source:
        recorder = copy.copy(self)
        recorder._category_names = names
        return recorder

    def read_other_columns(self) -> Iterator[Any] | None:
        def read(name: str, columns: list[str]) -> Iterator[Any]:
            table = pa.ipc.open_stream(self._load(f"{name}.others")).read_all()
            return select_batches(table, columns)

        readers = (partial(read, name) for name in self._names)
        parts = map(TablePart, self._schemas, np.diff(self._starts).tolist(), readers, strict=True)
        return read_other_columns(list(parts), (), "the data frame")

    def _load(self, name: str) -> bytes:
        if (content := self._scratch.get(name)) is None:
            raise RunError(
                f"The temporary file {name} is missing from {self._scratch.directory}. Choose an "
                "output that the client and every worker see at the same path."
            )
        return content


def _decode_extension_dictionary(column: Any) -> Any:
    """Decode a dictionary of an extension type, as from `pd.cut`, which IPC cannot read back."""
    type = column.type
    if pa.types.is_dictionary(type) and isinstance(type.value_type, pa.BaseExtensionType):
        return pa.chunked_array([chunk.dictionary_decode() for chunk in column.chunks])
    return column


def _create_ones(partition: pd.DataFrame) -> pd.Series:
    return pd.Series(1, partition.index, np.int64)


def _read_mask(row_numbers: pd.Series, mask: GridValues) -> pd.Series:
    """Return the values of `mask` at the consecutive `row_numbers`, which count from 1."""
    if row_numbers.empty:
        return row_numbers.astype(bool)
    rows = slice(int(row_numbers.iloc[0]) - 1, int(row_numbers.iloc[-1]))
    return pd.Series(mask.read((rows,), ()).take(len(row_numbers)), row_numbers.index)


def _map_partition(
    converter: FrameConverter,
    function: Callable[[Array], Array],
    template: Array,
    partition: Any,
    mask: pd.Series | None = None,
) -> pd.Series | pd.DataFrame:
    batches = converter.iterate_rows(partition)
    if mask is not None:
        if len(mask) != len(partition):
            raise InputError(
                f"A partition of mask has {len(mask):,} rows, but the data frame's has "
                f"{len(partition):,}. Compute mask from the data frame, or pass an array."
            )
        is_kept = ValueStream(iter([convert_mask(mask.to_numpy(np.float64, na_value=np.nan))]))
        batches = (np.where(is_kept.take(len(x))[:, None], x, np.nan) for x in batches)
    values = np.concatenate([template, *map(function, batches)])
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, partition.index, copy=False)
