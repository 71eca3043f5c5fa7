"""Map the cells of categorical columns to float codes, which depend on the cell's value alone."""

import hashlib
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_EXACT_INTEGER
from daskclust.core.model import Array
from daskclust.io.readers.tables import cells
from daskclust.io.readers.tables.vectors import is_sequence

_HASH_COUNT = 2**52  # hashes are the integers in [2**52, 2**53)
_CACHED_TEXTS = 2**15
_RECORDED_CELLS = 2**12  # at once, so that `record` rejects a column of ids early
# These are also a country, a survey answer and a plan.
_MISSING_TEXT = frozenset([*cells.MISSING_TEXT, "NaT"]) - {"NA", "N/A", "n/a", "None"}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?|-?[1-9](\.\d*[1-9])?e[+-]\d+", re.A)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.+Z-]*")

_Category = tuple[float, str | None]  # the code, and its text if the code is a hash


class CategoryEncoder(NamedTuple):
    """Encodes the categorical `columns`, and passes the text of hashed codes to `record`."""

    columns: frozenset[str]
    record: Callable[[dict[float, str]], object] | None = None

    def encode_cells(self, name: str, distinct: Iterable[Any]) -> Array:
        """Return the float64 codes of cells of column `name`, with NaN for a missing value."""
        codes: list[float] = []
        for batch in itertools.batched(distinct, _RECORDED_CELLS, strict=False):
            encoded = [
                _encode_text(x) if type(x) is str else _encode_object(name, x) for x in batch
            ]
            codes += (code for code, _ in encoded)
            if self.record:
                try:
                    self.record({code: text for code, text in encoded if text})
                except InputError as error:
                    raise InputError(f"{error} Column {name!r} exceeded the limit.") from None
        return np.array(codes, np.float64)


def create_category_error(name: str, cell: Any) -> InputError:
    return InputError(
        f"Column {name!r} has {cells.format_cell(cell)}, but categorical_columns must hold one "
        "text, number, boolean or date in each row. Convert the column, or do not list it there."
    )


def format_number(number: float) -> str:
    """Return the text that has the code `number`."""
    return repr(number).removesuffix(".0")


def _encode_object(name: str, cell: Any) -> _Category:
    if cells.is_null(cell):
        return math.nan, None
    if cells.is_number(cell):
        return _encode_number(cell)
    if isinstance(cell, str):  # `str` of an enumeration member is not its value
        return _encode_text(str.__str__(cell))
    if isinstance(cell, bytes):
        return _encode_text(cell.decode(errors="backslashreplace"))
    if isinstance(cell, timedelta):  # as pandas prints it
        remainder = datetime.min + timedelta(0, cell.seconds, cell.microseconds)
        return _encode_text(f"{cell.days} days {remainder.time()}")
    has_address = str(cell) == object.__repr__(cell)  # which differs between processes
    if has_address or is_sequence(cell) or isinstance(cell, dict | set | frozenset):
        raise create_category_error(name, cell)
    return _encode_text(str(cell))


def _encode_number(number: Any) -> _Category:
    if isinstance(number, float | np.floating | Decimal) and not math.isfinite(number):
        return _encode_text(str(float(number)))
    if number == (integer := int(number)):
        if abs(integer) <= MAX_EXACT_INTEGER:
            return float(integer), None
        # A float is written in its shortest form, such as 1e+23, and not with all its digits.
        return _hash_text(str(int(Decimal(str(number))) if cells.is_float(number) else integer))
    value = float(number)
    single = np.float32(value)  # whose 0.1 is written as 0.1, but widens to 0.10000000149
    return float(str(single)) if float(single) == value else value, None


@lru_cache(_CACHED_TEXTS)
def _encode_text(text: str) -> _Category:
    text = text.strip().replace("\u00a0", " ").replace("\r\n", "\n")
    if text in _MISSING_TEXT:
        return math.nan, None
    if text in cells.BOOLEAN_TEXT:
        return float(cells.BOOLEAN_TEXT[text]), None
    if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(value := float(text)):
        if Decimal(text) == Decimal(repr(value)):
            return _encode_number(value)
        text = text.removesuffix(".0")  # it has more digits than a float holds
    elif _TIMESTAMP.fullmatch(text):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            text = str(time.astimezone(UTC) if time.tzinfo else time).removesuffix(" 00:00:00")
    return _hash_text(unicodedata.normalize("NFC", text))


def _hash_text(text: str) -> _Category:
    """Stored models hold these codes, so the function must never change."""
    encoded = text.encode(errors="backslashreplace")
    digest = hashlib.blake2b(encoded, digest_size=8).digest()
    return float(_HASH_COUNT + int.from_bytes(digest) % _HASH_COUNT), encoded.decode()
