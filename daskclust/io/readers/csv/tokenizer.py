"""Split CSV text into cells with Arrow. Cells stay text, so that `007` and `NA` are preserved."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from daskclust.core.errors import InputError
from daskclust.core.source import BATCH_BYTES

_BLOCK_CHARACTERS = BATCH_BYTES // 2
_MAX_CELL_CHARACTERS = 4 * 2**20  # bounds the search for a closing quote
_OPEN_QUOTE = r'"(?:[^"]++|"")*+'
_LINE_END = re.compile(r"\r\n?|\n")


class Row(NamedTuple):
    first_line: int  # 1-based
    last_line: int
    cells: list[str]  # without surrounding whitespace


class Block(NamedTuple):
    """Complete rows, which can be parsed independently of the rest of the file."""

    text: str
    file_name: str
    line_offset: int  # the number of preceding lines


def read_blocks(file: IO[str], delimiter: str, file_name: str, line_offset: int) -> Iterator[Block]:
    """Yield the rest of `file`. Reject stray quotes, between which Arrow would join the rows."""
    edge, padding = re.escape(f"{delimiter}\r\n"), "" if delimiter == " " else " *+"
    # The alternatives: a quoted cell, all cells before the next quote, and an unquoted cell.
    valid_cells = re.compile(
        rf'(?:{_build_quoted_cell_pattern(delimiter)}|[^"]*[{edge}]|(?!{padding}")[^{edge}]++)*+'
    )
    while text := file.read(_BLOCK_CHARACTERS) + file.readline():
        end = 0
        while '"' in text and (match := valid_cells.match(text, end)) and match.end() < len(text):
            end = match.end()
            is_open = re.fullmatch(f" *{_OPEN_QUOTE}", text[end:])
            if not (is_open and (remainder := _read_to_closing_quote(file))):
                raise InputError(
                    f"Line {line_offset + _count_line_ends(text[:end]) + 1:,} of {file_name} has "
                    f"a stray quote: {text[end : end + 60].splitlines()[0]!r}. Quote the whole "
                    "cell, and double the quotes inside it."
                )
            text += remainder
        yield Block(text, file_name, line_offset)
        line_offset += _count_line_ends(text)


def parse_columns(text: str, delimiter: str, names: Sequence[str]) -> list[Any]:
    """Return record batches with null for empty cells. A ragged row raises ArrowInvalid."""
    return _parse_text(
        _remove_quote_padding(text, delimiter),
        delimiter,
        names,
        null_values=[""],
        ignore_empty_lines=len(names) > 1,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )


def parse_rows(text: str, delimiter: str, line_offset: int) -> Iterator[Row]:
    """Yield rows of any width with their line numbers. This is too slow for a whole file."""
    # Arrow reports the width and the text of each row that does not fit a single column.
    rejected: dict[int, Any] = {}  # by 1-based row number
    groups = defaultdict(list)  # by magnitude of the width, which bounds the padding

    def record_row(row: Any) -> str:
        rejected[row.number] = row
        groups[row.actual_columns.bit_length()].append(row)
        return "skip"

    def parse_group(rows: list[Any]) -> Iterator[tuple[str, ...]]:
        lines, width = "".join(x.text + "\n" for x in rows), max(x.actual_columns for x in rows)
        yield from _parse_tuples(lines, delimiter, width, pad_short_rows=True)

    text = _remove_quote_padding(text, delimiter)
    single = _parse_tuples(text, delimiter, 1, invalid_row_handler=record_row)
    parsed = {key: parse_group(rows) for key, rows in groups.items()} | {1: iter(single)}
    for row_number in range(1, len(single) + len(rejected) + 1):
        width = rejected[row_number].actual_columns if row_number in rejected else 1
        cells, first_line = next(parsed[width.bit_length()])[:width], line_offset + 1
        line_offset = first_line + len(_LINE_END.findall(delimiter.join(cells)))
        yield Row(first_line, line_offset, list(map(str.strip, cells)))


def _parse_tuples(text: str, delimiter: str, width: int, **options: Any) -> list[tuple[str, ...]]:
    names = [str(index) for index in range(width)]
    batches = _parse_text(text, delimiter, names, ignore_empty_lines=False, **options)
    return [row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)]


def _parse_text(
    text: str, delimiter: str, names: Sequence[str], null_values: Sequence[str] = (), **options: Any
) -> list[Any]:
    data = (text if text.endswith(("\n", "\r")) else text + "\n").encode()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, **options),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=null_values,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return [batch for batch in table.to_batches() if len(batch)]


def _remove_quote_padding(text: str, delimiter: str) -> str:
    """Remove the spaces around quoted cells, which Arrow does not allow."""
    has_spaces = delimiter != " " and '"' in text and (' "' in text or '" ' in text)
    return re.sub(_build_quoted_cell_pattern(delimiter), r"\1", text) if has_spaces else text


def _build_quoted_cell_pattern(delimiter: str) -> str:
    """Return a pattern for a quoted cell, whose group 1 excludes the surrounding spaces."""
    edge, padding = re.escape(f"{delimiter}\r\n"), "" if delimiter == " " else " *+"
    return rf'(?<![^{edge}]){padding}({_OPEN_QUOTE}"){padding}(?![^{edge}])'


def _read_to_closing_quote(file: IO[str]) -> str | None:
    lines, size = [], 0
    while size <= _MAX_CELL_CHARACTERS and (line := file.readline()):
        lines.append(line)
        size += len(line)
        if '"' in line.replace('""', ""):
            return "".join(lines)
    return None


def _count_line_ends(text: str) -> int:
    """Count faster than `_LINE_END`, which differs only if lone CRs are mixed with LFs."""
    return text.count("\n") or text.count("\r")
