"""Choose the feature columns of a table, and name the columns of its output."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.names import MAX_LISTED_ITEMS, format_list, format_names
from daskclust.core.selection import Selection
from daskclust.io.readers.tables.cells import format_cell

HEAD_ROWS = 1000  # a column is classified from this many leading rows
TABLE_OPTIONS = ("columns", "exclude_columns", "categorical_columns")

_MIN_ROW_NUMBER_ROWS = 20
_ID_NAME = re.compile(
    r"(?i:|#|index|idx|unnamed[\W_]*\d*|level_0|__index_level_\d+__|rowid|(.*[\W_])?id|id[\W_].*)"
    r"|.*[a-z]I[dD]",
    re.DOTALL,
)
_ELEMENT_SUFFIX = re.compile(r"\[\d+\]\Z")


class Kind(Enum):
    NUMBER = auto()
    BOOLEAN = auto()
    VECTOR = auto()  # a list of numbers, of the same length in every row
    CODE = auto()  # numbers that the table declares to be its index or categories
    CATEGORY = auto()  # any scalars that `categorical_columns` names
    NUMERIC_TEXT = auto()  # text in which most cells are numbers
    INVALID_VECTOR = auto()  # vectors that cannot be read; `Column.error` gives the cause
    OBJECT = auto()  # text, binary, nested types and Python objects, until they are classified
    OTHER = auto()  # such as timestamps, durations and ordinary text


class Column(NamedTuple):
    name: str
    kind: Kind
    head: list[Any]  # the first values that are not missing; of a vector column, only one
    type_name: str = "empty"  # displayed when `head` has no value
    length: int | None = None  # of each vector
    is_embedding: bool = False  # a float vector, which by default is the only feature column
    dtype: np.dtype[Any] | None = None  # holds its numbers exactly; None means float64
    is_index: bool = False
    error: str | None = None  # raised instead of leaving the column out by default

    @property
    def feature_names(self) -> list[str]:
        if self.length is None:
            return [self.name]
        return [f"{self.name}[{index}]" for index in range(self.length)]


def choose_default_features(
    columns: Sequence[Column], is_row_number: Callable[[Column], bool]
) -> list[Column]:
    """Return the default features and the categorical columns, in the order of `columns`."""
    _raise_column_errors(x for x in columns if x.kind is Kind.INVALID_VECTOR)
    candidates = [x for x in columns if x.kind in (Kind.BOOLEAN, Kind.NUMBER) and not _is_id(x)]
    scalars = [x for x in candidates if not is_row_number(x)]
    if vectors := [column for column in columns if column.kind is Kind.VECTOR]:
        numeric = [_choose_vector(vectors, scalars)]
    else:
        _raise_column_errors(x for x in columns if not is_id_name(x.name))
        numeric = scalars
    names = {column.name for column in numeric}
    return [x for x in columns if x.name in names or x.kind is Kind.CATEGORY] or candidates


def select_features(
    columns: Sequence[Column], requested: Sequence[str], expected: Sequence[str] | None
) -> list[Column]:
    by_name = {column.name: column for column in columns}
    features = [_apply_feature_type(by_name[name], expected) for name in requested]
    _raise_column_errors(x for x in features if x.kind is Kind.INVALID_VECTOR)
    if invalid := [x for x in features if x.kind in (Kind.OTHER, Kind.NUMERIC_TEXT)]:
        raise InputError(
            "Features must be numbers, or lists of numbers of equal length, and these columns "
            f"are not: {format_columns(invalid)}. Name other features with --columns, or list "
            "text features in categorical_columns."
        )
    return features


def get_requested_names(
    present: Sequence[str],
    requested: Sequence[str] | None,
    expected: Sequence[str] | None,
    noun: str,
) -> list[str] | None:
    """Return `requested`, else the columns of `expected`, else None. All must be `present`."""
    known = set(present)
    if requested is not None:
        names, requester = list(requested), "--columns"
        if not names or len(set(names)) < len(names):
            raise InputError(f"--columns must name one or more {noun}s, each once.")
    elif expected is not None:
        columns = (name if name in known else _ELEMENT_SUFFIX.sub("", name) for name in expected)
        names, requester = list(dict.fromkeys(columns)), "the model"
    else:
        return None
    require_names(present, names, requester, noun)
    return names


def require_names(present: Sequence[str], names: Iterable[str], requester: str, noun: str) -> None:
    known = set(present)
    if missing := [name for name in names if name not in known]:
        raise InputError(
            f"The input has no {noun} {format_names(missing)}, which {requester} requires. "
            f"Its {noun}s are {format_names(present)}."
        )


def check_selection(selection: Selection, input_name: str, *allowed: str) -> None:
    """Raise InputError if `selection` sets an option other than those `allowed`.

    `nodata` and `mask` apply to every input.
    """
    for name, value in vars(selection).items():
        if name not in (*allowed, "nodata", "mask") and value is not None:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} does not apply to {input_name}. Omit it.")


def reject_duplicate_names(names: Iterable[str]) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several columns are named {format_names(duplicates)}. Rename them.")


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name.strip()) is not None


def find_unused_name(name: str, existing: Collection[str]) -> str:
    candidates = (f"{name}_{suffix}" for suffix in range(2, len(existing) + 2))
    return next(x for x in candidates if x not in existing) if name in existing else name


def get_index_names(levels: Sequence[str | None], column_names: Collection[str]) -> list[str]:
    """Return a distinct output column name for each index level, following pandas' defaults."""
    existing, names = set(column_names), []
    for position, level in enumerate(levels):
        if level is None:
            name = "index" if len(levels) == 1 and "index" not in existing else f"level_{position}"
        else:
            name = f"{level}_index" if level in existing else level
        names.append(find_unused_name(name, existing))
        existing.add(names[-1])
    return names


def is_row_number_prefix(head: list[Any]) -> bool:
    """Return whether `head` is long enough to classify, and counts up from 0 or 1."""
    is_long = len(head) >= _MIN_ROW_NUMBER_ROWS
    return is_long and any(head == list(range(start, start + len(head))) for start in (0, 1))


def format_columns(columns: Sequence[Column]) -> str:
    examples = (f"such as {format_cell(x.head[0])}" if x.head else x.type_name for x in columns)
    items = [f"{x.name!r} ({example})" for x, example in zip(columns, examples, strict=True)]
    return format_list(items) or "none"


def _choose_vector(vectors: Sequence[Column], scalars: Sequence[Column]) -> Column:
    """Return the vector column to use alone. A scalar such as a year would dominate distances."""
    longest, *others = sorted(vectors, key=lambda column: -(column.length or 0))
    is_embedding = longest.is_embedding
    if any(not is_embedding or x.is_embedding or x.length == longest.length for x in others):
        raise InputError(
            f"Several columns hold lists of numbers: {format_names([x.name for x in vectors])}. "
            "Name the features with --columns."
        )
    if not is_embedding and (longest.length or 0) <= len(scalars):
        raise InputError(
            f"The features are ambiguous: column {longest.name!r} holds lists of length "
            f"{longest.length}, and the table also has the numeric columns "
            f"{format_names([x.name for x in scalars])}. Name the features with --columns."
        )
    return longest


def _apply_feature_type(column: Column, expected: Sequence[str] | None) -> Column:
    """Make a column without values numeric, or a vector if a model's `expected` features do."""
    if column.head or column.kind is Kind.CATEGORY:
        return column
    if expected is None or column.name in expected:
        return column._replace(kind=Kind.NUMBER) if column.kind is Kind.OTHER else column
    length = sum(_ELEMENT_SUFFIX.sub("", name) == column.name for name in expected)
    return column._replace(kind=Kind.VECTOR, length=length)


def _raise_column_errors(columns: Iterable[Column]) -> None:
    if errors := [column.error for column in columns if column.error]:
        raise InputError(" ".join(errors[:MAX_LISTED_ITEMS]))


def _is_id(column: Column) -> bool:
    head = column.head
    if column.kind is Kind.NUMBER and is_id_name(column.name):
        return all(value % 1 == 0 for value in head if value == value)
    has_long_integers = all(isinstance(value, int) and value >= 10**15 for value in head)
    return has_long_integers and len(set(head)) == len(head) > 1
