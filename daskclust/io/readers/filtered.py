"""A source whose batches pass a `RowFilter`, so that every pass sees NaN for nodata and masks."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.core.source import (
    BATCH_BYTES,
    GridMetadata,
    HasColumns,
    HasContainer,
    Region,
    Source,
    get_grid_metadata,
    record_categories,
)
from daskclust.io.readers.grid_values import GridValues
from daskclust.numeric.jit import compile_strict_kernel, to_kernel_layout
from daskclust.numeric.threads import split_range


@dataclass(frozen=True)
class RowFilter:
    """Selects the `columns` of a batch, and replaces the `nodata` values with NaN."""

    columns: Array | None = None
    nodata: tuple[Any, ...] = ()  # at most two, in the stored type
    column_nodata: tuple[tuple[int, float], ...] = ()  # a column and a further value of `nodata`

    def apply(self, rows: Array, is_kept: Array | None = None) -> Array:
        """Return the filtered rows, which are NaN unless `is_kept`. `rows` is not modified."""
        result = rows if self.columns is None else rows.take(self.columns, axis=1)
        dtype = get_float_type(rows.dtype)
        if self.nodata:
            stored = to_kernel_layout(
                result, result.dtype.type if rows.dtype.kind in "iu" else dtype
            )
            result, nodata = np.empty(stored.shape, dtype), np.array(self.nodata, stored.dtype)
            _replace_nodata(stored.reshape(-1), nodata[0], nodata[-1], result.reshape(-1))
            for column, value in self.column_nodata:
                result[result[:, column] == value, column] = np.nan
        if is_kept is not None:
            result = result.astype(dtype, order="C", copy=result is rows)
            _fill_masked_rows(result, is_kept)
        return result


class FilteredSource(Source):
    """Adds `row_filter` and `mask` to `source`, and forwards its capabilities.

    It is no `HasGraph` or `HasIdentity`: those of `source` and `mask` are combined by their users.
    """

    def __init__(
        self,
        source: Source,
        row_filter: RowFilter,
        mask: GridValues | None,
        feature_names: tuple[str, ...] | None,
        categorical_indices: tuple[int, ...],
        notes: Sequence[str],
    ) -> None:
        self.source, self.mask, self.row_filter = source, mask, row_filter
        self.feature_names, self.categorical_indices = feature_names, categorical_indices
        columns, adds_nan = row_filter.columns, mask is not None or bool(row_filter.nodata)
        self.n_features = source.n_features if columns is None else len(columns)
        self.dtype = np.dtype(get_float_type(source.dtype)) if adds_nan else source.dtype
        self.is_local, self.in_memory, self.path = source.is_local, source.in_memory, source.path
        self.notes, self.left_out_columns = (*source.notes, *notes), source.left_out_columns
        self.feature_dims, self.is_masked = source.feature_dims, mask is not None

    # A Dask data frame computes these on first use.
    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.source.shape

    @property
    def chunks(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.source.chunks

    @property
    def reader_bytes(self) -> int:
        return sum(x.reader_bytes for x in list_readers(self)) + 2 * BATCH_BYTES

    def replace_source(self, source: Source) -> FilteredSource:
        """Return the same filter on another source of the same rows."""
        replaced = copy(self)
        replaced.source = source
        return replaced

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        is_kept = None
        if self.mask:
            inputs, mask_inputs = self.mask.split_inputs(region, inputs)
            is_kept = self.mask.read(region, mask_inputs)
        batch_size = max(1, BATCH_BYTES // (self.source.n_features * self.dtype.itemsize))
        for array in self.source.read(region, *inputs):
            for batch in split_range(len(array), batch_size):
                rows = array[batch]
                yield self.row_filter.apply(rows, is_kept.take(len(rows)) if is_kept else None)

    def get_local_paths(self) -> list[str]:
        return [path for reader in list_readers(self) for path in reader.get_local_paths()]

    def close(self) -> None:
        for reader in list_readers(self):
            reader.close()

    def get_grid_metadata(self) -> GridMetadata:
        return get_grid_metadata(self.source)

    def read_other_columns(self) -> Iterator[Any] | None:
        return self.source.read_other_columns() if isinstance(self.source, HasColumns) else None

    def record_categories(self, names: dict[float, str]) -> Source:
        return self.replace_source(record_categories(self.source, names))

    def wrap_values(self, values: Any, name: str) -> Any:
        source = self.source
        return source.wrap_values(values, name) if isinstance(source, HasContainer) else values


def list_readers(source: Source) -> list[Source]:
    """Return the unfiltered source, followed by that of its mask if it has one."""
    if not isinstance(source, FilteredSource):
        return [source]
    return [source.source, source.mask.source] if source.mask else [source.source]


def get_float_type(dtype: np.dtype[Any]) -> type:
    """Return float32 if it holds every value of `dtype`, and otherwise float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


@compile_strict_kernel
def _replace_nodata(values: Array, first: Any, second: Any, result: Array) -> None:
    for index in range(len(values)):
        is_missing = (values[index] == first) | (values[index] == second)
        result[index] = np.nan if is_missing else values[index]


@compile_strict_kernel
def _fill_masked_rows(rows: Array, is_kept: Array) -> None:
    for row in range(len(rows)):
        if not is_kept[row]:
            for column in range(rows.shape[1]):
                rows[row, column] = np.nan
