"""Read CSV files with a common header as one table, and locate errors by file and line."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from daskclust.core.errors import InputError
from daskclust.core.selection import Selection
from daskclust.io.errors import translate_read_errors
from daskclust.io.files import Files
from daskclust.io.readers.csv.layout import Layout, detect_layout
from daskclust.io.readers.csv.numbers import is_number_like, parse_number
from daskclust.io.readers.csv.tokenizer import Block, parse_columns, parse_rows, read_blocks
from daskclust.io.readers.tables.columns import HEAD_ROWS

_HEAD_CHARACTERS = 2**21
_MIN_HEAD_LINES = 12
_MAX_SKIP = 100_000


class CsvTable:
    def __init__(self, files: Files, selection: Selection) -> None:
        self._files, self._encoding = files, selection.encoding or "utf-8"
        self.layout = self._detect_layout(_validate_options(selection))

    def read_blocks(self) -> Iterator[Block]:
        """Yield the data rows of all files."""
        delimiter, header, line_offset, *_ = self.layout
        for index in range(len(self._files.paths)):
            name = self._files.get_display_name(index)
            with self._open_file(index) as file:
                lines = list(islice(file, line_offset))
                if header:
                    rows = parse_rows("".join(lines[header.first_line - 1 :]), delimiter, 0)
                    if [row.cells for row in rows] != [header.cells]:
                        raise InputError(
                            f"The header of {name} differs from that of "
                            f"{self._files.get_display_name(0)}. All files need the same columns."
                        )
                yield from read_blocks(file, delimiter, name, line_offset)

    def parse_block(self, block: Block) -> list[Any]:
        """Return the cells of `block` as Arrow record batches of strings."""
        delimiter, width = self.layout.delimiter, len(self.layout.names)
        try:
            return parse_columns(block.text, delimiter, self.layout.names)
        except pa.ArrowInvalid as error:
            cause = f"{block.file_name} is not valid CSV: {error}"
        for row in parse_rows(block.text, delimiter, block.line_offset):
            if len(row.cells) != width and (text := delimiter.join(row.cells)).strip():
                cause = (
                    f"Line {row.first_line:,} of {block.file_name} does not have the table's "
                    f"{width} cells but {len(row.cells)}: {text[:60]!r}"
                )
                break
        raise InputError(f"{cause}. Correct the file, or pass --delimiter and --skip.")

    def create_number_error(self, block: Block, column: str, mark: str | None) -> InputError:
        """Return the error for the first cell of `column` in `block` that is not a number."""
        index = self.layout.names.index(column)
        for row in parse_rows(block.text, self.layout.delimiter, block.line_offset):
            if parse_number(cell := "".join(row.cells[index : index + 1]), mark) is None:
                break
        message = f"Line {row.first_line:,} of {block.file_name} has {cell[:60]!r} in column "
        if any(parse_number(cell, other_mark) is not None for other_mark in ".,"):
            return InputError(
                f"{message}{column!r}, whose decimal mark is {repr(mark) if mark else 'ambiguous'}"
                ". Pass --decimal ',' or --decimal '.'."
            )
        message += (
            f"{column!r}, which is not a plain number. Correct or clear the cell, or name the "
            "features with --columns."
        )
        if row.first_line == self.layout.line_offset + 1 and not any(
            map(is_number_like, row.cells)
        ):
            message += (
                f" If that line is the header, pass --skip {row.first_line - 1}; if it holds "
                f"units, delete it or pass --skip {row.last_line} --no-header."
            )
        return InputError(message)

    def _detect_layout(self, selection: Selection) -> Layout:
        """Return the layout of the first file that has rows, or else of the last file."""
        for index in range(len(self._files.paths)):
            name = self._files.get_display_name(index)
            with self._open_file(index) as file:
                lines = _read_head(file, selection.skip or 0)
                if lines and "\0" in lines[0]:
                    raise UnicodeError  # UTF-16 without a byte-order mark is valid UTF-8
                layout = detect_layout(lines, selection, name)
                if layout.rows:
                    break
                if file.read(1):
                    raise InputError(
                        f"The first {len(lines):,} lines of {name} have no "
                        "values below the header. Remove the empty rows, or add an id column."
                    )
        return layout

    @contextmanager
    def _open_file(self, index: int) -> Iterator[IO[str]]:
        name = self._files.get_display_name(index)
        # utf-8-sig removes the byte-order mark that spreadsheets write.
        codec = "utf-8-sig" if codecs.lookup(self._encoding).name == "utf-8" else self._encoding
        with translate_read_errors(name), self._files.stream(index) as file:
            try:
                yield io.TextIOWrapper(file, codec, newline="")
            except UnicodeError:
                raise InputError(
                    f"{name} is not {self._encoding} text. Pass --encoding: cp1252 for a CSV from "
                    "Excel in Western Europe or America, utf-16 for its Unicode text."
                ) from None


def _validate_options(selection: Selection) -> Selection:
    delimiter = "\t" if selection.delimiter in ("\\t", "tab") else selection.delimiter
    if delimiter is not None and not re.fullmatch(r'[^"\r\n\0\x80-\U0010ffff]', delimiter):
        raise InputError(f"--delimiter must be one character of ASCII or 'tab', not {delimiter!r}.")
    if selection.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {selection.decimal!r}.")
    if selection.skip is not None and selection.skip not in range(_MAX_SKIP + 1):
        raise InputError(f"--skip must be from 0 to {_MAX_SKIP:,}, not {selection.skip!r}.")
    try:
        "".encode(selection.encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"--encoding {selection.encoding} is unknown. Try utf-8, utf-16, cp1252 or latin-1."
        ) from None
    return replace(selection, delimiter=delimiter)


def _read_head(file: IO[str], skip: int) -> list[str]:
    lines, size = [], 0
    for line in islice(file, skip + 2 * HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(lines) >= skip + _MIN_HEAD_LINES:
            break
    return lines
