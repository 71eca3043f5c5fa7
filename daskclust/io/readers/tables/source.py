"""What the sources of all table formats share."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from daskclust.core.errors import EmptyInputError
from daskclust.core.selection import Selection
from daskclust.core.source import BATCH_BYTES, Source, merge_category_names
from daskclust.io.readers.tables import columns
from daskclust.io.readers.tables.categories import CategoryEncoder
from daskclust.io.readers.tables.feature_request import FeatureRequest, resolve_request

if TYPE_CHECKING:
    from daskclust.io.readers.tables.dask_frame import PartitionCopier
    from daskclust.io.writers.staging import Scratch

Features = Mapping[Any, int | None]  # by column, the length of its vectors or None for scalars

OUTPUT_BATCH_ROWS = 2**16


class TableSource(Source):
    """A source whose features are `selection.columns`, else a model's `expected`, else defaults.

    `selection.categorical_columns` are added to them, and are also among its other columns.
    """

    _name = "The table"  # in messages
    _is_named = True  # false if the column names are generated: the table counts as a plain array
    _is_matrix = False  # then every column that is not excluded is a feature

    def __init__(
        self, names: list[str], is_empty: bool, selection: Selection, expected: Sequence[str] | None
    ) -> None:
        request = resolve_request(names, self._is_named, selection, expected)
        if self._is_matrix and request.names is None:
            request = request._replace(
                names=[x for x in names if x not in request.excluded] or None
            )
        if is_empty:
            raise EmptyInputError(f"{self._name} has no rows.")
        columns.reject_duplicate_names(names)
        self._encoder = CategoryEncoder(request.categorical)
        classified = list(self._classify_columns(request))
        features = request.choose_features(classified, self._is_row_number)
        self._features: Features = {column.name: column.length for column in features}
        if self._is_named:
            self.feature_names = tuple(name for x in features for name in x.feature_names)
        self.n_features = count_features(self._features)
        self.dtype = get_feature_dtype(column.dtype for column in features)
        self._dtypes = {column.name: column.dtype for column in features}
        if request.categorical:
            indexed = enumerate(self._list_feature_columns())
            self.categorical_indices = tuple(
                x for x, name in indexed if name in request.categorical
            )
        if others := [column for column in classified if column.name not in self._features]:
            unlisted = [x for x in others if not (x.is_index or x.name in request.excluded)]
            has_text = expected is None and any(map(_is_text_feature, unlisted))
            hint = " To use text as a feature, list it in categorical_columns." if has_text else ""
            self.notes = (f"Columns left out: {columns.format_columns(others)}.{hint}",)
            self.left_out_columns = () if request.names else tuple(x.name for x in unlisted)

    def record_categories(self, names: dict[float, str]) -> Self:
        recorder = copy.copy(self)
        recorder._encoder = self._encoder._replace(record=partial(merge_category_names, names))
        return recorder

    def convert_cell(self, number: float) -> list[float]:
        """Return, for each feature, the value that `read` yields if its column stores `number`."""
        values = dict.fromkeys(self._features, float(number))
        for name, dtype in self._dtypes.items():
            if name in self._encoder.columns:
                values[name] = float(self._encoder.encode_cells(name, [number])[0])
            elif dtype is not None and dtype.kind == "f":
                with np.errstate(over="ignore"):
                    values[name] = float(dtype.type(number))
        return [values[name] for name in self._list_feature_columns()]

    def _list_feature_columns(self) -> list[str]:
        """Return the name of each feature's column."""
        return [name for name, length in self._features.items() for _ in range(length or 1)]

    @property
    def _numeric_names(self) -> set[str]:
        """The columns that a table output omits."""
        return self._features.keys() - self._encoder.columns

    def _is_row_number(self, column: columns.Column) -> bool:
        has_prefix = self._is_named and columns.is_row_number_prefix(column.head)
        return has_prefix and self._read_last_value(column.name) == column.head[0] + self.n_rows - 1

    @abstractmethod
    def _classify_columns(self, request: FeatureRequest) -> Iterable[columns.Column]:
        """Classify every column."""

    @abstractmethod
    def _read_last_value(self, name: str) -> Any:
        """Return the value in the last row of the numeric column `name`."""


@runtime_checkable
class HasLazyColumns(Protocol):
    """A table whose row order may differ between reads, so that table output needs a copy."""

    def plan_copy(self, scratch: Scratch) -> tuple[PartitionCopier, list[Any]] | None:
        """Return a copier and the delayed partitions, or None if no column identifies the rows."""


def get_feature_dtype(dtypes: Iterable[np.dtype[Any] | None]) -> np.dtype[Any]:
    """Return float32 if it holds every value of `dtypes` exactly, and otherwise float64."""
    fits_float32 = all(x is not None and np.can_cast(x, np.float32) for x in dtypes)
    return np.dtype(np.float32 if fits_float32 else np.float64)


def count_features(features: Features) -> int:
    return sum(length or 1 for length in features.values())


def get_batch_rows(features: Features, dtype: np.dtype[Any]) -> int:
    return max(1, BATCH_BYTES // (count_features(features) * dtype.itemsize))


def _is_text_feature(column: columns.Column) -> bool:
    is_text = column.length is None and bool(column.head) and isinstance(column.head[0], str)
    return is_text and not columns.is_id_name(column.name)
