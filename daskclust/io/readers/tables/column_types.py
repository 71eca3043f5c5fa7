"""Classify the columns of any table. Readers fill a ColumnHead, and `classify_column` decides."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from daskclust.io.readers.tables.cells import format_cell, is_boolean, is_empty, is_number
from daskclust.io.readers.tables.columns import HEAD_ROWS, Column, Kind
from daskclust.io.readers.tables.vector_encodings import detect_unsupported_encoding
from daskclust.io.readers.tables.vectors import format_length_error, format_vector_error, scan_cells

HEAD_BYTES = 2**19  # a head of large cells has fewer than HEAD_ROWS values

_MIN_HEAD_VALUES = 64
_MAX_HEAD_ROWS = 2**16  # counted from the first value of a column that is mostly empty
_MIN_EMBEDDING_LENGTH = 8
_NUMBER_TEXT = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")


@dataclass
class ColumnHead:
    """The declared type of a column, and its first non-empty values as Python objects."""

    name: str
    stored_kind: Kind  # NUMBER, BOOLEAN, OBJECT or OTHER
    values: list[Any] = field(default_factory=list)
    is_index: bool = False
    is_category: bool = False  # including a partition key
    dtype: np.dtype[Any] | None = None  # see `Column`
    _row_count: int = 0
    _byte_count: int = 0

    def add_cells(self, cells: Iterable[Any], row_count: int, byte_count: int = 0) -> None:
        """Add the `cells` of the next `row_count` rows. Only object columns may include nulls."""
        is_object = self.stored_kind is Kind.OBJECT
        self.values += (cell for cell in cells if not is_empty(cell)) if is_object else cells
        if self.values or not is_object:  # an object column's leading empty rows do not count
            self._row_count += row_count
            self._byte_count += byte_count

    @property
    def is_complete(self) -> bool:
        is_sparse = self.stored_kind is Kind.OBJECT and len(self.values) < _MIN_HEAD_VALUES
        required_rows = _MAX_HEAD_ROWS if is_sparse else HEAD_ROWS
        return self._row_count >= required_rows or self._byte_count >= HEAD_BYTES


def classify_column(head: ColumnHead) -> Column:
    kind, values = head.stored_kind, head.values[:HEAD_ROWS]
    is_data, is_index = not (head.is_index or head.is_category), head.is_index
    column = Column(head.name, Kind.OTHER, values, dtype=head.dtype, is_index=is_index)
    has_objects = kind is Kind.OBJECT and bool(values)
    if kind is Kind.BOOLEAN or (has_objects and all(map(is_boolean, values))):
        return column._replace(kind=Kind.BOOLEAN if is_data else Kind.CODE)
    if kind is Kind.NUMBER or (has_objects and all(map(is_number, values))):
        return column._replace(kind=Kind.NUMBER if is_data else Kind.CODE)
    if not has_objects or is_index:
        return column
    return _classify_vectors(column) or (_classify_text(column) if is_data else column)


def _classify_vectors(column: Column) -> Column | None:
    """Return `column` as a vector column, valid or not, or None if it holds no vectors."""

    def reject(content: object) -> Column:
        error = format_vector_error(column.name, content)
        return column._replace(kind=Kind.INVALID_VECTOR, error=error)

    if encoding := detect_unsupported_encoding(column.head):
        return reject(encoding)
    vectors, errors, cell_count = scan_cells(column.head)
    if 2 * len(errors) > cell_count:
        return reject(errors[0])
    # Placeholder text in most rows must not hide the embeddings in the others.
    embedding_count = sum(x.is_float and len(x.values) >= _MIN_EMBEDDING_LENGTH for x in vectors)
    if 2 * (len(vectors) + len(errors)) <= cell_count and 10 * embedding_count < cell_count:
        return None
    if errors:
        return reject(errors[0])
    is_float = any(vector.is_float for vector in vectors)
    if any(vector.is_ragged for vector in vectors):
        return reject("nested lists of unequal length") if is_float else None
    (length, count), *other_lengths = Counter(len(x.values) for x in vectors).most_common()
    if other_lengths:
        is_nearly_regular = length >= _MIN_EMBEDDING_LENGTH and count >= 0.9 * len(vectors)
        if not (is_float or is_nearly_regular):  # tags or token ids
            return None
        error = format_length_error(column.name, length, other_lengths[0][0])
        return column._replace(kind=Kind.INVALID_VECTOR, error=error)
    first = column.head[0]
    # Exports write a location as "(40.7, -74.0)", which must not replace all other features.
    is_point = length == 2 and isinstance(first, str) and first.startswith("(")
    return column._replace(
        kind=Kind.VECTOR,
        head=[first],
        length=length,
        is_embedding=is_float and not is_point,
        dtype=column.dtype or np.result_type(*{vector.values.dtype for vector in vectors}),
    )


def _classify_text(column: Column) -> Column:
    """Detect measurements that are stored as text because of a few non-numeric cells."""
    numbers, others = list[Any](), list[Any]()
    for cell in column.head:
        is_numeric = _NUMBER_TEXT.fullmatch(cell) if isinstance(cell, str) else is_number(cell)
        (numbers if is_numeric else others).append(cell)
    if len(numbers) <= len(others):
        return column
    column = column._replace(kind=Kind.NUMERIC_TEXT)
    if others and any("." in str(number) for number in numbers):
        return column._replace(
            error=f"Column {column.name!r} holds numbers, but also {format_cell(others[0])}. "
            "Correct the cell, or name the features with --columns."
        )
    return column
