"""CSV and TSV files as a Source: choose the features, and parse the text into scratch files."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Self

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.selection import Selection
from daskclust.core.source import BATCH_BYTES, HasColumns, HasIdentity, Region, merge_category_names
from daskclust.io.files import Files, create_changed_error
from daskclust.io.readers.csv.numbers import detect_decimal_marks, is_number_like, parse_number
from daskclust.io.readers.csv.parsed import ParsedTable
from daskclust.io.readers.csv.table import CsvTable
from daskclust.io.readers.tables import columns
from daskclust.io.readers.tables.cells import is_empty
from daskclust.io.readers.tables.column_types import ColumnHead, classify_column
from daskclust.io.readers.tables.columns import HEAD_ROWS, Column, Kind, is_id_name
from daskclust.io.readers.tables.feature_request import FeatureRequest
from daskclust.io.readers.tables.source import Features, TableSource
from daskclust.io.urls import get_local_path, redact_url

_OPTIONS = (*columns.TABLE_OPTIONS, "delimiter", "decimal", "skip", "header", "encoding")
_PARSER_BYTES = 80_000_000  # Arrow's code, and the memory that its allocator retains
_CODE = re.compile(r"0\d+|\+\d{8,}")  # postcodes, account numbers, telephone numbers
_SHORT_NUMBER = re.compile(r"-?\d{1,20}([.,]\d+)?([eE][+-]?\d+)?")
_INTEGER = re.compile(r"\d{1,30}")


class CsvSource(TableSource, HasColumns, HasIdentity):
    is_local = in_memory = True  # lazy labels could reach a cluster, which lacks the scratch files
    chunks = (1,)

    def __init__(self, files: Files, selection: Selection, expected: Sequence[str] | None) -> None:
        columns.check_selection(selection, "CSV", *_OPTIONS)
        self._table, self._decimal = CsvTable(files, selection), selection.decimal
        self._name, self.path = redact_url(files.url), get_local_path(files.url)
        self._digest, layout = files.digest, self._table.layout
        self._is_named = bool(layout.header or selection.columns)
        super().__init__(layout.names, not layout.rows, selection, expected)
        if list(self._features) != list(self._parsed.features):  # the first rows were atypical
            self._parsed.close()
            self._parse_table(self._features)
        if files.list_again().digest != files.digest:
            raise create_changed_error(self._name)
        self.notes = (*layout.notes, *self._parsed.notes, *self.notes)

    @property
    def reader_bytes(self) -> int:
        return BATCH_BYTES + _PARSER_BYTES

    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        return self._parsed.read_features(region[0].start, region[0].stop)

    def record_categories(self, names: dict[float, str]) -> Self:
        merge_category_names(names, self._parsed.category_names)
        return self

    def get_identity(self) -> Any:
        return self._digest

    def read_other_columns(self) -> Iterator[Any] | None:
        return self._parsed.read_other_columns() if self._parsed.other_names else None

    def close(self) -> None:
        self._parsed.close()

    def _classify_columns(self, request: FeatureRequest) -> list[Column]:
        """Parse with the features that the first rows imply, then classify by the whole file."""
        layout, numeric_names = self._table.layout, set(request.names or ())
        rows = [row.cells for row in layout.rows[:HEAD_ROWS]]
        heads = {
            name: [cell for cell in cells if not is_empty(cell)]
            for name, *cells in zip(layout.names, *rows, strict=True)
        }

        def is_row_number(column: Column) -> bool:
            is_complete = self._is_named and len(column.head) == len(rows)
            return is_complete and columns.is_row_number_prefix(column.head)

        classified, features = self._classify_heads(heads, numeric_names, request), []
        # A column without values has no type yet, so the whole file may resolve an error.
        with nullcontext() if all(heads.values()) else suppress(InputError):
            features = request.choose_features(classified, is_row_number)
        typed = [x for x in features if heads[x.name] or x.kind is Kind.CATEGORY]
        self._parse_table({column.name: column.length for column in typed})
        is_revised = False
        for name, (number_count, value_count) in self._parsed.counts.items():
            if value_count and not heads[name]:
                heads[name], is_revised = self._parsed.read_head(name), True
            is_text = name not in self._marks and request.needs_type(name) and not is_id_name(name)
            is_numeric = 2 * number_count > value_count
            if is_text and is_numeric and not any(map(_CODE.fullmatch, heads[name])):
                numeric_names, is_revised = numeric_names | {name}, True
        if is_revised:
            classified = self._classify_heads(heads, numeric_names, request)
        names = {*self._parsed.features, *self._parsed.other_names, *numeric_names}
        return [column for column in classified if column.name in names]

    def _read_last_value(self, name: str) -> Any:
        return self._parsed.read_last_value(name)

    def _parse_table(self, features: Features) -> None:
        self._parsed = ParsedTable(
            self._table, features, self._marks, self._encoder.columns, self._has_decimal_comma()
        )
        self.shape = (self._parsed.row_count,)

    def _has_decimal_comma(self) -> bool:
        """Return whether most numeric columns use a decimal comma, or the delimiter implies one."""
        if marks := [mark for mark in (self._decimal, *self._marks.values()) if mark]:
            return 2 * marks.count(",") > len(marks)
        return self._table.layout.delimiter == ";"

    def _classify_heads(
        self,
        heads: Mapping[str, list[str]],
        numeric_names: Collection[str],
        request: FeatureRequest,
    ) -> list[Column]:
        """Set `_marks` too. `numeric_names` are numeric unless they hold booleans or vectors."""
        by_name, numeric_heads = {}, {}
        for name, cells in heads.items():
            # Inspecting plain numbers any further would dominate the time to open a wide file.
            is_plain = all(map(_SHORT_NUMBER.fullmatch, cells))
            stored_kind = Kind.OTHER if is_plain else Kind.OBJECT
            by_name[name] = classify_column(ColumnHead(name, stored_kind, cells))
            if by_name[name].kind in (Kind.OTHER, Kind.NUMERIC_TEXT) and request.needs_type(name):
                by_name[name] = by_name[name]._replace(kind=Kind.OTHER, error=None)
                if name in numeric_names or _is_stored_as_number(name, cells, is_plain):
                    numeric_heads[name] = cells
        self._marks: dict[str, str | None] = dict.fromkeys(numeric_heads, self._decimal)
        if self._decimal is None:
            self._marks = detect_decimal_marks(numeric_heads, self._table.layout.delimiter)
        for name, cells in numeric_heads.items():
            mark = self._marks[name]
            values = (int(x) if _INTEGER.fullmatch(x) else parse_number(x, mark) for x in cells)
            by_name[name] = Column(name, Kind.NUMBER, [x for x in values if x is not None])
        return list(by_name.values())


def _is_stored_as_number(name: str, cells: list[str], is_plain: bool) -> bool:
    """Include partly numeric columns, so that parsing reports their other cells by line."""
    if not cells or any(map(_CODE.fullmatch, cells)):
        return False
    words = [] if is_plain else [cell for cell in cells if not is_number_like(cell)]
    if is_id_name(name):
        return not words
    return 2 * len(words) <= len(cells) or 2 * len(set(words)) < len(set(cells))
