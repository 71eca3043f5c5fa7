"""Table cells as Python objects: missing values, booleans and numbers."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array

MISSING_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "<NA>", r"\N")
BOOLEAN_TEXT = {"True": 1, "TRUE": 1, "true": 1, "False": 0, "FALSE": 0, "false": 0}

_EMPTY_TEXT = frozenset([*MISSING_TEXT, "[]", "{}", "()"])


def is_null(cell: Any) -> bool:
    """Return whether `cell` is None, NaN, `pandas.NA` or `pandas.NaT`, without importing pandas."""
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_empty(cell: Any) -> bool:
    """Return whether `cell` is null, a collection without values, or the text of either."""
    if isinstance(cell, str):
        return cell.strip() in _EMPTY_TEXT
    if isinstance(cell, list | tuple | dict | bytes):
        return all(value is None for value in cell)
    return not cell.size if isinstance(cell, np.ndarray) else is_null(cell)


def is_boolean(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in BOOLEAN_TEXT
    return isinstance(cell, bool | np.bool_)


def is_number(cell: Any) -> bool:
    """Return whether `cell` is a real number or a boolean."""
    return isinstance(cell, Real | Decimal | np.bool_) and not isinstance(cell, np.timedelta64)


def is_float(cell: Any) -> bool:
    return isinstance(cell, float | np.floating | Decimal)


def convert_scalars(name: str, cells: Sequence[Any], dtype: np.dtype[Any]) -> Array:
    """Convert numbers, booleans and their text to `dtype`, with NaN for missing values."""
    values = np.empty(len(cells), dtype)
    for index, cell in enumerate(cells):
        try:
            if isinstance(cell, str):
                cell = BOOLEAN_TEXT.get(cell.strip(), cell)
            values[index] = np.nan if is_empty(cell) else float(cell)
        except TypeError, ValueError, OverflowError:
            raise create_scalar_error(name, format_cell(cell)) from None
    return values


def create_scalar_error(name: str, content: str) -> InputError:
    return InputError(
        f"Column {name!r} has {content}, but must hold numbers or booleans. "
        "Correct it, or name other features with --columns."
    )


def format_cell(cell: Any) -> str:
    """Format `cell` for a message, on one line of at most 30 characters."""
    text = repr(cell) if isinstance(cell, str) else " ".join(str(cell).split())
    return text if len(text) <= 30 else text[:27] + "..."
