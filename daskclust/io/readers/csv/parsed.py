"""Convert a CSV table into two scratch files: features as float64 rows, other columns as text."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.core.limits import MAX_CATEGORIES
from daskclust.core.model import Array
from daskclust.io.readers.csv import numbers
from daskclust.io.readers.csv.layout import Layout
from daskclust.io.readers.csv.table import CsvTable
from daskclust.io.readers.csv.tokenizer import Block
from daskclust.io.readers.tables.arrow_columns import ArrowHead, convert_column, from_numpy, to_mask
from daskclust.io.readers.tables.categories import CategoryEncoder
from daskclust.io.readers.tables.cells import is_boolean
from daskclust.io.readers.tables.columns import is_id_name
from daskclust.io.readers.tables.scratch import ScratchFile, translate_scratch_errors
from daskclust.io.readers.tables.source import Features, count_features, get_batch_rows
from daskclust.io.readers.tables.vectors import is_vector_text
from daskclust.numeric.threads import get_pool

_THREADS = min(os.cpu_count() or 1, 4)  # blocks are read serially, so more threads gain little
_TOTAL = re.compile(r"(?i)\b(totaa?l[es]?|sum|summ[ae]|suma|somme|gesamt\w*)\b|合计|合計|итого")


class _Batch(NamedTuple):
    features: Array  # flattened in row order
    others: Any  # a record batch of the other columns
    counts: Array  # `count_numbers` of each of them
    nonempty_indices: Array
    skipped_count: int
    category_names: dict[float, str]


class ParsedTable:
    def __init__(
        self,
        table: CsvTable,
        features: Features,
        marks: Mapping[str, str | None],
        categorical: frozenset[str],
        has_decimal_comma: bool,
    ) -> None:
        """Parse all rows of `table`. `marks` has the decimal mark of each numeric column.

        The `categorical` features are also stored as text. `has_decimal_comma` applies to them.
        """
        self._categorical, self._has_decimal_comma = categorical, has_decimal_comma
        self.category_names: dict[float, str] = {}  # incomplete once it exceeds MAX_CATEGORIES
        self._table, self.features, self._marks = table, features, marks
        self._width = count_features(features)
        self._keeps_empty_rows = _has_positional_rows(table.layout, categorical)
        self.other_names = [x for x in table.layout.names if x not in features or x in categorical]
        self._feature_file, self._text_file = ScratchFile(), ScratchFile()
        counts = np.zeros((len(self.other_names), 2), np.int64)
        self.row_count = written_count = skipped_count = 0  # `row_count` omits trailing empty rows
        last_rows: list[dict[str, Any]] = [{}]  # of the other columns, without empty rows
        schema = pa.schema([(name, pa.string()) for name in self.other_names])
        with translate_scratch_errors():
            with pa.ipc.new_file(self._text_file.file, schema) as writer:
                for batch in self._convert_blocks():
                    self._feature_file.append(batch.features)
                    writer.write_batch(batch.others)
                    for index in batch.nonempty_indices[-2:].tolist():
                        last_rows = [*last_rows[-1:], batch.others.slice(index, 1).to_pydict()]
                        self.row_count = written_count + index + 1
                    written_count += len(batch.others)
                    skipped_count += batch.skipped_count
                    counts += batch.counts
                    if len(self.category_names) <= MAX_CATEGORIES:
                        self.category_names |= batch.category_names
            self._text_file.file.flush()
        pa.default_memory_pool().release_unused()  # lowers the peak memory of the fit
        self.notes = [f"Empty rows skipped: {skipped_count:,}."] if skipped_count else []
        if self.row_count > 1 and self._is_totals_row(last_rows[-1]):
            self.row_count -= 1
            last_rows.pop()
            self.notes.append("The last row holds totals and was left out.")
        self._last_cells = last_rows[-1]
        self.counts = dict(zip(self.other_names, counts.tolist(), strict=True))
        # A trailing delimiter adds a column without a name or values.
        self.other_names = [
            name
            for name, (_, value_count) in self.counts.items()
            if value_count or not name.startswith("unnamed")
        ]

    def read_features(self, start: int, stop: int) -> Iterator[Array]:
        batch_rows = get_batch_rows(self.features, np.dtype(np.float64))
        for index in range(start, stop, batch_rows):
            shape = min(batch_rows, stop - index), self._width
            yield self._feature_file.read(8 * index * self._width, shape, np.float64)

    def read_other_columns(self) -> Iterator[Any]:
        reader, remaining_rows = pa.ipc.open_file(self._text_file.file), self.row_count
        for index in range(reader.num_record_batches):
            batch = reader.get_batch(index).select(self.other_names).slice(0, remaining_rows)
            remaining_rows -= len(batch)
            if len(batch):
                yield batch

    def read_head(self, name: str) -> list[str]:
        """Return the first values of a column that is not a feature."""
        head = ArrowHead(pa.field(name, pa.string()))
        for batch in self.read_other_columns():
            head.add(batch[name])
            if head.is_complete:
                break
        return [cell.strip() for cell in head.values]

    def read_last_value(self, name: str) -> Any:
        """Return the number in the last row of column `name`. Every feature must be a scalar."""
        if name not in self.features:
            return numbers.parse_number(self._last_cells.get(name, [None])[0] or "", ".")
        [[row]] = self.read_features(self.row_count - 1, self.row_count)
        return row[list(self.features).index(name)]

    def close(self) -> None:
        self._feature_file.close()
        self._text_file.close()

    def _convert_blocks(self) -> Iterator[_Batch]:
        def convert_block(block: Block) -> list[_Batch]:
            return [self._convert_batch(text, block) for text in self._table.parse_block(block)]

        pool, blocks = get_pool(_THREADS, os.getpid()), self._table.read_blocks()
        return chain.from_iterable(pool.map(convert_block, blocks, buffersize=_THREADS))

    def _convert_batch(self, text: Any, block: Block) -> _Batch:
        indices, parsed_count = np.flatnonzero(_mask_nonempty_rows(text)), len(text)
        if len(indices) < len(text) and not self._keeps_empty_rows:
            text, indices = text.take(from_numpy(indices)), np.arange(len(indices))
        columns = [np.empty((0, len(text)))]
        category_names: dict[float, str] = {}
        for name, length in self.features.items():
            if name in self._categorical:
                columns.append(self._encode_categories(text, name, category_names).T)
            elif length or name not in self._marks:  # vectors or booleans
                columns.append(convert_column(name, text[name], length, np.dtype(np.float64)).T)
            elif (values := numbers.parse_numbers(text[name], self._marks[name])) is not None:
                columns.append(values)
            else:
                raise self._table.create_number_error(block, name, self._marks[name])
        features, others = np.vstack(columns).T.ravel(), text.select(self.other_names)
        counts = np.array(list(map(numbers.count_numbers, others.columns)), int).reshape(-1, 2)
        return _Batch(features, others, counts, indices, parsed_count - len(text), category_names)

    def _encode_categories(self, text: Any, name: str, names: dict[float, str]) -> Array:
        from daskclust.io.readers.tables.arrow_categories import encode_column

        column = (
            numbers.replace_decimal_commas(text[name]) if self._has_decimal_comma else text[name]
        )
        encoder = CategoryEncoder(self._categorical, names.update)
        return encode_column(text.field(name), column, encoder)

    def _is_totals_row(self, cells: Mapping[str, Any]) -> bool:
        """Return whether `cells` label the last row as a total, and it holds a column's sum."""
        if not (self._width and any(_TOTAL.search(cell or "") for [cell] in cells.values())):
            return False
        [[last]] = self.read_features(self.row_count - 1, self.row_count)
        batches = self.read_features(0, self.row_count - 1)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = sum(rows.sum(axis=0, where=np.isfinite(rows)) for rows in batches)
            return bool(np.any((last != 0) & np.isclose(last, sums, rtol=1e-3)))


def _has_positional_rows(layout: Layout, categorical: Collection[str]) -> bool:
    """Return whether only its position identifies a row, as in a matrix that a program wrote.

    There, a row of bare delimiters has missing values. In any other table it is a separator.
    """
    pairs = (pair for row in layout.rows[:10] for pair in zip(layout.names, row.cells, strict=True))
    cells = (cell for name, cell in pairs if not (name in categorical or numbers.is_missing(cell)))
    return (
        layout.delimiter != ";"
        and (layout.header is None or layout.header.first_line == 1)
        and all(numbers.is_number_like(x) or is_boolean(x) or is_vector_text(x) for x in cells)
        and not any(map(is_id_name, layout.names))
    )


def _mask_nonempty_rows(text: Any) -> Array:
    mask = np.zeros(len(text), bool)
    for column in text.columns:
        mask |= to_mask(pc.and_kleene(column.is_valid(), pc.invert(pc.utf8_is_space(column))))
        if mask.all():
            break
    return mask
