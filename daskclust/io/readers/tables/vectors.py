"""Cells that hold one vector each: sequences, array objects, or text.

Text may be a Python or NumPy repr, JSON, a Postgres array or numbers without brackets.
"""

import array
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.io.readers.tables.cells import format_cell, is_empty, is_float, is_null, is_number
from daskclust.numeric.threads import split_range

_BATCH_CELLS = 1000  # converted to Python objects at once
_MIN_INSPECTED_CELLS = 64
_MAX_INSPECTED_NUMBERS = 2**14
# Shorter sequences without brackets are dates, telephone numbers, coordinates or lists of codes.
_MIN_BARE_INTEGERS = 8
_MIN_BARE_FLOATS = 4

_CLOSING_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_TO_SPACES = str.maketrans(dict.fromkeys("[](){},;|\r\n\t", " "))
_VECTOR_START = re.compile(r"[\[({\d+.-]|nan\b|(?:array|Array|tensor|matrix|DenseVector)\(")
_SCALAR_WRAPPER = re.compile(r"(?:np\.\w+|numpy\.\w+|Decimal|tensor)\('?([^()\[\],']*)'?\)")
_NUMPY_SCALAR_PREFIX = re.compile(r"np\.\w+\(")
_ARRAY_WRAPPER = re.compile(r"\b(?:array|Array|tensor|matrix|DenseVector|list)(?=\()")
_KEYWORD_ARGUMENT = re.compile(r",\s*(?:dtype|shape|device|grad_fn)=(?:\([^()]*\)|[^,()]*)")
_WORD = re.compile(r"<NA>|--|\b(?:np\.)?[TtFfNn][A-Za-z_]*")
_WORD_VALUES = {
    **dict.fromkeys(["True", "TRUE", "true", "t", "np.True_"], "1"),
    **dict.fromkeys(["False", "FALSE", "false", "f", "np.False_"], "0"),
    **dict.fromkeys(["None", "null", "NULL", "NA", "<NA>", "--"], "NAN"),
}
_FLOAT_TOKEN = re.compile(r"\.|\d[eE]")
_INNERMOST_GROUP = re.compile(r"[\[({]([^\[\](){}]*)[\])}]")
_NEGATIVE_AMOUNT = re.compile(r"\((?:[\d.]+|\d{1,3}(?:[,. ]\d{3})*(?:[.,]\d+)?)\)")
_LEADING_ZERO = re.compile(r"(?<![\d.])0\d")
_MIXED_SEPARATORS = re.compile(r"\d,\d+(?:[eE][+-]?\d+)?(?:;\s*|\s+)-?\d")
_ELLIPSIS = re.compile(r"\.\.\.|…")


class Vector(NamedTuple):
    values: Array  # 1-D
    is_float: bool  # false for integers and booleans
    is_ragged: bool = False  # nested lists of unequal length


class UnreadableVectorError(ValueError):
    """A cell holds a vector that cannot be decoded. The message follows "Column 'x' holds"."""


def is_sequence(cell: Any) -> bool:
    if isinstance(cell, list | tuple | array.array):
        return True
    return hasattr(cell, "__array__") and getattr(cell, "ndim", None) != 0


def is_vector_text(text: str) -> bool:
    """Return whether `text` is a vector, readable or not."""
    try:
        return _parse_vector(text) is not None
    except UnreadableVectorError:
        return True


def scan_cells(cells: Sequence[Any]) -> tuple[list[Vector], list[Exception], int]:
    """Return the vectors and conversion errors of the first `cells`, and their count."""
    vectors, errors = list[Vector](), list[Exception]()
    cell_count = number_count = 0
    for cell_count, cell in enumerate(cells, 1):
        try:
            if (vector := _convert_vector(cell)) and len(vector.values):
                vectors.append(vector)
                number_count += len(vector.values)
        except UnreadableVectorError as error:
            errors.append(error)
        if cell_count >= _MIN_INSPECTED_CELLS and number_count >= _MAX_INSPECTED_NUMBERS:
            break
    return vectors, errors, cell_count


def convert_vectors(
    name: str, column: Any, to_list: Callable[[Any], list[Any]], length: int, dtype: np.dtype[Any]
) -> Array:
    """Convert `column` to rows, with NaN for an empty cell. `to_list` converts a slice of it."""
    rows = np.full((len(column), length), np.nan, dtype)
    for batch in split_range(len(column), _BATCH_CELLS):
        cells = to_list(column[batch])
        with suppress(TypeError, ValueError):
            rows[batch] = _convert_uniform_cells(cells, length, dtype)
            continue
        indices = [index for index, cell in enumerate(cells) if not is_empty(cell)]
        present = [cells[index] for index in indices]
        try:
            rows[batch][indices] = _convert_uniform_cells(present, length, dtype)
        except TypeError, ValueError:
            rows[batch][indices] = [_convert_row(name, cell, length) for cell in present]
    return rows


def remove_wrappers(text: str) -> str:
    """Remove constructor names and their keyword arguments, as in `np.float32(1.5)`."""
    if "(" not in text:
        return text
    return _ARRAY_WRAPPER.sub("", _SCALAR_WRAPPER.sub(r"\1", _KEYWORD_ARGUMENT.sub("", text)))


def format_length_error(name: str, expected_length: int, length: int) -> str:
    return (
        f"The lists in column {name!r} differ in length: {expected_length:,} and {length:,}. "
        f"Store lists of {expected_length:,} numbers, or name other features with --columns."
    )


def format_vector_error(name: str, content: object) -> str:
    return (
        f"Column {name!r} holds {content}. Store the vectors as lists of numbers of equal length, "
        "or name other features with --columns."
    )


def _convert_uniform_cells(cells: Sequence[Any], length: int, dtype: np.dtype[Any]) -> Array:
    """Convert all cells in one call. Raise TypeError or ValueError if that is impossible."""
    types = set(map(type, cells))
    if types <= {list, tuple, np.ndarray}:
        return np.array(cells, dtype).reshape(len(cells), length)
    if types != {str} or any(map(is_empty, cells)):
        raise TypeError("The cells must be converted one by one.")
    # Normalizing costs more than parsing, and most text needs none.
    with suppress(ValueError):
        return _parse_lines((_NUMPY_SCALAR_PREFIX.sub("", cell) for cell in cells), length, dtype)
    return _parse_lines(map(_normalize_tokens, cells), length, dtype)


def _convert_row(name: str, cell: Any, length: int) -> Array:
    if isinstance(cell, str):
        with suppress(ValueError):
            return _convert_uniform_cells([str(cell)], length, np.dtype(np.float64)).ravel()
    try:
        vector = _convert_vector(cell)
    except UnreadableVectorError as error:
        raise InputError(format_vector_error(name, error)) from None
    if vector is None or vector.is_ragged:
        content = f"{format_cell(cell)}, which is not a list of {length:,} numbers"
        raise InputError(format_vector_error(name, content))
    if len(vector.values) != length:
        raise InputError(format_length_error(name, length, len(vector.values)))
    return vector.values


def _convert_vector(cell: Any) -> Vector | None:
    """Flatten `cell` to a Vector. Return None if it is not a sequence of numbers or its text."""
    if isinstance(cell, str):
        return _parse_vector(cell)
    if not is_sequence(cell):
        return None
    try:
        values = np.asarray(cell)
    except ValueError:  # nested sequences of unequal length
        return _convert_objects(list(cell))
    except (TypeError, RuntimeError) as error:  # such as a tensor on a GPU
        raise UnreadableVectorError(f"arrays that NumPy cannot convert ({error})") from error
    if values.dtype.kind == "c":
        raise UnreadableVectorError("vectors of complex numbers")
    if values.dtype.kind not in "biuf":
        return _convert_objects(values.ravel().tolist()) if values.dtype.kind == "O" else None
    has_floats = values.dtype.kind == "f"
    if np.ma.is_masked(cell):
        values = np.where(cell.mask, np.float32(np.nan), values)
    return Vector(values.ravel(), has_floats)


def _convert_objects(items: list[Any]) -> Vector | None:
    if all(is_number(item) or is_null(item) for item in items):
        values = np.array([np.nan if is_null(item) else item for item in items], np.float64)
        return Vector(values, any(map(is_float, items)))
    present = [item for item in items if not is_null(item)]
    parts = [x for item in present if is_sequence(item) and (x := _convert_vector(item))]
    if len(parts) < len(present):
        return None
    is_ragged = len(parts) < len(items) or len({len(part.values) for part in parts}) > 1
    return Vector(
        np.concatenate([part.values for part in parts]),
        any(part.is_float and len(part.values) for part in parts),
        is_ragged or any(part.is_ragged for part in parts),
    )


def _parse_vector(text: str) -> Vector | None:
    """Parse `text` strictly. Return None if it is not a vector."""
    text = text.strip()
    if not _VECTOR_START.match(text) or _NEGATIVE_AMOUNT.fullmatch(text):
        return None
    text, ellipsis_count = _ELLIPSIS.subn(" ", _normalize_tokens(text))
    try:
        values = np.array(text.translate(_TO_SPACES).split(), np.float64)
    except ValueError:
        return None
    is_float = _FLOAT_TOKEN.search(text) is not None
    closing_bracket = _CLOSING_BRACKETS.get(text[0])
    if closing_bracket is None:
        min_length = _MIN_BARE_FLOATS if is_float else _MIN_BARE_INTEGERS
        if len(values) < min_length or _INNERMOST_GROUP.search(text):
            return None
    if _MIXED_SEPARATORS.search(text):
        raise UnreadableVectorError("vectors as text with decimal commas or mixed separators")
    if not len(values) or (not is_float and _LEADING_ZERO.search(text)):
        return None
    if ellipsis_count:
        raise UnreadableVectorError("vectors as text that was truncated with '...'")
    if closing_bracket and not text.endswith(closing_bracket):
        if len(values) < _MIN_BARE_FLOATS:  # a half-open interval
            return None
        raise UnreadableVectorError("vectors as text without a closing bracket")
    lengths = [len(x.translate(_TO_SPACES).split()) for x in _INNERMOST_GROUP.findall(text)]
    is_ragged = bool(lengths) and (len(set(lengths)) > 1 or sum(lengths) != len(values))
    return Vector(values, is_float, is_ragged)


def _parse_lines(texts: Iterable[str], length: int, dtype: np.dtype[Any]) -> Array:
    # The leading column keeps loadtxt from skipping a cell that has no tokens.
    lines = ("0 " + text.translate(_TO_SPACES) for text in texts)
    rows = np.loadtxt(lines, dtype, comments=None, ndmin=2)[:, 1:]
    return rows.reshape(len(rows), length)


def _normalize_tokens(text: str) -> str:
    return _WORD.sub(lambda word: _WORD_VALUES.get(word[0], word[0]), remove_wrappers(text))
