"""Parse numbers with a decimal point or comma and optional thousands separators."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.io.readers.tables.arrow_columns import to_mask, to_numpy
from daskclust.io.readers.tables.cells import MISSING_TEXT

_MAX_INSPECTED_CELLS = 100
_MAX_COUNTED_MARKS = 9
_AFFIXES = "$€£¥₹%()+-−' \u00a0\u202f"
_PLAIN_NUMBER = r"[+-]?(\d+[{0}]?\d*|[{0}]\d+)([eE][+-]?\d+)?"  # formatted with the decimal mark
_SPACES = " \u00a0\u202f\u2009'\u2019"
# By decimal mark. None means that the file does not show its mark, so 1,200 is ambiguous.
_THOUSANDS_SEPARATORS = {".": _SPACES + ",", ",": _SPACES + ".", None: _SPACES}
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"{_PLAIN_NUMBER.format(mark or '.')}|[+-]?(?i:inf|infinity|nan)"
        rf"|[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+([{mark or '.'}]\d*)?"
    )
    for mark, separators in _THOUSANDS_SEPARATORS.items()
}
_TO_FLOAT_SYNTAX = {
    mark: str.maketrans(mark or ".", ".", separators)
    for mark, separators in _THOUSANDS_SEPARATORS.items()
}
_FLOAT_SYNTAX = re.compile(_PLAIN_NUMBER.format("."))


def is_missing(cell: str) -> bool:
    return cell.strip() in MISSING_TEXT


def is_number_like(cell: str) -> bool:
    """Return whether `cell` is a number in any format, including unsupported ones such as $5."""
    digits = cell.strip().strip(_AFFIXES)
    return digits not in MISSING_TEXT and any(_NUMBER_PATTERNS[x].fullmatch(digits) for x in ".,")


def parse_number(cell: str, mark: str | None) -> float | None:
    """Return the value of `cell`: NaN if it is missing, None if it is not a number."""
    if mark != "," and _FLOAT_SYNTAX.fullmatch(cell):
        return float(cell)
    if is_missing(cell):
        return np.nan
    cell = cell.strip().replace("−", "-")
    is_valid = _NUMBER_PATTERNS[mark].fullmatch(cell)
    return float(cell.translate(_TO_FLOAT_SYNTAX[mark])) if is_valid else None


def parse_numbers(column: Any, mark: str | None) -> Array | None:
    """Apply `parse_number` to an Arrow column. Return None if a cell is not a number."""
    if mark != "," or not pc.match_substring(column, ".").true_count:
        with suppress(pa.ArrowInvalid):
            return _cast_to_float(column, mark)
    # Only the distinct cells that Arrow cannot cast are parsed in Python.
    column = pc.utf8_trim_whitespace(column)
    is_plain = _match_cells(column, _PLAIN_NUMBER.format(mark or "."))
    others = column.filter(pc.invert(is_plain)).dictionary_encode(null_encoding="encode")
    parsed = [parse_number(cell or "", mark) for cell in others.dictionary.to_pylist()]
    if None in parsed:
        return None
    values = np.empty(len(column))
    values[to_mask(is_plain)] = _cast_to_float(column.filter(is_plain), mark)
    values[~to_mask(is_plain)] = np.array(parsed)[to_numpy(others.indices, np.dtype(np.int32))]
    return values


def replace_decimal_commas(column: Any) -> Any:
    """Give the cells of an Arrow column that are decimal numbers a point. Keep other text."""
    if not pc.match_substring(column, ",").true_count:
        return column
    return pc.replace_substring_regex(column, r"^(\s*-?\d+),(\d+\s*)$", r"\1.\2")


def count_numbers(column: Any) -> tuple[int, int]:
    """Return how many cells of an Arrow column are plain numbers, and how many are not missing."""
    missing = _match_cells(column, rf"\s*({'|'.join(map(re.escape, MISSING_TEXT))})\s*")
    numbers = _match_cells(column, rf"\s*{_PLAIN_NUMBER.format('.,')}\s*")
    return numbers.true_count, len(column) - column.null_count - missing.true_count


def detect_decimal_marks(
    heads: Mapping[str, Sequence[str]], delimiter: str
) -> dict[str, str | None]:
    """Return each numeric column's decimal mark: its own, or else that of most other columns."""
    marks = {name: _detect_decimal_mark(cells) for name, cells in heads.items()}
    default = max(".,", key=list(marks.values()).count) if any(marks.values()) else None
    if default is None and delimiter != ",":
        for name, cells in heads.items():
            # A writer of decimals would print 1.200 and 7.000, or 1.2 and 7, but not 1.200 and 7.
            padded = next((cell for cell in cells if "." in cell and cell.endswith("0")), "")
            if re.search(r"\.\d{3}$", padded) and any(map(str.isdigit, cells)):
                raise InputError(
                    f"In column {name!r}, the point in {padded} may mark thousands or decimals. "
                    "Pass --decimal ',' for thousands or --decimal '.' for decimals."
                )
    return {name: mark or default for name, mark in marks.items()}


def _detect_decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the most frequent mark of unambiguous cells, such as 1,5 or 1.234,5 but not 1,200."""
    marks = (
        "." if is_point_valid else ","
        for cell in islice((x for x in cells if "." in x or "," in x), _MAX_INSPECTED_CELLS)
        if (is_point_valid := parse_number(cell, ".") is not None)
        != (parse_number(cell, ",") is not None)
    )
    return mode(list(islice(marks, _MAX_COUNTED_MARKS)) or [None])


def _match_cells(column: Any, pattern: str) -> Any:
    return pc.and_kleene(column.is_valid(), pc.match_substring_regex(column, f"^({pattern})$"))


def _cast_to_float(column: Any, mark: str | None) -> Array:
    column = pc.replace_substring(column, ",", ".") if mark == "," else column
    return to_numpy(column, np.dtype(np.float64))
