"""Detect the delimiter and the header from the first lines of a CSV file."""

from collections.abc import Sequence
from itertools import islice
from statistics import mode
from typing import NamedTuple

from daskclust.core.errors import InputError
from daskclust.core.selection import Selection
from daskclust.io.readers.csv.numbers import is_missing, is_number_like
from daskclust.io.readers.csv.tokenizer import Row, parse_rows
from daskclust.io.readers.tables.columns import find_unused_name
from daskclust.io.readers.tables.vectors import is_vector_text

_DELIMITERS = "\t;|,"  # ties go to the first, and a comma may also be a decimal mark
_SAMPLE_ROWS = 200


class Layout(NamedTuple):
    delimiter: str
    header: Row | None
    line_offset: int  # the number of lines before the data rows, including the header
    names: list[str]
    rows: list[Row]  # the first data rows
    notes: list[str]


class _Candidate:
    """The first rows of a file, split at one delimiter."""

    def __init__(self, lines: Sequence[str], delimiter: str, skip: int) -> None:
        self.delimiter = delimiter
        rows = parse_rows("".join(lines[skip:]), delimiter, skip)
        self.remaining_rows = (row for row in rows if any(row.cells))
        self.rows = list(islice(self.remaining_rows, _SAMPLE_ROWS))
        widths = [len(row.cells) for row in self.rows[len(self.rows) // 2 :]]  # below any title
        self.width = mode(widths or [0])
        self.is_regular = 2 * widths.count(self.width) > len(widths)
        columns = zip(*(x.cells for x in self.rows if len(x.cells) == self.width), strict=True)
        self.numeric_indices = [
            index for index, cells in enumerate(columns) if self._is_numeric(cells[1:] or cells)
        ]
        self.header = self._find_header()

    def compute_score(self) -> tuple[bool, ...]:
        has_numbers = bool(self.numeric_indices)
        has_full_header = self.header is not None and len(self.header.cells) == self.width
        return has_numbers and self.is_regular, has_full_header, self.width > 1, has_numbers

    def resolve_header(self, selection: Selection, file_name: str) -> Row | None:
        if selection.header is False:
            return None
        if selection.header and selection.skip is not None:
            return self.rows[0]
        first = next((row for row in self.rows if not self._is_title(row)), self.rows[0])
        if selection.header or not self.numeric_indices:
            return first
        if self.header is None:
            raise InputError(
                f"Line {first.first_line} of {file_name} is numeric, so it may be the header or a "
                f"data row: {self.delimiter.join(first.cells)[:60]!r}. Pass --header or --no-header"
                + (f", with --skip {first.first_line - 1}." if first.first_line > 1 else ".")
            )
        return self.header

    def _find_header(self) -> Row | None:
        """Return the row with the most distinct names above the first numeric row."""
        header, header_name_count = None, 0
        for row in (row for row in self.rows if not self._is_title(row)):
            cells = [row.cells[index] for index in self.numeric_indices if index < len(row.cells)]
            number_count = sum(map(self._is_number_or_vector, cells))
            if sum(not is_missing(cell) for cell in cells) > 2 * number_count:
                name_count = len(set(row.cells) - {""})
                # A tie goes to the later row only after an empty line, since it may hold units.
                follows_gap = header is not None and row.first_line > header.last_line + 1
                if name_count + follows_gap > header_name_count:
                    header, header_name_count = row, name_count
            elif len(row.cells) == self.width and 2 * number_count > len(self.numeric_indices):
                break
        return header

    def _is_title(self, row: Row) -> bool:
        """Return whether `row` fills less than half of the columns after the first."""
        return 2 * sum(map(bool, row.cells[1 : self.width])) < self.width - 1

    def _is_numeric(self, cells: Sequence[str]) -> bool:
        values = [cell for cell in cells if not is_missing(cell)][-30:]
        return 0 < len(values) <= 2 * sum(map(self._is_number_or_vector, values))

    def _is_number_or_vector(self, cell: str) -> bool:
        # In a single column, numbers without brackets are a row split at the wrong delimiter.
        may_be_vector = self.width > 1 or cell.startswith(("[", "(", "{"))
        return is_number_like(cell) or (may_be_vector and is_vector_text(cell))


def detect_layout(lines: Sequence[str], selection: Selection, file_name: str) -> Layout:
    """Locate the table in `lines`. If that is ambiguous, the error names the option to pass."""
    skip = selection.skip or 0
    candidates = [_Candidate(lines, x, skip) for x in selection.delimiter or _DELIMITERS]
    if not (selection.delimiter or any(x.width > 1 and x.is_regular for x in candidates)):
        spaced = _Candidate(lines, " ", skip)  # last, since text also contains spaces
        if spaced.numeric_indices or all(len(x.cells) == spaced.width for x in spaced.rows):
            candidates.append(spaced)
    best = max(candidates, key=_Candidate.compute_score)
    if not best.rows:
        raise InputError(f"{file_name} is empty{f' after line {skip}' if skip else ''}.")
    header = best.resolve_header(selection, file_name)
    line_offset = header.last_line if header else skip
    rows = [row for row in (*best.rows, *best.remaining_rows) if row.first_line > line_offset]
    if len(rows) > 1 and rows[-1].last_line > len(lines):
        rows.pop()  # `lines` ends inside a quoted cell
    width = mode(len(row.cells) for row in rows or best.rows[-1:])  # else the header's
    rows = [row for row in rows if len(row.cells) == width]
    names = [f"column{index}" for index in range(width)]
    if header:
        names = _get_column_names(header, rows, width, file_name)
    title_lines = lines[: header.first_line - 1] if header and selection.skip is None else []
    has_title = any(map(str.strip, title_lines))
    notes = [f"Lines skipped above the header: {len(title_lines)}."] if has_title else []
    return Layout(best.delimiter, header, line_offset, names, rows, notes)


def _get_column_names(header: Row, rows: Sequence[Row], width: int, file_name: str) -> list[str]:
    """Return `width` distinct names. The header or the rows may have trailing delimiters."""
    if any(header.cells[width:]) or any(any(row.cells[len(header.cells) :]) for row in rows):
        raise InputError(
            f"The header of {file_name} (line {header.first_line}) and line {rows[0].first_line} "
            f"differ in their number of cells: {len(header.cells)} and {width}. Correct the file, "
            "or pass --delimiter, --skip and --header or --no-header."
        )
    names: dict[str, None] = {}
    for cell in (header.cells + [""] * width)[:width]:
        names[find_unused_name(cell or "unnamed", names)] = None
    return list(names)
